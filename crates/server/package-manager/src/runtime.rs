//! What runs an active revision.

mod enabled;
mod issuer;
mod parts;
mod prepared;
mod probe;
mod report;

use std::sync::Arc;

use crossplane_api::names::annotations;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use crossplane_packages::contents::Meta;
use crossplane_packages::establish::Installer;
use crossplane_packages::filter::{Offer, State};
use crossplane_packages::managed::Policy;
use crossplane_packages::runtime::activation::Situation;
use crossplane_packages::runtime::{Runtime, activation, certificates, selected_revision};
use crossplane_packages::webhooks::WebhookService;
use crossplane_reconcile::{all_to_json, delete_and_log, require, to_json};
use crossplane_runtime::{During, Failure, Key, Next, ReconcileContext, Subject};
use serde_json::{Value, json};

use self::issuer::Holder;
pub use self::prepared::PreparedRuntime;
use crate::access::ImageAccess;
use crate::ownership::OwnerConflicts;
use crate::reasons::SYNC;
use crate::shared::Shared;

impl<'a> PreparedRuntime<'a> {
    pub async fn new(
        shared: &'a Shared,
        ctx: &'a ReconcileContext,
        package_type: PackageType,
        revision: &'a Value,
        access: &'a ImageAccess,
    ) -> Result<Self, Failure> {
        let caches = &shared.caches;
        let named = async |cache, name: Option<&str>| match name {
            Some(name) => require(ctx, cache, &Key::cluster(name), SYNC).await,
            None => Ok(Value::Null),
        };
        let config = access
            .image_settings
            .runtime_config
            .as_deref()
            .or(revision.text(&["spec", "runtimeConfigRef", "name"]));
        let config = named(
            &caches.runtime_configs,
            config.filter(|_| shared.settings.reads_runtime_configs),
        )
        .await?;
        let runtime = Runtime {
            package_type,
            namespace: &shared.settings.namespace,
            revision,
            image: access.image.to_string(),
            pull_secret: access.image_settings.pull_secret.as_deref(),
            config: config["spec"].clone(),
            controller_config: named(
                &caches.controller_configs,
                revision.text(&["spec", "controllerConfigRef", "name"]),
            )
            .await?,
            enabled_apis: None,
            awaits_activation: false,
        };
        let mut prepared = Self {
            shared,
            ctx,
            conflicts: OwnerConflicts::new(shared, ctx, revision),
            runtime,
            deployment: None,
            service: Value::Null,
            server_secret: Value::Null,
            client_secret: Value::Null,
        };
        prepared.deployment = prepared
            .read(&caches.deployments, prepared.runtime.deployment_name())
            .await?;
        prepared.service = prepared.apply_service().await?;
        let (service, namespace) = (
            prepared.service.name().to_owned(),
            shared.settings.namespace.clone(),
        );
        prepared.server_secret = prepared
            .apply_secret("tlsServerSecretName", Holder::Server { service, namespace })
            .await?;
        prepared.client_secret = prepared
            .apply_secret(
                "tlsClientSecretName",
                Holder::Client(revision.name().to_owned()),
            )
            .await?;
        Ok(prepared)
    }

    pub fn describe(&self, status: &mut Value) {
        for field in ["tlsServerSecretName", "tlsClientSecretName"] {
            status.copy_from(&self.runtime.revision["spec"], &[field]);
        }
        if self.runtime.package_type == PackageType::Function {
            status.put(&["endpoint"], self.runtime.endpoint());
        }
    }

    pub fn webhook_service(&self) -> Option<WebhookService> {
        webhook_service(self.shared, self.service.name(), &self.server_secret)
    }

    /// Writes the ServiceAccount and the Deployment, and sets the conditions about them.
    pub async fn run(
        mut self,
        subject: &mut Subject,
        meta: Option<&Meta>,
        calls_provider: bool,
        offers: &[Arc<Offer>],
    ) -> Result<Next, Failure> {
        if let Some(name) = self.runtime.account_name() {
            self.apply_account(name).await?;
        }
        self.runtime.enabled_apis = self.apply_enabled_apis(subject, offers).await?;
        self.runtime.awaits_activation = self.awaits_activation(subject, offers).await?;
        let deployment = self.apply_deployment(subject, meta).await?;
        stop(self.shared, self.ctx, subject, Some(deployment.name())).await?;
        self.drop_renamed_services(subject).await?;
        self.report(subject, &deployment, calls_provider).await
    }

