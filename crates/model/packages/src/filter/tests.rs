use std::sync::Arc;

use crossplane_api::pkg::lock::LockedPackage;
use crossplane_object::{OWNERS, Unstructured};
use serde_json::{Value, json};

use super::enabled::Mount;
use super::needs::Need;
use super::seal::{Form, Phase};
use super::*;
use crate::contents::MRD;
use crate::managed::{Policy, crd_of, is_active};
use crate::reference::Source;

/// `name` is `PLURAL.GROUP`. The first of the `versions` is stored.
fn mrd(name: &str, versions: &[&str]) -> Value {
    let (plural, group) = name.split_once('.').unwrap();
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": {"openAPIV3Schema": {"type": "object"}}});
    json!({
        "kind": MRD,
        "metadata": {"name": name, "uid": "mrd"},
        "spec": {
            "group": group,
            "names": {"plural": plural, "kind": "Bucket", "categories": ["managed"]},
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
            "state": "Inactive",
        },
    })
}

fn buckets() -> Value {
    mrd("buckets.s3.a.org", &["v1alpha1", "v1beta1", "v1"])
}

fn choice(spec: &Value) -> Choice {
    Choice {
        provider: "p".into(),
        lists: Lists::read(spec).unwrap(),
        starts_safely: true,
        ..Choice::default()
    }
}

fn marked(choice: &Choice, live: &Value) -> Value {
    let mut wanted = live.clone();
    choice.mark(&mut wanted, Some(live));
    wanted
}

fn active(mut mrd: Value) -> Value {
    mrd["spec"]["state"] = "Active".into();
    mrd
}

/// The reason, the state and the unserved versions.
fn verdict(mrd: &Value) -> String {
    let filter =
        filter_of(mrd).map(|it| format!("{:?} {}", it.reason, it.unserved_versions.join(" ")));
    format!(
        "{} {}",
        mrd.text(&["spec", "state"]).unwrap(),
        filter.unwrap_or_default()
    )
    .trim()
    .to_owned()
}

fn source() -> Source<'static> {
    Source::of("acme/p", "")
}

fn lock(declarations: &[Value]) -> Vec<LockedPackage> {
    let entry = |apis| json!({"name": "c", "source": "acme/c", "version": "v1", "dependencies": [{"package": "acme/p", "constraints": "*", "includedAPIs": apis}]});
    serde_json::from_value(declarations.iter().map(entry).collect()).unwrap()
}

#[test]
fn the_lists_decide_by_group_plural_and_version() {
    let include = |entry| json!({"includedAPIs": [entry]});
    let exclude = |entry| json!({"excludedAPIs": [entry]});
    for (spec, expected) in [
        (json!({}), "Inactive"),
        (json!({"excludedAPIs": []}), "Inactive"),
        (include(json!({})), "Active Included"),
        (include(json!({"group": "*.a.org"})), "Active Included"),
        (include(json!({"group": "*.s3.a.org"})), "Active Included"),
        (
            include(json!({"group": "*3.a.org", "resources": ["x", "buck?t*"]})),
            "Active Included",
        ),
        (
            include(json!({"group": "*.3.a.org"})),
            "Inactive NotIncluded",
        ),
        (include(json!({"group": "a.org"})), "Inactive NotIncluded"),
        (
            include(json!({"resources": ["bucket"]})),
            "Inactive NotIncluded",
        ),
        (
            include(json!({"apiVersions": ["v2"]})),
            "Inactive NotIncluded",
        ),
        (
            include(json!({"apiVersions": ["v1"]})),
            "Active Included v1beta1",
        ),
        (exclude(json!({"group": "s3.*"})), "Inactive Excluded"),
        (exclude(json!({"group": "other"})), "Inactive"),
        (
            exclude(json!({"apiVersions": ["*beta*"]})),
            "Inactive NotExcluded v1beta1",
        ),
        (
            json!({"includedAPIs": [{"apiVersions": ["v1"]}], "excludedAPIs": [{"apiVersions": ["v1"]}]}),
            "Inactive Excluded",
        ),
    ] {
        assert_eq!(
            verdict(&marked(&choice(&spec), &buckets())),
            expected,
            "{spec}"
        );
    }
}

