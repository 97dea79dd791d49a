//! Which step of a CompositionRollout brings which of a diff's changes.

use std::collections::HashMap;

use crossplane_composition::composite::Selector;
use crossplane_composition::selection::{Candidate, choose_revision};
use crossplane_engine::{Query, Shared};
use crossplane_object::{Reference, Unstructured};
use crossplane_rollout::{CompositionRollout, Fleet, Gate, Member, Plan, checkpoint, gate};
use k8s_openapi::Resource as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::change::Action;
use super::compare::Affected;
use super::reach::root_of;
use crate::stage::{Role, Stage};
use crate::world::World;

/// How a rollout would stage the edit of its Composition.
#[derive(Debug, Serialize)]
pub struct Staged {
    pub rollout: String,
    pub composition: String,
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub percentage: i32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<String>,
    pub needs_approval: bool,
    /// The XRs that the step moves, in their order.
    pub composites: Vec<Reference>,
    /// How many resources they drop. Those stay until the rollout is complete.
    pub dropped: usize,
    pub created: usize,
    pub changed: usize,
}

/// One entry for each Composition among the files that has a rollout, and XRs to move.
pub async fn of(stage: &Stage<'_>, affected: &[Affected]) -> Vec<Staged> {
    let rollouts = stage
        .world
        .store
        .list(
            CompositionRollout::API_VERSION,
            CompositionRollout::KIND,
            None,
        )
        .await;
    let decoded = rollouts
        .iter()
        .flatten()
        .filter_map(|it| CompositionRollout::deserialize(&**it).ok());
    let rollouts: Vec<_> = decoded.collect();
    let gates: Vec<_> = rollouts.iter().cloned().map(Gate::from).collect();
    let mut all = Vec::new();
    for applied in stage
        .applied
        .iter()
        .filter(|it| it.role == Role::Composition)
    {
        let in_force = gate::in_force(
            gates
                .iter()
                .filter(|it| it.composition == applied.after.name()),
        );
        let is_it =
            |it: &&CompositionRollout| it.metadata.name.as_ref() == in_force.map(|it| &it.name);
        if let Some(rollout) = rollouts.iter().find(is_it) {
            all.extend(staged(&stage.world, rollout, &applied.after, affected).await);
        }
    }
    all
}

async fn staged(
    world: &World<'_>,
    rollout: &CompositionRollout,
    composition: &Value,
    affected: &[Affected],
) -> Option<Staged> {
    let (plan, catalogue) = (Plan::read(&rollout.spec).ok()?, world.catalogue());
    let own = Candidate::deserialize(composition).ok()?;
    let revisions = catalogue.query(Query::RevisionsOf(&own.name));
    let revisions: Vec<_> = revisions
        .iter()
        .filter_map(|it| it.decode::<Candidate>().ok())
        .collect();
    let latest = &revisions
        [choose_revision(&own, &Selector::default(), revisions.iter().map(|it| &**it)).ok()?];
    let definition =
        catalogue.composite(&own.composite_type.api_version, &own.composite_type.kind)?;
    let (spec, kind) = (&definition.xrd.spec, definition.reference(None, ""));
    let stored = world
        .store
        .list(&kind.api_version, &kind.kind, None)
        .await
        .ok()?;
    let members: Vec<_> = stored
        .iter()
        .map(|it| Member::of(Value::clone(it), spec.scope))
        .collect();
    let status = checkpoint::status_of(rollout);
    // A revert moves all XRs back at once.
    if status.stable_revision == latest.name {
        return None;
    }
    let fleet = Fleet::new(&members, spec, &own.name, latest);

    // A tree with several of the XRs counts for the first step that reaches it.
    let mut trees: HashMap<_, _> = affected
        .iter()
        .map(|it| (it.composite.id(), &it.changes))
        .collect();
    let mut steps = Vec::new();
    for (written, moved) in rollout.spec.steps.iter().zip(fleet.by_step(&plan, &status)) {
        let mut step = Step {
            percentage: written.percentage,
            soak: written.soak.clone(),
            needs_approval: plan.steps[steps.len()].needs_approval,
            ..Step::default()
        };
        for member in moved
            .into_iter()
            .filter(|it| it.position.requested.as_ref() != Some(&latest.name))
        {
            let root = root_of(world, &member.reference).await;
            for change in trees.remove(&root.id()).into_iter().flatten() {
                *match change.action {
                    Action::Delete | Action::DeleteHeld | Action::DeleteLater | Action::Release => {
                        &mut step.dropped
                    }
                    Action::Create | Action::CreateLater => &mut step.created,
                    Action::Change => &mut step.changed,
                } += 1;
            }
            step.composites.push(member.reference.clone());
        }
        steps.push(step);
    }
    steps
        .iter()
        .any(|it| !it.composites.is_empty())
        .then(|| Staged {
            rollout: rollout.metadata.name.clone().unwrap_or_default(),
            composition: own.name,
            steps,
            warning: fleet.doubt(&plan),
        })
}
