//! What a deletion would take with it.

use crossplane_api::names::annotations;
use crossplane_object::{OWNERS, Unstructured, group_of};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use crate::Rule;

/// How many objects a message names.
pub const NAMED: u8 = 3;

/// The kind that owns an XRD's CRD.
pub const XRD_CRD_OWNERS: [&str; 1] = ["CompositeResourceDefinition"];
/// The kinds of which one owns a provider's CRD.
pub const PROVIDER_CRD_OWNERS: [&str; 3] =
    ["Provider", "ProviderRevision", "ManagedResourceDefinition"];

/// What the objects of one of Crossplane's own CRDs would take along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stake {
    /// The objects of every XRD.
    Composites,
    /// What the Compositions are used by.
    Compositions,
    /// The XRs that unfinished rollouts keep where they are.
    Rollouts,
    /// The objects of every ManagedResourceDefinition.
    ManagedResources,
    /// What depends on any Provider.
    Providers,
    /// What depends on any Configuration.
    Configurations,
    /// The protection that Usages give, and the deletions that they would replay.
    Usages,
}

/// Crossplane's own CRDs that are guarded. No resource goes with the objects of the others.
pub const CORE_CRDS: [(&str, Stake); 12] = [
    (
        "compositeresourcedefinitions.apiextensions.crossplane.io",
        Stake::Composites,
    ),
    (
        "compositions.apiextensions.crossplane.io",
        Stake::Compositions,
    ),
    (
        "compositionrevisions.apiextensions.crossplane.io",
        Stake::Compositions,
    ),
    (
        "compositionrollouts.apiextensions.crossplane.io",
        Stake::Rollouts,
    ),
    (
        "managedresourcedefinitions.apiextensions.crossplane.io",
        Stake::ManagedResources,
    ),
    ("providers.pkg.crossplane.io", Stake::Providers),
    ("providerrevisions.pkg.crossplane.io", Stake::Providers),
    ("configurations.pkg.crossplane.io", Stake::Configurations),
    (
        "configurationrevisions.pkg.crossplane.io",
        Stake::Configurations,
    ),
    ("usages.apiextensions.crossplane.io", Stake::Usages),
    ("usages.protection.crossplane.io", Stake::Usages),
    ("clusterusages.protection.crossplane.io", Stake::Usages),
];

/// What would go with this CRD, if it is one of the [`CORE_CRDS`].
pub fn stake(crd: &Value) -> Option<Stake> {
    let found = CORE_CRDS.iter().find(|(name, _)| *name == crd.name());
    found.map(|(_, stake)| *stake)
}

/// The rule that guards the deletion of this object. There is none once the deletion has begun, or
/// if its user has said that it may go.
pub fn guard(object: &Value) -> Option<Rule> {
    if object.is_deleting() || object.annotation(annotations::ALLOW_DELETION) == Some("true") {
        return None;
    }
    let is_owned_by = |kinds: &[&str]| {
        object
            .items(OWNERS)
            .iter()
            .any(|it| kinds.contains(&it.kind()))
    };
    match (group_of(object.api_version()), object.kind()) {
        ("apiextensions.crossplane.io", "CompositeResourceDefinition") => Some(Rule::XrdDeletion),
        ("apiextensions.crossplane.io", "Composition") => Some(Rule::CompositionDeletion),
        ("apiextensions.crossplane.io", "CompositionRevision") => {
            Some(Rule::CompositionRevisionDeletion)
        }
        ("apiextensions.crossplane.io", "CompositionRollout") => {
            Some(Rule::CompositionRolloutDeletion)
        }
        ("", "Namespace") => Some(Rule::NamespaceDeletion),
        ("apiextensions.k8s.io", "CustomResourceDefinition") if stake(object).is_some() => {
            Some(Rule::CoreKindDeletion)
        }
        ("apiextensions.crossplane.io", "ManagedResourceDefinition") => {
            Some(Rule::ProviderKindDeletion)
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") if is_owned_by(&XRD_CRD_OWNERS) => {
            Some(Rule::XrdDeletion)
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition")
            if is_owned_by(&PROVIDER_CRD_OWNERS) =>
        {
            Some(Rule::ProviderKindDeletion)
        }
        ("pkg.crossplane.io", "Configuration") => Some(Rule::ConfigurationDeletion),
        ("pkg.crossplane.io", "Provider") => Some(Rule::ProviderDeletion),
        _ => None,
    }
}

/// Whether an object of this kind stands in the way of deleting what defines the kind.
///
/// One that is being deleted has nothing left to lose, unless its finalizers need a provider that
/// would go first. A ProviderConfigUsage speaks only for the resource that controls it, and one
/// without a controller would never be collected.
pub fn stands_in_the_way(kind: &str, metadata: &ObjectMeta, needs_provider: bool) -> bool {
    if needs_provider {
        let mut owners = metadata.owner_references.iter().flatten();
        !kind.ends_with("ProviderConfigUsage") || owners.any(|it| it.controller == Some(true))
    } else {
        metadata.deletion_timestamp.is_none()
    }
}

/// Why not all objects could be counted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    /// The right to list the objects is missing.
    #[error("{0}")]
    Forbidden(String),
    /// The objects' kind is not served.
    #[error("{0}")]
    Unserved(String),
    /// The API server failed, or took too long.
    #[error("{0}")]
    Unanswered(String),
}

