//! The controller of one type of package, which keeps its revisions.

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::condition::types;
use crossplane_api::names::label_value;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{ControlledByAnother, Unstructured, status};
use crossplane_oci::registry::Digest;
use crossplane_packages::conditions::WARNINGS;
use crossplane_packages::digest::is_named_after;
use crossplane_packages::filter::Lists;
use crossplane_packages::history::{History, Step};
use crossplane_packages::image_config::CONFIGURE_RUNTIME;
use crossplane_packages::install::FetchError;
use crossplane_packages::names::{Naming, friendly_id};
use crossplane_packages::pinned::is_external;
use crossplane_packages::{conditions, digest, history, pinned};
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

/// The fields of the status that describe `spec.package`.
const OF_PACKAGE: [&str; 4] = [
    "currentRevision",
    "currentIdentifier",
    "resolvedPackage",
    "appliedImageConfigRefs",
];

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
        let mut package = subject.object().clone();
        pinned::disown(&mut package);
        subject.save(ctx, &package).await.during(INSTALL)?;

        let cache = self.shared.caches.revisions(self.package_type);
        let label = label_value(package.name());
        let revisions = all_to_json(ctx.list_indexed(cache, &label).await).during(INSTALL)?;
        let (mut external, own): (Vec<_>, _) = revisions.into_iter().partition(is_external);
        external.sort_by(|a, b| a.name().cmp(b.name()));
        let references = external.iter().map(|it| json!({"name": it.name()}));
        (subject.status).put_unless_empty(&["externalRevisionRefs"], references.collect::<Value>());

        if self.package_type != PackageType::Function || pinned::has_package(&package) {
            return self.install(ctx, subject, own).await;
        }
        let retire = |revisions: &[Value]| Ok(history::retire(&package, revisions));
        self.converge(ctx, subject, retire, own).await?;
        for field in OF_PACKAGE {
            subject.status.unset(&[field]);
        }
        for condition in conditions::of_pinned_only(&external) {
            set_condition(subject, condition);
        }
        conclude(subject);
        Ok(Next::OnChange)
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
    /// Brings the revisions in line with the package's image.
    async fn install(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        revisions: Vec<Value>,
    ) -> Result<Next, Failure> {
        let package = subject.object().clone();
        let (stated, spec) = (
            package.text(&["spec", "package"]).unwrap_or_default(),
            &package["spec"],
        );
        // Without a webhook a mistake gets this far. The revision goes on by the lists that it has.
        Lists::read(spec).during(CHOOSE)?;
        let Shared {
            caches, settings, ..
        } = &*self.shared;
        let resolve = || ImageAccess::resolve(caches, settings, ctx, stated, spec);
        let mut access = Arc::new(resolve().await?);

        let installed = history::installed(&package, &revisions, &access.image_settings.image);
        let polls = spec["packagePullPolicy"] == "Always";
        let (current, digest) = match installed {
            Some(installed) if !polls => (installed.to_owned(), None),
            _ => {
                // A late cache could miss the rule that this image must be signed.
                caches.image_configs.list_live().await.during(UNPACK)?;
                access = Arc::new(resolve().await?);
                let naming = self.naming().await?;
                match (
                    self.unpack(&package, &access, naming, installed, &revisions)
                        .await,
                    installed,
                ) {
                    (Ok(current), _) => current,
                    (Err(FetchError::Pending), Some(_)) => return Ok(Next::After(RETRY_SOON)),
                    (Err(FetchError::Pending), None) => {
                        let image = &access.image_settings.image;
                        self.report_failure(subject, &format!("Still fetching {image}"));
                        return Ok(Next::After(RETRY_SOON));
                    }
                    (Err(error), installed) => {
                        let installed = installed.ok_or_else(|| Failure::of(UNPACK, &error))?;
                        ctx.warn(UNPACK, error.to_string());
                        (installed.to_owned(), None)
                    }
                }
            }
        };
        let history = History {
            package_type: self.package_type,
            package: &package,
            current: &current,
            digest: digest.as_ref().map(Digest::hex),
            is_run_here: settings.runs(self.package_type),
        };
        let plan = |revisions: &[Value]| history.plan(revisions);
        let revisions = self.converge(ctx, subject, plan, revisions).await?;
        if let Some(revision) = revisions.iter().find(|it| it.name() == current) {
            self.describe(subject, &access, revision);
        }
        Ok(if polls {
            Next::After(POLL)
        } else {
            Next::OnChange
        })
    }

    /// New revisions are named as those in use are, so that the release which the cluster came from
    /// finds them under the names that it would have given.
    async fn naming(&self) -> Result<Naming, Failure> {
        let mut namings = Vec::new();
        for package_type in PackageType::ALL {
            let revisions = self.shared.caches.revisions(package_type).list().await;
            for revision in revisions.during(INSTALL)? {
                let naming = revision.shared(|it| it.value().map(|it| digest::naming_of(&it)));
                namings.push(*naming.during(INSTALL)?);
            }
        }
        Ok(namings.into_iter().max().unwrap_or(Naming::Digest))
    }

    /// Names the revision that the reference means now, and its digest. A package is read before it
    /// gets a revision, so one that is broken leaves its predecessor running.
    async fn unpack(
        &self,
        package: &Value,
        access: &Arc<ImageAccess>,
        naming: Naming,
        installed: Option<&str>,
        revisions: &[Value],
    ) -> Result<(String, Option<Digest>), FetchError> {
        let cache = &self.shared.package_cache;
        let may_pull = package["spec"]["packagePullPolicy"] != "Never";
        let (name, digest) = if !may_pull && cache.fetcher.is_preloaded(access).await {
            (friendly_id(package.name(), &access.stated), None)
        } else {
            let digest = cache.fetcher.current_digest(access).await?;
            let generation = package.generation().unwrap_or_default();
            // The same image under another reference, as from a mirror, keeps its pods' account.
            let newest = history::newest(revisions).map(Unstructured::name);
            let name = match newest.filter(|it| is_named_after(it, digest.hex())) {
                Some(newest) => newest.to_owned(),
                None => naming.revision_name(package.name(), digest.hex(), generation),
            };
            (name, Some(digest))
        };
        if installed != Some(&name) {
            let request = FetchRequest {
                package_type: self.package_type,
                access: Arc::clone(access),
                version: digest
                    .clone()
                    .map_or(ImageVersion::Preloaded, ImageVersion::Digest),
                may_pull,
            };
            cache
                .get(Holder::package(self.package_type, package.name()), request)
                .await?;
        }
        Ok((name, digest))
    }

    /// Returns the revisions as they are afterwards.
    async fn converge(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        plan: impl Fn(&[Value]) -> Result<Vec<Step>, ControlledByAnother>,
        cached: Vec<Value>,
    ) -> Result<Vec<Value>, Failure> {
        if plan(&cached).is_ok_and(|steps| steps.is_empty()) {
            return Ok(cached);
        }
        // From a late cache, this would roll the package back.
        let confirmed = subject.confirm(ctx).await.during(INSTALL)?;
        let cache = self.shared.caches.revisions(self.package_type);
        let package = subject.object();
        let label = label_value(package.name());
        let mut revisions = all_to_json(cache.list_indexed_live(&label).await).during(INSTALL)?;
        revisions.retain(|it| !is_external(it));
        for step in plan(&revisions).during(INSTALL)? {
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
                    let (kind, name) = (package.kind(), package.name());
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
