//! Checks of external secret stores.

use crossplane_object::Unstructured;

use super::report::{Findings, those};
use super::{Inventory, Subject};
use crate::Release;

const FLAG: &str = "enable-external-secret-stores";

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    match to {
        Release::Ours => {}
        Release::V2_3 | Release::V2_4 | Release::V2_5 => findings.breaks(
            "secret-stores",
            publishers(cluster, |_| true),
            "Upstream v2 has no external secret stores. It drops `publishConnectionDetailsTo`, and the entries are never updated or deleted again.",
            &format!("Use `writeConnectionSecretToRef` and a tool that copies Secrets. Then drop --{FLAG} and `publishConnectionDetailsTo`."),
        ),
        Release::V1_20 => {
            let mut vaults = those(cluster.all("StoreConfig"), |it| {
                it.text(&["spec", "type"]) == Some("Vault")
            });
            vaults.extend(publishers(cluster, |store| vaults.iter().any(|it| it.name == store)));
            findings.breaks(
                "vault-store",
                vaults,
                "Upstream v1.20 has no Vault built in. What publishes there would fail, and could not be deleted.",
                "Reach Vault through a StoreConfig of type Plugin, and delete those of type Vault.",
            );
        }
    }
}

fn publishers(cluster: &Inventory, is_meant: impl Fn(&str) -> bool) -> Vec<Subject> {
    let instances = cluster.every_composite().chain(&cluster.claims);
    let publishers = instances.filter_map(|it| {
        let store = it.store.as_deref().filter(|store| is_meant(store))?;
        Some(it.subject.clone().with(format!("publishes to {store}")))
    });
    publishers.collect()
}