/// The objects that depend on another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dependents {
    pub count: u64,
    /// Some of the objects, by kind and name.
    pub named: Vec<String>,
    /// Why there may be more, if so.
    pub doubt: Option<Doubt>,
}

impl Dependents {
    /// Exactly these objects.
    pub fn all(named: Vec<String>) -> Self {
        Self {
            count: named.len() as u64,
            named,
            doubt: None,
        }
    }

    /// No known objects, because the count failed.
    pub fn unknown(why: Doubt) -> Self {
        Self {
            doubt: Some(why),
            ..Self::default()
        }
    }

    /// The sum of two counts.
    #[must_use]
    pub fn and(mut self, others: Self) -> Self {
        self.count = self.count.saturating_add(others.count);
        self.named.extend(others.named);
        self.doubt = self.doubt.or(others.doubt);
        self
    }

    /// The first few by name, and how many more there are.
    pub(crate) fn listed(mut self) -> String {
        self.named.sort_unstable();
        self.named.truncate(NAMED.into());
        let more = self.count.saturating_sub(self.named.len() as u64);
        self.named
            .extend((more > 0).then(|| format!("and {more} more")));
        self.named.join(", ")
    }
}

/// What a guard says to a deletion. The texts are for the client.
#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    Allow,
    /// Other objects depend on this one.
    Refuse(String),
    /// No dependent was found, but not all could be counted.
    Unknown(String),
}

