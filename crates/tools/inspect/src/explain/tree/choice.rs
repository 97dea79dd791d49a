//! Which Composition and revision an XR has, by which rule, and what else it could have had.

use crossplane_api::apiextensions::xrd::CompositeResourceDefinitionSpec as Definition;
use crossplane_api::names::field_managers;
use crossplane_composition::composite::{Composite, CrossplaneSpec, Selector};
use crossplane_composition::selection::{
    self, Candidate, CompositionRequest, RevisionRequest, SelectionRequest,
};
use crossplane_engine::{Error, LeaderState, select};
use crossplane_object::Unstructured;
use serde::{Deserialize, Serialize};

use crate::explain::facts::{EXTENSIONS, Facts};
use crate::explain::reader::FactsReader;

/// What an XR composes with. Rules are left out where the XRD or the Compositions cannot be seen.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    pub composition: Option<String>,
    pub composition_rule: Option<CompositionRule>,
    /// The other Compositions for its kind, that match its selector if it has one.
    pub also_matched: Vec<String>,
    /// The one that it would get today if it had none, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otherwise: Option<String>,
    pub revision: Option<String>,
    pub revision_rule: Option<RevisionRule>,
    /// The Composition's latest revision, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_revision: Option<String>,
    /// The CompositionRollout that keeps the XR from the revision that it follows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<String>,
}

/// Why an XR has its Composition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum CompositionRule {
    /// The XRD's `enforcedCompositionRef`.
    Enforced,
    /// The XR's own `compositionRef`.
    Reference,
    /// The XR's `compositionSelector`.
    Selector,
    /// The XRD's `defaultCompositionRef`.
    Default,
    /// Nothing says which, so it is the first by name for its kind.
    Kind,
    /// Crossplane chose it when things were different, and a choice sticks.
    Earlier,
}

/// Why an XR has its revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum RevisionRule {
    /// The XR's update policy is `Manual`.
    Pinned,
    /// The XR follows the latest.
    Latest,
    /// The XR follows the latest that its `compositionRevisionSelector` matches.
    Selector,
    /// The XR follows the latest, since its selector counts only under an explicit `Automatic`.
    SelectorIgnored,
    /// The XR has yet to move to the one that it follows.
    Behind,
    /// A CompositionRollout has yet to give the XR the one that it follows, or has taken that back.
    Staged,
}

/// The choice, and why there is nothing to compose with, if so.
pub(super) async fn of(
    facts: &Facts,
    xr: &Composite,
    spec: &CrossplaneSpec,
    definition: Option<&Definition>,
) -> (Choice, Option<selection::Error>) {
    let mut choice = Choice {
        composition: spec.composition_ref.as_ref().map(|it| it.name.clone()),
        revision: spec
            .composition_revision_ref
            .as_ref()
            .map(|it| it.name.clone()),
        ..Choice::default()
    };
    let Some(definition) = definition else {
        return (choice, None);
    };
    let outcome = async {
        choice.find_composition(facts, xr, spec, definition).await?;
        choice.find_revision(facts, xr, spec, definition).await
    };
    // Any other error is a read that the person may not make, which leaves a rule out.
    match outcome.await {
        Err(Error::Selection(error)) => (choice, Some(error)),
        _ => (choice, None),
    }
}

