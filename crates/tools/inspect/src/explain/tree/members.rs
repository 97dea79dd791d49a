//! What an XR is made of, each resource under its name in the Composition.

use std::collections::HashSet;

use crossplane_api::apiextensions::composition::{
    ComposedTemplate, CompositionSpec, ConnectionDetail, ReadinessCheck,
};
use crossplane_api::condition::types;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_composition::composed::{Observed, ResourceError, Severity, UNREADY};
use crossplane_composition::composite::Composite;
use crossplane_composition::method::CompiledRevision;
use crossplane_composition::resources::Templates;
use crossplane_composition::{cause, patch, readiness};
use crossplane_object::{Reference, Unstructured};
use serde::Deserialize;
use serde_json::Value;

use super::health::Verdict;
use super::{Cause, Choice, Finding, choice, health};
use crate::explain::facts::{EXTENSIONS, Facts, reference};
use crate::explain::keys;
use crate::explain::keys::Mode;

/// A place in the tree, as its parent sees it.
pub(super) struct Member {
    pub label: Option<String>,
    pub reference: Reference,
    /// What the parent has against it.
    pub finding: Option<Finding>,
    pub details: Vec<ConnectionDetail>,
    judge: Judge,
}

/// What decides whether a member is ready.
enum Judge {
    Checks(Vec<ReadinessCheck>),
    /// It cannot be written as its template says, and so is not ready whatever it reports.
    ResourceError,
    /// Its parent's functions have the last word, which shows in the parent's status, if at all.
    Parent(Option<bool>),
}

pub(super) struct Makeup {
    pub choice: Choice,
    pub mode: Mode,
    pub members: Vec<Member>,
    /// Why the XR composes nothing.
    pub obstacle: Option<Finding>,
    /// What its `Synced` says if its members' findings are all that is wrong.
    pub waiting_message: Option<String>,
}

impl Member {
    pub fn plain(reference: Reference) -> Self {
        Self {
            label: None,
            reference,
            finding: None,
            details: Vec::new(),
            judge: Judge::Parent(None),
        }
    }

    /// Whether its parent waits for its spec to take effect.
    pub fn is_awaited(&self, object: &Value) -> bool {
        let is_excused = matches!(&self.judge, Judge::Checks(it) if !readiness::is_awaited(it));
        !(is_excused || (self.label.is_some() && object.is_paused()))
    }

    pub fn verdict(&self, object: &Value) -> Option<Verdict> {
        match &self.judge {
            Judge::Checks(checks) => Some(health::by_checks(object, checks)),
            Judge::ResourceError => Some(Err(String::new())),
            Judge::Parent(Some(true)) => health::by_conditions(object).or(Some(Ok(()))),
            Judge::Parent(None) => health::by_conditions(object),
            Judge::Parent(Some(false)) => Some(Err(health::complaint(object)
                .unwrap_or_else(|| "its composite resource does not count it as ready".into()))),
        }
    }
}

pub(super) fn of(facts: &Facts, object: &Value) -> Makeup {
    let definition = facts.definition(object.api_version(), object.kind());
    let scope = definition
        .as_ref()
        .map_or_else(|| keys::apparent_scope(object), |it| it.scope);
    let xr = Composite::new(object.clone(), scope);
    let crossplane_spec = xr.crossplane_spec().unwrap_or_default();
    let (choice, problem) = choice::of(facts, &xr, &crossplane_spec, definition.as_ref());
    let observed: Vec<_> = (crossplane_spec.resource_refs.into_iter())
        .map(|reference| Observed {
            object: facts.get(&reference).found().cloned(),
            reference,
        })
        .collect();
    let revision = choice.revision.as_ref().and_then(|name| {
        let revision = facts
            .get(&reference(EXTENSIONS, "CompositionRevision", "", name))
            .found()?;
        CompositionSpec::deserialize(&revision["spec"]).ok()
    });

    let mut made = Makeup {
        choice,
        mode: Mode::Unknown,
        members: Vec::new(),
        obstacle: problem.map(|it| Cause::NoComposition.because(it.to_string())),
        waiting_message: None,
    };
    let mut declared = Vec::new();
    match revision
        .as_ref()
        .map(|spec| (spec, CompiledRevision::new(spec)))
    {
        Some((spec, Ok(CompiledRevision::Templates(recipe)))) => {
            made.follow(spec, &recipe, &xr, &observed);
        }
        Some((spec, Ok(CompiledRevision::Functions { .. }))) => {
            made.mode = Mode::Pipeline;
            declared = keys::templates(spec);
        }
        // The XR's own status says why a revision is of no use.
        _ => {}
    }

    let placed: HashSet<_> = made.members.iter().map(|it| it.reference.clone()).collect();
    for Observed {
        reference,
        object: resource,
    } in observed
    {
        if reference.name.is_empty() || placed.contains(&reference) {
            continue;
        }
        let label = resource
            .as_ref()
            .and_then(|it| it.annotation(COMPOSITION_RESOURCE_NAME));
        let template = declared
            .iter()
            .find(|it| label.is_some() && it.name.as_deref() == label);
        made.members.push(Member {
            label: label.map(String::from),
            reference,
            finding: (made.mode == Mode::Resources)
                .then(|| Cause::Note.because("the revision has no template for it")),
            details: template
                .map(|it| it.connection_details.clone())
                .unwrap_or_default(),
            judge: Judge::Parent(counts_as_ready(object, label)),
        });
    }
    for member in &mut made.members {
        let resource = facts.get(&member.reference).found();
        if let Some(Err(taken)) = resource.map(|it| it.check_controllable_by(object)) {
            member.finding = Some(Cause::Error.because(taken.to_string()));
            member.judge = Judge::ResourceError;
        }
    }
    made
}

