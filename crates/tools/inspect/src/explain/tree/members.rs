//! What an XR is made of, each resource under its name in the Composition.

use std::collections::{HashMap, HashSet};

use crossplane_api::apiextensions::composition::{
    ComposedTemplate, CompositionSpec, ConnectionDetail, ReadinessCheck,
};
use crossplane_api::condition::types;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_composition::adoption::Adoption;
use crossplane_composition::compiled::CompiledRevision;
use crossplane_composition::composed::{self, Observed};
use crossplane_composition::composite::Composite;
use crossplane_composition::readiness;
use crossplane_composition::rename::Renames;
use crossplane_composition::rendered::{Awaited, MissingField};
use crossplane_composition::resources::Templates;
use crossplane_composition::state::State;
use crossplane_engine::applied::{Applied, Deletions};
use crossplane_engine::draft::{Situation, draft};
use crossplane_engine::plan::{Action, Plan, ReferenceOrder};
use crossplane_engine::status::unsynced;
use crossplane_object::status::enumerate;
use crossplane_object::{Reference, Unstructured};
use futures::FutureExt;
use serde::Deserialize;
use serde_json::Value;

use super::choice::{self, Choice};
use super::fate::{self, Fate, Report};
use super::health::{self, Verdict};
use super::node::{Cause, Finding, Standing};
use crate::explain::facts::{EXTENSIONS, Facts, Lookup, Role, reference};
use crate::explain::keys::{self, Mode};
use crate::explain::reader::FactsReader;

/// A place in the tree, as its parent sees it.
pub(super) struct Member {
    pub label: Option<String>,
    pub reference: Reference,
    /// What the parent has against it.
    pub finding: Option<Finding>,
    pub fate: Option<Fate>,
    pub details: Vec<ConnectionDetail>,
    judge: Judge,
}

/// What decides whether a member is ready.
enum Judge {
    Checks(Vec<ReadinessCheck>),
    /// The member cannot be written as its template says, and so is not ready whatever it reports.
    Unwritten,
    /// Its parent's functions have the last word, which shows in the parent's status, if at all.
    Parent(Option<bool>),
}

pub(super) struct Makeup {
    pub choice: Choice,
    pub mode: Mode,
    pub members: Vec<Member>,
    /// Why the XR composes nothing.
    pub obstacle: Option<Finding>,
    /// What its `Synced` may say if its members' findings are all that is wrong.
    pub told: Vec<String>,
    /// Whether the XR is being deleted, and its functions decide what goes when.
    pub is_left_to_functions: bool,
}

impl Member {
    pub fn plain(reference: Reference) -> Self {
        Self {
            label: None,
            reference,
            finding: None,
            fate: None,
            details: Vec::new(),
            judge: Judge::Parent(None),
        }
    }

    /// Whether its parent waits for its spec to take effect.
    pub fn is_awaited(&self, object: &Value) -> bool {
        let is_excused = matches!(&self.judge, Judge::Checks(it) if !readiness::is_awaited(it));
        !(is_excused || (self.label.is_some() && object.is_paused()))
    }

    /// Whether the object reports nothing against its readiness, and its XR's functions do not call it ready.
    pub fn is_unmarked(&self, object: &Value) -> bool {
        matches!(self.judge, Judge::Parent(Some(false))) && health::complaint(object).is_none()
    }

