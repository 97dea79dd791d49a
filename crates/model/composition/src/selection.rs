//! Which Composition an XR uses, and which of its revisions.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, UpdatePolicy,
};
use crossplane_api::names::annotations::UNRELEASED;
use crossplane_api::names::{label_value, labels};
use crossplane_object::group_of;
use crossplane_object::status::enumerate;
use kube_core::ObjectMeta;
use serde::Deserialize;
use serde_json::json;

use crate::composite::{Composite, CrossplaneSpec, Selector};
use crate::hash::Hashes;

/// As much of a Composition or a revision as it takes to choose one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Candidate {
    pub name: String,
    pub uid: String,
    /// The kind of XR that the candidate composes.
    pub composite_type: TypeReference,
    pub labels: BTreeMap<String, String>,
    controller_uid: Option<String>,
    /// A revision's `spec.revision`, which rises when its content is the Composition's again.
    pub number: i64,
    /// Whether the candidate has a `deletionTimestamp`.
    pub is_deleting: bool,
    /// A revision's annotation [`UNRELEASED`].
    pub rollout_mark: Option<String>,
}

#[derive(Deserialize)]
struct Stored {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: StoredSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredSpec {
    composite_type_ref: TypeReference,
    revision: i64,
}

impl From<Stored> for Candidate {
    fn from(Stored { metadata, spec }: Stored) -> Self {
        let mut owners = metadata.owner_references.into_iter().flatten();
        Self {
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            composite_type: spec.composite_type_ref,
            labels: metadata.labels.unwrap_or_default(),
            controller_uid: owners
                .find(|owner| owner.controller == Some(true))
                .map(|owner| owner.uid),
            number: spec.revision,
            is_deleting: metadata.deletion_timestamp.is_some(),
            rollout_mark: metadata
                .annotations
                .and_then(|mut it| it.remove(UNRELEASED)),
        }
    }
}

impl Candidate {
    /// Whether this revision holds the content that has these hashes.
    pub fn holds(&self, hashes: &Hashes) -> bool {
        self.labels
            .get(labels::COMPOSITION_HASH)
            .is_some_and(|it| hashes.matches(it))
    }
}

/// Why an XR has nothing to compose with.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Nothing is named, and nothing matches.
    #[error("there is no Composition for {} in {}{selector}", r#type.kind, r#type.api_version)]
    NoMatch {
        r#type: TypeReference,
        selector: Selector,
    },
    /// The Composition that is named does not exist.
    #[error("Composition {0} does not exist")]
    NoComposition(String),
    /// The revision that is pinned does not exist.
    #[error("CompositionRevision {0} does not exist, and the update policy is Manual")]
    NoPinnedRevision(String),
    /// The Composition has no revision that the XR may follow.
    #[error("Composition {composition} has no revision{selector}")]
    NoRevision {
        composition: String,
        /// The XR's selector of revisions.
        selector: Selector,
    },
    /// A Composition's revisions cannot be relied on at present.
    #[error("Composition {0} is being deleted, or its present content has no revision yet")]
    Unsettled(String),
    /// A rollout keeps the revision from the XR, which can have no other.
    #[error(
        "CompositionRollout {rollout} has not released CompositionRevision {revision} to this composite resource; wait for the rollout, or choose an earlier revision"
    )]
    Unreleased { rollout: String, revision: String },
    /// The revision has been restored from the middle of a rollout, and the rollout has not.
    #[error(
        "CompositionRevision {revision} waits for CompositionRollout {rollout}, which does not exist; restore that, or remove the revision's annotation {UNRELEASED} to move all composite resources at once"
    )]
    NoRollout { rollout: String, revision: String },
    /// The revision that is pinned is of another Composition than the XR's.
    #[error(
        "CompositionRevision {revision} is not a revision of Composition {composition}, which this composite resource has to use; pin one of its revisions, or set compositionUpdatePolicy to Automatic"
    )]
    OtherComposition {
        revision: String,
        /// The XR's Composition, which its XRD may enforce.
        composition: String,
    },
    /// The revision is for other XRs.
    #[error("CompositionRevision {revision} is for {} in {}, which this is not", r#type.kind, r#type.api_version)]
    OtherType {
        revision: String,
        r#type: TypeReference,
    },
}

