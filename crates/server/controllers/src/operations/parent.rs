//! What CronOperations and WatchOperations both do with their Operations.

use crossplane_api::names::label_value;
use crossplane_api::ops::{ConcurrencyPolicy, Runs};
use crossplane_object::Unstructured;
use crossplane_operations::Children;
use crossplane_reconcile::{all_to_json, delete_and_log};
use crossplane_runtime::{Cache, Confirmed, During, Failure, ReconcileContext, Subject};
use serde_json::Value;

pub const CREATE: &str = "CreateOperation";
const COLLECT: &str = "GarbageCollectOperations";
const LIST: &str = "ListOperations";
const REPLACE: &str = "ReplaceRunningOperation";

/// Operations, indexed by the name of their parent.
pub struct OperationsByParent(pub Cache);

impl OperationsByParent {
    /// The subject's children, followed.
    pub async fn cached(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
    ) -> Result<Children, Failure> {
        let parent = subject.object();
        let labelled = all_to_json(ctx.list_indexed(&self.0, &label_value(parent.name())).await);
        Ok(Children::new(parent, labelled.during(LIST)?))
    }

    /// The same from the API server, which must still have this version of the subject. A late cache
    /// could show neither a finished run nor the record of it.
    pub async fn live(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
    ) -> Result<(Children, Confirmed), Failure> {
        let parent = subject.object();
        let labelled = all_to_json(self.0.list_indexed_live(&label_value(parent.name())).await)
            .during(LIST)?;
        let confirmed = subject.confirm(ctx).await.during(LIST)?;
        Ok((Children::new(parent, labelled), confirmed))
    }

    /// Creates an Operation, in the place of those that are running if that is the policy.
    pub async fn start(
        &self,
        ctx: &ReconcileContext,
        confirmed: &Confirmed,
        runs: &Runs,
        children: &Children,
        child: &Value,
    ) -> Result<(), Failure> {
        if runs.concurrency_policy == ConcurrencyPolicy::Replace {
            for running in children.running() {
                let cause = format!("{} replaces it, by concurrencyPolicy Replace", child.name());
                let deleted = delete_and_log(ctx, confirmed, &self.0, running, &cause).await;
                deleted.during(REPLACE)?;
                ctx.record_deletion(
                    REPLACE,
                    format!(
                        "Deleted Operation {}, which had not finished",
                        running.name()
                    ),
                );
            }
        }
        create(ctx, &self.0, child).await
    }

    /// Deletes the children that are past the history limits, once the stored status has their times,
    /// and unless one `is_needed` to keep it from being made again.
    pub async fn prune(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        runs: &Runs,
        children: &Children,
        is_needed: impl Fn(&Value) -> bool,
    ) -> Result<(), Failure> {
        let mut surplus = children.surplus(subject.object(), runs);
        surplus.retain(|child| !is_needed(child));
        if surplus.is_empty() {
            return Ok(());
        }
        let stored = &subject.object()["status"];
        let times = ["lastScheduleTime", "lastSuccessfulTime"];
        if times.iter().any(|it| stored[it] != subject.status[it]) {
            subject.feeds_back();
            return Ok(());
        }
        // A cached parent may have limits that have been raised since.
        let confirmed = subject.confirm(ctx).await.during(COLLECT)?;
        let (kind, name) = (subject.object().kind(), subject.object().name());
        for child in surplus {
            let cause = format!("it is past the history limit of {kind} {name}");
            let deleted = delete_and_log(ctx, &confirmed, &self.0, child, &cause).await;
            deleted.during(COLLECT)?;
        }
        Ok(())
    }
}

/// Creates what a live list has not shown. If its name is taken all the same, trying again would not help.
pub async fn create(ctx: &ReconcileContext, cache: &Cache, object: &Value) -> Result<(), Failure> {
    match ctx.writer().create(cache, object).await {
        Err(error) if error.is_conflict() => {
            let (kind, name) = (object.kind(), object.name());
            Err(Failure::because(
                CREATE,
                format!(
                    "{kind} {name} exists, but has another owner or has lost its label; delete it"
                ),
            ))
        }
        outcome => outcome.map(drop).during(CREATE),
    }
}
