//! What a deleted Namespace takes along.

use std::collections::BTreeMap;

use crossplane_composition::lifecycle::is_protected;
use crossplane_engine::left_behind;
use crossplane_object::{Reference, Unstructured};

use super::change::{Action, Change};
use crate::finding::Finding;
use crate::unwanted::HeldBy;
use crate::world::World;

fn deletes_namespace(change: &Change) -> bool {
    let Reference {
        api_version, kind, ..
    } = &change.resource;
    change.action.deletes() && api_version == "v1" && kind == "Namespace"
}

/// Adds the deletions of a tree's resources that are in a Namespace which it deletes.
pub async fn sweep(
    changes: &mut Vec<Change>,
    findings: &mut Vec<Finding>,
    root: &Reference,
    present: &World<'_>,
) {
    if !changes.iter().any(deletes_namespace) {
        return;
    }
    let mut objects = present.with_descendants(root).await;
    objects.retain(|it| !it.is_deleting());
    let mut swept = BTreeMap::new();
    for namespace in changes.iter_mut().filter(|it| deletes_namespace(it)) {
        let name = namespace.resource.name.clone();
        let within: Vec<_> = objects
            .iter()
            .filter(|it| it.namespace() == Some(&name))
            .collect();
        // The webhook refuses to delete a Namespace that has a marked object.
        if namespace.held_by.is_none() && within.iter().any(|it| is_protected(it)) {
            namespace.action = Action::DeleteHeld;
            namespace.held_by = Some(HeldBy::PreventDestroy);
            namespace.condition =
                Some("while a resource in the namespace is marked prevent-destroy".to_owned());
        }
        for object in within {
            let change = Change::with_namespace(namespace, object, present).await;
            swept.insert(change.resource.id(), change);
        }
    }
    for change in changes.iter().filter(|it| it.action.deletes()) {
        swept.remove(&change.resource.id());
    }
    for change in swept.into_values() {
        // A resource is still written for as long as its Namespace stays.
        if change.action == Action::Delete {
            changes.retain(|it| it.resource.identity() != change.resource.identity());
            findings.retain(|it| it.message != left_behind(&change.resource));
        }
        changes.push(change);
    }
}
