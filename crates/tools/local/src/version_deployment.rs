//! A Deployment that only states core's version.
//!
//! Upstream's CLI reads the version off core's Deployment, so a private control plane gets one with no pods.

use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;

/// Creates the Deployment, or brings its version up to date.
pub async fn apply(
    client: kube::Client,
    namespace: &str,
    version: &str,
    field_manager: &str,
) -> kube::Result<Deployment> {
    let selector = json!({"app": "crossplane"});
    let pod = json!({"containers": [{"name": "crossplane", "image": "crossplane"}]});
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "crossplane", "labels": {"app": "crossplane", "app.kubernetes.io/version": version}},
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": selector}, "spec": pod},
        },
    });
    let parameters = PatchParams::apply(field_manager).force();
    let deployments = Api::namespaced(client, namespace);
    deployments
        .patch("crossplane", &parameters, &Patch::Apply(deployment))
        .await
}
