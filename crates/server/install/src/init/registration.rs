//! Keeping the webhook configurations right.

mod decision;

use crossplane_admission::Rule;
use crossplane_admission::configuration::{
    GUARDS_NAME, NAME, OWNERS_NAME, PACKAGES_NAME, USAGE_NAME,
};
use crossplane_admission::staging::fully_enforced;
use crossplane_api::apiextensions::admission::AdmissionRollout;
use crossplane_pki::{Bundle, covers};
use crossplane_runtime::{Key, Kind};
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::api::rbac::v1::ClusterRole;
use kube::Resource;

pub(crate) use self::decision::{HeldNamespaces, bundle_of};
use self::decision::{Registration, our_address, withdrawn};
use crate::init::secrets::{AUTHORITY, CERTIFICATE, text};
use crate::init::trust::Phase;
use crate::init::{Error, Objects, Settings, Webhooks};

/// Protection comes first, since nothing may be labelled as in use without it.
pub(crate) const NAMES: [&str; 5] = [USAGE_NAME, NAME, PACKAGES_NAME, GUARDS_NAME, OWNERS_NAME];
/// Upstream serves no such webhooks, so they must not outlive our chart as the others may.
const OURS_ALONE: [&str; 3] = [PACKAGES_NAME, GUARDS_NAME, OWNERS_NAME];

pub(crate) fn kind() -> Kind {
    Kind::cluster::<ValidatingWebhookConfiguration>()
}

/// The kind of the configuration with this name.
pub(crate) fn kind_of(name: &str) -> Kind {
    match name {
        OWNERS_NAME => Kind::cluster::<MutatingWebhookConfiguration>(),
        _ => kind(),
    }
}

/// Points the configurations at the webhooks, or withdraws what leads nowhere.
pub(crate) async fn register(
    objects: &Objects,
    settings: &Settings,
    phase: Phase,
    held: &HeldNamespaces,
) -> Result<(), Error> {
    let Some(endpoint) = settings.webhooks.endpoint() else {
        return withdraw(objects, settings).await;
    };
    let trusted = trusted(objects, settings).await?;
    for name in NAMES {
        let owner = if OURS_ALONE.contains(&name) {
            &settings.own_owner
        } else {
            &settings.owner
        };
        let owner = match owner {
            Some(name) => {
                let role: ClusterRole = objects
                    .require(Kind::cluster::<ClusterRole>(), Key::cluster(name))
                    .await?;
                role.owner_ref(&())
            }
            // This webhook only gives early notice, which is not worth leaving something behind.
            None if name == PACKAGES_NAME
                && matches!(settings.webhooks, Webhooks::Service { .. }) =>
            {
                continue;
            }
            None => None,
        };
        let registration = Registration {
            endpoint: endpoint.clone(),
            trusted: trusted.clone(),
            owner,
            phase,
            enforced: match name {
                GUARDS_NAME => enforced(objects).await?,
                _ => Vec::new(),
            },
            held: held.clone(),
        };
        let decide = |present: &_| Ok(registration.configuration(present));
        objects
            .create_or_update(&kind_of(name), &Key::cluster(name), decide)
            .await?;
    }
    Ok(())
}

/// The rules whose webhooks must fail closed.
async fn enforced(objects: &Objects) -> Result<Vec<Rule>, Error> {
    match objects
        .reader
        .list(&Kind::cluster::<AdmissionRollout>(), "")
        .await
    {
        // The first init has only just created the CRD.
        Err(error) if error.has_code(404) => Ok(fully_enforced(&[])),
        rollouts => Ok(fully_enforced(&rollouts?)),
    }
}

/// The address that init registered, for a replica that was not told: upstream's chart tells only init.
pub(crate) async fn registered(objects: &Objects) -> Result<Option<Webhooks>, Error> {
    for name in NAMES {
        let present = objects
            .reader
            .get(&kind_of(name), &Key::cluster(name))
            .await?;
        if let Some(address) = present.as_ref().and_then(our_address) {
            return Ok(Some(address));
        }
    }
    Ok(None)
}

/// Entries that lead nowhere would block every write that is sent to them. Seen from outside the
/// cluster, a Service may still have pods behind it.
async fn withdraw(objects: &Objects, settings: &Settings) -> Result<(), Error> {
    let withdrawal = async {
        let speaks_for_pods = settings.in_cluster && settings.webhooks == Webhooks::Off;
        if !speaks_for_pods && matches!(registered(objects).await?, Some(Webhooks::Service { .. }))
        {
            return Ok(());
        }
        for name in NAMES {
            objects
                .create_or_update(&kind_of(name), &Key::cluster(name), |present| {
                    Ok(withdrawn(present))
                })
                .await?;
        }
        Ok(())
    };
    match withdrawal.await {
        // Whoever registers nothing need not have been given the right to.
        Err(Error::Cluster(error)) if error.has_code(403) => Ok(()),
        outcome => outcome,
    }
}

/// What the API server must trust.
async fn trusted(objects: &Objects, settings: &Settings) -> Result<Bundle, Error> {
    let key = Key::namespaced(&settings.namespace, &settings.secrets.server);
    let secret: Secret = objects
        .require(Kind::namespaced::<Secret>(), key.clone())
        .await?;
    let (certificate, host) = (
        text(&secret, CERTIFICATE),
        settings.webhooks.host().unwrap_or_default(),
    );
    if !covers(&certificate, &host) {
        return Err(Error::Uncovered(key, host));
    }
    Ok(to_trust(&text(&secret, AUTHORITY), &certificate))
}

/// Without an authority beside it, the certificate itself is trusted.
pub(crate) fn to_trust(authorities: &str, certificate: &str) -> Bundle {
    match Bundle::parse(authorities) {
        none if none.is_empty() => Bundle::parse(certificate),
        authorities => authorities,
    }
}
