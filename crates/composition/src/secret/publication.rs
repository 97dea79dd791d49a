//! Which connection details are published, and which of the earlier ones stay.
//!
//! A key that is only missing for now stays, so that a source which cannot be read for a moment
//! takes nothing from running workloads.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Details, is_allowed};
use crate::composed::Report;
use crate::object::Unstructured;

/// In an XR's status: the last generation whose keys its functions have settled.
const SETTLED: &[&str] = &["connectionDetails", "observedGeneration"];

/// The keys that a revision names in `connectionDetails`: those of its templates, and of any in its
/// steps' inputs, where function-patch-and-transform has them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declared {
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
            keys: names.map(str::to_owned).collect(),
            is_partial,
        }
    }

    /// Whether this reconcile is the first since an edit to find the XR ready and synced.
    ///
    /// Functions do not say why they leave a key out. At any other time its source is missing.
    pub fn settles_edit(&self, xr: &Value, report: &Report) -> bool {
        let settled = xr["status"].at(SETTLED).as_i64();
        self.is_partial && settled.is_some() && settled != xr.generation() && report.is_settled()
    }

    /// Records in an XR's status that its details were published, for [`Self::settles_edit`].
    pub fn record(&self, status: &mut Value, generation: Option<i64>, report: &Report) {
        if self.is_partial && (report.is_settled() || status.at(SETTLED).is_null()) {
            status.put(SETTLED, generation);
        }
    }
}

/// What is to be in a Secret or an entry. It is not `Debug`, since its values are secret.
#[derive(Clone, Default)]
pub struct Publication {
    /// The keys that have a value now.
    pub details: Details,
    /// The other keys that stay, or `None` for all.
    awaited: Option<BTreeSet<String>>,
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
            awaited: Some(BTreeSet::new()),
            ..Self::adding(details)
        }
    }

    /// An XR's details, as far as its XRD has `allowed` them. Keys that its revision has `declared`
    /// stay, and so do those of functions unless the reconcile [settles an edit](Declared::settles_edit).
    pub fn of_composite(
        details: &Details,
        allowed: &[String],
        declared: &Declared,
        settles_edit: bool,
    ) -> Self {
        let mut details = details.clone();
        details.retain(|key, _| is_allowed(key, allowed));
        Self {
            details,
            awaited: (settles_edit || !declared.is_partial).then(|| declared.keys.clone()),
            allowed: allowed.to_vec(),
        }
    }

    /// Whether the XRD lets a key be published.
    pub(crate) fn allows(&self, key: &str) -> bool {
        is_allowed(key, &self.allowed)
    }

    /// Whether a key that was published before stays.
    pub fn keeps(&self, key: &str) -> bool {
        let is_awaited = self.awaited.as_ref().is_none_or(|it| it.contains(key));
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
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_stays_only_while_it_is_allowed_and_may_come_back() {
        let resources = json!([{"connectionDetails": [{"name": "named", "fromConnectionSecretKey": "source"}, {"fromConnectionSecretKey": "implied"}]}]);
        let templates = json!({"mode": "Resources", "resources": resources});
        let steps = json!({"mode": "Pipeline", "pipeline": [{"input": {"resources": resources}}]});
        let all = ["given", "named", "implied", "source"];
        for (spec, allowed, settles_edit, kept) in [
            (&templates, &[][..], false, &all[..3]),
            (&templates, &["named", "source"], false, &["named"]),
            (&steps, &[], false, &all),
            (&steps, &[], true, &all[..3]),
            (&steps, &["source"], false, &["source"]),
        ] {
            let allowed: Vec<_> = allowed.iter().map(ToString::to_string).collect();
            let declared = Declared::of(&json!({ "spec": spec }));
            let details = [("given".to_owned(), Vec::new())].into();
            let it = Publication::of_composite(&details, &allowed, &declared, settles_edit);
            let found: Vec<_> = all.into_iter().filter(|key| it.keeps(key)).collect();
            assert_eq!(found, kept, "{spec} {allowed:?} {settles_edit}");
        }
    }

    #[test]
    fn each_edit_is_settled_once_when_the_composite_is_ready() {
        let (declared, mut xr) = (Declared::of(&Value::Null), json!({}));
        for (generation, unready, settles) in [
            // Nothing says what a restored XR's functions returned before.
            (1, vec![], false),
            (1, vec![], false),
            (2, vec!["db"], false),
            (2, vec![], true),
            (2, vec!["db"], false),
            (2, vec![], false),
        ] {
            let report = Report::new(unready, Vec::new(), None);
            xr.put(&["metadata", "generation"], generation);
            assert_eq!(declared.settles_edit(&xr, &report), settles, "{xr}");
            declared.record(&mut xr["status"], Some(generation), &report);
        }
    }
}
