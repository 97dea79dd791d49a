//! The controller of one type of package, which keeps its revisions.

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::condition::types;
use crossplane_api::names::label_value;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{Unstructured, status};
use crossplane_packages::conditions::WARNINGS;
use crossplane_packages::filter::Lists;
use crossplane_packages::history::{History, Step};
use crossplane_packages::image_config::CONFIGURE_RUNTIME;
use crossplane_packages::install::FetchError;
use crossplane_packages::names::friendly_id;
use crossplane_packages::{conditions, history};
use crossplane_reconcile::{
    all_to_json, delete_and_log, honour_pause, set_condition, set_or_remove_condition,
};
use crossplane_runtime::{During, Failure, Key, Next, ReconcileContext, Reconciler, Subject};
use serde_json::{Value, json};

use crate::access::ImageAccess;
use crate::cache::{Holder, RETRY_SOON};
use crate::fetcher::{FetchRequest, ImageVersion};
use crate::reasons::{CHOOSE, UNPACK};
use crate::shared::Shared;

const INSTALL: &str = "InstallPackageRevision";

/// How often a tag is looked at under the pull policy `Always`.
const POLL: Duration = Duration::from_mins(1);

pub struct PackageReconciler {
    pub package_type: PackageType,
    pub shared: Arc<Shared>,
}

impl Reconciler for PackageReconciler {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        if honour_pause(ctx, subject) || subject.object().is_deleting() {
            return Ok(Next::OnChange);
        }
        status::remove(&mut subject.status, types::SYNCED);
        let package = subject.object().clone();
        let (stated, spec) = (
            package.text(&["spec", "package"]).unwrap_or_default(),
            &package["spec"],
        );
        // Without a webhook a mistake gets this far. The revision goes on by the lists that it has.
        Lists::read(spec).during(CHOOSE)?;
        let mut access = Arc::new(
            ImageAccess::resolve(
                &self.shared.caches,
                &self.shared.settings,
                ctx,
                stated,
                spec,
            )
            .await?,
        );
        let cache = self.shared.caches.revisions(self.package_type);
        let label = label_value(package.name());
        let revisions = all_to_json(ctx.list_indexed(cache, &label).await).during(INSTALL)?;

        let installed = history::installed(&package, &revisions, &access.image_settings.image);
        let polls = spec["packagePullPolicy"] == "Always";
        if installed.is_none() || polls {
            // A late cache could miss the rule that this image must be signed.
            let configs = &self.shared.caches.image_configs;
            configs.list_live().await.during(UNPACK)?;
            access = Arc::new(
                ImageAccess::resolve(
                    &self.shared.caches,
                    &self.shared.settings,
                    ctx,
                    stated,
                    spec,
                )
                .await?,
            );
        }
        let current = match installed {
            Some(installed) if !polls => installed.to_owned(),
            _ => match (self.unpack(&package, &access, installed).await, installed) {
                (Ok(current), _) => current,
                (Err(FetchError::Pending), Some(_)) => return Ok(Next::After(RETRY_SOON)),
                (Err(FetchError::Pending), None) => {
                    self.report_failure(
                        subject,
                        &format!("Still fetching {}", access.image_settings.image),
                    );
                    return Ok(Next::After(RETRY_SOON));
                }
                (Err(error), installed) => {
                    let installed = installed.ok_or_else(|| Failure::of(UNPACK, &error))?;
                    ctx.warn(UNPACK, error.to_string());
                    installed.to_owned()
                }
            },
        };
        let history = History {
            package_type: self.package_type,
            package: &package,
            current: &current,
            is_run_here: self.shared.settings.runs(self.package_type),
        };
        let revisions = self.converge(ctx, subject, history, revisions).await?;
        if let Some(revision) = revisions.iter().find(|it| it.name() == current) {
            self.describe(subject, &access, revision);
        }
        Ok(if polls {
            Next::After(POLL)
        } else {
            Next::OnChange
        })
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, conditions::unpacking(message));
        set_condition(subject, conditions::health(types::HEALTHY, Some(message)));
        conclude(subject);
    }

    fn forget(&self, key: &Key) {
        self.shared
            .package_cache
            .forget(&Holder::package(self.package_type, key.name()));
    }
}