    /// What to do if the Composition waits for a readiness that will never be reported.
    pub fn remedy(&self, facts: &Facts, object: &Value) -> Option<&'static str> {
        let known = facts.kind(object.api_version(), object.kind());
        let will_report = known.is_some_and(|it| it.is_managed() || it.role() != Role::Other)
            || health::condition(object, types::READY).is_some();
        match &self.judge {
            Judge::Checks(checks) if checks.is_empty() && !will_report => Some(
                "If its kind never has a Ready condition, give its template readinessChecks, such as `type: None`",
            ),
            _ if self.is_unmarked(object) => Some(
                "If this lasts, have a step mark it as ready. function-auto-ready does that for a resource whose Ready condition is true",
            ),
            _ => None,
        }
    }

    pub fn verdict(&self, object: &Value) -> Option<Verdict> {
        match &self.judge {
            Judge::Checks(checks) => Some(health::by_checks(object, checks)),
            Judge::Unwritten => Some(Verdict::Unready(String::new())),
            Judge::Parent(Some(true)) => health::by_conditions(object).or(Some(Verdict::Ready)),
            Judge::Parent(None) => health::by_conditions(object),
            Judge::Parent(Some(false)) => Some(Verdict::Unready(
                health::complaint(object)
                    .unwrap_or_else(|| "its composite resource does not count it as ready".into()),
            )),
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
    let (choice, problem) = choice::of(facts, &xr, &crossplane_spec, definition.as_ref())
        .now_or_never()
        .unwrap_or_default();
    let observed: Vec<_> = (crossplane_spec.resource_refs.into_iter())
        .map(|reference| Observed {
            object: facts.get(&reference).found().cloned().map(Into::into),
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
        told: Vec::new(),
        is_left_to_functions: false,
    };
    let mut declared = Vec::new();
    match revision
        .as_ref()
        .map(|spec| (spec, CompiledRevision::new(spec)))
    {
        Some((_, Ok(CompiledRevision::Templates(templates)))) => {
            let revision = made.choice.revision.as_deref().unwrap_or_default();
            if let Some(plan) = plan_for(facts, &xr, &observed, &templates, revision) {
                made.follow(plan, object, &observed);
            }
        }
        Some((spec, Ok(CompiledRevision::Functions { .. }))) => {
            made.mode = Mode::Pipeline;
            declared = keys::templates(spec);
        }
        // The XR's own status says why a revision is of no use.
        _ => {}
    }

    made.add_unplanned(&xr, &observed, &declared);
    made.add_fates(facts, object, &observed);
    made.add_held_back(object);
    for member in &mut made.members {
        let resource = facts.get(&member.reference).found();
        if let Some(Err(taken)) = resource.map(|it| it.check_controllable_by(object)) {
            member.finding = Some(Cause::Error.because(taken.to_string()));
            member.judge = Judge::Unwritten;
        }
    }
    made
}

/// What an XR's status says of one of its resources, if anything.
fn counts_as_ready(xr: &Value, label: Option<&str>) -> Option<bool> {
    if health::condition(xr, types::READY)?.is_true() {
        return Some(true);
    }
    let unready = State::of(&xr["status"]).unready_resources;
    unready
        .iter()
        .any(|it| Some(it.as_str()) == label)
        .then_some(false)
}

/// Plans as the controller does. A pipeline cannot be planned here, since that takes its functions.
fn plan_for(
    facts: &Facts,
    composite: &Composite,
    observed: &[Observed],
    templates: &Templates,
    revision: &str,
) -> Option<Plan> {
    let xr = composite.object();
    let mut renames = Renames::new(observed);
    let mut rendered = loop {
        let rendered = templates.render(xr, renames.view(), revision).ok()?;
        if !renames.find(&rendered.desired, xr) {
            break rendered;
        }
    };
    renames.finish(&mut rendered);
    let situation = Situation {
        xr: composite,
        observed,
        // The XR's own label names its tree, unless a tenant has forged it.
        adoption: &Adoption::new(xr, composed::stem(xr), observed),
        version_mismatch: None,
        reference_order: ReferenceOrder::Positional,
        is_unrequested: false,
        delays_creation: true,
    };
    let drafted = draft(&FactsReader(facts), rendered, situation).now_or_never()?;
    Some(drafted.ok()?.plan)
}

impl Makeup {
    /// Takes one member from each step of the plan.
    fn follow(&mut self, plan: Plan, xr: &Value, observed: &[Observed]) {
        let applied = Applied::assumed(plan);
        self.mode = Mode::Resources;
        self.told
            .extend(unsynced(&applied, &Deletions::default()).map(|it| it.message));
        let templates: Vec<_> = applied
            .resources()
            .filter_map(|it| it.origin.template())
            .collect();
        let objects: HashMap<_, _> = observed
            .iter()
            .filter_map(|it| Some((&it.reference, it.object.as_ref()?)))
            .collect();
        for (position, step) in applied.plan.steps().iter().enumerate() {
            let template = step.origin.as_ref().and_then(|it| it.template());
            let checks = || {
                Judge::Checks(
                    template
                        .map(|it| it.readiness_checks.clone())
                        .unwrap_or_default(),
                )
            };
            let (judge, finding) = match &step.action {
                Action::Create(_) | Action::Update(_) | Action::Unchanged(_) => (checks(), None),
                Action::Wait {
                    on: Awaited::Field(on),
                } => (Judge::Unwritten, Some(awaited(on, &templates))),
                Action::Wait { .. } => (Judge::Unwritten, None),
                Action::Fail(error) => {
                    (Judge::Unwritten, Some(Cause::Error.because(&error.message)))
                }
                Action::Delete { .. }
                | Action::Terminating
                | Action::Hold { .. }
                | Action::Release
                | Action::Unlist => (
                    Judge::Parent(None),
                    Some(Cause::Note.because("the revision has no template for it")),
                ),
            };
            let mut reference = step.reference.clone();
            let is_refused_place =
                matches!(step.action, Action::Fail(_)) && !reference.name.is_empty();
            if template.is_some() && step.live.is_none() && !is_refused_place {
                // A plan knows a resource by its annotation. One that is gone or hidden still has its position.
                let unseen = observed
                    .get(position)
                    .filter(|it| it.object.is_none() && it.reference.kind == reference.kind);
                let unnamed = Reference {
                    name: String::new(),
                    namespace: String::new(),
                    ..reference
                };
                reference = unseen.map_or(unnamed, |it| it.reference.clone());
            }
            let annotated = || {
                Some(
                    objects
                        .get(&step.reference)?
                        .annotation(COMPOSITION_RESOURCE_NAME)?
                        .to_owned(),
                )
            };
            self.members.push(Member {
                label: step
                    .origin
                    .as_ref()
                    .map(|it| it.label.clone())
                    .or_else(annotated),
                reference,
                finding,
                fate: Fate::planned(step, xr),
                details: template
                    .map(|it| it.connection_details.clone())
                    .unwrap_or_default(),
                judge,
            });
        }
    }

    /// Takes a member from each entry of `resourceRefs` that no plan has placed.
    fn add_unplanned(
        &mut self,
        xr: &Composite,
        observed: &[Observed],
        declared: &[ComposedTemplate],
    ) {
        let placed: HashSet<_> = self.members.iter().map(|it| it.reference.clone()).collect();
        // An XR that has an order also knows the names of resources that are gone or hidden.
        let stored: HashMap<_, _> = (xr.entries().into_iter())
            .filter(|it| !it.resource_name.is_empty())
            .map(|it| (it.reference, it.resource_name))
            .collect();
        for Observed { reference, object } in observed {
            if reference.name.is_empty() || placed.contains(reference) {
                continue;
            }
            let label = (object.as_ref())
                .and_then(|it| it.annotation(COMPOSITION_RESOURCE_NAME))
                .or(stored.get(reference).map(String::as_str));
            let template = declared
                .iter()
                .find(|it| label.is_some() && it.name.as_deref() == label);
            self.members.push(Member {
                label: label.map(String::from),
                reference: reference.clone(),
                finding: (self.mode == Mode::Resources)
                    .then(|| Cause::Note.because("the revision has no template for it")),
                fate: None,
                details: template
                    .map(|it| it.connection_details.clone())
                    .unwrap_or_default(),
                judge: Judge::Parent(counts_as_ready(xr.object(), label)),
            });
        }
    }

    /// Gives each member its fate: from a plan where one can be made, and else from the XR's status.
    fn add_fates(&mut self, facts: &Facts, xr: &Value, observed: &[Observed]) {
        let report = Report::of(xr, self.choice.composition.as_deref().unwrap_or_default());
        self.is_left_to_functions = report.is_left_to_functions();
        self.told.extend(report.itemised());
        let is_planned = self.mode == Mode::Resources;
        let is_torn_down = xr.is_deleting() && !self.is_left_to_functions;
        let teardown = is_torn_down.then(|| fate::in_teardown(xr, observed));

        // A pipeline's `resourceRefs` have no entry for a resource that waits.
        for entry in report.unborn().filter(|_| !is_planned && !is_torn_down) {
            let label = Some(entry.resource_name.clone());
            if self.members.iter().all(|it| it.label != label) {
                let member = Member::plain(entry.resource.clone());
                self.members.push(Member { label, ..member });
            }
        }

        let is_unseen =
            |it: &Reference| !matches!(facts.get(it), Lookup::Found(_) | Lookup::Absent);
        let is_partial = observed.iter().any(|it| is_unseen(&it.reference));
        for member in &mut self.members {
            let object = facts.get(&member.reference).found();
            let place = object.map_or_else(|| member.reference.clone(), Reference::to);
            let entry = report.removal(&place);
            if let Some(entry) = entry.filter(|it| !it.resource_name.is_empty()) {
                member
                    .label
                    .get_or_insert_with(|| entry.resource_name.clone());
            }
            let reported = report.fate(&place, member.label.as_deref(), object);
            let planned = member.fate.take();
            member.fate = match (&teardown, object) {
                _ if is_unseen(&member.reference) => reported,
                (Some(_), None) => None,
                (_, Some(object)) if xr.is_deleting() && !object.is_controlled_by(xr) => {
                    Some(Fate::Foreign)
                }
                (Some(fates), Some(_)) => {
                    (fates.get(&place.id())).map(|it| it.clone().refined(reported, is_partial))
                }
                (None, _) if is_planned => planned.map(|it| it.refined(reported, is_partial)),
                (None, Some(_)) if xr.is_deleting() => reported.or(Some(Fate::Wanted)),
                (None, _) => reported,
            };
            let is_dropped =
                (member.fate.as_ref()).is_some_and(|it| it.standing() != Standing::Wanted);
            if is_dropped && member.finding.is_none() {
                member.finding =
                    Some(Cause::Note.because("the Composition no longer describes it"));
            }
        }
    }

    /// Takes a member for each resource that a step keeps from being created. Only its name is known.
    fn add_held_back(&mut self, xr: &Value) {
        let held_back = State::of(&xr["status"]).pipeline.held_back;
        for held in held_back.into_iter().filter(|_| !xr.is_deleting()) {
            let why = format!("pipeline step {:?} holds it back", held.step);
            self.members.push(Member {
                label: Some(held.resource_name),
                finding: Some(Cause::Waiting.because(why)),
                ..Member::plain(Reference::default())
            });
        }
    }

    /// What the functions of an XR that is being deleted have yet to let go of.
    pub fn still_wanted(&self) -> Option<Finding> {
        let wanted = self.members.iter().filter(|it| {
            self.is_left_to_functions && matches!(it.fate, Some(Fate::Wanted | Fate::Awaits(_)))
        });
        let names: Vec<_> = wanted
            .map(|it| it.label.as_deref().unwrap_or(&it.reference.name))
            .collect();
        (!names.is_empty()).then(|| {
            let names = enumerate(names);
            Cause::Wanted
                .because(format!("its deletionPolicy is Pipeline, and its functions have yet to let go of {names}"))
                .remedied("Their events on this composite resource may say what they wait for. If they never let go, move it to a revision without the policy")
        })
    }
}

/// Says of a required patch where its source would come from.
fn awaited(missing: &MissingField, all: &[&ComposedTemplate]) -> Finding {
    let MissingField {
        patch: index,
        path: required,
        ..
    } = missing;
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
