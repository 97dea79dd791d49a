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

pub struct Scheduler(pub OperationsByParent);

impl Reconciler for Scheduler {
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
            let turn =
                turn.map_err(|error| format!("cannot read the schedule: {}", describe(&error)));
            set_condition(
                subject,
                turn.as_ref()
                    .map_or_else(|it| cron::invalid(it), |_| cron::active()),
            );
            turn.map_err(|message| Failure::because(INVALID, message))
        };

        let mut children = self.0.cached(ctx, subject).await?;
        let mut turn = decide(&children, subject)?;
        if let Turn::Start(_) = turn {
            children = self.0.live(ctx, subject).await?;
            turn = decide(&children, subject)?;
        }
        set_condition(subject, status::synced());
        if let Turn::Start(scheduled) = turn {
            let child = cron::child(&parent, scheduled);
            self.0.start(ctx, &spec.runs, &children, &child).await?;
            // The next reconcile records it, and finds the time after it.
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