fn conclude(subject: &mut Subject) {
    let package = subject.object().clone();
    conditions::conclude(&mut subject.status, &package);
}

impl PackageReconciler {
    /// Names the revision that the reference means now. A package is read before it gets a revision,
    /// so one that is broken leaves its predecessor running.
    async fn unpack(
        &self,
        package: &Value,
        access: &Arc<ImageAccess>,
        installed: Option<&str>,
    ) -> Result<String, FetchError> {
        let cache = &self.shared.package_cache;
        let may_pull = package["spec"]["packagePullPolicy"] != "Never";
        let (name, version) = if !may_pull && cache.fetcher.is_preloaded(access).await {
            (
                friendly_id(package.name(), &access.stated),
                ImageVersion::Preloaded,
            )
        } else {
            let digest = cache.fetcher.current_digest(access).await?;
            (
                friendly_id(package.name(), digest.hex()),
                ImageVersion::Digest(digest),
            )
        };
        if installed != Some(&name) {
            let request = FetchRequest {
                package_type: self.package_type,
                access: Arc::clone(access),
                version,
                may_pull,
            };
            cache
                .get(Holder::package(self.package_type, package.name()), request)
                .await?;
        }
        Ok(name)
    }

    /// Returns the revisions as they are afterwards.
    async fn converge(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        history: History<'_>,
        cached: Vec<Value>,
    ) -> Result<Vec<Value>, Failure> {
        if history.plan(&cached).is_ok_and(|steps| steps.is_empty()) {
            return Ok(cached);
        }
        // From a late cache, this would roll the package back.
        let confirmed = subject.confirm(ctx).await.during(INSTALL)?;
        let cache = self.shared.caches.revisions(self.package_type);
        let label = label_value(history.package.name());
        let mut revisions = all_to_json(cache.list_indexed_live(&label).await).during(INSTALL)?;
        for step in history.plan(&revisions).during(INSTALL)? {
            let stored = match step {
                Step::Create(revision) => {
                    let created = ctx
                        .writer()
                        .create(cache, &revision)
                        .await
                        .during(INSTALL)?;
                    ctx.inform(INSTALL, format!("Created revision {}", created.name()));
                    created
                }
                Step::Update { live, edited } => ctx
                    .writer()
                    .replace(cache, live, &edited)
                    .await
                    .during(INSTALL)?,
                Step::Delete(old) => {
                    let (kind, name) = (history.package.kind(), history.package.name());
                    let cause = format!("it is past the revisionHistoryLimit of {kind} {name}");
                    delete_and_log(ctx, &confirmed, cache, &old, &cause)
                        .await
                        .during("GarbageCollect")?;
                    continue;
                }
            };
            revisions.retain(|it| it.name() != stored.name());
            revisions.push(stored);
        }
        Ok(revisions)
    }

    fn describe(&self, subject: &mut Subject, access: &ImageAccess, revision: &Value) {
        let is_new = subject.status["currentRevision"] != revision.name();
        let mut image_settings = access.image_settings.clone();
        image_settings.disregard(CONFIGURE_RUNTIME);
        let fields = json!({"currentRevision": revision.name(), "currentIdentifier": access.stated, "resolvedPackage": image_settings.image});
        subject.status.overlay(&[], &fields);
        subject
            .status
            .put_unless_empty(&["appliedImageConfigRefs"], json!(image_settings.applied));

        subject.status.copy_from(&revision["status"], &["apis"]);

        set_condition(subject, conditions::installed(revision));
        let health = conditions::package_health(self.package_type, revision);
        let is_described = health.is_some() || is_new;
        match health {
            Some(health) => set_condition(subject, health),
            None if is_new => set_condition(
                subject,
                conditions::health(types::HEALTHY, Some("Its revision is being installed")),
            ),
            None => {}
        }
        for warning in WARNINGS {
            set_or_remove_condition(subject, warning, status::find(&revision["status"], warning));
        }
        if is_described {
            conclude(subject);
        }
    }
}
