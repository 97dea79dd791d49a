//! The controller of the records of refused deletions.
//!
//! The controller notes each attempt on its object, and keeps at most one record for an object, for as
//! long as that record awaits a replay.

use std::sync::Arc;

use crossplane_admission::usage::attempt::{Attempt, State, awaiting_replay};
use crossplane_object::Unstructured;
use crossplane_reconcile::controller;
use crossplane_runtime::{
    Cache, Driver, During, Error, Failure, Key, Next, Propagation, ReconcileContext, Reconciler,
    Running, Subject,
};
use serde_json::{Value, json};

use super::shared::{Shared, to_shallow_json};

const NAME: &str = "usage/deletion-attempts";
const NOTE: &str = "NoteDeletionAttempt";

pub(super) fn start(driver: &Driver, shared: Arc<Shared>) -> Running {
    let spec = controller(NAME, &shared.attempts.cache);
    driver.start(spec, AttemptReconciler(shared))
}

struct AttemptReconciler(Arc<Shared>);

impl Reconciler for AttemptReconciler {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let namespace = &self.0.attempts.namespace;
        let Some(attempt) = Attempt::in_record(subject.object(), namespace) else {
            return Ok(Next::OnChange);
        };
        let (kind, name) = ((&*attempt.api_version, &*attempt.kind), &attempt.name);
        let location = self.0.locate(kind, attempt.namespace.as_deref(), name);
        let location = location.await.during(NOTE)?;
        if !self
            .is_settled(ctx, &attempt, location.as_ref())
            .await
            .during(NOTE)?
        {
            self.settle(ctx, subject, &attempt, location)
                .await
                .during(NOTE)?;
        }
        Ok(Next::OnChange)
    }

    /// A ConfigMap has no status, so the warning is all.
    fn report_failure(&self, _: &mut Subject, _: &str) {}
}

impl AttemptReconciler {
    /// Whether the caches show that a noted attempt still awaits its replay. A change to the
    /// object or its Usages reconciles the record again.
    async fn is_settled(
        &self,
        ctx: &ReconcileContext,
        attempt: &Attempt,
        location: Option<&(Cache, Key)>,
    ) -> Result<bool, Error> {
        let Some((cache, key)) = location.filter(|_| attempt.state != State::Refused) else {
            return Ok(false);
        };
        let usages = &self.0.usages;
        for cache in usages.caches() {
            // A kind whose CRD has been deleted has no Usages.
            if let Err(error) = ctx.list_indexed(cache, &attempt.name).await
                && !error.has_code(404)
            {
                return Err(error);
            }
        }
        let Some(object) = to_shallow_json(ctx.read(cache, key).await)? else {
            return Ok(false);
        };
        Ok(attempt.state == State::Pending
            && awaiting_replay(&object, std::slice::from_ref(attempt)).is_some()
            && usages
                .protecting(&object)
                .await?
                .iter()
                .any(|it| it.replays_deletion))
    }

    /// Deals with all records about one object, since they are reconciled in any order.
    async fn settle(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        attempt: &Attempt,
        location: Option<(Cache, Key)>,
    ) -> Result<(), Error> {
        let _lock = self.0.locks.lock(&attempt.name).await;
        let (own, writer) = (&self.0.attempts, ctx.writer());
        let (mut records, attempts) = own.about(&attempt.uid).await?;
        let is_subject = |record: &Value| record.uid() == subject.object().uid();
        if !records.iter().any(is_subject) {
            // The subject has been settled and deleted. Each newer record has a reconcile of its own.
            return Ok(());
        }
        let kept = match location {
            Some((cache, key)) => self.note(ctx, &cache, &key, &attempts).await?,
            None => None,
        };
        let kept = kept.map(|position| records.remove(position));
        match records.as_slice() {
            [] => {}
            [only] if is_subject(only) => subject.delete(ctx).await?,
            obsolete => {
                let confirmed = subject.confirm(ctx).await?;
                for record in obsolete {
                    writer
                        .delete(&confirmed, &own.cache, record, Propagation::Background)
                        .await?;
                }
            }
        }
        if let Some(record) = kept {
            let pending = json!({"data": {"state": State::Pending}});
            writer.merge(&own.cache, record, &pending).await?;
        }
        Ok(())
    }

    /// Notes the last new attempt on a protected object. Returns the position of the one to keep.
    async fn note(
        &self,
        ctx: &ReconcileContext,
        cache: &Cache,
        key: &Key,
        attempts: &[Attempt],
    ) -> Result<Option<usize>, Error> {
        let live = to_shallow_json(cache.read_live(key).await)?;
        let Some(object) = live.filter(|it| !it.is_deleting()) else {
            return Ok(None);
        };
        let (all, awaiting) = (&self.0.usages, awaiting_replay(&object, attempts));
        // A late cache must not be the reason why a replay is forgotten.
        let usages = match awaiting {
            Some(_) => all.protecting_live(&object).await?,
            None => all.protecting(&object).await?,
        };
        let last = attempts.iter().rfind(|it| it.state != State::Pending);
        if let Some(last) = last.filter(|_| !usages.is_empty()) {
            let noted = last.note_on(&object);
            ctx.writer().replace(cache, object, &noted).await?;
        }
        Ok(awaiting.filter(|_| usages.iter().any(|it| it.replays_deletion)))
    }
}
