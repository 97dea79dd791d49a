//! Labels and annotations that stay on a claim, so that a GitOps tool does not take its XR for one of its own.

use std::str::FromStr;

use crossplane_gocompat::glob::Glob;
use crossplane_object::Unstructured;
use serde_json::{Value, json};

const PARTS: [&str; 2] = ["labels", "annotations"];

/// The word for the keys of Argo CD, Flux and Helm. Those under `kubernetes.io` are never copied anyway.
const GITOPS: &str = "gitops";
const GITOPS_KEYS: [&str; 6] = [
    "argocd.argoproj.io/*",
    "*.argocd.argoproj.io/*",
    "*.toolkit.fluxcd.io/*",
    "helm.sh/*",
    "meta.helm.sh/*",
    "fluxcd.io/*",
];

/// Why a list of keys cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the pattern {pattern:?} is malformed from its character {place} on")]
pub struct Malformed {
    pattern: String,
    place: usize,
}

/// The keys that are not copied. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Withheld(Vec<Glob>);

/// Reads patterns between commas.
impl FromStr for Withheld {
    type Err = Malformed;

    fn from_str(list: &str) -> Result<Self, Malformed> {
        let words = list.split(',').map(str::trim).filter(|it| !it.is_empty());
        let patterns = words.flat_map(|word| match word {
            GITOPS => GITOPS_KEYS.to_vec(),
            _ => vec![word],
        });
        let read = |pattern: &str| {
            Glob::read(pattern).map_err(|place| Malformed {
                pattern: pattern.to_owned(),
                place,
            })
        };
        patterns.map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl FromIterator<Self> for Withheld {
    fn from_iter<I: IntoIterator<Item = Self>>(lists: I) -> Self {
        Self(lists.into_iter().flat_map(|list| list.0).collect())
    }
}

impl Withheld {
    /// The places of an object's keys that match. Crossplane's own tie an XR to its claim, and never do.
    fn places<'a>(&'a self, object: &'a Value) -> impl Iterator<Item = [&'a str; 3]> {
        let places = PARTS.into_iter().flat_map(|part| {
            let entries = object["metadata"][part].as_object().into_iter().flatten();
            entries.map(move |(key, _)| ["metadata", part, key])
        });
        places.filter(|[.., key]| {
            !key.starts_with("crossplane.io/") && self.0.iter().any(|it| it.matches(key))
        })
    }

    /// Takes the claim's keys out of what it applies to its `composite`.
    pub fn leave_out(&self, claim: &Value, composite: &mut Value) {
        for place in self.places(claim) {
            composite.unset(&place);
        }
        // An apply of an empty map would never compare as unchanged.
        if composite["metadata"]["annotations"] == json!({}) {
            composite.unset(&["metadata", "annotations"]);
        }
    }

    /// The merge patch, if one is needed, that removes the copies which that apply has left: those
    /// from before a restore or a takeover have no field manager. One that has is somebody's own.
    pub fn leftovers(&self, claim: &Value, xr: &Value) -> Option<Value> {
        let is_managed = |place: &[&str; 3]| {
            let members = place.map(|it| format!("f:{it}"));
            let members = members.each_ref().map(String::as_str);
            let mut entries = xr.items(&["metadata", "managedFields"]).iter();
            entries.any(|entry| !entry["fieldsV1"].at(&members).is_null())
        };
        let mut patch = Value::Null;
        for place in self.places(claim) {
            if xr.at(&place) == claim.at(&place) && !is_managed(&place) {
                patch.put(&place, Value::Null);
            }
        }
        Some(patch).filter(|it| !it.is_null())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labelled(keys: &[&str]) -> Value {
        json!({"metadata": {"labels": keys.iter().map(|key| (*key, "x")).collect::<Value>()}})
    }

    #[test]
    fn patterns_choose_what_stays_and_never_crossplanes_own_keys() {
        let all @ [argo, flux, helm, team, own] = [
            "argocd.argoproj.io/instance",
            "kustomize.toolkit.fluxcd.io/name",
            "helm.sh/chart",
            "team",
            "crossplane.io/claim-name",
        ];
        for (list, copied) in [
            ("", &all[..]),
            ("gitops", &[team, own]),
            ("te?m, helm.sh/*,", &[argo, flux, own]),
            ("*.*.*/*", &[helm, team, own]),
            ("*,*/*", &[own]),
        ] {
            let mut composite = labelled(&all);
            let withheld: Withheld = list.parse().unwrap();
            withheld.leave_out(&labelled(&all), &mut composite);
            assert_eq!(composite, labelled(copied), "{list}");
        }
    }

    #[test]
    fn a_malformed_pattern_is_named() {
        assert_eq!(
            "gitops,a[b".parse::<Withheld>().unwrap_err().to_string(),
            r#"the pattern "a[b" is malformed from its character 2 on"#
        );
    }

    #[test]
    fn only_a_copy_that_nobody_manages_is_left_over() {
        let claim = labelled(&["copied", "managed", "different"]);
        let mut xr = labelled(&["copied", "managed", "own"]);
        xr.put(&["metadata", "labels", "different"], "y");
        xr["metadata"]["managedFields"] =
            json!([{"fieldsV1": {"f:metadata": {"f:labels": {"f:managed": {}}}}}]);
        assert_eq!(
            "*".parse::<Withheld>().unwrap().leftovers(&claim, &xr),
            Some(json!({"metadata": {"labels": {"copied": null}}}))
        );
        assert_eq!(Withheld::default().leftovers(&claim, &xr), None);
    }
}
