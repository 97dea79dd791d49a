//! The controller of one type of revision: its entry in the Lock, its objects and its runtime.

mod installation;

use std::sync::Arc;

use crossplane_api::condition::types;
use crossplane_api::names::finalizers;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{Unstructured, status};
use crossplane_packages::conditions::{WARNINGS, health, was_established};
use crossplane_packages::install::FetchError;
use crossplane_packages::pinned::is_external;
use crossplane_packages::revision::State;
use crossplane_reconcile::{add_finalizer, honour_pause, remove_finalizer, set_condition};
use crossplane_runtime::{During, Failure, Key, Next, ReconcileContext, Reconciler, Subject};
use serde_json::Value;

use self::installation::{Installation, Installed, Progress};
use crate::access::ImageAccess;
use crate::apis::ApiFiltering;
use crate::cache::{Holder, RETRY_SOON};
use crate::lock::LockEntry;
use crate::objects::ObjectWriter;
use crate::reasons::{SYNC, UNPACK};
use crate::runtime;
use crate::runtime::PreparedRuntime;
use crate::shared::Shared;

pub struct RevisionReconciler {
    pub package_type: PackageType,
    pub shared: Arc<Shared>,
}

impl Reconciler for RevisionReconciler {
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
            self.lock_entry(ctx, subject.object()).leave().await?;
            remove_finalizer(ctx, subject, finalizers::REVISION)
                .await
                .during(SYNC)?;
            return Ok(Next::OnChange);
        }
        add_finalizer(ctx, subject, finalizers::REVISION)
            .await
            .during(SYNC)?;
        match State::of(subject.object()) {
            State::Inactive => self.deactivate(ctx, subject).await.map(|()| Next::OnChange),
            State::Active | State::Waiting => self.install(ctx, subject).await,
        }
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, health(types::REVISION_HEALTHY, Some(message)));
    }

    fn forget(&self, key: &Key) {
        self.shared
            .package_cache
            .forget(&Holder::revision(self.package_type, key.name()));
    }
}

impl RevisionReconciler {
    async fn deactivate(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<(), Failure> {
        let revision = subject.object();
        self.forget(&Key::of(revision));
        if self.shared.settings.runs(self.package_type) {
            runtime::stop(&self.shared, ctx, subject, None).await?;
        }
        self.lock_entry(ctx, revision).leave().await?;
        ObjectWriter::new(&self.shared, ctx, subject, None)
            .release()
            .await?;
        subject.status.unset(&["apis"]);
        for warning in WARNINGS {
            status::remove(&mut subject.status, warning);
        }
        set_condition(subject, health(types::REVISION_HEALTHY, None));
        Ok(())
    }

    async fn install(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let revision = subject.object().clone();
        let stated = revision.text(&["spec", "image"]).unwrap_or_default();
        // Nothing has been changed yet, so what was healthy still is.
        let was_healthy = was_established(&revision);
        if is_external(&revision) && !was_healthy {
            // No package has read it first, and a late cache could miss the rule that it must be signed.
            let configs = &self.shared.caches.image_configs;
            configs.list_live().await.during(UNPACK)?;
        }
        let access = ImageAccess::resolve(
            &self.shared.caches,
            &self.shared.settings,
            ctx,
            stated,
            &revision["spec"],
        )
        .await;
        if access.is_err() && was_healthy {
            subject.explained();
        }
        let access = Arc::new(access?);
        let runs =
            self.shared.settings.runs(self.package_type) && State::of(&revision) == State::Active;
        let (prepared, webhook_service) = if runs {
            let prepared =
                PreparedRuntime::new(&self.shared, ctx, self.package_type, &revision, &access)
                    .await;
            let prepared = report_runtime_failure(subject, prepared, was_healthy)?;
            prepared.describe(&mut subject.status);
            let webhook_service = prepared.webhook_service();
            (Some(prepared), webhook_service)
        } else {
            (
                None,
                runtime::external_webhook_service(&self.shared, ctx, &revision).await?,
            )
        };

        let installation = Installation {
            shared: &self.shared,
            ctx,
            package_type: self.package_type,
            access: &access,
            webhook_service: webhook_service.as_ref(),
        };
        let progress = installation.advance(subject).await;
        if let Some(prepared) = &prepared
            && !matches!(progress, Ok(Progress::Done(_)) | Err(Failure::Conflict))
        {
            // Whatever holds the install up, the API server must go on reaching the pods that run already.
            let objects = ObjectWriter::new(&self.shared, ctx, subject, webhook_service.as_ref());
            objects.refresh().await?;
            prepared.restart_for_certificates().await?;
        }
        match progress? {
            Progress::Done(installed) => self.finish(ctx, subject, *installed, prepared).await,
            Progress::Waiting(message, next) => {
                self.report_failure(subject, &message);
                Ok(next)
            }
        }
    }

    /// Reports the health of a revision whose objects are in place, and runs its pods.
    async fn finish(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        installed: Installed,
        prepared: Option<PreparedRuntime<'_>>,
    ) -> Result<Next, Failure> {
        let Installed {
            package,
            calls_provider,
            choice,
        } = installed;
        let apis = ApiFiltering {
            shared: &self.shared,
            ctx,
        };
        let meta = package.as_ref().ok().map(|contents| &contents.meta);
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
            next = report_runtime_failure(subject, outcome, true)?;
        }
        match package {
            Err(FetchError::Unavailable(why)) => {
                subject.explained();
                Err(Failure::because(
                    UNPACK,
                    format!("its objects cannot be repaired for now: {why}"),
                ))
            }
            Err(_) => Ok(Next::After(RETRY_SOON)),
            Ok(_) => Ok(next),
        }
    }

    fn lock_entry<'a>(&'a self, ctx: &'a ReconcileContext, revision: &'a Value) -> LockEntry<'a> {
        LockEntry {
            shared: &self.shared,
            ctx,
            package_type: self.package_type,
            revision,
        }
    }
}

/// Reports a failure as the runtime's and, unless the revision `was_healthy`, as its own too.
fn report_runtime_failure<T>(
    subject: &mut Subject,
    outcome: Result<T, Failure>,
    was_healthy: bool,
) -> Result<T, Failure> {
    if let Err(Failure::Error { message, .. }) = &outcome {
        set_condition(subject, health(types::RUNTIME_HEALTHY, Some(message)));
        if was_healthy {
            subject.explained();
        }
    }
    outcome
}