/// What an XR and its XRD ask for between them.
#[derive(Clone, Debug, PartialEq)]
pub struct SelectionRequest {
    pub composition: CompositionRequest,
    pub revision: RevisionRequest,
    /// The XRD's selector of revisions, if the XR is to take it over.
    default_selector: Option<Selector>,
}

/// How the Composition is found.
#[derive(Clone, Debug, PartialEq)]
pub enum CompositionRequest {
    /// By this name.
    Named(String),
    /// With [`choose_composition`].
    Matching(Selector),
}

/// How the revision is found.
#[derive(Clone, Debug, PartialEq)]
pub enum RevisionRequest {
    /// By this name.
    Pinned(String),
    /// With [`choose_revision`].
    Latest(Selector),
}

impl SelectionRequest {
    /// The XRD's enforced Composition beats the XR's reference, then comes its selector, and then the XRD's default.
    pub fn of(xr: &CrossplaneSpec, definition: &Definition) -> Self {
        let default = definition
            .default_composition_ref
            .as_ref()
            .filter(|_| xr.composition_selector.is_none());
        let named = definition
            .enforced_composition_ref
            .as_ref()
            .or(xr.composition_ref.as_ref())
            .or(default);
        let composition = match named {
            Some(reference) => CompositionRequest::Named(reference.name.clone()),
            None => {
                CompositionRequest::Matching(xr.composition_selector.clone().unwrap_or_default())
            }
        };

        let is_undecided =
            xr.composition_revision_ref.is_none() && xr.composition_revision_selector.is_none();
        let default_selector = (definition.default_composition_revision_selector.as_ref())
            .filter(|_| is_undecided)
            .map(|selector| Selector {
                match_labels: selector.match_labels.clone().unwrap_or_default(),
            });
        let selector = xr
            .composition_revision_selector
            .as_ref()
            .or(default_selector.as_ref());
        let revision = match (xr.composition_update_policy, &xr.composition_revision_ref) {
            (Some(UpdatePolicy::Manual), Some(reference)) => {
                RevisionRequest::Pinned(reference.name.clone())
            }
            (Some(UpdatePolicy::Automatic), _) => {
                RevisionRequest::Latest(selector.cloned().unwrap_or_default())
            }
            // Upstream heeds the selector only under an explicit `Automatic`. To heed it here would move XRs.
            _ => RevisionRequest::Latest(Selector::default()),
        };
        Self {
            composition,
            revision,
            default_selector,
        }
    }

    /// A request for this revision of the named Composition.
    pub fn within(composition: &str, revision: RevisionRequest) -> Self {
        Self {
            composition: CompositionRequest::Named(composition.to_owned()),
            revision,
            default_selector: None,
        }
    }

    /// Writes the outcome into the XR, where it sticks.
    pub fn record(&self, xr: &mut Composite, composition: &str, revision: &str) {
        xr.set_composition(composition);
        xr.set("compositionRevisionRef", json!({"name": revision}));
        if let Some(selector) = &self.default_selector {
            xr.set("compositionRevisionSelector", json!(selector));
        }
    }
}

/// The names of the Compositions that an XR of this type could get with this selector.
pub fn matching_compositions<'a>(
    r#type: &TypeReference,
    selector: &Selector,
    compositions: impl IntoIterator<Item = &'a Candidate>,
) -> Vec<&'a str> {
    let fits = |candidate: &&Candidate| {
        candidate.composite_type == *r#type && selector.matches(&candidate.labels)
    };
    compositions
        .into_iter()
        .filter(fits)
        .map(|candidate| candidate.name.as_str())
        .collect()
}

/// The first by name of the Compositions that match, and a warning if there were others.
pub fn choose_composition<'a>(
    r#type: &TypeReference,
    selector: &Selector,
    compositions: impl IntoIterator<Item = &'a Candidate>,
) -> Result<(String, Option<String>), Error> {
    let names = matching_compositions(r#type, selector, compositions);
    let no_match = || Error::NoMatch {
        r#type: r#type.clone(),
        selector: selector.clone(),
    };
    let chosen = (*names.iter().min().ok_or_else(no_match)?).to_owned();
    let warning = (names.len() > 1).then(|| {
        format!(
            "Several Compositions match ({}), and {chosen} was chosen as the first by name; set compositionRef, or the XRD's defaultCompositionRef, to choose",
            enumerate(names)
        )
    });
    Ok((chosen, warning))
}

/// The position of the highest-numbered of the Composition's own revisions that match.
pub fn choose_revision<'a>(
    composition: &Candidate,
    selector: &Selector,
    revisions: impl IntoIterator<Item = &'a Candidate>,
) -> Result<usize, Error> {
    (revisions.into_iter().enumerate())
        .filter(|(_, revision)| {
            revision.controller_uid.as_ref() == Some(&composition.uid)
                && selector.matches(&revision.labels)
        })
        .max_by_key(|(_, revision)| (revision.number, &revision.name))
        .map(|(position, _)| position)
        .ok_or_else(|| Error::NoRevision {
            composition: composition.name.clone(),
            selector: selector.clone(),
        })
}

