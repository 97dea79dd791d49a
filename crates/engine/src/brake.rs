//! Puts a plan's deletions to the brake. The rules are those of [`crossplane_composition::brake`], and
//! this module reads what they need.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_api::names::finalizers;
use crossplane_composition::brake::{Consent, Request, Verdict};
use crossplane_composition::composed::is_nested;
use crossplane_composition::lifecycle::is_kept;
use crossplane_composition::state::{Removals, State};
use crossplane_object::{Reference, Unstructured};
use crossplane_rollout::gate::{Holds, selected};
use serde::Deserialize;
use serde_json::Value;

use crate::engine::Engine;
use crate::error::StoreError;
use crate::leader_state::key;
use crate::observe::{cached_resources, observe_one};
use crate::plan::{Action, Hold, Plan, Step};
use crate::reader::{Freshness, Query, Reader, Shared};
use crate::reasons::DELETION_HELD;
use crate::select::{Staging, gate_over};
use crate::store::{Store, Subject};

/// Whose deletions are judged.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub composition: &'a str,
    pub staging: Option<&'a Staging>,
    /// The XRs above this one, whose consent covers it.
    pub ancestors: &'a [Reference],
    /// Whether the XR's user has asked for what is newly dropped.
    pub is_requested: bool,
}

/// Holds the deletions that may not be made yet, and says when to ask again if time is all that they need.
pub async fn apply<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    mut plan: Plan,
    context: Context<'_>,
) -> Result<(Plan, Option<Duration>), StoreError> {
    let (xr, ledger) = (key(subject.object()), &engine.leader_state.ledger);
    let Some(threshold) = engine
        .options
        .brake_threshold
        .filter(|_| !subject.object().is_deleting())
    else {
        return Ok((plan, None));
    };
    let known = ledger.lock().removals(&xr).cloned();
    let before = known.unwrap_or_else(|| State::of(subject.status()).removals);
    let dropped = plan
        .steps()
        .iter()
        .filter(|it| is_due(it) || matches!(it.action, Action::Terminating));
    let mut removals = before.clone();
    removals.update(
        &dropped.map(|it| it.name.clone()).collect(),
        context.is_requested,
    );
    if removals.is_empty() && before.is_empty() {
        return Ok((plan, None));
    }

    let mut request = request(
        engine.store,
        subject.object(),
        &plan,
        &removals,
        context,
        threshold,
    )
    .await?;
    if let Some((holds, rollout)) = rollout_hold(engine.store, &removals, context).await? {
        let names = if holds == Holds::All {
            &removals.unrequested
        } else {
            &request.names
        };
        plan = plan.braked(names, &Hold::Rollout(rollout));
        // What a rollout holds does not count for the brake until the rollout is complete. A hold
        // that the brake has put on before must outlast the rollout.
        if removals.held.is_none() {
            request.names.clear();
        }
    }
    let (names, now) = (request.names.clone(), (engine.options.clock)());
    let verdict = ledger.lock().judge(
        (&xr, context.composition),
        &mut removals,
        request,
        threshold,
        now,
    );
    if matches!(verdict, Verdict::Wait { surveys: true, .. }) {
        survey(engine, context.composition).await?;
    }
    record(engine, subject, removals).await?;
    match verdict {
        Verdict::Go => Ok((plan, None)),
        Verdict::Wait { again_in, .. } => {
            Ok((plan.braked(&names, &Hold::Settling), Some(again_in)))
        }
        Verdict::Hold(reason) => {
            let hold = Hold::Braked {
                reason,
                composition: context.composition.to_owned(),
            };
            if before.held.is_none() {
                engine.warn(
                    DELETION_HELD,
                    &format!("Deletions need consent, since {hold}"),
                );
            }
            Ok((plan.braked(&names, &hold), None))
        }
    }
}

/// The rollout that holds the most of an XR's unrequested deletions, and which of them. That of an XR
/// above counts too, since its candidate changes this one's spec.
async fn rollout_hold(
    reader: &impl Reader,
    removals: &Removals,
    context: Context<'_>,
) -> Result<Option<(Holds, String)>, StoreError> {
    if removals.unrequested.is_empty() {
        return Ok(None);
    }
    let mut all = Vec::from_iter(context.staging.map(|it| (it.holds, it.rollout.clone())));
    for ancestor in context.ancestors {
        let found = observe_one(reader, ancestor.clone(), None, Freshness::Cached).await?;
        if let Some((composition, revision)) = found.object.as_deref().and_then(selected)
            && let Some(gate) = gate_over(reader, composition, revision).await?
        {
            all.push((gate.holds(revision, false), gate.name.clone()));
        }
    }
    // A hold that the brake has put on already asks for a person, and goes on doing so.
    let least = if removals.held.is_some() {
        Holds::All
    } else {
        Holds::Unconsented
    };
    Ok(all.into_iter().max().filter(|(holds, _)| *holds >= least))
}

