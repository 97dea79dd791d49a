//! A revision's part in choosing APIs: a provider's gathers what bears on the choice and reports
//! the outcome, and any other waits for what it has declared.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_api::condition::types;
use crossplane_api::pkg::lock::{Dependency, LOCK_NAME, LockedPackage, PackageType};
use crossplane_object::Unstructured;
use crossplane_packages::conditions::was_established;
use crossplane_packages::contents::{CRD, MRD, Meta};
use crossplane_packages::establish::Installer;
use crossplane_packages::filter;
use crossplane_packages::filter::needs::Need;
use crossplane_packages::filter::{Choice, Lists, Mentions, Offer, State, needs};
use crossplane_packages::managed::Policy;
use crossplane_packages::pinned::is_external;
use crossplane_reconcile::{all_to_json, set_or_remove_condition, to_json};
use crossplane_runtime::{
    During, Error, Failure, Key, Object, ReconcileContext, Subject, describe,
};
use crossplane_schema::definition::Api;
use serde_json::{Value, json};

use crate::lock;
use crate::reasons::CHOOSE;
use crate::shared::Shared;

pub struct ApiFiltering<'a> {
    pub shared: &'a Shared,
    pub ctx: &'a ReconcileContext,
}

impl ApiFiltering<'_> {
    /// What decides about the kinds of a provider's revision.
    pub async fn choice(&self, subject: &Subject) -> Result<Choice, Failure> {
        let revision = subject.object();
        let image = Installer(revision).image().during(CHOOSE)?;
        let entries = self.entries().await?;
        let mut choice = Choice {
            provider: Installer(revision).package().to_owned(),
            lists: Lists::read(&revision["spec"]).during(CHOOSE)?,
            starts_safely: Meta::starts_safely(capabilities(subject)),
            needs: Need::all_on(&self.shared.settings.source_of(image.source()), &entries),
            ..Choice::default()
        };
        if needs::is_declared(revision) {
            let policies =
                all_to_json(self.ctx.list(&self.shared.caches.policies).await).during(CHOOSE)?;
            let is_shipped = |it: &&Value| {
                it.controller()
                    .is_some_and(|it| it.kind() == "ConfigurationRevision")
            };
            choice.policies = Some(
                policies
                    .iter()
                    .filter(is_shipped)
                    .map(Policy::read)
                    .collect(),
            );
        }
        if choice.starts_safely && choice.lists.name_versions() {
            match self.used().await {
                Ok(used) => choice.used = used,
                Err(error) => {
                    self.ctx.warn(
                        CHOOSE,
                        format!("No further version is left out: {}", describe(&error)),
                    );
                    choice.is_unsure = true;
                }
            }
        }
        if choice.lists.are_set() {
            let configurations = self.shared.caches.packages(PackageType::Configuration);
            let configurations = all_to_json(self.ctx.list(configurations).await).during(CHOOSE)?;
            choice.is_unsure |= configurations
                .iter()
                .any(|it| needs::are_unknown(it, &entries));
        }
        Ok(choice)
    }

    /// Puts the outcome of a choice into the revision's status, and returns how each kind stands.
    pub async fn report(
        &self,
        subject: &mut Subject,
        choice: &Choice,
    ) -> Result<Vec<Arc<Offer>>, Failure> {
        let offers = self.offers(&subject.status).await?;
        let needs = choice.needs.iter();
        let conflicts =
            needs.filter_map(|it| it.conflict(&choice.provider, &choice.lists, &offers));
        set_or_remove_condition(
            subject,
            types::APIS_ALLOWED,
            needs::warning(&conflicts.collect::<Vec<_>>()),
        );
        if choice.lists.are_set() {
            subject
                .status
                .put(&["apis"], json!(filter::count(&choice.lists, &offers)));
            if !self.shared.settings.converts_crds {
                self.ctx.warn(CHOOSE, "A CRD can be left out only with --enable-custom-to-managed-resource-conversion");
            }
        } else {
            subject.status.unset(&["apis"]);
        }

        let absent = offers.iter().filter(|it| it.state == State::FilteredOut);
        let absent: HashSet<_> = absent.map(|it| it.api.name()).collect();
        let references = subject
            .status
            .get_mut("objectRefs")
            .and_then(Value::as_array_mut);
        for reference in references.into_iter().flatten() {
            let is_absent = reference
                .text(&["name"])
                .is_some_and(|it| absent.contains(it));
            reference.unset(&["filteredOut"]);
            if is_absent {
                reference.put(&["filteredOut"], true);
            }
        }
        Ok(offers)
    }

    /// What a package has declared on its dependencies and does not have.
    pub async fn shortfall(
        &self,
        subject: &mut Subject,
        dependencies: &[Dependency],
    ) -> Result<Option<String>, Failure> {
        let revision = subject.object();
        let image = Installer(revision).image().during(CHOOSE)?;
        let (mut conflicts, mut lacks) = (Vec::new(), Vec::new());
        let resolves =
            revision["spec"]["skipDependencyResolution"] != true && !is_external(revision);
        for dependency in dependencies.iter().filter(|_| resolves) {
            let Some(need) = Need::of(image.source(), dependency) else {
                continue;
            };
            let provider = self.provider(&dependency.package).await?;
            let Some(provider) =
                provider.filter(|it| !it.items(&["status", "objectRefs"]).is_empty())
            else {
                // During an upgrade of the provider, what was served still is.
                let waiting = format!("{} has not installed its APIs yet", dependency.package);
                lacks.extend((!was_established(revision)).then_some(waiting));
                continue;
            };
            let (installer, offers) = (
                Installer(&provider),
                self.offers(&provider["status"]).await?,
            );
            let lists = Lists::read(&provider["spec"]).during(CHOOSE)?;
            let conflict = need.conflict(installer.package(), &lists, &offers);
            let lack = need.shortfall(installer.package(), &offers);
            lacks.extend(lack.map(|lack| conflict.clone().unwrap_or(lack)));
            conflicts.extend(conflict);
        }
        if !conflicts.is_empty() || revision.kind() != PackageType::Provider.revision_kind() {
            set_or_remove_condition(subject, types::APIS_ALLOWED, needs::warning(&conflicts));
        }
        Ok((!lacks.is_empty()).then(|| lacks.join("; ")))
    }

    async fn entries(&self) -> Result<Vec<LockedPackage>, Failure> {
        let lock = to_json(
            self.ctx
                .read(&self.shared.caches.lock, &Key::cluster(LOCK_NAME))
                .await,
        )
        .during(CHOOSE)?;
        lock.as_ref().map_or(Ok(Vec::new()), lock::entries_of)
    }

    /// The revision that the Lock has for a provider's source.
    async fn provider(&self, source: &str) -> Result<Option<Value>, Failure> {
        let source = self.shared.settings.source_of(source);
        let Some(entry) = self
            .entries()
            .await?
            .into_iter()
            .find(|it| source.has(&it.source))
        else {
            return Ok(None);
        };
        let revisions = self.shared.caches.revisions(PackageType::Provider);
        to_json(self.ctx.read(revisions, &Key::cluster(&entry.name)).await).during(CHOOSE)
    }

    /// The kinds that the status of a provider's revision lists.
    async fn offers(&self, status: &Value) -> Result<Vec<Arc<Offer>>, Failure> {
        let mut offers = Vec::new();
        for reference in status.items(&["objectRefs"]) {
            let cache = match reference.kind() {
                MRD => &self.shared.caches.mrds,
                CRD => &self.shared.caches.crds,
                _ => continue,
            };
            let key = Key::cluster(reference.text(&["name"]).unwrap_or_default());
            if let Some(definition) = self.ctx.read(cache, &key).await.during(CHOOSE)? {
                offers.push(
                    definition
                        .shared(|it| it.value().map(|it| Offer::of(&it)))
                        .during(CHOOSE)?,
                );
            }
        }
        Ok(offers)
    }

    /// XRs change too often to be followed. Their references seldom change without a new revision.
    async fn used(&self) -> Result<Vec<Arc<Mentions>>, Error> {
        let caches = &self.shared.caches.core;
        let mentions = |object: &Arc<Object>, read: fn(&Value) -> Mentions| {
            object.shared(|it| it.value().map(|it| read(&it)))
        };
        let mut used = Vec::new();
        for revision in self.ctx.list(&caches.revisions).await? {
            used.push(mentions(&revision, Mentions::in_revision)?);
        }
        for served in all_to_json(caches.xrds.list().await)?
            .iter()
            .filter_map(|it| Api::Composite.reported(it))
        {
            for xr in caches.instances(&served).list().await? {
                used.push(mentions(&xr, Mentions::in_composite)?);
            }
        }
        // Thousands of XRs say the same few things.
        let mut seen = HashSet::new();
        used.retain(|it| seen.insert(Arc::clone(it)));
        Ok(used)
    }
}

/// What a revision's package says that it can do.
pub fn capabilities(subject: &Subject) -> Vec<&str> {
    let declared = subject.status.items(&["capabilities"]).iter();
    declared.filter_map(Value::as_str).collect()
}
