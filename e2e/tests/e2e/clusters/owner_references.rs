//! The admission plugin `OwnerReferencesPermissionEnforcement`, which OpenShift has on.

use std::collections::BTreeSet;

use anyhow::Result;
use crossplane_e2e::{Cluster, NAMESPACE, ObjectExt, Package, Platform, Ref, Rig, Standalone, crd};
use crossplane_testkit::{Peer, Proxy, Registry};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{as_account, install_accounts, peer_with};
use crate::packages::{install, object, webhook_for};
use crate::support::ready_composite;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The kinds that core or the RBAC manager adopts in this test. A ServiceAccount without an owner
/// is taken for its user's.
const OWNED: [(&str, &str); 10] = [
    (RBAC, "ClusterRole"),
    (RBAC, "ClusterRoleBinding"),
    (
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
    ),
    ("apiextensions.crossplane.io/v1", "CompositionRevision"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("apps/v1", "Deployment"),
    ("pkg.crossplane.io/v1", "ProviderRevision"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "Service"),
];

/// Gives core a role that a controller manager would aggregate into its own.
async fn grant_to_core(cluster: &Cluster, role: &str) -> Result<Ref> {
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": NAMESPACE, "name": "crossplane"}],
    });
    let target = Ref::new(RBAC, "ClusterRoleBinding", role);
    cluster.apply(&object(&target, binding)).await
}

/// Core and the RBAC manager, with the chart's rights and no others.
async fn start(rig: &Rig, peer: &Peer) -> Result<[Standalone; 2]> {
    let proxy = async |account| Proxy::start(&as_account(peer, account)).await;
    let rbac = ["rbac", "start", "--namespace", NAMESPACE];
    Ok([
        rig.replica_behind(proxy("crossplane").await?, &[]).await?,
        Standalone::start(proxy("rbac-manager").await?, &rbac).await?,
    ])
}

async fn stop(replicas: impl IntoIterator<Item = Standalone>) -> Result<()> {
    for replica in replicas {
        let mut forbidden = replica.writes();
        forbidden.retain(|it| it.status() == Some(403));
        assert!(forbidden.is_empty(), "{forbidden:#?}");
        replica.process.signal(Signal::TERM)?;
        replica.process.exited().await?;
    }
    Ok(())
}

fn owners(object: &Value) -> BTreeSet<&str> {
    let references = object.items("/metadata/ownerReferences").iter();
    references.map(|it| it.text("/uid")).collect()
}

#[tokio::test]
async fn the_charts_rights_suffice_to_create_what_is_owned_and_to_adopt_it_after_a_restore()
-> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let platform = Platform::new("owned");
    install_accounts(&rig, json!({})).await?;
    // The plugin learns of new kinds only every 30 s, so the XRD's are there before it starts.
    let administrator = [rig.leader(&[]).await?, rig.rbac_manager(&[]).await?];
    let xrd = platform.install(&rig).await?;
    let of_xrd = format!("crossplane:composite:{}:aggregate-to-crossplane", xrd.name);
    for role in ["crossplane:system:aggregate-to-crossplane", &of_xrd] {
        rig.until_present(&Ref::new(RBAC, "ClusterRole", role))
            .await?;
        grant_to_core(&rig, role).await?;
    }
    stop(administrator).await?;
    let plugin = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement";
    let peer = peer_with(rig.server(), plugin).await?;

    let replicas = start(&rig, &peer).await?;
    ready_composite(&rig, &platform, &["settings"]).await?;
    let group = "provider.example.org";
    let package = Package::new("Provider").with([crd(group, "Disk"), webhook_for(group, "Ignore")]);
    let provider = install(&rig, &registry, "Provider", "disks:v1.0.0", &package).await?;
    let revision = rig.until_established(&provider).await?;
    let system = format!("crossplane:provider:{}:system", revision.name);
    rig.until_present(&Ref::new(RBAC, "ClusterRole", &system))
        .await?;
    let binding = Ref::new(RBAC, "ClusterRoleBinding", &system);
    rig.until_field(&binding, "/subjects/0/namespace", NAMESPACE)
        .await?;
    stop(replicas).await?;

    let mut restored = Vec::new();
    for (api_version, kind) in OWNED {
        let mut objects = rig.list(api_version, kind).await?;
        objects.retain(|it| !owners(it).is_empty());
        assert!(!objects.is_empty(), "no {kind} has an owner");
        for object in &objects {
            let orphaned = json!({"metadata": {"ownerReferences": null}});
            rig.patch(&Ref::of(object)?, orphaned).await?;
        }
        restored.extend(objects);
    }
    let replicas = start(&rig, &peer).await?;
    for object in &restored {
        rig.until(&Ref::of(object)?, "to be adopted", |it| {
            owners(it) == owners(object)
        })
        .await?;
    }
    stop(replicas).await
}