async fn survey<S: Store>(engine: &Engine<'_, S>, composition: &str) -> Result<(), StoreError> {
    let siblings = engine.store.survey(composition).await;
    let mut ledger = engine.leader_state.ledger.lock();
    for sibling in siblings.inspect_err(|_| ledger.miss_survey(composition))? {
        ledger.recall(sibling.key, composition, sibling.removals);
    }
    Ok(())
}

/// Whether a step's resource is deleted now or later. One that is kept is lost to nobody.
fn is_due(step: &Step) -> bool {
    step.action.is_removal() && !step.live.as_deref().is_some_and(is_kept)
}

async fn request(
    reader: &impl Reader,
    xr: &Value,
    plan: &Plan,
    removals: &Removals,
    context: Context<'_>,
    threshold: usize,
) -> Result<Request, StoreError> {
    let mut steps: Vec<_> = plan
        .steps()
        .iter()
        .filter(|it| is_due(it) && removals.unrequested.contains(&it.name))
        .collect();
    if !steps.is_empty() {
        let consent = consent(reader, xr, context).await?;
        steps.retain(|it| !consent.covers(&it.name));
    }
    let is_own = |it: &Value| it.is_controlled_by(xr) && !it.is_deleting();
    let mut own = plan
        .steps()
        .iter()
        .filter(|it| it.live.as_deref().is_some_and(is_own));
    let resources = steps.iter().filter_map(|it| it.live.clone()).collect();
    Ok(Request {
        names: steps
            .iter()
            .map(|it| it.name.clone())
            .collect::<BTreeSet<_>>(),
        affected: 1 + count_composites(reader, resources, threshold).await,
        is_everything: own.all(is_due),
    })
}

#[derive(Deserialize)]
struct Annotated {
    metadata: Value,
}

/// The Composition is asked and not the revision, so that consent also reaches XRs that are pinned.
async fn consent<R: Reader>(
    reader: &R,
    xr: &Value,
    context: Context<'_>,
) -> Result<Consent, StoreError> {
    let mut consent = Consent::default();
    let mut add = |metadata: &Value| {
        let list = metadata.text(&["annotations", ALLOW_REMOVAL]);
        consent.add(list.unwrap_or_default());
    };
    add(&xr["metadata"]);
    for composition in reader
        .query(Query::Composition(context.composition), Freshness::Cached)
        .await?
    {
        add(&composition.decode::<Annotated>()?.metadata);
    }
    for ancestor in context.ancestors {
        if let Some(object) = observe_one(reader, ancestor.clone(), None, Freshness::Cached)
            .await?
            .object
        {
            add(&object["metadata"]);
        }
    }
    Ok(consent)
}

/// How many XRs are among these resources and below them, up to `most`.
async fn count_composites(reader: &impl Reader, mut open: Vec<Arc<Value>>, most: usize) -> usize {
    let (mut count, mut seen) = (0, BTreeSet::new());
    while let Some(object) = open.pop().filter(|_| count < most) {
        if !is_nested(&object) || is_kept(&object) || !seen.insert(object.uid().to_owned()) {
            continue;
        }
        if object.has_finalizer(finalizers::COMPOSITE) {
            count += 1;
            open.extend(cached_resources(reader, &object).await);
        } else if let Ok(xr) = Reference::deserialize(&object["spec"]["resourceRef"]) {
            let found = observe_one(reader, xr, None, Freshness::Cached).await;
            open.extend(found.ok().and_then(|it| it.object));
        }
    }
    count
}

/// What holds a deletion, or counts against others, is stored before the plan is carried out. A new
/// leader could not tell otherwise that the XR had nothing else when it was held.
async fn record<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    removals: Removals,
) -> Result<(), StoreError> {
    let stored = State::of(&subject.object()["status"]).removals;
    let essence = |it: &Removals| (it.affected, it.held, it.last_loss);
    if essence(&stored) != essence(&removals) && essence(&removals) != (None, None, None) {
        engine
            .store_state(subject, |state| state.removals = removals.clone())
            .await?;
    }
    engine
        .status(subject)
        .edit_state(|state| state.removals = removals);
    Ok(())
}
