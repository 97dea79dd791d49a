//! Which connection details are published, and which of the earlier ones stay.
//!
//! A key that is only missing for now stays, so that a source which cannot be read for a moment
//! takes nothing from running workloads.

use std::collections::BTreeSet;

use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::details::{Details, is_allowed};

/// In an XR's status: the keys that its functions returned when it was last ready, and with which revision.
const RETURNED: &[&str] = &["connectionDetails", "returned"];

/// The keys that a revision names in `connectionDetails`: those of its templates, and of any in its
/// steps' inputs, where function-patch-and-transform has them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declared {
    revision: String,
    keys: BTreeSet<String>,
    /// Whether functions may return others.
    is_partial: bool,
}

impl Declared {
    /// Reads a revision.
    pub fn of(revision: &Value) -> Self {
        let spec = &revision["spec"];
        let is_partial = spec["mode"] == "Pipeline" || spec.items(&["resources"]).is_empty();
        let templates = if is_partial {
            let steps = spec.items(&["pipeline"]).iter();
            (steps.flat_map(|step| step.items(&["input", "resources"]))).collect()
        } else {
            Vec::from_iter(spec.items(&["resources"]))
        };
        let details = (templates.iter()).flat_map(|it| it.items(&["connectionDetails"]));
        let names =
            details.filter_map(|it| it.text(&["name"]).or(it.text(&["fromConnectionSecretKey"])));
        Self {
            revision: revision.name().to_owned(),
            keys: names.map(str::to_owned).collect(),
            is_partial,
        }
    }

    /// The keys that stay although they have no value now.
    ///
    /// Functions do not say why they leave a key out. So one of theirs goes only if the revision before
    /// returned it to the last, and the XR is ready and synced with this one.
    fn awaited(&self, xr: &Value, is_settled: bool) -> Awaited {
        if !self.is_partial {
            return Awaited::Only(self.keys.clone());
        }
        let returned = xr["status"].at(RETURNED);
        let has_moved = is_settled && returned["revision"] != self.revision;
        let earlier = returned.items(&["keys"]).iter().filter_map(Value::as_str);
        let dropped = earlier.filter(|key| has_moved && !self.keys.contains(*key));
        Awaited::AllBut(dropped.map(str::to_owned).collect())
    }

    /// Records in an XR's status which keys its functions have returned.
    pub fn record(&self, status: &mut Value, details: &Details, is_settled: bool) {
        if !self.is_partial {
            status.unset(RETURNED);
        } else if is_settled {
            let keys: Vec<_> = details.keys().collect();
            status.put(RETURNED, json!({"revision": self.revision, "keys": keys}));
        }
    }
}

/// Which of the keys that were published before, and have no value now, stay.
#[derive(Clone)]
enum Awaited {
    Only(BTreeSet<String>),
    AllBut(BTreeSet<String>),
}

impl Default for Awaited {
    fn default() -> Self {
        Self::AllBut(BTreeSet::new())
    }
}

/// What is to be in a Secret or an entry. It is not `Debug`, since its values are secret.
#[derive(Clone, Default)]
pub struct Publication {
    /// The keys that have a value now.
    pub details: Details,
    awaited: Awaited,
    /// The XRD's `connectionSecretKeys`.
    allowed: Vec<String>,
}

impl Publication {
    /// These details, beside whatever was published before.
    pub fn adding(details: Details) -> Self {
        Self {
            details,
            ..Self::default()
        }
    }

    /// These details and no others.
    pub fn exactly(details: Details) -> Self {
        Self {
            awaited: Awaited::Only(BTreeSet::new()),
            ..Self::adding(details)
        }
    }

    /// An XR's details, as far as its XRD has `allowed` them. Keys that its revision has `declared` stay.
    /// The XR `is_settled` if it is ready and synced.
    pub fn of_composite(
        details: &Details,
        allowed: &[String],
        declared: &Declared,
        xr: &Value,
        is_settled: bool,
    ) -> Self {
        let mut details = details.clone();
        details.retain(|key, _| is_allowed(key, allowed));
        Self {
            details,
            awaited: declared.awaited(xr, is_settled),
            allowed: allowed.to_vec(),
        }
    }

    /// Whether the XRD lets a key be published.
    pub(crate) fn allows(&self, key: &str) -> bool {
        is_allowed(key, &self.allowed)
    }

    /// Whether a key that was published before stays.
    pub fn keeps(&self, key: &str) -> bool {
        let is_awaited = match &self.awaited {
            Awaited::Only(keys) => keys.contains(key),
            Awaited::AllBut(keys) => !keys.contains(key),
        };
        self.details.contains_key(key) || (is_awaited && self.allows(key))
    }

    /// Brings along the keys that stay from an `old` place, unless the `present` one has them.
    pub fn carry(&mut self, old: &Details, present: &Details) {
        for (key, value) in old {
            if self.keeps(key) && !present.contains_key(key) {
                (self.details.entry(key.clone())).or_insert_with(|| value.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_stays_only_while_it_is_allowed_and_may_come_back() {
        let resources = json!([{"connectionDetails": [{"name": "named", "fromConnectionSecretKey": "source"}, {"fromConnectionSecretKey": "implied"}]}]);
        let templates = json!({"mode": "Resources", "resources": resources});
        let steps = json!({"mode": "Pipeline", "pipeline": [{"input": {"resources": resources}}]});
        let all = ["given", "named", "implied", "source"];
        for (spec, allowed, has_moved, kept) in [
            (&templates, &[][..], false, &all[..3]),
            (&templates, &["named", "source"], false, &["named"]),
            (&steps, &[], false, &all),
            (&steps, &[], true, &all[..3]),
            (&steps, &["source"], false, &["source"]),
        ] {
            let allowed: Vec<_> = allowed.iter().map(ToString::to_string).collect();
            let declared = Declared::of(&json!({"metadata": {"name": "new"}, "spec": spec}));
            let returned = json!({"revision": if has_moved { "old" } else { "new" }, "keys": all});
            let xr = json!({"status": {"connectionDetails": {"returned": returned}}});
            let details = [("given".to_owned(), Vec::new())].into();
            let it = Publication::of_composite(&details, &allowed, &declared, &xr, true);
            let found: Vec<_> = all.into_iter().filter(|key| it.keeps(key)).collect();
            assert_eq!(found, kept, "{spec} {allowed:?} {has_moved}");
        }
    }

    #[test]
    fn a_functions_key_goes_only_with_the_revision_that_returned_it_to_the_last() {
        let mut xr = json!({});
        for (revision, is_settled, returned, kept) in [
            ("r1", true, "once host", "once host"),
            ("r1", true, "host", "once host"),
            ("r2", false, "", "once host"),
            ("r2", true, "", "once"),
        ] {
            let declared = Declared::of(&json!({"metadata": {"name": revision}}));
            let details = (returned
                .split_whitespace()
                .map(|it| (it.into(), Vec::new())))
            .collect();
            let it = Publication::of_composite(&details, &[], &declared, &xr, is_settled);
            let found: Vec<_> = ["once", "host"]
                .into_iter()
                .filter(|key| it.keeps(key))
                .collect();
            assert_eq!(found.join(" "), kept, "{xr}");
            declared.record(&mut xr["status"], &details, is_settled);
        }
    }
}
