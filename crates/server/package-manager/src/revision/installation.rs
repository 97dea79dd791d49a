//! From a revision's image to its objects.

use std::sync::Arc;

use crossplane_api::names::annotations::DECLARED_APIS;
use crossplane_api::names::labels;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{ANNOTATIONS, LABELS, Unstructured};
use crossplane_packages::conditions;
use crossplane_packages::conditions::was_established;
use crossplane_packages::contents::Contents;
use crossplane_packages::establish::{Installer, Wiring};
use crossplane_packages::filter::Choice;
use crossplane_packages::history::State;
use crossplane_packages::image_config::CONFIGURE_RUNTIME;
use crossplane_packages::names::digest_prefix;
use crossplane_reconcile::all_to_json;
use crossplane_runtime::{During, Failure, Next, ReconcileContext, Subject};
use serde_json::{Value, json};

use super::{Revisions, SYNC};
use crate::access::{Access, UNPACK};
use crate::apis::Apis;
use crate::cache::ASK_AGAIN;
use crate::dropped;
use crate::objects::{Objects, Survey};
use crate::source::{Fault, Order, Pin};

/// What a package that Crossplane 1 installed may still take us for.
const VERSION_1: &str = "v1.20.11";

/// How far an installation has come.
pub(super) enum Progress {
    /// Its objects are in place. They have been compared with the package, if that is at hand.
    Done {
        contents: Option<Arc<Contents>>,
        calls_provider: bool,
        lack: Option<Fault>,
        /// What has decided about its kinds, if it is an active provider.
        choice: Option<Choice>,
    },
    /// It goes on when this says, and meanwhile the revision has the message.
    Waiting(String, Next),
}

impl Revisions {
    pub(super) async fn install(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        access: &Arc<Access>,
        wiring: Option<&Wiring>,
    ) -> Result<Progress, Failure> {
        let revision = subject.object();
        let pulled = revision
            .text(&["status", "resolvedImage"])
            .unwrap_or(&access.stated);
        let stands = was_established(revision) && pulled == access.treatment.image;
        let order = self.order(revision, access).await;
        let contents = match self
            .shared
            .cache
            .get(self.holder(revision.name()), order)
            .await
        {
            Ok(contents) => contents,
            Err(fault) => {
                // A registry's outage says nothing against what was installed from it.
                if stands && matches!(fault, Fault::Pending | Fault::Unavailable(_)) {
                    let choice = self
                        .choice(ctx, subject)
                        .await
                        .inspect_err(|_| subject.explained())?;
                    let survey = Objects::new(&self.shared, ctx, subject, wiring)
                        .choosing(choice.as_ref())
                        .rewire()
                        .await;
                    let Survey {
                        calls_provider,
                        is_in_control,
                    } = survey.inspect_err(|_| subject.explained())?;
                    if is_in_control {
                        return Ok(Progress::Done {
                            contents: None,
                            calls_provider,
                            lack: Some(fault),
                            choice,
                        });
                    }
                }
                return match fault {
                    Fault::Pending => Ok(Progress::Waiting(
                        format!("Still fetching {}", access.treatment.image),
                        Next::After(ASK_AGAIN),
                    )),
                    Fault::Unavailable(why) | Fault::Unsigned(why) | Fault::Invalid(why) => {
                        Err(Failure::because(UNPACK, why))
                    }
                };
            }
        };
        self.take_on(ctx, subject, access, &contents).await?;
        if let Some(problem) = self.unmet(ctx, subject, &contents).await? {
            return Ok(Progress::Waiting(problem, Next::OnChange));
        }
        let choice = self.choice(ctx, subject).await?;
        let established = Objects::new(&self.shared, ctx, subject, wiring)
            .choosing(choice.as_ref())
            .establish(&contents)
            .await?;
        let Some(established) = established else {
            if let Some(choice) = &choice {
                // The kinds that have been let in so far need their rights now.
                let shared = &self.shared;
                Apis { shared, ctx }.report(subject, choice).await?;
            }
            return Ok(Progress::Waiting(
                "Still installing its objects".to_owned(),
                Next::After(ASK_AGAIN),
            ));
        };
        subject
            .status
            .put_unless_empty(&["objectRefs"], established.references);
        if State::of(subject.object()) == State::Active {
            let cache = self.shared.caches.revisions(self.package_type);
            let installer = Installer(subject.object());
            let revisions = ctx.list_indexed(cache, installer.package_label()).await;
            let revisions = all_to_json(revisions).during(SYNC)?;
            dropped::delete(&self.shared.core, ctx, subject, &revisions).await?;
        }
        Ok(Progress::Done {
            contents: Some(contents),
            calls_provider: established.calls_provider,
            lack: None,
            choice,
        })
    }

