//! Which of a Composition's revisions are past its `unusedRevisionHistoryLimit`.

use std::cmp::Reverse;
use std::collections::HashSet;

use crossplane_api::apiextensions::composition::HISTORY_LIMIT;
use crossplane_api::names::{annotations, labels};
use crossplane_object::{LABELS, Unstructured};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use crate::composite::Selector;

const DEFAULT_LIMIT: usize = 1;

/// How long a restore may take to bring back the XRs that are pinned to its revisions.
const RESTORING: SignedDuration = SignedDuration::from_hours(24);

/// What an XR, a claim, an XRD or a rollout says about the revision that it wants.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interest {
    /// The Composition that the selector is for. With none, it may come to be for any.
    composition: Option<String>,
    revision: Option<String>,
    selector: Option<Selector>,
}

impl Interest {
    /// Reads an XR or a claim of any scope. A field of the user's that looks like one of ours can
    /// only keep a revision too many.
    pub fn of_instance(object: &Value) -> [Self; 2] {
        [&object["spec"], &object["spec"]["crossplane"]].map(|spec| Self {
            composition: spec.text(&["compositionRef", "name"]).map(str::to_owned),
            revision: (spec.text(&["compositionRevisionRef", "name"])).map(str::to_owned),
            selector: Selector::deserialize(&spec["compositionRevisionSelector"]).ok(),
        })
    }

    /// A revision that is wanted by its name.
    pub fn in_revision(name: &str) -> Self {
        Self {
            revision: Some(name.to_owned()),
            ..Self::default()
        }
    }

    /// Reads an XRD, which speaks for the XRs that are yet to come.
    pub fn of_definition(xrd: &Value) -> Self {
        let selector = &xrd["spec"]["defaultCompositionRevisionSelector"];
        Self {
            selector: Selector::deserialize(selector).ok(),
            ..Self::default()
        }
    }
}

/// The revisions to delete, given those that bear the Composition's name label.
///
/// The latest stays. So does each that one of the `interests` names, the newest that each selector
/// matches, any that a Usage protects, and any that has just been restored. None of those counts towards the limit.
pub fn surplus<'r>(
    composition: &Value,
    revisions: &'r [Value],
    interests: &[Interest],
    now: Timestamp,
) -> Vec<&'r Value> {
    let stated = composition["spec"][HISTORY_LIMIT].as_u64();
    let limit = stated.map_or(DEFAULT_LIMIT, |it| it.try_into().unwrap_or(usize::MAX));
    if limit == 0 {
        return Vec::new();
    }
    let is_own = |it: &&Value| it.is_controlled_by(composition) && !it.is_deleting();
    let mut newest_first: Vec<_> = revisions.iter().filter(is_own).collect();
    newest_first.sort_by_key(|it| Reverse((it["spec"]["revision"].as_i64(), it.name())));

    let labelled: Vec<_> = (newest_first.iter())
        .map(|it| {
            (
                it.name(),
                Deserialize::deserialize(it.at(LABELS)).unwrap_or_default(),
            )
        })
        .collect();
    let selected = |interest: &Interest| {
        let is_concerned =
            (interest.composition.as_ref()).is_none_or(|it| it == composition.name());
        let selector = interest.selector.as_ref().filter(|_| is_concerned)?;
        let newest = labelled.iter().find(|(_, labels)| selector.matches(labels));
        newest.map(|(name, _)| *name)
    };
    let named = interests.iter().filter_map(|it| it.revision.as_deref());
    let used: HashSet<_> = named.chain(interests.iter().filter_map(selected)).collect();

    let is_unused = |it: &&Value| {
        !used.contains(it.name()) && it.label(labels::IN_USE).is_none() && !is_restoring(it, now)
    };
    let earlier = newest_first.iter().copied().skip(1);
    earlier.filter(is_unused).skip(limit).collect()
}

