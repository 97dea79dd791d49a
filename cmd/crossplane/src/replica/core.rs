//! A replica of core: webhooks and warm caches always, and controllers while it leads.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use crossplane_admission::configuration::{IN_USE_LABEL_PATH, PROVIDER_PATH, USAGE_PATH};
use crossplane_controllers::{
    Controllers, Functions, Operations, Protection, Rollouts, SecretStores,
};
use crossplane_functions::identity_source;
use crossplane_install::init::{InstallationReconciler, RollbackGuard};
use crossplane_package_manager::Packages;
use crossplane_reconcile::CoreCaches;
use crossplane_runtime::kubeconfig;
use crossplane_runtime::{Caches, Driver, DriverSettings, Key, Metrics, Reader, connect};
use crossplane_webhooks::protection::Usages;
use crossplane_webhooks::{
    Certificates, Deletions, LabelRemovals, Marks, Providers, Rules, Server,
};
use tokio::net::TcpListener;
use tracing::warn;

use super::assembly::Assembly;
use super::deployment;
use super::leadership::Leadership;
use super::lifecycle::Replica;
use super::listeners::Listeners;
use crate::cli::StartFlags;
use crate::lease;

/// A client with connections of its own, and its caches. Reviews and reconciles have one each, so
/// that a burst of reconciles delays no review.
struct Access {
    client: kube::Client,
    caches: Caches,
}

pub async fn start(flags: &StartFlags) -> Result<Replica> {
    let namespace = &flags.installation.namespace;
    let config = kubeconfig::load(flags.installation.kubeconfig.as_deref()).await?;
    let mut listeners = Listeners::bind(flags.addresses()?).await?;
    let mut assembly = Assembly::new();
    let metrics = Metrics::register(&mut assembly.registry);
    let access = || {
        let client = connect(&config, &metrics)?;
        let caches = Caches::new(
            Reader::new(client.clone()),
            flags.replica.reconciling.watch_timeout,
        );
        anyhow::Ok(Access { client, caches })
    };
    let (for_reviews, for_controllers) = (access()?, access()?);

    if let Some(name) = &flags.deployment {
        let watch = deployment::Watch::new(flags.replicas(), &mut assembly.registry);
        let client = for_controllers.client.clone();
        assembly.spawn(
            "the Deployment",
            watch.run(client, namespace.clone(), name.clone()),
        );
    }
    // The definitions are many, so one watch of them serves reviews and reconciles.
    let (definitions, options) = (&for_controllers.caches, flags.replica.admission.options());
    let rules = Rules::new(definitions, for_reviews.client.clone(), options);
    if let Some((listener, folder)) = listeners
        .webhooks
        .take()
        .zip(flags.tls_server_certs_dir.clone())
    {
        assembly = serve(
            assembly,
            flags,
            listener,
            folder,
            for_reviews,
            definitions,
            &rules,
        );
    }
    if !flags.webhooks_only {
        let (election, registry) = (&flags.replica.election, &mut assembly.registry);
        let leadership = Leadership::start(
            config,
            namespace,
            lease::CORE,
            election,
            &flags.candidacy,
            registry,
        )?;
        assembly = reconcile(assembly, flags, leadership, for_controllers, rules, metrics)?;
    }
    assembly.finish(listeners)
}

fn serve(
    mut assembly: Assembly,
    flags: &StartFlags,
    listener: TcpListener,
    folder: PathBuf,
    Access { client, caches }: Access,
    definitions: &Caches,
    rules: &Rules,
) -> Assembly {
    let metrics = crossplane_webhooks::Metrics::register(&mut assembly.registry);
    let certificates = Certificates::new(&metrics);
    assembly.spawn("certificates", certificates.clone().follow(folder));
    let admission = &flags.replica.admission;
    let usages = Usages::watch(&caches);
    let namespace = &flags.installation.namespace;
    let providers = Providers::new(definitions, client.clone());
    let marks = Arc::new(if flags.webhooks_only {
        Marks::abridged(definitions)
    } else {
        Marks::whole(definitions)
    });
    assembly.spawn("marks", Arc::clone(&marks).keep_warm());
    let deletions = Deletions::new(usages.clone(), client, namespace.clone());
    rules.register(&mut assembly.registry);
    assembly.spawn(
        "reports of reviews",
        rules.clone().report(namespace.clone()),
    );
    let routes = crossplane_webhooks::routes(rules)
        .with(USAGE_PATH, deletions)
        .with(IN_USE_LABEL_PATH, LabelRemovals(usages))
        .with(PROVIDER_PATH, providers);
    let routes = crossplane_webhooks::with_owners(routes, caches.reader());
    let routes = crossplane_webhooks::with_lifecycle(routes, caches.reader(), &marks);
    let routes = crossplane_webhooks::conversion::serve(routes, &caches);
    assembly.serving(Server::new(
        listener,
        certificates,
        routes,
        admission.settings(),
        metrics,
    ))
}

fn reconcile(
    mut assembly: Assembly,
    flags: &StartFlags,
    leadership: Leadership,
    Access { client, caches }: Access,
    rules: Rules,
    metrics: Metrics,
) -> Result<Assembly> {
    let (installation, reconciling) = (&flags.installation, &flags.replica.reconciling);
    let (settings, overlap) = (
        flags.registration.settings(installation),
        flags.replica.admission.certificate_overlap,
    );
    let installation_reconciler =
        InstallationReconciler::new(client.clone(), &caches, settings, overlap);
    let guard = RollbackGuard::new(
        client.clone(),
        caches.clone(),
        installation.namespace.clone(),
    );

    let core = CoreCaches::new(caches.clone());
    let packages = flags.replica.packaging.settings(installation)?;
    let packages = Packages::watch(&caches, core.clone(), packages);
    let (calling, namespace) = (&flags.replica.calling, &installation.namespace);
    let identify = identity_source::folder_or_secret(
        calling.tls_client_certs_dir.clone(),
        caches.reader().clone(),
        Key::namespaced(namespace, &installation.tls_client_secret_name),
    );
    let calls = calling.settings(reconciling.settings().workers);
    let calls = crossplane_functions::Client::new(calls, identify.clone(), &mut assembly.registry);
    let mut controllers = Controllers::new(
        core,
        reconciling.settings(),
        Functions::new(
            &caches,
            calls,
            calling.endpoints(namespace),
            calling.enable_pipeline_oci_references,
        ),
        metrics.clone(),
    )
    .withholding(reconciling.withheld())
    .with_rollouts(Rollouts::watch(&caches, namespace, rules));
    controllers.register(&mut assembly.registry);
    if reconciling.enable_external_secret_stores {
        controllers = controllers.with_secret_stores(SecretStores::watch(&caches, identify));
    }
    if calling.enable_operations {
        controllers = controllers.with_operations(Operations::watch(&caches, namespace.clone()));
    }
    if installation.enable_webhooks && reconciling.enable_usages {
        controllers =
            controllers.with_protection(Protection::new(&caches, installation.namespace.clone()));
    } else {
        warn!("Usages are not enforced: that needs both --enable-webhooks and --enable-usages");
    }
    let driving = DriverSettings::from(reconciling.settings());
    let warm = controllers.clone();
    assembly.spawn("caches", async move { warm.keep_warm().await });
    Ok(assembly.leading(leadership, move |term| {
        installation_reconciler.lead(term);
        guard.lead(term);
        let driver = Driver::new(term, client.clone(), driving, metrics.clone());
        controllers.lead(term, &driver);
        packages.lead(term, &driver);
    }))
}
