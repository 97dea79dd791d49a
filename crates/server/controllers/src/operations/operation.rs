//! The controller of Operations.

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_api::pkg::capability::OPERATION;
use crossplane_composition::pipeline::{Run, Step};
use crossplane_engine::Freshness;
use crossplane_functions::Caller;
use crossplane_object::{Reference, Unstructured, status};
use crossplane_operations::operation;
use crossplane_operations::operation::FAILURE_REASON;
use crossplane_reconcile::{set_condition, to_json};
use crossplane_runtime::{
    Cache, During, Error, Event, Failure, Key, Next, ReconcileContext, Reconciler, Scope, Subject,
    is_applied,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::context::Context;
use crate::functions::{BUDGET, InCluster};
use crate::{functions, pinned};

const INVALID_OUTPUT: &str = "InvalidOutput";
const INVALID_PIPELINE: &str = "InvalidPipeline";
const INVALID_RESOURCE: &str = "InvalidResource";

/// How often an object is read again if it changes under an apply. Another try of the whole
/// Operation would call its functions again.
const MOST_CONFLICTS: usize = 10;

pub struct Runner {
    context: Arc<Context>,
    operations: Cache,
    /// The UID and the last status of each that has succeeded, until that status is seen stored.
    /// If the write fails, it is the write that is repeated and not the run.
    unrecorded: Mutex<HashMap<Key, (String, Value)>>,
}

impl Reconciler for Runner {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let (object, key) = (subject.object().clone(), Key::of(subject.object()));
        if object.is_deleting() || operation::outcome(&subject.status).is_some() {
            self.forget(&key);
            return Ok(Next::OnChange);
        }
        if let Some((uid, status)) = self.unrecorded.lock().get(&key)
            && uid == object.uid()
        {
            subject.status = status.clone();
            subject.feeds_back();
            return Ok(Next::OnChange);
        }
        operation::begin(&object, &mut subject.status, Timestamp::now());
        if subject.status != object["status"] {
            subject.feeds_back();
            return Ok(Next::OnChange);
        }

        let steps = operation::steps(&object).during(INVALID_PIPELINE)?;
        if let Some(problem) = pinned::install(&self.context, ctx, &object, &steps).await? {
            let Some(patience) = operation::patience(&object, Timestamp::now()) else {
                return Err(Failure::because(INVALID_PIPELINE, problem));
            };
            set_condition(subject, status::unsynced(&format!("Waiting for {problem}")));
            return Ok(Next::After(patience));
        }

        // A new leader's cache may not show that its predecessor has finished it.
        subject.confirm(ctx).await.during(FAILURE_REASON)?;
        self.run(ctx, subject, &steps).await?;
        operation::succeed(&object, &mut subject.status, Timestamp::now());
        let last = (object.uid().to_owned(), subject.status.clone());
        self.unrecorded.lock().insert(key, last);
        subject.feeds_back();
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        let object = subject.object().clone();
        operation::fail(&object, &mut subject.status, message, Timestamp::now());
    }

    fn forget(&self, key: &Key) {
        self.unrecorded.lock().remove(key);
    }
}

impl Runner {
    pub fn new(context: Arc<Context>, operations: Cache) -> Self {
        Self {
            context,
            operations,
            unrecorded: Mutex::default(),
        }
    }

    async fn run(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        steps: &[Step],
    ) -> Result<(), Failure> {
        // Nothing is followed: tries are few, and come at the pace of the backoff.
        let cluster = InCluster {
            functions: &self.context.functions,
            caches: &self.context.caches,
            follower: None,
            freshness: Freshness::Live,
            capability: OPERATION,
        };
        let validity = cluster.validity(steps).await.during(INVALID_PIPELINE)?;
        set_condition(subject, validity.clone());
        if !validity.is_true() {
            return Err(Failure::because(INVALID_PIPELINE, validity.message));
        }

        let (mut run, caller) = (Run::new(None), Caller::operation(subject.object(), BUDGET));
        let calls = (cluster.functions.client()).run(steps, &mut run, &caller, &cluster);
        let outcome = ctx.aside(Box::pin(calls)).await;
        for note in run.notes() {
            let (warning, reason) = (note.is_warning, operation::NOTE_REASON.to_owned());
            ctx.record(
                None,
                Event {
                    warning,
                    reason,
                    message: note.attributed(),
                },
            );
        }
        operation::record_outputs(&mut subject.status, run.outputs()).during(INVALID_OUTPUT)?;
        outcome.map_err(|stopped| functions::failure(FAILURE_REASON, &stopped))?;

        // The Operation may have been replaced meanwhile. An edit of its labels is no reason to run it again.
        let live = to_json(self.operations.read_live(&Key::of(subject.object())).await);
        let is_wanted = |live: Value| live.uid() == subject.object().uid() && !live.is_deleting();
        if !live.during(INVALID_RESOURCE)?.is_some_and(is_wanted) {
            return Err(Failure::Conflict);
        }
        self.apply_all(ctx, subject, &run).await
    }

    /// Tries every desired resource, and reports all that fail.
    async fn apply_all(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        run: &Run,
    ) -> Result<(), Failure> {
        let manager = operation::field_manager(subject.object());
        let (mut applied, mut problems) = (Vec::new(), Vec::new());
        for wanted in run.wanted() {
            let outcome = match &wanted.object {
                Ok(desired) => self.apply(ctx, &manager, desired.clone()).await,
                Err(problem) => Err(Failure::because(INVALID_RESOURCE, problem.to_string())),
            };
            match outcome {
                Ok(reference) => applied.push(reference),
                Err(Failure::Error { message, .. }) => problems.push(wanted.blame(&message)),
                Err(Failure::Conflict) => return Err(Failure::Conflict),
            }
        }
        operation::record_applied(&mut subject.status, applied);
        if problems.is_empty() {
            return Ok(());
        }
        Err(Failure::because(INVALID_RESOURCE, problems.join(". ")))
    }

    async fn apply(
        &self,
        ctx: &ReconcileContext,
        manager: &str,
        mut desired: Value,
    ) -> Result<Reference, Failure> {
        let cache = self
            .context
            .caches
            .any(desired.api_version(), desired.kind())
            .await;
        let cache = cache.during(INVALID_RESOURCE)?;
        if cache.kind().scope() == Scope::Cluster {
            desired.unset(&["metadata", "namespace"]);
        }
        let reference = Reference::to(&desired);
        for _ in 0..MOST_CONFLICTS {
            let live =
                to_json(cache.read_live(&Key::of(&desired)).await).during(INVALID_RESOURCE)?;
            let body = operation::to_apply(&desired, live.as_ref()).during(INVALID_RESOURCE)?;
            // To add one more manager would be a change, which a WatchOperation would run for again.
            if live
                .iter()
                .any(|live| operation::earlier_managers(live).any(|it| is_applied(live, it, &body)))
            {
                return Ok(reference);
            }
            let written = ctx.writer().apply(&cache, live, manager, &body).await;
            if !written.as_ref().is_err_and(Error::is_conflict) {
                return written.map(|_| reference).during(INVALID_RESOURCE);
            }
        }
        Err(Failure::because(
            INVALID_RESOURCE,
            format!("{reference} keeps changing"),
        ))
    }
}