/// What an XR's `Ready` says of one of its resources. It names only the first few that are not.
fn counts_as_ready(xr: &Value, label: Option<&str>) -> Option<bool> {
    let ready = health::condition(xr, types::READY)?;
    if ready.is_true() {
        return Some(true);
    }
    let names = cause::strip(&ready.message).strip_prefix(UNREADY)?;
    (names.split(", "))
        .any(|it| Some(it.trim_start_matches("and ")) == label)
        .then_some(false)
}

impl Makeup {
    /// Plans as the controller does, and writes nothing.
    fn follow(
        &mut self,
        spec: &CompositionSpec,
        recipe: &Templates,
        xr: &Composite,
        observed: &[Observed],
    ) {
        let (Ok(plan), Ok(templates)) = (
            recipe.plan(xr, observed),
            patch::inline_patch_sets(&spec.patch_sets, &spec.resources),
        ) else {
            return;
        };
        self.mode = Mode::Resources;
        self.waiting_message = plan.report().ok().and_then(|it| Some(it.unsynced?.1));
        let planned = plan.parts.iter().zip(&templates).zip(plan.references());
        for (position, ((part, template), reference)) in planned.enumerate() {
            // A plan knows a resource by its annotation. One that is gone or hidden still has its position.
            let unseen = observed.get(position).filter(|it| {
                reference.name.is_empty()
                    && it.object.is_none()
                    && it.reference.kind == reference.kind
            });
            let setback = part.rendered().err();
            self.members.push(Member {
                label: Some(part.label().to_owned()),
                reference: unseen.map_or(reference, |it| it.reference.clone()),
                judge: if setback.is_some() {
                    Judge::ResourceError
                } else {
                    Judge::Checks(template.readiness_checks.clone())
                },
                finding: setback.map(|it| finding(it, template, &templates, xr.object())),
                details: template.connection_details.clone(),
            });
        }
    }
}

/// Says of a required patch where its source would come from.
fn finding(
    setback: ResourceError,
    template: &ComposedTemplate,
    all: &[ComposedTemplate],
    xr: &Value,
) -> Finding {
    let outcome = patch::apply_from_composite(&template.patches, xr, &mut template.base.clone());
    let (
        Severity::Waiting,
        Err(patch::Error {
            index,
            problem: patch::Problem::Required(required),
            ..
        }),
    ) = (setback.severity, outcome)
    else {
        return Cause::Error.because(setback.message);
    };
    let gives = |target: &str| {
        required
            .strip_prefix(target)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    };
    let supplier = all.iter().find_map(|other| {
        let mut patches = other.patches.iter();
        let patch = patches.find(|it| it.writes_composite() && it.target().is_some_and(gives))?;
        let name = other.name.as_deref().unwrap_or(other.base.kind());
        Some(
            patch
                .from_field_path
                .as_ref()
                .map_or_else(|| name.to_owned(), |field| format!("{field} of {name}")),
        )
    });
    let need = format!("patches[{index}] requires {required}, which the composite resource lacks");
    match supplier {
        Some(supplier) => Cause::Waiting.because(format!("{need}; it comes from {supplier}")),
        None => Cause::RequiredPatch.because(format!("{need}, and no patch would give it")),
    }
}
