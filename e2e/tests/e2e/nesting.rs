//! Objects that are nested deeper than core can read.

use anyhow::Result;
use crossplane_e2e::{ObjectExt, Platform, Scope, shared};
use crossplane_testkit::eventually;
use serde_json::json;

use crate::support::{READY, compose_config_maps};

/// The tests' own client cannot parse such an object either, so these requests give text.
async fn send(client: &kube::Client, method: &str, path: &str, body: String) -> Result<String> {
    let request = http::Request::builder().method(method).uri(path);
    let request = match method {
        "PATCH" => request.header("content-type", "application/merge-patch+json"),
        _ => request,
    };
    Ok(client
        .request_text(request.body(body.into_bytes())?)
        .await?)
}

#[tokio::test]
async fn a_deep_xr_or_claim_says_so_and_can_be_deleted() -> Result<()> {
    let cluster = shared().await?;
    let platform = Platform::scoped("nesting", Scope::LegacyCluster);
    platform.install(&cluster).await?;
    let mut xrd = platform.xrd();
    xrd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["free"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.apply(&xrd).await?;
    compose_config_maps(&cluster, &platform, &["a"]).await?;
    let nested = format!("{}1{}", r#"{"a":"#.repeat(400), "}".repeat(400));
    let (client, spec) = (cluster.client(), json!({"value": "1"}));

    // The object that is deleted, and where the deep one is: the last is a claim's XR.
    for (object, collection) in [
        (platform.composite("xr", spec.clone()), "xapps"),
        (
            platform.claim("claim", spec.clone()),
            "namespaces/nesting/apps",
        ),
        (platform.claim("shallow", spec), "xapps"),
    ] {
        let target = cluster.apply(&object).await?;
        let ready = cluster.until_condition(&target, "Ready", READY).await?;
        let name = match ready.text("/spec/resourceRef/name") {
            xr if collection == "xapps" && !xr.is_empty() => xr,
            _ => &target.name,
        };
        let root = format!("/apis/{}", platform.api_version());
        let path = format!("{root}/{collection}/{name}");
        eventually("the depth to be reported", || async {
            let edit = format!(r#"{{"spec":{{"free":{nested}}}}}"#);
            let stored = send(client, "PATCH", &path, edit).await?;
            anyhow::ensure!(stored.contains("nested deeper than the limit"));
            Ok(())
        })
        .await?;

        if name == target.name {
            send(client, "DELETE", &path, String::new()).await?;
        } else {
            cluster.delete(&target).await?;
        }
        cluster.until_gone(&target).await?;
        for resource in ready.resource_refs() {
            cluster.until_gone(&resource).await?;
        }
    }
    Ok(())
}
