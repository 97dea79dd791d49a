//! A replica of the RBAC manager.

use std::time::Duration;

use anyhow::Result;
use crossplane_package_manager::RbacManager;
use crossplane_runtime::kubeconfig;
use crossplane_runtime::{Caches, Metrics, Reader, connect};

use super::assembly::Assembly;
use super::leadership::Leadership;
use super::lifecycle::Replica;
use super::listeners::Listeners;
use crate::cli::RbacFlags;
use crate::lease;

pub async fn start(flags: &RbacFlags) -> Result<Replica> {
    let config = kubeconfig::load(flags.cluster.kubeconfig.as_deref()).await?;
    let listeners = Listeners::bind(flags.ports.addresses(None)?).await?;
    let mut assembly = Assembly::new();
    let metrics = Metrics::register(&mut assembly.registry);
    let client = connect(&config, &metrics)?;
    let caches = Caches::new(Reader::new(client.clone()), Duration::MAX);

    let namespace = flags.namespace(&config.default_namespace).to_owned();
    let rights = flags.rights(&namespace);
    let manager = RbacManager::new(client, &caches, flags.settings(), rights, metrics);
    let registry = &mut assembly.registry;
    let leadership = Leadership::start(
        config,
        &namespace,
        lease::RBAC,
        &flags.election,
        &flags.candidacy,
        registry,
    )?;
    assembly
        .leading(leadership, move |term| manager.lead(term))
        .finish(listeners)
}
