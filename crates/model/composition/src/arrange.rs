//! What `depends-on` means for the resources that a Composition describes: which of them wait, and
//! which order the XR has to remember.

use std::collections::{BTreeSet, HashMap, HashSet};

use crossplane_api::names::annotations::{
    COMPOSITION_RESOURCE_NAME, DEPENDED_ON, DEPENDS_ON, RENAMED_FROM,
};
use crossplane_object::Unstructured;
use serde_json::Value;

use crate::composed::Observed;
use crate::lifecycle::{annotation_path, names};
use crate::order::{Order, Problem};
use crate::readiness;
use crate::rendered::{Awaited, Desired, Obstacle, Source};

/// Fails the resources whose `depends-on` makes no sense, and holds back those that are not due yet.
///
/// Returns the order of all that the XR has or wants. Where nothing describes a resource, the
/// `stored` order still holds for it. Without `delays_creation`, every resource is due at once.
pub fn arrange(
    desired: &mut [Desired],
    xr: &Value,
    observed: &[Observed],
    stored: &Order,
    delays_creation: bool,
) -> Order {
    if stored.is_empty() && desired.iter().all(|it| it.annotation(DEPENDS_ON).is_none()) {
        mark(desired, &Order::default());
        return Order::default();
    }

    let own = observed.iter().filter_map(|it| it.controlled_by(xr));
    let own = own.filter_map(|it| it.annotation(COMPOSITION_RESOURCE_NAME));
    let labels: Vec<_> = desired.iter().map(|it| it.origin.label.clone()).collect();
    let known: BTreeSet<_> = labels.iter().map(String::as_str).chain(own).collect();
    let mut order = Order::default();
    for resource in &mut *desired {
        if let Err(problem) = declare(resource, xr, &known, &mut order) {
            resource.fail(&problem);
        }
    }
    inherit(desired, &known, stored, &mut order);
    let mut cycles = order.break_cycles();

    let ready = desired.iter().filter(|it| is_ready(it));
    let ready: HashSet<_> = ready.map(|it| it.origin.label.clone()).collect();
    let existing = observed.iter().filter(|it| it.object.is_some());
    let existing: HashSet<_> = existing
        .map(|it| [&*it.reference.kind, &it.reference.name])
        .collect();
    for resource in &mut *desired {
        let Ok(object) = &resource.object else {
            continue;
        };
        // The XR may have this very object under another name, which would else count as dropped.
        let exists =
            resource.existing.is_some() || existing.contains(&[object.kind(), object.name()]);
        let unready = order
            .dependencies(&resource.origin.label)
            .filter(|it| !ready.contains(*it));
        let unready: Vec<_> = unready.map(str::to_owned).collect();
        if let Some(cycle) = cycles.remove(&resource.origin.label) {
            resource.fail(&cycle);
        } else if delays_creation && !exists && !unready.is_empty() {
            resource.object = Err(Obstacle::Waiting(Awaited::Resources(unready)));
        }
    }
    mark(desired, &order);
    order
}

/// Adds a resource's own dependencies to the order.
fn declare(
    resource: &Desired,
    xr: &Value,
    known: &BTreeSet<&str>,
    order: &mut Order,
) -> Result<(), Problem> {
    let label = resource.origin.label.as_str();
    let Some(list) = resource
        .annotation(DEPENDS_ON)
        .filter(|_| resource.object.is_ok())
    else {
        return Ok(());
    };
    // Many Compositions copy all of an XR's annotations, and a nested XR's names are its parent's.
    let is_inherited = xr.annotation(DEPENDS_ON) == Some(list);
    if resource
        .origin
        .template()
        .is_some_and(|it| it.name.is_none())
    {
        return is_inherited.then_some(()).ok_or(Problem::Anonymous);
    }
    let applies = |name: &&str| known.contains(name) && !(is_inherited && *name == label);
    order.add(label, names(list).filter(applies));
    match names(list).find(|it| !known.contains(it)) {
        Some(name) if !is_inherited => Err(Problem::unknown(name, known.iter().copied())),
        _ => Ok(()),
    }
}

/// Adds the stored dependencies of the resources that are dropped, or could not be rendered.
fn inherit(desired: &[Desired], known: &BTreeSet<&str>, stored: &Order, order: &mut Order) {
    let labels: HashSet<_> = desired.iter().map(|it| it.origin.label.as_str()).collect();
    let mut successors = HashMap::new();
    for resource in desired {
        let former = resource
            .annotation(RENAMED_FROM)
            .into_iter()
            .flat_map(names);
        successors.extend(
            former
                .filter(|it| !labels.contains(it))
                .map(|it| (it, resource.origin.label.as_str())),
        );
    }
    let rendered = desired.iter().filter(|it| it.object.is_ok());
    let rendered: HashSet<_> = rendered.map(|it| it.origin.label.as_str()).collect();
    let stored = stored.among(&known.iter().chain(successors.keys()).copied().collect());
    for &name in known.iter().filter(|it| !rendered.contains(*it)) {
        order.add(
            name,
            stored
                .dependencies(name)
                .map(|it| *successors.get(it).unwrap_or(&it)),
        );
    }
}

/// Whether others may be created on top of a resource.
fn is_ready(resource: &Desired) -> bool {
    let Some(live) = resource.existing.as_deref().filter(|it| !it.is_deleting()) else {
        return false;
    };
    let checks = match &resource.origin.source {
        Source::Function {
            ready: Some(verdict),
            ..
        } => return *verdict,
        // A pipeline need not have a step that judges readiness.
        Source::Function { ready: None, .. } => &[][..],
        Source::Template { template, .. } => &template.readiness_checks,
    };
    readiness::is_ready(live, checks).unwrap_or_default()
}

/// Annotates what others depend on, so that the webhook keeps the garbage collector from it.
fn mark(desired: &mut [Desired], order: &Order) {
    let (dependents, path) = (order.dependents(), annotation_path(DEPENDED_ON));
    for Desired { origin, object, .. } in desired {
        match object {
            Ok(object) if dependents.contains_key(origin.label.as_str()) => {
                object.put(&path, "true");
            }
            Ok(object) => object.unset(&path),
            Err(_) => {}
        }
    }
}
