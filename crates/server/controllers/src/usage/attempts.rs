//! The controller of the records of refused deletions.
//!
//! It notes each on its object. It keeps at most one for an object, for as long as that awaits a replay.

use crossplane_admission::usage::attempt::{Attempt, State, awaiting_replay};
use crossplane_api::names::labels;
use crossplane_object::Unstructured;
use crossplane_reconcile::controller;
use crossplane_runtime::{
    Cache, Caches, During, Error, Failure, Key, Kind, Next, Propagation, ReconcileContext,
    Reconciler, Running, Subject, View,
};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};

use super::{Protector, outline};

const NAME: &str = "usage/deletion-attempts";
const NOTE: &str = "NoteDeletionAttempt";

/// The records that replicas have left.
#[derive(Clone)]
pub struct Attempts {
    records: Cache,
    namespace: String,
}

impl Attempts {
    pub fn watch(caches: &Caches, namespace: String) -> Self {
        let kind = Kind::namespaced::<ConfigMap>().within(&namespace);
        Self {
            records: caches.watch(&kind, View::Labelled(labels::DELETION_ATTEMPT_OF)),
            namespace,
        }
    }

    /// The records about the object with this UID and what each says, read live and oldest first.
    pub async fn about(&self, uid: &str) -> Result<(Vec<Value>, Vec<Attempt>), Error> {
        let mut listed = self.records.list_indexed_live(uid).await?;
        listed.sort_by_key(|record| record.version());
        let mut found = Vec::new();
        for record in listed {
            let record = record.value()?;
            found.extend(Attempt::in_record(&record, &self.namespace).map(|it| (record, it)));
        }
        Ok(found.into_iter().unzip())
    }
}

pub(super) fn start(protector: &Protector) -> Running {
    let spec = controller(NAME, &protector.protection.attempts.records);
    let reconciler = AttemptReconciler(protector.clone());
    protector.context.driver.start(spec, reconciler)
}

struct AttemptReconciler(Protector);

impl Reconciler for AttemptReconciler {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let namespace = &self.0.protection.attempts.namespace;
        let Some(attempt) = Attempt::in_record(subject.object(), namespace) else {
            return Ok(Next::OnChange);
        };
        let (kind, name) = ((&*attempt.api_version, &*attempt.kind), &attempt.name);
        let place = self.0.locate(kind, attempt.namespace.as_deref(), name);
        let place = place.await.during(NOTE)?;
        if !self
            .is_settled(ctx, &attempt, place.as_ref())
            .await
            .during(NOTE)?
        {
            self.settle(ctx, &attempt, place).await.during(NOTE)?;
        }
        Ok(Next::OnChange)
    }

    /// A ConfigMap has no status, so the warning is all.
    fn report_failure(&self, _: &mut Subject, _: &str) {}
}

impl AttemptReconciler {
    /// Whether the caches show that a noted attempt still awaits its replay. They are followed.
    async fn is_settled(
        &self,
        ctx: &ReconcileContext,
        attempt: &Attempt,
        place: Option<&(Cache, Key)>,
    ) -> Result<bool, Error> {
        let Some((cache, key)) = place.filter(|_| attempt.state != State::Refused) else {
            return Ok(false);
        };
        let usages = &self.0.protection.usages;
        for cache in usages.caches() {
            // A kind whose CRD has been deleted has no Usages.
            if let Err(error) = ctx.list_indexed(cache, &attempt.name).await
                && !error.has_code(404)
            {
                return Err(error);
            }
        }
        let Some(object) = outline(ctx.read(cache, key).await)? else {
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
        attempt: &Attempt,
        place: Option<(Cache, Key)>,
    ) -> Result<(), Error> {
        let _turn = self.0.locks.of(&attempt.name).await;
        let (own, writer) = (&self.0.protection.attempts, ctx.writer());
        let (mut records, attempts) = own.about(&attempt.uid).await?;
        let kept = match place.filter(|_| !records.is_empty()) {
            Some((cache, key)) => self.note(ctx, &cache, &key, &attempts).await?,
            None => None,
        };
        let kept = kept.map(|position| records.remove(position));
        for record in &records {
            writer
                .delete(&own.records, record, Propagation::Background)
                .await?;
        }
        if let Some(record) = kept {
            let pending = json!({"data": {"state": State::Pending}});
            writer.merge(&own.records, record, &pending).await?;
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
        let live = outline(cache.read_live(key).await)?;
        let Some(object) = live.filter(|it| !it.is_deleting()) else {
            return Ok(None);
        };
        let (all, awaiting) = (
            &self.0.protection.usages,
            awaiting_replay(&object, attempts),
        );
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
