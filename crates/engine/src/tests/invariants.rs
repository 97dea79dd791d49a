//! The checker finds each kind of bad plan. Every other test shows that it passes good ones.

use std::sync::Arc;

use crossplane_composition::composed::Observed;
use crossplane_composition::order::Order;
use crossplane_composition::removal::Reason;
use crossplane_composition::rendered::{Dropped, Origin, Source};
use crossplane_object::Reference;
use serde_json::Value;

use super::fixtures::{disk, own, xr};
use crate::invariants::{Violation, check};
use crate::place::{Change, Placed};
use crate::plan::{self, Action, Hold, Plan, ReferenceOrder, SortKey};

fn creating(body: &Value, reference: &Value) -> Placed {
    let source = Source::Function {
        step: "s".to_owned(),
        ready: None,
    };
    Placed {
        origin: Origin {
            label: "a".to_owned(),
            source,
        },
        reference: Reference::to(reference),
        unplaced_kind: None,
        live: None,
        change: Ok(Change {
            body: body.clone(),
            manager: None,
            handover: None,
        }),
        is_current: false,
    }
}

fn plan_of(desired: Vec<Placed>, dropped: &[Value], version_mismatch: Option<&str>) -> Plan {
    let dropped = dropped.iter().map(|it| Dropped {
        name: it["metadata"]["name"].as_str().unwrap().to_owned(),
        reference: Reference::to(it),
        object: Arc::new(it.clone()),
        reason: Reason::no_template("r1"),
    });
    plan::plan(plan::Inputs {
        xr: &xr(),
        observed: &[],
        desired,
        retained: Vec::new(),
        dropped: dropped.collect(),
        version_mismatch,
        order: Order::default(),
        reference_order: ReferenceOrder::Sorted(SortKey::Name),
    })
}

#[test]
fn each_violation_is_found() {
    let (a, b, foreign) = (own("a"), own("b"), disk("a", Some("a"), Some("other")));
    let violation = |make: fn(Reference) -> Violation| Err(make(Reference::to(&a)));
    for (plan, observed, expected) in [
        (
            plan_of(vec![creating(&b, &a)], &[], None),
            None,
            violation(Violation::CreatedUnnamed),
        ),
        (
            plan_of(vec![creating(&a, &a), creating(&a, &a)], &[], None),
            None,
            violation(Violation::TwoActions),
        ),
        (
            plan_of(Vec::new(), &[foreign], None),
            None,
            violation(Violation::DeletesForeign),
        ),
        (
            plan_of(Vec::new(), &[], None),
            Some(Observed::existing(a.clone())),
            violation(Violation::Forgotten),
        ),
    ] {
        assert_eq!(check(&plan, &xr(), observed.as_slice()), expected);
    }
}

#[test]
fn a_revision_for_another_version_deletes_nothing() {
    let plan = plan_of(Vec::new(), &[own("a")], Some("it is for v0"));
    assert!(matches!(
        &plan.steps()[0].action,
        Action::Hold {
            why: Hold::OtherVersion(_)
        }
    ));
    let unsynced = crate::status::unsynced(
        &crate::applied::Applied::assumed(plan),
        &crate::applied::Deletions::default(),
    );
    assert_eq!(
        unsynced.unwrap().message,
        "Disk a is not deleted, since it is for v0"
    );
}
