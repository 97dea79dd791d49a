//! Prepares a cluster for the replicas: certificates, CRDs, webhooks and default objects.
//!
//! It runs before every replica, without a lock, and while a leader may be at work. So each step
//! changes only what is wrong, by a write that fails if another came first, and then looks again.

mod crds;
mod objects;
mod registration;
mod secrets;
#[cfg(test)]
mod tests;

use std::time::{Duration, SystemTime};

use crossplane_cluster::{Key, Kind, Scope};
use crossplane_pki::Profile;
use crossplane_webhooks::configuration;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use serde_json::json;

use self::objects::Objects;
pub use self::registration::Webhooks;
use self::secrets::Wanted;

/// How Crossplane is installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The namespace of the Secrets. It is created if it is missing.
    pub namespace: String,
    /// The service account that the client certificate names.
    pub service_account: String,
    /// The names of the Secrets.
    pub secrets: SecretNames,
    /// How the API server reaches the webhooks.
    pub webhooks: Webhooks,
    /// What a new default activation policy activates. Without any, none is made.
    pub activations: Vec<String>,
}

/// The names of the TLS Secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretNames {
    /// The certificate authority.
    pub authority: String,
    /// The webhooks' certificate.
    pub server: String,
    /// The certificate that is shown to functions.
    pub client: String,
}

/// Why a cluster could not be prepared. What was done until then stays, and does no harm.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] crossplane_cluster::Error),
    /// The authority's Secret holds something else than an authority.
    #[error(
        "cannot use the certificate authority in Secret {0}; repair it, or empty it to get a new one"
    )]
    Authority(Key, #[source] crossplane_pki::Error),
    /// A certificate could not be made.
    #[error("cannot issue a certificate for Secret {0}")]
    Certificate(Key, #[source] crossplane_pki::Error),
    /// An object does not have the shape of its kind.
    #[error("cannot convert an object to or from JSON")]
    Json(#[from] serde_json::Error),
    /// The API server stored a CRD and does not serve it.
    #[error("the CRD {0} was not established within {1:?}; its conditions say why")]
    NotEstablished(String, Duration),
}

/// Gives the cluster whatever it lacks. Any number of processes may do so at once.
pub async fn run(client: kube::Client, settings: &Settings) -> Result<(), Error> {
    let objects = Objects::new(client);
    let ca_bundle = match certificates(&objects, settings).await {
        // A pod has no rights over namespaces, and needs none: its own exists.
        Err(error) if lacks_namespace(&error) => {
            let kind = Kind::cluster::<Namespace>();
            objects
                .create_if_absent(&kind, &settings.namespace, json!({}))
                .await?;
            certificates(&objects, settings).await?
        }
        outcome => outcome?,
    };
    crds::install(&objects).await?;
    register(&objects, &settings.webhooks, &ca_bundle).await?;
    defaults(&objects, &settings.activations).await
}

fn lacks_namespace(error: &Error) -> bool {
    matches!(error, Error::Cluster(error) if error.status().is_some_and(|status| status.code == 404))
}

/// Fills the Secrets, and returns the authorities that the API server must trust.
async fn certificates(objects: &Objects, settings: &Settings) -> Result<String, Error> {
    let Settings {
        namespace,
        secrets: names,
        ..
    } = settings;
    let kind = Kind::namespaced::<Secret>();

    let key = Key::namespaced(namespace, &names.authority);
    let unusable = |source| Error::Authority(key.clone(), source);
    let fill =
        |secret: &Secret| secrets::with_authority(secret, SystemTime::now()).map_err(unusable);
    let stored = objects.settle(&kind, &key, fill).await?;
    let authority = secrets::load_authority(&stored).map_err(unusable)?;

    let leaf = async |name: &str, wanted: Wanted| {
        let key = Key::namespaced(namespace, name);
        let fill = |secret: &Secret| {
            secrets::with_leaf(secret, &authority, &wanted, SystemTime::now())
                .map_err(|source| Error::Certificate(key.clone(), source))
        };
        objects.settle(&kind, &key, fill).await
    };
    let client = Profile::client([format!("{}.{namespace}", settings.service_account)]);
    leaf(
        &names.client,
        Wanted {
            required: client.clone(),
            issued: client,
        },
    )
    .await?;
    Ok(match settings.webhooks.certificate(namespace) {
        Some(wanted) => secrets::text(&leaf(&names.server, wanted).await?, secrets::AUTHORITY),
        None => String::new(),
    })
}

async fn register(objects: &Objects, webhooks: &Webhooks, ca_bundle: &str) -> Result<(), Error> {
    let kind = Kind::cluster::<ValidatingWebhookConfiguration>();
    let key = Key::cluster(configuration::NAME);
    let configure = |present: &_| Ok(webhooks.configuration(present, ca_bundle.as_bytes()));
    match objects.settle(&kind, &key, configure).await {
        // Whoever registers nothing need not have been given the right to.
        Err(Error::Cluster(error))
            if matches!(webhooks, Webhooks::Off | Webhooks::Unregistered)
                && error.status().is_some_and(|status| status.code == 403) =>
        {
            Ok(())
        }
        outcome => outcome.map(drop),
    }
}

/// Creates the objects that packages count on. From then on they are their users' to edit.
async fn defaults(objects: &Objects, activations: &[String]) -> Result<(), Error> {
    let packages =
        |kind, plural| Kind::new("pkg.crossplane.io", "v1beta1", kind, plural, Scope::Cluster);
    objects
        .create_if_absent(&packages("Lock", "locks"), "lock", json!({}))
        .await?;
    let runtime_configs = packages("DeploymentRuntimeConfig", "deploymentruntimeconfigs");
    objects
        .create_if_absent(&runtime_configs, "default", json!({"spec": {}}))
        .await?;
    if !activations.is_empty() {
        let policies = Kind::new(
            "apiextensions.crossplane.io",
            "v1alpha1",
            "ManagedResourceActivationPolicy",
            "managedresourceactivationpolicies",
            Scope::Cluster,
        );
        objects
            .create_if_absent(
                &policies,
                "default",
                json!({"spec": {"activate": activations}}),
            )
            .await?;
    }
    Ok(())
}
