//! `core rollout approve`, `undo` and `retry`. Each is one patch that kubectl or Git could make too.

use std::collections::BTreeSet;
use std::time::Duration;

use crossplane_api::apiextensions::rollout::Approval;
use crossplane_api::names::annotations::{APPROVE, UNDO};
use crossplane_object::Unstructured;
use crossplane_object::text::printable;
use crossplane_rollout::progress::approval;
use crossplane_rollout::{CompositionRollout, Phase, Plan, report};
use crossplane_view::View;
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Error, POLL, Refusal, find, is_current, name_of};

/// An undo often follows its edit at once.
const CATCHING_UP: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub enum Order<'a> {
    Approve {
        /// The revision that the approver has reviewed.
        revision: Option<&'a str>,
        /// The default is the step that waits.
        step: Option<i32>,
    },
    Undo,
    Retry,
}

/// Carries an order out, and says what follows.
pub async fn run(
    view: &View,
    client: kube::Client,
    name: &str,
    order: Order<'_>,
) -> Result<String, Error> {
    let began = Instant::now();
    let mut rollout = find(view, name).await?;
    while !is_current(view, &rollout).await? {
        if began.elapsed() > CATCHING_UP {
            return Err(Refusal::Behind.into());
        }
        sleep(POLL).await;
        rollout = find(view, name).await?;
    }
    let (patch, answer) = decide(&rollout, order)?;
    let (api, name) = (Api::<CompositionRollout>::all(client), name_of(&rollout));
    let patched = api
        .patch(name, &PatchParams::default(), &Patch::Merge(patch))
        .await;
    patched.map_err(|source| Error::Write {
        name: name.to_owned(),
        source: source.into(),
    })?;
    Ok(format!("{}\n", printable(&answer)))
}

/// The patches name the candidate, so they do nothing to an edit that is made meanwhile.
fn decide(rollout: &CompositionRollout, order: Order) -> Result<(Value, String), Refusal> {
    let (spec, status) = (&rollout.spec, &rollout.status);
    if json!({"metadata": rollout.metadata}).is_paused() {
        return Err(Refusal::Paused);
    }
    Plan::read(spec)?;
    let (phase, candidate) = (
        status.phase.ok_or(Refusal::Behind)?,
        &status.candidate_revision,
    );
    let annotated = |annotations: Value| json!({"metadata": {"annotations": annotations}});
    match order {
        Order::Approve {
            revision: Some(named),
            ..
        } if named != candidate => Err(Refusal::OtherCandidate {
            candidate: candidate.clone(),
            named: named.to_owned(),
        }),
        Order::Approve { step, .. } => {
            let number = match (phase, step) {
                (Phase::Progressing | Phase::Soaking | Phase::AwaitingApproval, Some(step)) => step,
                (Phase::AwaitingApproval, None) => status.step.saturating_add(1),
                _ => return Err(Refusal::NothingWaits(report::phase_name(phase))),
            };
            let named = (1..)
                .zip(&spec.steps)
                .find(|(it, _)| *it == number && number > status.step);
            let (_, step) = named
                .filter(|(_, it)| it.approval == Approval::Required)
                .ok_or(Refusal::OtherStep(number))?;
            let answer = format!(
                "Approved step {number}, which moves {}% to {candidate}.",
                step.percentage
            );
            let stored = rollout
                .metadata
                .annotations
                .as_ref()
                .and_then(|it| it.get(APPROVE));
            let mut all: BTreeSet<_> = stored
                .iter()
                .flat_map(|it| it.split(','))
                .map(|it| it.trim().to_owned())
                .collect();
            all.retain(|it| it.starts_with(&format!("{candidate}/")));
            all.insert(approval(candidate, number));
            Ok((
                annotated(json!({APPROVE: Vec::from_iter(all).join(",")})),
                answer,
            ))
        }
        Order::Undo if phase == Phase::Complete => {
            Err(Refusal::Complete(spec.composition_ref.name.clone()))
        }
        Order::Undo => {
            let answer = format!(
                "Composite resources go back from {candidate} to {}. Composition {} still has the edit: revert it, or mend it.",
                status.stable_revision, spec.composition_ref.name,
            );
            Ok((annotated(json!({UNDO: candidate})), answer))
        }
        Order::Retry if !report::is_stopped(status) => {
            Err(Refusal::NotStopped(report::phase_name(phase)))
        }
        Order::Retry => {
            let mut patch = annotated(json!({UNDO: null, APPROVE: null}));
            patch["spec"] = json!({"attempt": spec.attempt.wrapping_add(1)});
            Ok((
                patch,
                format!("{candidate} is tried again, from the first step."),
            ))
        }
    }
}

