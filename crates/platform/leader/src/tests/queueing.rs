//! A term's writes in the queues of API Priority and Fairness.

use crossplane_testkit::PeerOptions;
use kube::api::DynamicObject;
use kube::core::GroupVersionKind;
use kube::discovery::ApiResource;
use tokio::net::TcpListener;

use super::*;

const FLOW_CONTROL: &str = "flowcontrol.apiserver.k8s.io";

async fn create(
    client: &kube::Client,
    (group, kind): (&str, &str),
    name: &str,
    fields: Value,
) -> Result<()> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    Api::all_with(client.clone(), &resource)
        .create(
            &PostParams::default(),
            &DynamicObject::new(name, &resource).data(fields),
        )
        .await?;
    Ok(())
}

/// Gives the user of the namespace's name one seat, and has `webhook` review the namespace's new ConfigMaps.
async fn confine(client: &kube::Client, name: &str, webhook: &TcpListener) -> Result<()> {
    let rbac = "rbac.authorization.k8s.io";
    let binding = json!({
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": name}],
    });
    let level = json!({"spec": {"type": "Limited", "limited": {
        "nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Queue", "queuing": {}},
    }}});
    let schema = json!({"spec": {"priorityLevelConfiguration": {"name": name}, "rules": [{
        "subjects": [{"kind": "User", "user": {"name": name}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"]}],
    }]}});
    let review = json!({"webhooks": [{
        "name": "slow.example.org", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Ignore",
        "clientConfig": {"url": format!("https://{}", webhook.local_addr()?)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }]});
    let admission = "admissionregistration.k8s.io";
    for (kind, fields) in [
        ((rbac, "ClusterRoleBinding"), binding),
        ((FLOW_CONTROL, "PriorityLevelConfiguration"), level),
        ((FLOW_CONTROL, "FlowSchema"), schema),
        ((admission, "ValidatingWebhookConfiguration"), review),
    ] {
        create(client, kind, name, fields).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_write_that_times_out_in_a_queue_lengthens_the_lease() -> Result<()> {
    let election = Election::new().await?;
    let webhook = TcpListener::bind("127.0.0.1:0").await?;
    confine(&election.server.client()?, &election.namespace, &webhook).await?;
    let options = PeerOptions {
        // The default levels have over 200 shares, so one share is one seat.
        args: vec![
            "--enable-priority-and-fairness=true".into(),
            "--max-requests-inflight=100".into(),
            "--max-mutating-requests-inflight=100".into(),
        ],
        ..PeerOptions::default()
    };
    let busy = election.server.peer(options).await?;
    let mut config = busy.config().clone();
    config.auth_info.impersonate = Some(election.namespace.clone());
    config.default_retry = false;
    let client = kube::Client::try_from(config)?;

    let leader = election.enter(Duration::from_secs(5)).await?;
    // Each round's first write has the seat for as long as the webhook does not answer. A stall of
    // this machine can cost the term or free the seat, and the round is then tried again.
    let lease = eventually("a write that times out in the queue", || async {
        let writer = leader.leads().await?.fence(client.clone());
        let seated = Api::namespaced(client.clone(), &election.namespace);
        tokio::spawn(async move { work(&seated).await });
        let call = timeout(PATIENCE, webhook.accept()).await;
        let _call = call.context("the webhook was not called")??;

        let before = election.lease().await?;
        match work(&Api::namespaced(writer, &election.namespace)).await {
            Err(kube::Error::Api(status)) if status.code == 429 => Ok(before),
            other => anyhow::bail!("{other:?}"),
        }
    })
    .await?;
    eventually("a longer Lease", || async {
        ensure!(election.lease().await?.lease_duration_seconds > lease.lease_duration_seconds);
        Ok(())
    })
    .await
}
