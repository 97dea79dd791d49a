//! What managed and hardened clusters do, and a plain API server does not.

mod enforcer;
mod owner_references;
mod pod_security;
mod priority;

use anyhow::Result;
use crossplane_e2e::{CHART, Cluster, NAMESPACE, parse_yaml, run};
use crossplane_testkit::{ApiServer, Peer, PeerOptions};
use serde_json::{Value, json};

/// The chart's objects of these kinds, with more flags for Helm.
async fn rendered(kinds: &[&str], flags: &[&str]) -> Result<Vec<Value>> {
    let template = ["template", "crossplane", CHART, "--kube-version=1.34.0"];
    let args = [&template[..], &["--namespace", NAMESPACE], flags].concat();
    let mut objects = parse_yaml(&run("helm", &args).await?)?;
    objects.retain(|it| kinds.iter().any(|kind| it["kind"] == *kind));
    Ok(objects)
}

/// Creates the chart's namespace with these labels, and in it the accounts with their rights.
async fn install_accounts(cluster: &Cluster, labels: Value) -> Result<()> {
    let metadata = json!({"name": NAMESPACE, "labels": labels});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
    cluster.apply(&namespace).await?;
    let kinds = [
        "ServiceAccount",
        "Role",
        "RoleBinding",
        "ClusterRole",
        "ClusterRoleBinding",
    ];
    for object in rendered(&kinds, &[]).await? {
        cluster.apply(&object).await?;
    }
    Ok(())
}

/// A further API server, with this flag.
async fn peer_with(server: &ApiServer, flag: &str) -> Result<Peer> {
    let options = PeerOptions {
        args: vec![flag.into()],
        ..PeerOptions::default()
    };
    server.peer(options).await
}

/// Access to `peer` as one of the chart's ServiceAccounts.
fn as_account(peer: &Peer, account: &str) -> kube::Config {
    let mut config = peer.config().clone();
    config.auth_info.impersonate = Some(format!("system:serviceaccount:{NAMESPACE}:{account}"));
    config
}
