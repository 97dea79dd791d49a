//! The init containers' commands.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use crossplane_install::init::{Error, wait};
use crossplane_net::retry::{self, Retryable};
use crossplane_runtime::kubeconfig;
use crossplane_runtime::{Key, Reader, describe};
use tokio::time::Instant;
use tracing::{info, warn};

use crate::cli::{InitFlags, RbacInitFlags};

const PATIENCE: Duration = Duration::from_mins(1);
const PAUSE: Duration = Duration::from_secs(1);

const AWAITED_CRDS: [&str; 2] = [
    "compositeresourcedefinitions.apiextensions.crossplane.io",
    "providerrevisions.pkg.crossplane.io",
];

pub async fn core(flags: &InitFlags) -> Result<()> {
    let settings = flags.settings();
    patiently(flags.installation.kubeconfig.as_deref(), async |client| {
        if let Some(folder) = &flags.wait_for_trust {
            info!("Waiting for the API server to trust this pod's certificate");
            return wait::for_trust(&Reader::new(client), folder).await;
        }
        crossplane_install::init::run(client.clone(), &settings).await?;
        if let Some(name) = &flags.webhook_deployment {
            info!(deployment = name, "Waiting for the webhooks' own pods");
            let key = Key::namespaced(&settings.namespace, name);
            wait::for_deployment(&Reader::new(client), &key).await?;
        }
        Ok(())
    })
    .await?;
    info!("The cluster is ready for replicas");
    Ok(())
}

pub async fn rbac(flags: &RbacInitFlags) -> Result<()> {
    info!("Waiting for the core CRDs");
    patiently(flags.kubeconfig.as_deref(), async |client| {
        let reader = Reader::new(client);
        for name in AWAITED_CRDS {
            wait::for_crd(&reader, name).await?;
        }
        Ok(())
    })
    .await
}

/// A pod can start before its rights have been aggregated or its network is up. Trying again is
/// quicker than the kubelet's restart. A user at a terminal is told at once.
async fn patiently(
    kubeconfig: Option<&Path>,
    attempt: impl AsyncFn(kube::Client) -> Result<(), Error>,
) -> Result<()> {
    let client = kubeconfig::unmetered_client(&kubeconfig::load(kubeconfig).await?)?;
    let is_transient = |error: &Error| {
        matches!(
            error,
            Error::Cluster(_) | Error::Missing(..) | Error::Overtaken(_)
        )
    };
    let attempt = || attempt(client.clone());
    attempt
        .retry(retry::until(Instant::now() + PATIENCE, PAUSE))
        .when(|error| kubeconfig.is_none() && is_transient(error))
        .notify(|error, _| warn!(error = describe(error), "Trying again"))
        .await?;
    Ok(())
}