    async fn choice(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
    ) -> Result<Option<Choice>, Failure> {
        if self.package_type != PackageType::Provider
            || State::of(subject.object()) != State::Active
        {
            return Ok(None);
        }
        let shared = &self.shared;
        Apis { shared, ctx }.choice(subject).await.map(Some)
    }

    async fn order(&self, revision: &Value, access: &Arc<Access>) -> Order {
        let may_pull = revision["spec"]["packagePullPolicy"] != "Never";
        let is_placed = !may_pull && self.shared.cache.source.is_placed(access).await;
        let pin = match (
            access.image.identifier.parse(),
            digest_prefix(revision.name()),
        ) {
            _ if is_placed => Pin::Placed,
            (Ok(digest), _) => Pin::Digest(digest),
            (Err(_), prefix) => Pin::Prefix(prefix.unwrap_or_default().to_owned()),
        };
        Order {
            package_type: self.package_type,
            access: Arc::clone(access),
            pin,
            may_pull,
        }
    }

    /// Copies what the package says about itself onto the revision.
    async fn take_on(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        access: &Access,
        contents: &Contents,
    ) -> Result<(), Failure> {
        let (meta, mut revision) = (&contents.meta, subject.object().clone());
        let package = revision.at(LABELS)[labels::PACKAGE].clone();
        revision.overlay(LABELS, &meta.labels);
        revision.overlay(ANNOTATIONS, &meta.annotations);
        revision.copy_from(
            subject.object(),
            &["metadata", "annotations", DECLARED_APIS],
        );
        if !package.is_null() {
            // No package may pass its revision off as another's.
            revision.put(&["metadata", "labels", labels::PACKAGE], package);
        }
        subject.save(ctx, &revision).await.during(SYNC)?;
        if !contents.skipped.is_empty() {
            ctx.warn(
                "LintPackage",
                format!(
                    "A {} cannot install {}",
                    self.package_type.kind(),
                    contents.skipped.join(", ")
                ),
            );
        }
        let mut treatment = access.treatment.clone();
        if !self.shared.runs(self.package_type) {
            treatment.disregard(CONFIGURE_RUNTIME);
        }
        let status = &mut subject.status;
        status.put(&["resolvedImage"], treatment.image);
        status.put_unless_empty(&["appliedImageConfigRefs"], json!(treatment.applied));
        status.put_unless_empty(&["capabilities"], meta.capabilities.clone());
        status.put_unless_empty(&["permissionRequests"], meta.permission_requests.clone());
        Ok(())
    }

    /// What the package asks of Crossplane or of other packages, and does not have.
    async fn unmet(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        contents: &Contents,
    ) -> Result<Option<String>, Failure> {
        let (revision, ours) = (subject.object().clone(), self.shared.settings().version);
        let versions = [
            ours,
            if conditions::was_installed_by_version_1(&revision) {
                VERSION_1
            } else {
                ours
            },
        ];
        if revision["spec"]["ignoreCrossplaneConstraints"] != true
            && let Some(range) = contents.meta.unmet_requirement(&versions)
        {
            return Ok(Some(format!(
                "The package asks for Crossplane {range:?}, and this counts as {ours}"
            )));
        }
        let standing = self
            .membership(ctx, &revision)
            .join(&contents.meta.dependencies)
            .await?;
        for (field, count) in [
            ("found", standing.found),
            ("installed", standing.installed),
            ("invalid", standing.invalid),
        ] {
            subject
                .status
                .put_unless_empty(&[&format!("{field}Dependencies")], count);
        }
        Ok((!standing.problems.is_empty()).then(|| standing.problems.join("; ")))
    }
}
