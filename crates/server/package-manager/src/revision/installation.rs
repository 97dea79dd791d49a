//! Carries out the [steps](crossplane_packages::install) from a revision's image to its objects.

use std::sync::Arc;

use crossplane_api::names::annotations::DECLARED_APIS;
use crossplane_api::names::labels;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{ANNOTATIONS, LABELS, Unstructured};
use crossplane_oci::registry::Digest;
use crossplane_packages::contents::Contents;
use crossplane_packages::digest;
use crossplane_packages::establish::Installer;
use crossplane_packages::filter::Choice;
use crossplane_packages::image_config::CONFIGURE_RUNTIME;
use crossplane_packages::install::{FetchError, Observed, Revision, Step, next_step};
use crossplane_packages::revision::State;
use crossplane_packages::webhooks::WebhookService;
use crossplane_reconcile::all_to_json;
use crossplane_runtime::{During, Failure, Next, ReconcileContext, Subject};
use serde_json::{Value, json};

use crate::access::ImageAccess;
use crate::apis::ApiFiltering;
use crate::cache::{Holder, RETRY_SOON};
use crate::dropped;
use crate::fetcher::{FetchRequest, ImageVersion, Outcome};
use crate::lock::LockEntry;
use crate::objects::ObjectWriter;
use crate::reasons::{SYNC, UNPACK};
use crate::shared::Shared;

/// One reconcile's install of a revision.
pub struct Installation<'a> {
    pub shared: &'a Shared,
    pub ctx: &'a ReconcileContext,
    pub package_type: PackageType,
    pub access: &'a Arc<ImageAccess>,
    pub webhook_service: Option<&'a WebhookService>,
}

pub enum Progress {
    Done(Box<Installed>),
    /// The revision reports the message until the install goes on.
    Waiting(String, Next),
}

/// A revision whose objects are in place.
pub struct Installed {
    /// If the fetch has failed, the objects have not been compared with the package.
    pub package: Result<Arc<Contents>, FetchError>,
    /// Whether any object has a webhook that the provider must answer.
    pub calls_provider: bool,
    /// What has decided about the kinds of an active provider.
    pub choice: Option<Choice>,
}