#[test]
fn a_mistake_is_named_with_its_position() {
    for (spec, expected) in [
        (
            json!({"includedAPIs": []}),
            "spec.includedAPIs: is empty, which could mean all or none",
        ),
        (
            json!({"includedAPIs": [{}, {"resources": ["a", "bu[ck"]}]}),
            "spec.includedAPIs[1].resources[1]: \"bu[ck\" is not a glob: what begins at character 3",
        ),
        (
            json!({"excludedAPIs": [{"group": "é\\"}]}),
            "spec.excludedAPIs[0].group: \"é\\\\\" is not a glob: what begins at character 2",
        ),
        (
            json!({"excludedAPIs": [{"apiVersions": []}]}),
            "spec.excludedAPIs[0].apiVersions: is empty",
        ),
        (
            json!({"includedAPIs": [{"group": ""}]}),
            "spec.includedAPIs[0].group: is empty",
        ),
        (
            json!({"includedAPIs": [{"apiVersions": ["a.org/v1"]}]}),
            "has a slash",
        ),
        (
            json!({"includedAPIs": [{"resources": vec!["a"; 2000]}]}),
            "has 2001 patterns, and the limit is 2000",
        ),
    ] {
        let message = Lists::read(&spec).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn each_pattern_that_matches_nothing_is_named() {
    let entries = json!([{"group": "s4.*", "resources": ["x"]}, {"resources": ["buckets", "bukcets"], "apiVersions": ["v1", "v2"]}]);
    let lists = Lists::read(&json!({"includedAPIs": entries})).unwrap();
    let expected = [
        "[0].group \"s4.*\"",
        "[1].resources[1] \"bukcets\"",
        "[1].apiVersions[1] \"v2\"",
    ];
    assert_eq!(
        lists.unmatched(&[&Api::of(&buckets())]),
        expected.map(|it| format!("spec.includedAPIs{it}"))
    );
}

#[test]
fn a_version_stays_served_while_anything_could_use_it() {
    let only_stored = || choice(&json!({"includedAPIs": [{"apiVersions": ["v1alpha1"]}]}));
    let using = |mentions| Choice {
        used: vec![Arc::new(mentions)],
        ..only_stored()
    };
    let template = |text| {
        Mentions::in_revision(&json!({"spec": {"pipeline": [{"input": {"template": text}}]}}))
    };
    let references = json!({"spec": {"crossplane": {"resourceRefs": [{"apiVersion": "s3.a.org/v1beta1", "kind": "Bucket"}]}}});
    let needing = || Choice {
        needs: Need::all_on(&source(), &lock(&[json!([{"apiVersions": ["v1"]}])])),
        ..only_stored()
    };
    for (choice, live, unserved) in [
        (only_stored(), buckets(), " v1beta1 v1"),
        (
            Choice {
                starts_safely: false,
                ..only_stored()
            },
            buckets(),
            "",
        ),
        (
            using(template("apiVersion: s3.a.org/v1\nkind: \"Bucket\"")),
            buckets(),
            " v1beta1",
        ),
        (
            using(template("apiVersion: s3.a.org/v1\nkind: BucketPolicy")),
            buckets(),
            " v1beta1 v1",
        ),
        (using(Mentions::in_composite(&references)), buckets(), " v1"),
        (needing(), active(buckets()), " v1beta1"),
        (needing(), buckets(), " v1beta1 v1"),
    ] {
        let wanted = marked(&choice, &live);
        assert_eq!(verdict(&wanted), format!("Active Included{unserved}"));
        let crd = Api::of(&crd_of(&wanted));
        assert_eq!(crd.versions.len(), 3 - unserved.split_whitespace().count());
    }
}

#[test]
fn what_is_left_out_is_kept_only_for_those_who_need_it() {
    let none = || choice(&json!({"includedAPIs": [{"group": "other"}]}));
    let needs = || Need::all_on(&source(), &lock(&[json!([{"resources": ["buckets"]}])]));
    let mut plain = buckets();
    plain.unset(&["spec", "names", "categories"]);
    let shipped = vec![Policy::read(&json!({"spec": {"activate": ["*.s3.a.org"]}}))];
    let stubbed = marked(
        &Choice {
            starts_safely: false,
            ..none()
        },
        &buckets(),
    );
    assert!(filter_of(&stubbed).unwrap().stub);
    for (choice, live, expected) in [
        (none(), active(buckets()), "Active NotIncluded"),
        (none(), plain, "Active NotManaged"),
        (
            Choice {
                needs: needs(),
                ..none()
            },
            active(buckets()),
            "Active Needed",
        ),
        (
            Choice {
                needs: needs(),
                ..none()
            },
            buckets(),
            "Inactive NotIncluded",
        ),
        (
            Choice {
                needs: needs(),
                ..choice(&json!({}))
            },
            buckets(),
            "Active",
        ),
        (
            Choice {
                policies: Some(shipped),
                ..none()
            },
            buckets(),
            "Active Activated",
        ),
        (Choice::default(), stubbed, "Active"),
    ] {
        assert_eq!(verdict(&marked(&choice, &live)), expected);
    }
}

#[test]
fn a_verdict_settles_at_once_and_never_deactivates() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut live = buckets();
    for _ in 0..300 {
        let mut list = || {
            let entry = json!({"group": random.choice(["*", "other"]), "apiVersions": [random.choice(["*", "v1", "*beta*"])]});
            random.bool().then(|| json!([entry]))
        };
        let (spec, declared) = (
            json!({"includedAPIs": list(), "excludedAPIs": list()}),
            list(),
        );
        let needs = Need::all_on(&source(), &lock(declared.as_slice()));
        let choice = Choice {
            starts_safely: random.bool(),
            needs,
            ..choice(&spec)
        };
        let wanted = marked(&choice, &live);
        assert!(is_active(&wanted) || !is_active(&live), "{spec}");
        assert_eq!(marked(&choice, &wanted), wanted, "{spec}");
        assert!(
            Api::of(&crd_of(&wanted))
                .versions
                .contains(&"v1alpha1".to_owned())
        );
        live = wanted;
        if is_unwanted(&live) && random.bool() {
            live["spec"]["state"] = "Inactive".into();
        }
    }
}

#[test]
fn a_provider_that_is_installed_for_others_gets_what_they_declare_until_its_user_steps_in() {
    let (a, b) = (json!([{"group": "a"}]), json!([{"group": "b"}]));
    let mut provider = json!({});
    needs::declare(&mut provider, &source(), &lock(&[Value::Null]));
    needs::widen(&mut provider, &source(), &lock(std::slice::from_ref(&a)));
    assert_eq!(provider, json!({}));

    needs::declare(&mut provider, &source(), &lock(&[a.clone(), a.clone()]));
    assert_eq!(provider["spec"]["includedAPIs"], a);
    needs::widen(&mut provider, &source(), &lock(&[b.clone(), Value::Null]));
    assert_eq!(
        provider["spec"]["includedAPIs"],
        json!([a[0], b[0], {"group": "*"}])
    );

    provider["spec"]["includedAPIs"] = a.clone();
    needs::widen(&mut provider, &source(), &lock(&[b]));
    assert_eq!(provider["spec"]["includedAPIs"], a);
}

#[test]
fn a_need_takes_any_version_unless_it_names_some() {
    let lists = Lists::read(&json!({"excludedAPIs": [{"apiVersions": ["*beta*"]}]})).unwrap();
    let offers = [Offer::of(&buckets())];
    for (entry, conflicts, shortfall) in [
        (
            json!({"resources": ["buckets"]}),
            false,
            "does not serve buckets.s3.a.org",
        ),
        (
            json!({"apiVersions": ["v1", "v1beta1"]}),
            true,
            "does not serve",
        ),
        (
            json!({"resources": ["pails"]}),
            false,
            "has no API for includedAPIs[0].resources[0] \"pails\"",
        ),
    ] {
        let need = Need::all_on(&source(), &lock(&[json!([entry])])).remove(0);
        assert_eq!(
            need.conflict("p", &lists, &offers).is_some(),
            conflicts,
            "{entry}"
        );
        assert!(
            need.shortfall("p", &offers).unwrap().contains(shortfall),
            "{entry}"
        );
    }
}

#[test]
fn only_a_providers_own_crd_is_sealed_and_a_seal_is_checked_in_every_version() {
    let mut unwanted = marked(&choice(&json!({"excludedAPIs": [{}]})), &active(buckets()));
    unwanted.put(OWNERS, json!([{"uid": "package"}]));
    let owned_by = |uid| json!({"metadata": {"ownerReferences": [{"uid": uid}]}});
    for (crd, form, holds) in [
        (crd_of(&unwanted), Form::Open, Some(false)),
        (seal::sealed(&unwanted), Form::Sealed, Some(true)),
        (seal::stub(&unwanted), Form::Stub, Some(true)),
        (owned_by("package"), Form::Open, None),
        (owned_by("other"), Form::Foreign, None),
        (json!({}), Form::Foreign, None),
    ] {
        assert_eq!(Form::of(&unwanted, Some(&crd)), form);
        assert!(holds.is_none_or(|it| it == seal::holds(&crd)), "{form:?}");
    }
    let mut broken = seal::sealed(&unwanted);
    broken["spec"]["versions"][2]["schema"] = json!({});
    assert!(!seal::holds(&broken));

    for (phase, state) in [
        (Phase::InUse, State::Kept),
        (Phase::Failed, State::Kept),
        (Phase::Sealed, State::Removing),
    ] {
        unwanted["status"] = json!({"conditions": [phase.condition(&unwanted)]});
        let offer = Offer::of(&unwanted);
        assert_eq!(
            (offer.state, offer.is_settled),
            (state, state == State::Kept)
        );
    }
}

#[test]
fn pods_restart_only_for_a_change_that_they_cannot_follow() {
    let offers = |names: &[&str]| -> Vec<_> {
        names
            .iter()
            .map(|it| Offer::of(&active(mrd(it, &["v1"]))))
            .collect()
    };
    let revision = json!({"metadata": {"name": "r"}});
    for (capabilities, on_widening, on_narrowing) in [
        (&[][..], false, false),
        (&["safe-start"], false, true),
        (&["enabled-apis"], true, true),
    ] {
        let store = |names, live: &Value| {
            enabled::config_map(&revision, capabilities, &offers(names), live.clone(), None)
        };
        let first = store(&["b.x", "a.x"], &json!({}));
        assert_eq!(first["data"]["enabled"], "a.x/v1\nb.x/v1\n");
        assert_eq!(store(&["a.x", "b.x"], &first), first);
        let restarts = |names| Mount::of(&store(names, &first)) != Mount::of(&first);
        assert_eq!(
            (restarts(&["a.x", "b.x", "c.x"]), restarts(&["a.x"])),
            (on_widening, on_narrowing)
        );
    }
}

#[test]
fn what_was_installed_for_a_configuration_outlasts_its_upgrade() {
    let none = || choice(&json!({"includedAPIs": [{"group": "other"}]}));
    let with = |reason| {
        let mut live = active(buckets());
        live["spec"]["filter"] = json!({"provider": "p", "reason": reason});
        live
    };
    for (choice, before, after) in [
        (
            Choice {
                is_unsure: true,
                ..none()
            },
            "Needed",
            "Needed",
        ),
        (
            Choice {
                is_unsure: true,
                ..none()
            },
            "Included",
            "NotIncluded",
        ),
        (none(), "Needed", "NotIncluded"),
        (
            Choice {
                policies: Some(Vec::new()),
                ..none()
            },
            "Activated",
            "Activated",
        ),
        (none(), "Activated", "NotIncluded"),
    ] {
        assert_eq!(
            verdict(&marked(&choice, &with(before))),
            format!("Active {after}")
        );
    }
}

#[test]
fn a_removal_needs_a_provider_that_still_means_it() {
    let paused = json!({"annotations": {"crossplane.io/paused": "true"}});
    for (provider, provider_agrees) in [
        (json!({"spec": {"excludedAPIs": [{}]}}), true),
        (
            json!({"spec": {"excludedAPIs": [{}]}, "metadata": paused}),
            false,
        ),
        (
            json!({"spec": {"excludedAPIs": [{"resource": ["misspelt"]}]}}),
            false,
        ),
        (json!({"spec": {}}), false),
    ] {
        assert_eq!(
            seal::provider_agrees(&provider, &buckets()),
            provider_agrees,
            "{provider}"
        );
    }
}
