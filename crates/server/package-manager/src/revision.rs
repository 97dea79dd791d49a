//! The controller of one type of revision: its entry in the Lock, its objects and its runtime.

mod installation;

use std::sync::Arc;

use crossplane_api::condition::types;
use crossplane_api::names::finalizers;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{Unstructured, status};
use crossplane_packages::conditions::{WARNINGS, health, was_established};
use crossplane_packages::history::State;
use crossplane_reconcile::{add_finalizer, honour_pause, remove_finalizer, set_condition};
use crossplane_runtime::{During, Failure, Key, Next, ReconcileContext, Reconciler, Subject};
use serde_json::Value;

use self::installation::Progress;
use super::access::{Access, UNPACK};
use super::apis::Apis;
use super::cache::ASK_AGAIN;
use super::lock::Membership;
use super::objects::Objects;
use super::runtime::Prepared;
use super::source::Fault;
use super::{Shared, runtime};

pub const SYNC: &str = "SyncPackage";

pub struct Revisions {
    pub package_type: PackageType,
    pub shared: Arc<Shared>,
}

impl Reconciler for Revisions {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if honour_pause(ctx, subject) {
            return Ok(Next::OnChange);
        }
        status::remove(&mut subject.status, types::SYNCED);
        if subject.object().is_deleting() {
            self.membership(ctx, subject.object()).leave().await?;
            remove_finalizer(ctx, subject, finalizers::REVISION)
                .await
                .during(SYNC)?;
            return Ok(Next::OnChange);
        }
        add_finalizer(ctx, subject, finalizers::REVISION)
            .await
            .during(SYNC)?;
        match State::of(subject.object()) {
            State::Inactive => self.retire(ctx, subject).await.map(|()| Next::OnChange),
            State::Active | State::Waiting => self.keep(ctx, subject).await,
        }
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, health(types::REVISION_HEALTHY, Some(message)));
    }

    fn forget(&self, key: &Key) {
        self.shared.cache.forget(&self.holder(key.name()));
    }
}

impl Revisions {
    async fn retire(&self, ctx: &ReconcileContext, subject: &mut Subject) -> Result<(), Failure> {
        let revision = subject.object();
        self.forget(&Key::of(revision));
        if self.shared.runs(self.package_type) {
            runtime::stop(&self.shared, ctx, subject, None).await?;
        }
        self.membership(ctx, revision).leave().await?;
        Objects::new(&self.shared, ctx, subject, None)
            .release()
            .await?;
        subject.status.unset(&["apis"]);
        for warning in WARNINGS {
            status::remove(&mut subject.status, warning);
        }
        set_condition(subject, health(types::REVISION_HEALTHY, None));
        Ok(())
    }

    async fn keep(&self, ctx: &ReconcileContext, subject: &mut Subject) -> Result<Next, Failure> {
        let revision = subject.object().clone();
        let stated = revision.text(&["spec", "image"]).unwrap_or_default();
        // Nothing has been changed yet, so what was healthy still is.
        let stands = was_established(&revision);
        let access = Access::to(&self.shared, ctx, stated, &revision["spec"]).await;
        if access.is_err() && stands {
            subject.explained();
        }
        let access = Arc::new(access?);
        let runs = self.shared.runs(self.package_type) && State::of(&revision) == State::Active;
        let (prepared, wiring) = if runs {
            let prepared =
                Prepared::new(&self.shared, ctx, self.package_type, &revision, &access).await;
            let prepared = blame_runtime(subject, prepared, stands)?;
            prepared.describe(&mut subject.status);
            let wiring = prepared.wiring();
            (Some(prepared), wiring)
        } else {
            (
                None,
                runtime::external_wiring(&self.shared, ctx, &revision).await?,
            )
        };

        let progress = self.install(ctx, subject, &access, wiring.as_ref()).await;
        if let Some(prepared) = &prepared
            && !matches!(progress, Ok(Progress::Done { .. }) | Err(Failure::Conflict))
        {
            // Whatever holds it up, the pods that run already must stay within reach.
            Objects::new(&self.shared, ctx, subject, wiring.as_ref())
                .rewire()
                .await?;
            prepared.restart_for_certificates().await?;
        }
        let (contents, calls_provider, lack, choice) = match progress? {
            Progress::Done {
                contents,
                calls_provider,
                lack,
                choice,
            } => (contents, calls_provider, lack, choice),
            Progress::Waiting(message, next) => {
                self.report_failure(subject, &message);
                return Ok(next);
            }
        };
        let (apis, meta) = (
            Apis {
                shared: &self.shared,
                ctx,
            },
            contents.as_ref().map(|it| &it.meta),
        );
        let offers = match &choice {
            Some(choice) => apis.report(subject, choice).await?,
            None => Vec::new(),
        };
        let shortfall = match meta {
            Some(meta) => apis.shortfall(subject, &meta.dependencies).await?,
            None => None,
        };
        set_condition(
            subject,
            health(types::REVISION_HEALTHY, shortfall.as_deref()),
        );
        let mut next = Next::OnChange;
        if let Some(prepared) = prepared {
            let outcome = prepared.run(subject, meta, calls_provider, &offers).await;
            next = blame_runtime(subject, outcome, true)?;
        }
        match lack {
            Some(Fault::Unavailable(why)) => {
                subject.explained();
                Err(Failure::because(
                    UNPACK,
                    format!("its objects cannot be repaired for now: {why}"),
                ))
            }
            Some(_) => Ok(Next::After(ASK_AGAIN)),
            None => Ok(next),
        }
    }

    fn membership<'a>(&'a self, ctx: &'a ReconcileContext, revision: &'a Value) -> Membership<'a> {
        Membership {
            shared: &self.shared,
            ctx,
            package_type: self.package_type,
            revision,
        }
    }

    fn holder(&self, revision: &str) -> String {
        format!("{}/{revision}", self.package_type.revision_kind())
    }
}

/// Reports a failure as the runtime's and, unless the revision `stands`, as its own too.
fn blame_runtime<T>(
    subject: &mut Subject,
    outcome: Result<T, Failure>,
    stands: bool,
) -> Result<T, Failure> {
    if let Err(Failure::Error { message, .. }) = &outcome {
        set_condition(subject, health(types::RUNTIME_HEALTHY, Some(message)));
        if stands {
            subject.explained();
        }
    }
    outcome
}