fn is_restoring(revision: &Value, now: Timestamp) -> bool {
    let created = Timestamp::deserialize(&revision["metadata"]["creationTimestamp"]);
    revision.annotation(annotations::ADOPTED).is_some()
        && created.is_ok_and(|it| now.duration_since(it) < RESTORING)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn composition(limit: &Value) -> Value {
        json!({"metadata": {"name": "main", "uid": "1"}, "spec": {HISTORY_LIMIT: limit}})
    }

    /// `r1` to `r6`, of which the odd ones are labelled `channel: stable`.
    fn revisions() -> Vec<Value> {
        let revision = |number: i64| {
            let channel = if number % 2 == 1 { "stable" } else { "edge" };
            let metadata = json!({"name": format!("r{number}"), "labels": {"channel": channel}});
            let mut revision = json!({"metadata": metadata, "spec": {"revision": number}});
            revision.set_controller(&composition(&Value::Null)).unwrap();
            revision
        };
        [4, 1, 6, 3, 2, 5].map(revision).into()
    }

    fn names(revisions: &[&Value]) -> String {
        let names: Vec<_> = revisions.iter().map(|it| it.name()).collect();
        names.join(" ")
    }

    #[test]
    fn what_is_in_use_stays_and_does_not_count() {
        let stable = json!({"matchLabels": {"channel": "stable"}});
        let (main, other) = (json!({"name": "main"}), json!({"name": "other"}));
        for (limit, spec, expected) in [
            (json!(null), json!({}), "r4 r3 r2 r1"),
            (json!(0), json!({}), ""),
            (json!(3), json!({}), "r2 r1"),
            (json!(i64::MAX), json!({}), ""),
            (
                json!(1),
                json!({"compositionRevisionRef": {"name": "r1"}}),
                "r4 r3 r2",
            ),
            (
                json!(1),
                json!({"crossplane": {"compositionRevisionRef": {"name": "r5"}}}),
                "r3 r2 r1",
            ),
            (
                json!(1),
                json!({"compositionRevisionSelector": stable}),
                "r3 r2 r1",
            ),
            (
                json!(1),
                json!({"compositionRevisionSelector": stable, "compositionRef": main}),
                "r3 r2 r1",
            ),
            (
                json!(1),
                json!({"compositionRevisionSelector": stable, "compositionRef": other}),
                "r4 r3 r2 r1",
            ),
            (
                json!(1),
                json!({"compositionRevisionSelector": "theirs", "crossplane": 1}),
                "r4 r3 r2 r1",
            ),
        ] {
            let (all, interests) = (revisions(), Interest::of_instance(&json!({"spec": spec})));
            let found = surplus(&composition(&limit), &all, &interests, Timestamp::MAX);
            assert_eq!(names(&found), expected, "{limit} {spec}");
        }
    }

    #[test]
    fn an_xrds_default_a_usage_and_another_owner_each_keep_a_revision() {
        let mut all = revisions();
        all.sort_by_key(|it| it.name().to_owned());
        all[0].put(&["metadata", "labels", labels::IN_USE], "true");
        all[1].unset(&["metadata", "ownerReferences"]);
        let selector = json!({"matchLabels": {"channel": "stable"}});
        let xrd = json!({"spec": {"defaultCompositionRevisionSelector": selector}});
        let interests = [Interest::of_definition(&xrd)];
        let found = surplus(&composition(&json!(1)), &all, &interests, Timestamp::MAX);
        assert_eq!(names(&found), "r3");
    }

    #[test]
    fn restored_revisions_wait_a_day_for_their_xrs() {
        let mut all = revisions();
        for revision in &mut all {
            revision.put(&["metadata", "annotations", annotations::ADOPTED], "true");
            revision.put(&["metadata", "creationTimestamp"], "2030-01-01T00:00:00Z");
        }
        for (now, expected) in [
            ("2030-01-01T23:59:00Z", ""),
            ("2030-01-02T00:00:00Z", "r4 r3 r2 r1"),
        ] {
            let found = surplus(&composition(&json!(1)), &all, &[], now.parse().unwrap());
            assert_eq!(names(&found), expected, "{now}");
        }
    }
}