#[cfg(test)]
mod tests {
    use crossplane_api::names::annotations::PAUSED;
    use serde::Deserialize;

    use super::*;

    #[test]
    fn an_order_is_one_patch_or_is_refused() {
        let approve = |revision, step| Order::Approve { revision, step };
        let annotated = |it: Value| Ok(json!({"metadata": {"annotations": it}}));
        let other = Refusal::OtherCandidate {
            candidate: "db-b".into(),
            named: "db-a".into(),
        };
        let retried = json!({"metadata": {"annotations": {UNDO: null, APPROVE: null}}, "spec": {"attempt": 1}});
        for (phase, order, expected) in [
            (
                "AwaitingApproval",
                approve(None, None),
                annotated(json!({APPROVE: "db-b/1,db-b/2"})),
            ),
            (
                "AwaitingApproval",
                approve(Some("db-b"), Some(2)),
                annotated(json!({APPROVE: "db-b/1,db-b/2"})),
            ),
            ("AwaitingApproval", approve(Some("db-a"), None), Err(other)),
            (
                "Soaking",
                approve(None, None),
                Err(Refusal::NothingWaits("Soaking")),
            ),
            (
                "Soaking",
                approve(None, Some(2)),
                annotated(json!({APPROVE: "db-b/1,db-b/2"})),
            ),
            (
                "Soaking",
                approve(None, Some(1)),
                Err(Refusal::OtherStep(1)),
            ),
            (
                "Soaking",
                approve(None, Some(3)),
                Err(Refusal::OtherStep(3)),
            ),
            (
                "Soaking",
                approve(None, Some(9)),
                Err(Refusal::OtherStep(9)),
            ),
            (
                "Halted",
                approve(None, Some(2)),
                Err(Refusal::NothingWaits("Halted")),
            ),
            ("Halted", Order::Undo, annotated(json!({UNDO: "db-b"}))),
            ("Progressing", Order::Undo, annotated(json!({UNDO: "db-b"}))),
            ("Complete", Order::Undo, Err(Refusal::Complete("db".into()))),
            ("RolledBack", Order::Retry, Ok(retried)),
            (
                "Progressing",
                Order::Retry,
                Err(Refusal::NotStopped("Progressing")),
            ),
        ] {
            let steps = json!([{"percentage": 10, "approval": "Required"}, {"percentage": 50, "approval": "Required"}, {"percentage": 100}]);
            let rollout = json!({
                "metadata": {"annotations": {APPROVE: "db-a/2, db-b/1"}},
                "spec": {"compositionRef": {"name": "db"}, "steps": steps},
                "status": {"phase": phase, "step": 1, "candidateRevision": "db-b"},
            });
            let decided = decide(&CompositionRollout::deserialize(rollout).unwrap(), order);
            assert_eq!(
                decided.map(|(patch, _)| patch),
                expected,
                "{phase} {order:?}"
            );
        }
    }

    #[test]
    fn a_rollout_that_would_not_act_takes_no_order() {
        let refusal = |annotations: Value, percentage: i32| {
            let spec =
                json!({"compositionRef": {"name": "db"}, "steps": [{"percentage": percentage}]});
            let rollout = json!({"metadata": {"annotations": annotations}, "spec": spec, "status": {"phase": "Halted"}});
            decide(
                &CompositionRollout::deserialize(rollout).unwrap(),
                Order::Undo,
            )
            .err()
        };
        assert_eq!(refusal(json!({}), 100), None);
        assert_eq!(refusal(json!({PAUSED: "true"}), 100), Some(Refusal::Paused));
        assert!(matches!(refusal(json!({}), 50), Some(Refusal::Invalid(_))));
    }
}