    async fn awaits_activation(
        &self,
        subject: &Subject,
        offers: &[Arc<Offer>],
    ) -> Result<bool, Failure> {
        let mut situation = Situation {
            deployment: self.deployment.as_ref(),
            ..Situation::default()
        };
        // Only a provider that waits is woken by policies.
        if !activation::is_awaited(&subject.status, offers, situation) {
            return Ok(false);
        }
        let (ctx, caches) = (self.ctx, &self.shared.caches);
        let policies = all_to_json(ctx.list(&caches.policies).await).during(SYNC)?;
        let policies: Vec<_> = policies.iter().map(Policy::read).collect();
        let installer = Installer(subject.object());
        let package = installer.package_label();
        let siblings = all_to_json(ctx.own_cache().list_indexed(package).await).during(SYNC)?;
        (situation.policies, situation.siblings) = (&policies, &siblings);
        for offer in offers.iter().filter(|it| it.state == State::Inactive) {
            let crd = caches
                .core
                .crds
                .read(&Key::cluster(&offer.api.name()))
                .await;
            if crd.during(SYNC)?.is_some() {
                situation.has_inactive_crd = true;
                break;
            }
        }
        Ok(activation::is_awaited(&subject.status, offers, situation))
    }

    /// Passes a change of certificates on to pods that exist, and changes nothing else about them.
    pub async fn restart_for_certificates(&self) -> Result<(), Failure> {
        let ours = self
            .deployment
            .clone()
            .filter(|it| it.is_controlled_by(self.runtime.revision));
        let Some((live, mark)) = ours.zip(self.mark()) else {
            return Ok(());
        };
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {annotations::CERTIFICATES: mark}}}}});
        self.merge(&self.shared.caches.deployments, Some(live), &patch)
            .await
            .map(drop)
    }
}

/// Deletes the Deployments that run a revision, but for the one named `except`. Any other Deployment
/// that the revision controls was made by the provider itself.
pub async fn stop(
    shared: &Shared,
    ctx: &ReconcileContext,
    subject: &Subject,
    except: Option<&str>,
) -> Result<(), Failure> {
    /// The revision whose pods a Deployment selects.
    struct Selects(Option<String>);

    let (cache, revision) = (&shared.caches.deployments, subject.object());
    // An active revision must not be woken by every other package's pods.
    let all = if except.is_some() {
        cache.list().await
    } else {
        ctx.list(cache).await
    };
    for object in all.during(SYNC)? {
        let selects = object.shared(|it| {
            it.value()
                .map(|it| Selects(selected_revision(&it).map(str::to_owned)))
        });
        if selects.during(SYNC)?.0.as_deref() != Some(revision.name())
            || except == Some(object.key().name())
        {
            continue;
        }
        let deployment = object.value().during(SYNC)?;
        if deployment.is_controlled_by(revision) && !deployment.is_deleting() {
            let confirmed = subject.confirm(ctx).await.during(SYNC)?;
            let (kind, name) = (revision.kind(), revision.name());
            let cause = match except {
                Some(kept) => format!("{kind} {name} now runs as Deployment {kept}"),
                None => format!("{kind} {name} is inactive"),
            };
            let deleted = delete_and_log(ctx, &confirmed, cache, &deployment, &cause).await;
            deleted.during(SYNC)?;
        }
    }
    Ok(())
}

/// The Service of a package that another controller runs, once that controller has named its certificate.
pub async fn external_webhook_service(
    shared: &Shared,
    ctx: &ReconcileContext,
    revision: &Value,
) -> Result<Option<WebhookService>, Failure> {
    let Some(name) = revision.text(&["status", "tlsServerSecretName"]) else {
        return Ok(None);
    };
    let secret = to_json(
        ctx.read(
            &shared.caches.core.secrets,
            &shared.settings.namespaced_key(name),
        )
        .await,
    )
    .during(SYNC)?;
    Ok(secret
        .and_then(|secret| webhook_service(shared, Installer(revision).package_label(), &secret)))
}

fn webhook_service(shared: &Shared, service: &str, secret: &Value) -> Option<WebhookService> {
    Some(WebhookService {
        namespace: shared.settings.namespace.clone(),
        service: service.to_owned(),
        ca_bundle: certificates::ca_bundle(secret)?.to_owned(),
    })
}
