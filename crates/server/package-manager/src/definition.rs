//! The controller of ManagedResourceDefinitions, which serves the active ones.

mod crd;
mod removal;
mod seal_clock;

use std::sync::Arc;

use crossplane_api::condition::types;
use crossplane_api::names::field_managers;
use crossplane_api::protection::ClusterUsage;
use crossplane_object::{Unstructured, status};
use crossplane_packages::filter::seal::Phase;
use crossplane_packages::filter::{filter_of, is_unwanted};
use crossplane_packages::{managed, packed};
use crossplane_reconcile::{delete_and_log, honour_pause, kind_served, set_condition, to_json};
use crossplane_runtime::{
    During, Failure, Health, Key, Kind, Next, ReconcileContext, Reconciler, Subject, View,
};
use crossplane_schema::definition::Served;

use self::crd::CrdWriter;
use self::removal::Removal;
use self::seal_clock::SealClock;
use crate::reasons::UNPACK;
use crate::shared::Shared;

const PROTECT: &str = "ProtectProvider";

pub struct DefinitionReconciler {
    shared: Arc<Shared>,
    seal_clock: SealClock,
}

impl Reconciler for DefinitionReconciler {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if honour_pause(ctx, subject) {
            return Ok(Next::OnChange);
        }
        status::remove(&mut subject.status, types::SYNCED);
        let crds = CrdWriter {
            shared: &self.shared,
            ctx,
        };
        if packed::is_packed(subject.object()) && !packed::is_dormant(subject.object()) {
            // The revision cannot do this while its registry is away, or once its package has dropped the kind.
            let whole = crds.with_schemas(subject.object()).await?;
            subject.save(ctx, &whole).await.during(UNPACK)?;
        }
        let unwanted = filter_of(subject.object()).filter(|it| it.reason.is_unwanted());
        let (crd, next) = if let Some(filter) = unwanted.filter(|_| !subject.object().is_deleting())
        {
            let removal = Removal {
                shared: &self.shared,
                ctx,
                crds,
                seal_clock: &self.seal_clock,
                filter: &filter,
            };
            let progress = removal.advance(subject).await?;
            if progress.phase == Phase::Removed && subject.status.is_null() {
                // The kind has never been served. A status would double what it costs the API server.
                return Ok(progress.next);
            }
            set_condition(subject, progress.phase.condition(subject.object()));
            (progress.crd, progress.next)
        } else {
            status::remove(&mut subject.status, types::FILTERED);
            let mrd = subject.object();
            let is_served = managed::is_active(mrd) && !mrd.is_deleting();
            (
                if is_served {
                    Some(crds.serve(mrd).await?)
                } else {
                    None
                },
                Next::OnChange,
            )
        };
        let mrd = subject.object().clone();
        if Phase::reported(&subject.status) != Some(Phase::Sealed) {
            self.forget(&Key::of(&mrd));
        }
        set_condition(subject, managed::established(&mrd, crd.as_ref()));
        if let Some(served) = crd.as_ref().and_then(Served::by) {
            subject.explained();
            self.protect(ctx, subject, &served).await?;
        }
        Ok(next)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        if !is_unwanted(subject.object()) {
            return set_condition(subject, managed::unestablished(message));
        }
        // Whatever CRD there was is still there.
        let is_sealed = matches!(
            Phase::reported(&subject.status),
            Some(Phase::Sealed | Phase::Stuck)
        );
        let phase = if is_sealed {
            Phase::Stuck
        } else {
            Phase::Failed
        };
        set_condition(
            subject,
            phase.condition(subject.object()).with_message(message),
        );
        let before = status::find(&subject.status, types::ESTABLISHED);
        set_condition(
            subject,
            before.unwrap_or_else(|| managed::unestablished(message)),
        );
    }

    fn forget(&self, key: &Key) {
        self.seal_clock.forget(key);
    }
}

impl DefinitionReconciler {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            seal_clock: SealClock::default(),
        }
    }

    /// Keeps a ClusterUsage of the provider for as long as the kind has any object. With protection
    /// switched off none is made, and one from before still goes with the last object.
    async fn protect(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        served: &Served,
    ) -> Result<(), Failure> {
        let mrd = subject.object();
        let Some(usage) = managed::protection_of(mrd) else {
            return Ok(());
        };
        let caches = &self.shared.caches.core;
        let usages = caches.watch(&Kind::cluster::<ClusterUsage>(), View::Whole);
        let protects = self.shared.settings.protects_providers;
        if !protects && ctx.health(&usages) != Health::Watching {
            return Ok(());
        }
        let live = to_json(ctx.read(&usages, &Key::of(&usage)).await).during(PROTECT)?;
        if !protects && live.is_none() {
            return Ok(());
        }
        let resources = caches.watch(&kind_served(served), View::OnDemand);
        ctx.follow_all(&resources);
        match ctx.health(&resources) {
            Health::Connecting => return Ok(()),
            Health::Refused(why) => {
                return Err(Failure::because(
                    PROTECT,
                    format!("cannot watch the kind {}: {why}", served.kind),
                ));
            }
            Health::Watching => {}
        }
        let is_in_use = !resources.held().is_empty();
        if is_in_use && protects {
            ctx.writer()
                .apply(&usages, live, field_managers::MANAGED_PROTECTION, &usage)
                .await
                .during(PROTECT)?;
        } else if let Some(live) = live.filter(|it| !is_in_use && !it.is_deleting()) {
            let confirmed = subject.confirm(ctx).await.during(PROTECT)?;
            // The count comes last, so that an object has the least time to appear after it.
            let count = caches.reader().count(resources.kind()).await;
            if count.during(PROTECT)? == 0 {
                let cause = format!("{} has no objects left", mrd.name());
                let deleted = delete_and_log(ctx, &confirmed, &usages, &live, &cause).await;
                deleted.during(PROTECT)?;
            }
        }
        Ok(())
    }
}