/// Decides whether `object` may be deleted.
pub fn decide(rule: Rule, object: &Value, dependents: Dependents) -> Decision {
    let (kind, name) = (object.kind(), object.name());
    let remedy = format!(
        "annotate the {kind} with {}=true",
        annotations::ALLOW_DELETION
    );
    if dependents.count == 0 {
        return dependents.doubt.map_or(Decision::Allow, |why| {
            Decision::Unknown(format!(
                "cannot tell whether {kind} {name:?} is in use: {why}. Try again, or {remedy}"
            ))
        });
    }
    let (relation, outcome) = match rule {
        Rule::CompositionDeletion | Rule::CompositionRevisionDeletion => {
            ("is used by", "could no longer be composed")
        }
        Rule::CompositionRolloutDeletion => (
            "is not complete, and has",
            "would all get the newest revision at once, and lose what that drops",
        ),
        Rule::CoreKindDeletion => ("is needed by", "would be deleted, or stop working"),
        Rule::NamespaceDeletion => ("has", "would be deleted in spite of a Usage"),
        Rule::ConfigurationDeletion => ("has", "would be deleted, or left with no Composition"),
        Rule::XrdDeletion => ("has", "would be deleted, along with what is composed"),
        _ => ("has", "would be deleted, or left with no provider"),
    };
    let at_least = if dependents.doubt.is_some() {
        "at least "
    } else {
        ""
    };
    let (count, noun) = (
        dependents.count,
        if dependents.count == 1 {
            "object"
        } else {
            "objects"
        },
    );
    Decision::Refuse(format!(
        "{kind} {name:?} {relation} {at_least}{count} {noun} that {outcome}: {}. To delete it all the same, {remedy}",
        dependents.listed()
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_has_not_been_let_go_is_guarded() {
        let crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let provider = ("pkg.crossplane.io/v1", "Provider");
        let owned_by = |kind| json!({"ownerReferences": [{"kind": kind}]});
        let annotated = |value| json!({"annotations": {"crossplane.io/allow-deletion": value}});
        for ((api_version, kind), metadata, expected) in [
            (provider, json!({}), Some(Rule::ProviderDeletion)),
            (provider, annotated("false"), Some(Rule::ProviderDeletion)),
            (provider, annotated("true"), None),
            (
                provider,
                json!({"deletionTimestamp": "2025-01-01T00:00:00Z"}),
                None,
            ),
            (("example.org/v1", "Provider"), json!({}), None),
            (crd, json!({}), None),
            (crd, json!({"name": "locks.pkg.crossplane.io"}), None),
            (
                crd,
                json!({"name": "providers.pkg.crossplane.io"}),
                Some(Rule::CoreKindDeletion),
            ),
            (
                ("v1", "Namespace"),
                json!({}),
                Some(Rule::NamespaceDeletion),
            ),
            (("v1", "Namespace"), annotated("true"), None),
            (
                crd,
                owned_by("CompositeResourceDefinition"),
                Some(Rule::XrdDeletion),
            ),
            (
                crd,
                owned_by("ProviderRevision"),
                Some(Rule::ProviderKindDeletion),
            ),
            (
                crd,
                owned_by("ManagedResourceDefinition"),
                Some(Rule::ProviderKindDeletion),
            ),
        ] {
            let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            assert_eq!(guard(&object), expected, "{object}");
        }
    }

    #[test]
    fn every_guarded_core_crd_exists() {
        let served = crossplane_api::crds::outlines();
        for (name, _) in CORE_CRDS {
            let is_it = |it: &ObjectMeta| it.name.as_deref() == Some(name);
            assert!(served.iter().any(|it| is_it(&it.metadata)), "{name}");
        }
    }

    #[test]
    fn what_is_going_anyway_holds_only_its_provider() {
        let going = json!({"deletionTimestamp": "2025-01-01T00:00:00Z"});
        let owner =
            json!({"apiVersion": "v1", "kind": "Db", "name": "a", "uid": "1", "controller": true});
        for (kind, metadata, needs_provider, expected) in [
            ("XDb", json!({}), false, true),
            ("XDb", going.clone(), false, false),
            ("Db", going.clone(), true, true),
            ("ProviderConfig", going, true, true),
            ("ProviderConfigUsage", json!({}), true, false),
            (
                "ProviderConfigUsage",
                json!({"ownerReferences": [owner]}),
                true,
                true,
            ),
        ] {
            let metadata = serde_json::from_value(metadata).unwrap();
            let found = stands_in_the_way(kind, &metadata, needs_provider);
            assert_eq!(found, expected, "{kind} {metadata:?}");
        }
    }

    #[test]
    fn what_was_found_is_an_objection_and_doubt_alone_is_none() {
        let provider = json!({"kind": "Provider", "metadata": {"name": "aws"}});
        let judge = |found| decide(Rule::ProviderDeletion, &provider, found);
        let some = || Dependents::all(["d", "c", "b", "a"].map(|it| format!("Db ns/{it}")).into());
        let doubt = || Dependents::unknown(Doubt::Unanswered("no answer".into()));

        assert_eq!(judge(Dependents::default()), Decision::Allow);
        assert!(
            matches!(judge(doubt()), Decision::Unknown(why) if why.contains("is in use: no answer"))
        );
        let in_part = judge(doubt().and(some()));
        assert!(matches!(in_part, Decision::Refuse(why) if why.contains("has at least 4 objects")));
        assert_eq!(
            judge(some()),
            Decision::Refuse("Provider \"aws\" has 4 objects that would be deleted, or left with no provider: Db ns/a, Db ns/b, Db ns/c, and 1 more. \
             To delete it all the same, annotate the Provider with crossplane.io/allow-deletion=true".into())
        );
    }
}
