//! Keeping each state of a Composition as a numbered revision.

use std::cmp::Reverse;

use crossplane_api::apiextensions::composition::{Composition, CompositionRevision, HISTORY_LIMIT};
use crossplane_api::names::{annotations, label_value, labels};
use crossplane_object::{ANNOTATIONS, ControlledByAnother, LABELS, Unstructured};
use k8s_openapi::Resource as _;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::hash::Hashes;

const NUMBER: &[&str] = &["spec", "revision"];

/// One write to a revision.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The Composition's content is new.
    Create(Value),
    /// A revision has lost its owner, as in a restore, or is the latest again.
    Update { live: Value, edited: Value },
}

/// Why a Composition cannot get its revision.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The Composition does not fit its type.
    #[error("cannot decode the Composition")]
    Decode(#[from] serde_json::Error),
    /// The revision's name is taken, usually by that of a deleted namesake that is yet to be collected.
    #[error(transparent)]
    Taken(#[from] ControlledByAnother),
}

/// The writes that make the latest of `revisions`, which bear the Composition's name label, hold its content.
pub fn plan(composition: &Value, revisions: &[Value]) -> Result<Vec<Step>, Error> {
    let typed = Composition::deserialize(composition)?;
    let hashes = Hashes::of(&typed);
    let number = |revision: &Value| revision.at(NUMBER).as_i64().unwrap_or_default();

    let mut own: Vec<_> = revisions
        .iter()
        .filter(|revision| revision.check_controllable_by(composition).is_ok())
        .collect();
    // Newest first, or an XR with a selector could move to an older one while they are being adopted.
    own.sort_by_key(|revision| Reverse(number(revision)));
    let holds_content = |revision: &&&Value| {
        revision
            .label(labels::COMPOSITION_HASH)
            .is_some_and(|hash| hashes.matches(hash))
    };
    let current = own
        .iter()
        .filter(holds_content)
        .max_by_key(|revision| (number(revision), revision.name()));
    let others = own.iter().filter(|revision| Some(*revision) != current);
    let next = others
        .map(|revision| number(revision))
        .max()
        .unwrap_or_default()
        .saturating_add(1);

    // The current one comes first: until it is adopted, an older one must not look like the latest.
    let mut steps = Vec::new();
    if current.is_none() {
        let name = hashes.revision_name();
        if let Some(namesake) = revisions.iter().find(|revision| revision.name() == name) {
            namesake.check_controllable_by(composition)?;
        }
        steps.push(Step::Create(new(composition, &typed, &hashes, next)?));
    }
    for live in current
        .into_iter()
        .chain(own.iter().filter(|revision| Some(*revision) != current))
    {
        let mut edited = (*live).clone();
        if !edited.is_controlled_by(composition) {
            edited.set_controller(composition)?;
            edited.put(&["metadata", "annotations", annotations::ADOPTED], "true");
        }
        if Some(live) == current && number(live) < next {
            edited.put(NUMBER, next);
        }
        if edited != **live {
            steps.push(Step::Update {
                live: (*live).clone(),
                edited,
            });
        }
    }
    Ok(steps)
}

fn new(
    composition: &Value,
    typed: &Composition,
    hashes: &Hashes,
    number: i64,
) -> Result<Value, Error> {
    let mut revision = json!({
        "apiVersion": CompositionRevision::API_VERSION,
        "kind": CompositionRevision::KIND,
        "metadata": {"name": hashes.revision_name()},
        "spec": composition["spec"],
    });
    revision.unset(&["spec", HISTORY_LIMIT]);
    revision.copy_from(composition, LABELS);
    // A Usage of the Composition says nothing of this revision, and would never take the label off it.
    revision.unset(&["metadata", "labels", labels::IN_USE]);
    revision.copy_from(composition, ANNOTATIONS);
    revision.put(
        &["metadata", "labels", labels::COMPOSITION_NAME],
        label_value(composition.name()),
    );
    revision.put(
        &["metadata", "labels", labels::COMPOSITION_HASH],
        hashes.label(),
    );
    revision.set_controller(composition)?;
    revision.put(NUMBER, number);
    if let Ok(mode) = typed.spec.effective_mode() {
        revision.put(&["spec", "mode"], json!(mode));
    }
    Ok(revision)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn composition(uid: &str, edition: u8) -> Value {
        json!({
            "apiVersion": "apiextensions.crossplane.io/v1",
            "kind": "Composition",
            "metadata": {"name": "main", "uid": uid},
            "spec": {
                "compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "XApp"},
                "resources": [{"base": {"apiVersion": "v1", "kind": "ConfigMap", "data": {"edition": edition}}}],
            },
        })
    }

    fn carry_out(steps: Vec<Step>, revisions: &mut Vec<Value>) {
        for step in steps {
            let (Step::Create(stored) | Step::Update { edited: stored, .. }) = step;
            revisions.retain(|revision| revision.name() != stored.name());
            revisions.push(stored);
        }
    }

    #[test]
    fn after_any_edits_and_restores_the_latest_holds_the_content_and_nothing_more_is_written() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut revisions = Vec::new();
        for _ in 0..200 {
            let composition = composition("uid", random.u8(0..5));
            if random.u8(0..10) == 0 {
                for revision in &mut revisions {
                    Value::unset(revision, &["metadata", "ownerReferences"]);
                }
            }
            carry_out(plan(&composition, &revisions).unwrap(), &mut revisions);

            let latest = revisions
                .iter()
                .max_by_key(|revision| revision.at(NUMBER).as_i64())
                .unwrap();
            assert_eq!(
                latest["spec"]["resources"],
                composition["spec"]["resources"]
            );
            assert_eq!(latest["spec"]["mode"], "Resources");
            assert!(
                revisions
                    .iter()
                    .all(|revision| revision.is_controlled_by(&composition))
            );
            assert_eq!(plan(&composition, &revisions).unwrap(), []);
        }
        assert_eq!(revisions.len(), 5);
    }

    #[test]
    fn restored_revisions_are_adopted_newest_first_and_veleros_labels_make_no_new_one() {
        let mut revisions = Vec::new();
        for edition in 1..=3 {
            let steps = plan(&composition("old", edition), &revisions).unwrap();
            carry_out(steps, &mut revisions);
        }
        for revision in &mut revisions {
            revision.unset(&["metadata", "ownerReferences"]);
        }
        let mut restored = composition("new", 3);
        restored.put(LABELS, json!({"velero.io/restore-name": "monday"}));
        let adopted = |step| match step {
            Step::Update { edited, .. } => edited.at(NUMBER).as_i64(),
            Step::Create(_) => None,
        };
        let steps = plan(&restored, &revisions).unwrap().into_iter();
        assert_eq!(steps.map(adopted).collect::<Vec<_>>(), [3, 2, 1].map(Some));
    }

    #[test]
    fn the_revisions_of_a_deleted_namesake_are_not_taken() {
        let mut revisions = Vec::new();
        carry_out(plan(&composition("old", 1), &[]).unwrap(), &mut revisions);
        assert!(matches!(
            plan(&composition("new", 1), &revisions),
            Err(Error::Taken(_))
        ));
        let steps = plan(&composition("new", 2), &revisions).unwrap();
        assert!(matches!(steps.as_slice(), [Step::Create(first)] if first.at(NUMBER) == 1));
    }

    #[test]
    fn a_revision_does_not_inherit_the_mark_of_a_usage() {
        let mut used = composition("uid", 1);
        used.put(LABELS, json!({labels::IN_USE: "true", "tier": "gold"}));
        let mut revisions = Vec::new();
        carry_out(plan(&used, &[]).unwrap(), &mut revisions);
        let inherited = ["tier", labels::IN_USE].map(|it| revisions[0].label(it));
        assert_eq!(inherited, [Some("gold"), None]);
    }
}