impl Choice {
    async fn find_composition(
        &mut self,
        facts: &Facts,
        xr: &Composite,
        spec: &CrossplaneSpec,
        definition: &Definition,
    ) -> Result<(), Error> {
        let Some(all) = facts.list(EXTENSIONS, "Composition", "", &[]) else {
            return Ok(());
        };
        let (reader, r#type) = (FactsReader(facts), xr.type_reference());
        let request = SelectionRequest::of(spec, definition).composition;
        let (chosen, _) = select::composition(&reader, &request, &r#type).await?;

        // The outcome is written into `compositionRef`, which then hides the rule that led to it.
        let undecided = CrossplaneSpec {
            composition_ref: None,
            ..spec.clone()
        };
        let request = SelectionRequest::of(&undecided, definition).composition;
        let afresh = select::composition(&reader, &request, &r#type)
            .await
            .ok()
            .map(|(name, _)| name);
        let author = reference_author(xr);
        let is_by_rule = afresh.as_ref() == Some(&chosen) && author != Some(Author::User);
        self.composition_rule = Some(match request {
            _ if definition.enforced_composition_ref.is_some() => CompositionRule::Enforced,
            _ if !is_by_rule && author == Some(Author::Crossplane) => CompositionRule::Earlier,
            _ if !is_by_rule => CompositionRule::Reference,
            CompositionRequest::Named(_) => CompositionRule::Default,
            CompositionRequest::Matching(selector) if selector.match_labels.is_empty() => {
                CompositionRule::Kind
            }
            CompositionRequest::Matching(_) => CompositionRule::Selector,
        });
        self.otherwise = afresh.filter(|it| *it != chosen);

        let all: Vec<_> = all
            .iter()
            .filter_map(|it| Candidate::deserialize(it).ok())
            .collect();
        let selector = spec.composition_selector.clone().unwrap_or_default();
        let matching = selection::matching_compositions(&r#type, &selector, &all).into_iter();
        self.also_matched = matching
            .filter(|it| *it != chosen)
            .map(String::from)
            .collect();
        self.also_matched.sort();
        self.composition = Some(chosen);
        Ok(())
    }

    async fn find_revision(
        &mut self,
        facts: &Facts,
        xr: &Composite,
        spec: &CrossplaneSpec,
        definition: &Definition,
    ) -> Result<(), Error> {
        let Some(composition) = &self.composition else {
            return Ok(());
        };
        let (reader, leader_state) = (FactsReader(facts), LeaderState::default());
        let select = async |revision: RevisionRequest| {
            let (request, r#type) = (
                SelectionRequest::within(composition, revision),
                xr.type_reference(),
            );
            let selected = select::unstaged(&reader, &leader_state, &request, &r#type, None).await;
            selected.map(|it| it.choice.revision.name.clone())
        };
        match select(RevisionRequest::Latest(Selector::default())).await {
            Err(hidden @ Error::Store(_)) => return Err(hidden),
            latest => {
                self.latest_revision = latest.ok().filter(|it| Some(it) != self.revision.as_ref());
            }
        }
        let request = SelectionRequest::of(spec, definition).revision;
        let selected = select(request.clone()).await?;
        let within = SelectionRequest::within(composition, request.clone());
        let staged = select::select(&reader, &leader_state, &within, xr)
            .await?
            .choice;
        let is_placed = Some(&staged.revision.name) == self.revision.as_ref();
        self.rollout = staged
            .staging
            .filter(|it| is_placed && it.withheld.is_some())
            .map(|it| it.rollout);
        self.revision_rule = Some(match request {
            RevisionRequest::Pinned(_) => RevisionRule::Pinned,
            RevisionRequest::Latest(_) if self.rollout.is_some() => RevisionRule::Staged,
            RevisionRequest::Latest(_) if !is_placed || Some(selected) != self.revision => {
                RevisionRule::Behind
            }
            RevisionRequest::Latest(selector) if !selector.match_labels.is_empty() => {
                RevisionRule::Selector
            }
            RevisionRequest::Latest(_) if spec.composition_revision_selector.is_some() => {
                RevisionRule::SelectorIgnored
            }
            RevisionRequest::Latest(_) => RevisionRule::Latest,
        });
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Author {
    User,
    Crossplane,
}

/// Who wrote `compositionRef`. A claim copies Crossplane's choice and applies it again, so the two
/// may share the field.
fn reference_author(xr: &Composite) -> Option<Author> {
    let path: &[&str] = if xr.is_legacy() {
        &["fieldsV1", "f:spec", "f:compositionRef"]
    } else {
        &["fieldsV1", "f:spec", "f:crossplane", "f:compositionRef"]
    };
    let entries = xr.object().items(&["metadata", "managedFields"]).iter();
    let authors = entries
        .filter(|it| !it.at(path).is_null())
        .filter_map(|entry| match entry.text(&["manager"])? {
            field_managers::CROSSPLANE | field_managers::COMPOSITE => Some(Author::Crossplane),
            "before-first-apply" => None,
            _ => Some(Author::User),
        });
    authors.max()
}