/// Whether the latest of a Composition's revisions holds its present content. If not, as when the
/// latest has been deleted, an older one would pass for it, and XRs would delete what is new.
pub fn is_settled<'a>(
    composition: &Candidate,
    hashes: &Hashes,
    revisions: impl IntoIterator<Item = &'a Candidate> + Clone,
) -> bool {
    let latest = choose_revision(composition, &Selector::default(), revisions.clone());
    let latest = latest
        .ok()
        .and_then(|position| revisions.into_iter().nth(position));
    latest.is_some_and(|it| it.holds(hashes))
}

/// Fails unless the XR may use this revision of its `composition` at all. A tenant can name any
/// Composition and pin any revision.
pub fn check_choice(composition: &str, revision: &Candidate, xr: &Composite) -> Result<(), Error> {
    check_kind(revision, xr)?;
    let label = revision.labels.get(labels::COMPOSITION_NAME);
    if label.is_some_and(|it| *it == label_value(composition)) {
        return Ok(());
    }
    Err(Error::OtherComposition {
        revision: revision.name.clone(),
        composition: composition.to_owned(),
    })
}

/// Fails if the revision was written for another kind of XR, in whichever version.
pub fn check_kind(revision: &Candidate, xr: &Composite) -> Result<(), Error> {
    let (theirs, own) = (&revision.composite_type, xr.type_reference());
    if theirs.kind == own.kind && group_of(&theirs.api_version) == group_of(&own.api_version) {
        return Ok(());
    }
    check_type(revision, xr)
}

/// Fails if the revision was written for another kind of XR, or for another version.
pub fn check_type(revision: &Candidate, xr: &Composite) -> Result<(), Error> {
    if revision.composite_type == xr.type_reference() {
        return Ok(());
    }
    Err(Error::OtherType {
        revision: revision.name.clone(),
        r#type: revision.composite_type.clone(),
    })
}

#[cfg(test)]
mod tests {
    use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
    use serde_json::Value;

    use super::*;

    fn selector(tier: &str) -> Selector {
        Selector {
            match_labels: [("tier".to_owned(), tier.to_owned())].into(),
        }
    }

    fn request(xr: &Value, mut xrd: Value) -> SelectionRequest {
        for (field, value) in [
            ("group", json!("g")),
            ("names", json!({"kind": "X", "plural": "xs"})),
            ("versions", json!([])),
        ] {
            xrd[field] = value;
        }
        SelectionRequest::of(
            &CrossplaneSpec::deserialize(xr).unwrap(),
            &Definition::deserialize(xrd).unwrap(),
        )
    }

    fn candidate(name: &str, kind: &str, tier: &str, owner: &str, number: i64) -> Candidate {
        let owner =
            json!({"apiVersion": "", "kind": "", "name": "", "uid": owner, "controller": true});
        Candidate::deserialize(json!({
            "metadata": {"name": name, "uid": name, "labels": {"tier": tier}, "ownerReferences": [owner]},
            "spec": {"compositeTypeRef": {"apiVersion": "g/v1", "kind": kind}, "revision": number},
        }))
        .unwrap()
    }

    #[test]
    fn enforcement_beats_reference_beats_selector_beats_default() {
        let named = |name: &str| CompositionRequest::Named(name.to_owned());
        let default = json!({"defaultCompositionRef": {"name": "default"}});
        let both =
            json!({"compositionRef": {"name": "own"}, "compositionSelector": selector("gold")});
        for (xr, xrd, expected) in [
            (
                both.clone(),
                json!({"enforcedCompositionRef": {"name": "enforced"}}),
                named("enforced"),
            ),
            (both, default.clone(), named("own")),
            (
                json!({"compositionSelector": selector("gold")}),
                default.clone(),
                CompositionRequest::Matching(selector("gold")),
            ),
            (json!({}), default, named("default")),
            (
                json!({}),
                json!({}),
                CompositionRequest::Matching(Selector::default()),
            ),
        ] {
            assert_eq!(request(&xr, xrd).composition, expected, "{xr}");
        }
    }

