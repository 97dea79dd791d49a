//! Which Composition and revision an XR has, by which rule, and what else it could have had.

use crossplane_api::apiextensions::xrd::CompositeResourceDefinitionSpec as Definition;
use crossplane_api::names::{field_managers, label_value, labels};
use crossplane_composition::composite::{Composite, CrossplaneSpec, Selector};
use crossplane_composition::selection;
use crossplane_composition::selection::{
    Candidate, CompositionWish, Error, RevisionWish, SelectionRequest,
};
use crossplane_object::Unstructured;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::explain::facts::{EXTENSIONS, Facts, Lookup, reference};

/// What an XR composes with. Rules are left out where the XRD or the Compositions cannot be seen.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Choice {
    /// The Composition's name.
    pub composition: Option<String>,
    /// Why that one.
    pub composition_rule: Option<CompositionRule>,
    /// The other Compositions for its kind, that match its selector if it has one.
    pub also_matched: Vec<String>,
    /// The one that it would get today if it had none, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub otherwise: Option<String>,
    /// The revision's name.
    pub revision: Option<String>,
    /// Why that one.
    pub revision_rule: Option<RevisionRule>,
    /// The Composition's latest revision, where that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_revision: Option<String>,
}

/// Why an XR has its Composition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum CompositionRule {
    /// The XRD's `enforcedCompositionRef`.
    Enforced,
    /// Its own `compositionRef`.
    Reference,
    /// Its `compositionSelector`.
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
    /// Its update policy is `Manual`.
    Pinned,
    /// It follows the latest.
    Latest,
    /// It follows the latest that its `compositionRevisionSelector` matches.
    Selector,
    /// It follows the latest, since its selector counts only under an explicit `Automatic`.
    SelectorIgnored,
    /// It has yet to move to the one that it follows.
    Behind,
}

/// The choice, and why there is nothing to compose with, if so.
pub(super) fn of(
    facts: &Facts,
    xr: &Composite,
    crossplane_spec: &CrossplaneSpec,
    definition: Option<&Definition>,
) -> (Choice, Option<Error>) {
    let mut choice = Choice {
        composition: crossplane_spec
            .composition_ref
            .as_ref()
            .map(|it| it.name.clone()),
        revision: (crossplane_spec.composition_revision_ref.as_ref()).map(|it| it.name.clone()),
        ..Choice::default()
    };
    let outcome = definition.map(|definition| {
        choice.find_composition(facts, xr, crossplane_spec, definition)?;
        choice.find_revision(
            facts,
            crossplane_spec,
            &SelectionRequest::of(crossplane_spec, definition).revision,
        )
    });
    (choice, outcome.and_then(Result::err))
}

fn candidates(objects: &[Value]) -> Vec<Candidate> {
    objects
        .iter()
        .filter_map(|it| Candidate::deserialize(it).ok())
        .collect()
}

/// The revisions of a Composition, if they can be seen.
pub(super) fn revisions(facts: &Facts, composition: &str) -> Option<Vec<Candidate>> {
    let label = label_value(composition);
    let own = [(labels::COMPOSITION_NAME, &*label)];
    (facts.list(EXTENSIONS, "CompositionRevision", "", &own)).map(candidates)
}

impl Choice {
    fn find_composition(
        &mut self,
        facts: &Facts,
        xr: &Composite,
        crossplane_spec: &CrossplaneSpec,
        definition: &Definition,
    ) -> Result<(), Error> {
        let Some(all) = facts
            .list(EXTENSIONS, "Composition", "", &[])
            .map(candidates)
        else {
            return Ok(());
        };
        let r#type = xr.type_reference();
        let choose = |crossplane_spec: &CrossplaneSpec| match SelectionRequest::of(
            crossplane_spec,
            definition,
        )
        .composition
        {
            CompositionWish::Named(name) => Ok((name, CompositionRule::Default)),
            CompositionWish::Matching(selector) => {
                let rule = if selector.match_labels.is_empty() {
                    CompositionRule::Kind
                } else {
                    CompositionRule::Selector
                };
                selection::choose_composition(&r#type, &selector, &all)
                    .map(|(name, _)| (name, rule))
            }
        };
        let (chosen, _) = choose(crossplane_spec)?;
        // The outcome is written into `compositionRef`, which then hides the rule that led to it.
        let afresh = choose(&CrossplaneSpec {
            composition_ref: None,
            ..crossplane_spec.clone()
        })
        .ok();
        let author = reference_author(xr);
        self.composition_rule = Some(match &afresh {
            _ if definition.enforced_composition_ref.is_some() => CompositionRule::Enforced,
            Some((name, rule)) if *name == chosen && author != Some(Author::User) => *rule,
            _ if author == Some(Author::Crossplane) => CompositionRule::Earlier,
            _ => CompositionRule::Reference,
        });
        self.otherwise = afresh.map(|(name, _)| name).filter(|it| *it != chosen);

        let selector = crossplane_spec
            .composition_selector
            .clone()
            .unwrap_or_default();
        let matching = selection::matching_compositions(&r#type, &selector, &all);
        self.also_matched = matching
            .into_iter()
            .filter(|it| *it != chosen)
            .map(String::from)
            .collect();
        self.also_matched.sort();
        self.composition = Some(chosen);
        Ok(())
    }

    fn find_revision(
        &mut self,
        facts: &Facts,
        crossplane_spec: &CrossplaneSpec,
        wish: &RevisionWish,
    ) -> Result<(), Error> {
        let (Some(name), Some(compositions)) = (
            &self.composition,
            facts.list(EXTENSIONS, "Composition", "", &[]),
        ) else {
            return Ok(());
        };
        let Some(revisions) = revisions(facts, name) else {
            return Ok(());
        };
        let composition = candidates(compositions)
            .into_iter()
            .find(|it| it.name == *name);
        let follow = |selector: &Selector| {
            let composition = composition
                .as_ref()
                .ok_or_else(|| Error::NoComposition(name.clone()))?;
            selection::choose_revision(composition, selector, &revisions)
                .map(|it| revisions[it].name.clone())
        };
        self.latest_revision =
            (follow(&Selector::default()).ok()).filter(|it| Some(it) != self.revision.as_ref());
        self.revision_rule = Some(match wish {
            RevisionWish::Pinned(pinned) => {
                match facts.get(&reference(EXTENSIONS, "CompositionRevision", "", pinned)) {
                    Lookup::Absent => return Err(Error::NoPinnedRevision(pinned.clone())),
                    _ => RevisionRule::Pinned,
                }
            }
            RevisionWish::Latest(selector) if Some(follow(selector)?) != self.revision => {
                RevisionRule::Behind
            }
            RevisionWish::Latest(selector) if !selector.match_labels.is_empty() => {
                RevisionRule::Selector
            }
            RevisionWish::Latest(_) if crossplane_spec.composition_revision_selector.is_some() => {
                RevisionRule::SelectorIgnored
            }
            RevisionWish::Latest(_) => RevisionRule::Latest,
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
