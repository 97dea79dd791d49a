//! The controller of CronOperations.

use crossplane_api::ops::CronOperationSpec;
use crossplane_object::{Unstructured, status};
use crossplane_operations::cron::Turn;
use crossplane_operations::{Children, cron};
use crossplane_reconcile::{honour_pause, set_condition};
use crossplane_runtime::{During, Failure, Next, ReconcileContext, Reconciler, Subject, describe};
use jiff::Timestamp;
use serde::Deserialize;

use super::parent::{CREATE, OperationsByParent};

const INVALID: &str = "InvalidSchedule";

pub struct CronOperationReconciler(pub OperationsByParent);

impl Reconciler for CronOperationReconciler {
    const BYPASS_CIRCUIT_BREAKER: bool = true;

    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if subject.object().is_deleting() {
            return Ok(Next::OnChange);
        }
        if honour_pause(ctx, subject) {
            set_condition(subject, cron::paused());
            return Ok(Next::OnChange);
        }
        let parent = subject.object().clone();
        let spec = CronOperationSpec::deserialize(&parent["spec"]).during(CREATE)?;
        let decide = |children: &Children, subject: &mut Subject| {
            let turn = cron::decide(
                &parent,
                &spec,
                children,
                &mut subject.status,
                Timestamp::now(),
            );
            match turn {
                Ok(turn) => {
                    set_condition(subject, cron::active());
                    Ok(turn)
                }
                Err(error) => {
                    let message = format!("cannot read the schedule: {}", describe(&error));
                    set_condition(subject, cron::invalid(&message));
                    Err(Failure::because(INVALID, message))
                }
            }
        };

        let mut children = self.0.cached(ctx, subject).await?;
        let mut turn = decide(&children, subject)?;
        let mut confirmed = None;
        if let Turn::Start(_) = turn {
            let (live, proof) = self.0.live(ctx, subject).await?;
            (children, confirmed) = (live, Some(proof));
            turn = decide(&children, subject)?;
        }
        set_condition(subject, status::synced());
        if let Some(confirmed) = &confirmed
            && let Turn::Start(scheduled) = turn
        {
            let child = cron::child(&parent, scheduled);
            self.0
                .start(ctx, confirmed, &spec.runs, &children, &child)
                .await?;
            // The next reconcile records the new Operation, and finds the next scheduled time.
            subject.feeds_back();
        }
        self.0
            .prune(ctx, subject, &spec.runs, &children, |_| false)
            .await?;
        Ok(match turn {
            Turn::Wait(pause) => Next::Punctually(pause),
            Turn::Start(_) | Turn::Hold => Next::OnChange,
        })
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
    }
}