    #[test]
    fn the_policy_decides_between_the_pinned_revision_and_the_latest() {
        use RevisionRequest::{Latest, Pinned};
        let xrd = json!({"defaultCompositionRevisionSelector": selector("stable")});
        for (policy, reference, own_selector, expected) in [
            (Some("Manual"), Some("r1"), None, Pinned("r1".into())),
            (
                Some("Manual"),
                None,
                Some("beta"),
                Latest(Selector::default()),
            ),
            (
                Some("Automatic"),
                Some("r1"),
                Some("beta"),
                Latest(selector("beta")),
            ),
            (
                Some("Automatic"),
                Some("r1"),
                None,
                Latest(Selector::default()),
            ),
            (Some("Automatic"), None, None, Latest(selector("stable"))),
            (None, Some("r1"), Some("beta"), Latest(Selector::default())),
        ] {
            let xr = json!({
                "compositionUpdatePolicy": policy,
                "compositionRevisionRef": reference.map(|name| json!({"name": name})),
                "compositionRevisionSelector": own_selector.map(selector),
            });
            assert_eq!(request(&xr, xrd.clone()).revision, expected, "{xr}");
        }
    }

    #[test]
    fn a_revision_must_be_of_the_chosen_composition_and_for_the_composites_kind() {
        let xr = Composite::new(json!({"apiVersion": "g/v1", "kind": "X"}), Scope::Cluster);
        for (of, api_version, kind, expected) in [
            (Some("main"), "g/v1", "X", ""),
            (Some("main"), "g/v2", "X", ""),
            (Some("main"), "g/v1", "Y", "is for Y in g/v1"),
            (Some("main"), "h/v1", "X", "is for X in h/v1"),
            (
                Some("admin"),
                "g/v1",
                "X",
                "is not a revision of Composition main",
            ),
            (None, "g/v1", "X", "is not a revision of Composition main"),
        ] {
            let mut revision = candidate("r", kind, "", "", 1);
            revision.composite_type.api_version = api_version.to_owned();
            (revision.labels).extend(of.map(|it| (labels::COMPOSITION_NAME.into(), it.into())));
            match check_choice("main", &revision, &xr) {
                Ok(()) => assert_eq!(expected, ""),
                Err(error) => assert!(
                    !expected.is_empty() && error.to_string().contains(expected),
                    "{error}"
                ),
            }
        }
    }

    #[test]
    fn a_tie_is_broken_by_name_in_any_order_and_with_a_warning() {
        let mut all = [
            ("a", "Y", "gold"),
            ("b", "X", "iron"),
            ("c", "X", "gold"),
            ("d", "X", "gold"),
        ]
        .map(|(name, kind, tier)| candidate(name, kind, tier, "", 0));
        let r#type = all[1].composite_type.clone();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            random.shuffle(&mut all);
            let (chosen, warning) = choose_composition(&r#type, &selector("gold"), &all).unwrap();
            assert_eq!(chosen, "c");
            assert!(warning.unwrap().contains("(c, d)"));
        }
        assert_eq!(
            choose_composition(&r#type, &selector("iron"), &all),
            Ok(("b".into(), None))
        );
        let refusal = choose_composition(&r#type, &selector("tin"), &all).unwrap_err();
        assert_eq!(
            refusal.to_string(),
            "there is no Composition for X in g/v1 with the labels tier=tin"
        );
    }

    #[test]
    fn the_latest_revision_is_the_compositions_own_and_matches() {
        let main = candidate("main", "X", "", "", 0);
        let all = [
            ("r1", "stable", "main", 1),
            ("r2", "beta", "main", 2),
            ("r9", "stable", "namesake", 9),
        ]
        .map(|(name, tier, owner, number)| candidate(name, "X", tier, owner, number));
        let chosen = |selector| {
            choose_revision(&main, &selector, &all)
                .ok()
                .map(|position| all[position].name.as_str())
        };
        assert_eq!(
            [Selector::default(), selector("stable"), selector("none")].map(chosen),
            [Some("r2"), Some("r1"), None]
        );
    }
}