impl Installation<'_> {
    pub async fn advance(&self, subject: &mut Subject) -> Result<Progress, Failure> {
        let fetched = self.fetch(subject.object()).await;
        let digest = fetched.as_ref().ok().and_then(|it| it.digest.clone());
        let package = fetched.map(|it| it.contents);
        let mut observed = match &package {
            Ok(contents) => Observed::Fetched(contents),
            Err(error) => Observed::FetchFailed(error),
        };
        let (mut choice, mut calls_provider) = (None, false);
        loop {
            let revision = Revision {
                object: subject.object(),
                image: &self.access.image_settings.image,
                crossplane_version: self.shared.settings.version,
            };
            observed = match next_step(revision, observed) {
                Step::CopyMetadata(contents) => {
                    self.copy_metadata(subject, contents, digest.as_ref())
                        .await?;
                    Observed::MetadataCopied(contents)
                }
                Step::JoinLock(contents) => {
                    let problems = self.join_lock(subject, contents).await?;
                    Observed::LockJoined { contents, problems }
                }
                Step::WriteObjects(contents) => {
                    choice = self.choice(subject).await?;
                    let objects = self.objects(subject, choice.as_ref());
                    if let Some(written) = objects.establish(contents).await? {
                        calls_provider = written.calls_provider;
                        subject
                            .status
                            .put_unless_empty(&["objectRefs"], written.references);
                        Observed::AllObjectsWritten
                    } else {
                        if let Some(choice) = &choice {
                            // The kinds that have been let in so far need their RBAC rules now.
                            self.apis().report(subject, choice).await?;
                        }
                        Observed::SomeObjectsWritten
                    }
                }
                Step::DeleteDroppedObjects => {
                    self.delete_dropped(subject).await?;
                    Observed::DroppedObjectsDeleted
                }
                Step::RefreshObjects(error) => {
                    // The revision was healthy, and a failure here does not change that.
                    let chosen = self.choice(subject).await;
                    choice = chosen.inspect_err(|_| subject.explained())?;
                    let refreshed = self.objects(subject, choice.as_ref()).refresh().await;
                    let objects = refreshed.inspect_err(|_| subject.explained())?;
                    calls_provider = objects.calls_provider;
                    Observed::ObjectsRefreshed {
                        error,
                        is_in_control: objects.is_in_control,
                    }
                }
                Step::Finish => {
                    let installed = Installed {
                        package,
                        calls_provider,
                        choice,
                    };
                    return Ok(Progress::Done(Box::new(installed)));
                }
                Step::RetrySoon(message) => {
                    return Ok(Progress::Waiting(message, Next::After(RETRY_SOON)));
                }
                Step::WaitForChange(message) => {
                    return Ok(Progress::Waiting(message, Next::OnChange));
                }
                Step::Fail(error) => return Err(Failure::of(UNPACK, error)),
            };
        }
    }

    async fn fetch(&self, revision: &Value) -> Outcome {
        let cache = &self.shared.package_cache;
        let may_pull = revision["spec"]["packagePullPolicy"] != "Never";
        let is_preloaded = !may_pull && cache.fetcher.is_preloaded(self.access).await;
        let known = [
            Some(&*self.access.image.identifier),
            revision.text(digest::RECORD),
        ];
        let version = match known.into_iter().find_map(|it| it?.parse().ok()) {
            _ if is_preloaded => ImageVersion::Preloaded,
            Some(digest) => ImageVersion::Digest(digest),
            None => ImageVersion::OfRevision(revision.name().to_owned()),
        };
        let request = FetchRequest {
            package_type: self.package_type,
            access: Arc::clone(self.access),
            version,
            may_pull,
        };
        let holder = Holder::revision(self.package_type, revision.name());
        cache.get(holder, request).await
    }

    async fn copy_metadata(
        &self,
        subject: &mut Subject,
        contents: &Contents,
        digest: Option<&Digest>,
    ) -> Result<(), Failure> {
        let (meta, mut revision) = (&contents.meta, subject.object().clone());
        let package = revision.at(LABELS)[labels::PACKAGE].clone();
        revision.overlay(LABELS, &meta.labels);
        revision.overlay(ANNOTATIONS, &meta.annotations);
        revision.copy_from(
            subject.object(),
            &["metadata", "annotations", DECLARED_APIS],
        );
        revision.copy_from(subject.object(), digest::RECORD);
        if let Some(digest) = digest {
            digest::record(&mut revision, digest.hex());
        }
        if !package.is_null() {
            // No package may pass its revision off as another's.
            revision.put(&["metadata", "labels", labels::PACKAGE], package);
        }
        subject.save(self.ctx, &revision).await.during(SYNC)?;
        if !contents.skipped.is_empty() {
            self.ctx.warn(
                "LintPackage",
                format!(
                    "A {} cannot install {}",
                    self.package_type.kind(),
                    contents.skipped.join(", ")
                ),
            );
        }
        let mut image_settings = self.access.image_settings.clone();
        if !self.shared.settings.runs(self.package_type) {
            image_settings.disregard(CONFIGURE_RUNTIME);
        }
        let status = &mut subject.status;
        status.put(&["resolvedImage"], image_settings.image);
        status.put_unless_empty(&["appliedImageConfigRefs"], json!(image_settings.applied));
        status.put_unless_empty(&["capabilities"], meta.capabilities.clone());
        status.put_unless_empty(&["permissionRequests"], meta.permission_requests.clone());
        Ok(())
    }

    /// Returns what is wrong with the package's dependencies.
    async fn join_lock(
        &self,
        subject: &mut Subject,
        contents: &Contents,
    ) -> Result<Vec<String>, Failure> {
        let entry = LockEntry {
            shared: self.shared,
            ctx: self.ctx,
            package_type: self.package_type,
            revision: subject.object(),
        };
        let dependencies = entry.join(&contents.meta.dependencies).await?;
        for (field, count) in [
            ("foundDependencies", dependencies.found),
            ("installedDependencies", dependencies.installed),
            ("invalidDependencies", dependencies.invalid),
        ] {
            subject.status.put_unless_empty(&[field], count);
        }
        Ok(dependencies.problems)
    }

    async fn delete_dropped(&self, subject: &Subject) -> Result<(), Failure> {
        let cache = self.shared.caches.revisions(self.package_type);
        let installer = Installer(subject.object());
        let revisions = self
            .ctx
            .list_indexed(cache, installer.package_label())
            .await;
        let revisions = all_to_json(revisions).during(SYNC)?;
        dropped::delete(&self.shared.caches.core, self.ctx, subject, &revisions).await
    }

    async fn choice(&self, subject: &Subject) -> Result<Option<Choice>, Failure> {
        if self.package_type != PackageType::Provider
            || State::of(subject.object()) != State::Active
        {
            return Ok(None);
        }
        self.apis().choice(subject).await.map(Some)
    }

    fn objects<'s>(&'s self, subject: &'s Subject, choice: Option<&'s Choice>) -> ObjectWriter<'s> {
        ObjectWriter::new(self.shared, self.ctx, subject, self.webhook_service).with_choice(choice)
    }

    fn apis(&self) -> ApiFiltering<'_> {
        ApiFiltering {
            shared: self.shared,
            ctx: self.ctx,
        }
    }
}
