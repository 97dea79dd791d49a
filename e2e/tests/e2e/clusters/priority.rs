//! API Priority and Fairness.

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, NAMESPACE, ObjectExt, Ref};
use crossplane_testkit::{ApiServer, eventually};
use kube::client::Body;

use super::{as_account, peer_with, rendered};

#[tokio::test]
async fn only_the_charts_flow_schema_takes_the_leases_out_of_the_queues_of_other_writes()
-> Result<()> {
    let server = ApiServer::start().await?;
    let peer = peer_with(&server, "--enable-priority-and-fairness=true").await?;
    let cluster = Cluster::connect(peer.kubeconfig()).await?;
    // The API server names the priority level in every answer, even a refusal.
    let until_level = async |account, method: &str, path: &str, level| {
        let api_version = "flowcontrol.apiserver.k8s.io/v1";
        let level = Ref::new(api_version, "PriorityLevelConfiguration", level);
        let uid = cluster.until_present(&level).await?.uid().to_owned();
        let client = kube::Client::try_from(as_account(&peer, account))?;
        let what = format!("{method} {path} by {account} to be in {level}");
        eventually(&what, || async {
            let request = http::Request::builder().method(method).uri(path);
            let answer = client.send(request.body(Body::empty())?).await?;
            let found = answer.headers().get("x-kubernetes-pf-prioritylevel-uid");
            ensure!(found.is_some_and(|it| *it == uid), "it is in {found:?}");
            Ok(())
        })
        .await
    };
    let leases = format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases");
    let (lease, watch) = (format!("{leases}/any"), format!("{leases}?watch=true"));
    until_level("crossplane", "PATCH", &lease, "workload-low").await?;

    let off = ["--set=flowSchema.enabled=false"];
    assert!(rendered(&["FlowSchema"], &off).await?.is_empty());
    for schema in rendered(&["FlowSchema"], &[]).await? {
        cluster.apply(&schema).await?;
    }
    for account in ["crossplane", "rbac-manager"] {
        for (method, path) in [
            ("GET", &lease),
            ("PATCH", &lease),
            ("POST", &leases),
            ("GET", &leases),
            ("GET", &watch),
        ] {
            until_level(account, method, path, "leader-election").await?;
        }
    }
    let secrets = format!("/api/v1/namespaces/{NAMESPACE}/secrets");
    until_level("crossplane", "POST", &secrets, "workload-low").await?;
    until_level("a-provider", "PATCH", &lease, "workload-low").await
}
