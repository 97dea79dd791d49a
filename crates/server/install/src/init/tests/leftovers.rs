//! Init in a cluster where other releases have left their versions and fields.

use anyhow::{Context, Result, ensure};
use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_runtime::{Key, Kind, Scope};
use crossplane_testkit::{ApiServer, Fault, Proxy, eventually};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::settings;
use crate::init::{Objects, Webhooks, crds, run};

const FUNCTIONS: &str = "functions.pkg.crossplane.io";

fn functions(version: &str) -> Kind {
    let group = "pkg.crossplane.io";
    Kind::new(group, version, "Function", "functions", Scope::Cluster)
}

/// Installs a CRD of Functions that has only this version and takes any field, and stores three. The
/// loss of the version and of unknown fields is allowed.
async fn leave_functions(objects: &Objects, version: &str) -> Result<Vec<Value>> {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let consent = json!({ALLOW_REMOVAL: format!("{version},spec[*]")});
    let crd = json!({"spec": {
        "group": "pkg.crossplane.io", "scope": "Cluster", "names": {"kind": "Function", "plural": "functions"},
        "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
    }});
    objects
        .create_if_absent(&crds::kind(), FUNCTIONS, crd)
        .await?;
    let annotate = |crd: &Value| {
        let mut crd = crd.clone();
        crd["metadata"]["annotations"] = consent.clone();
        Ok(Some(crd))
    };
    objects
        .create_or_update(&crds::kind(), &Key::cluster(FUNCTIONS), annotate)
        .await?;
    let kind = functions(version);
    for name in ["a", "b", "c"] {
        eventually("the kind to be served", || async {
            let fields =
                json!({"spec": {"package": format!("example.org/{name}:v1"), "unheardOf": true}});
            Ok(objects.create_if_absent(&kind, name, fields).await?)
        })
        .await?;
    }
    Ok(objects.reader.list(&kind, "").await?)
}

async fn crd(objects: &Objects) -> Result<Value> {
    Ok(objects
        .require(crds::kind(), Key::cluster(FUNCTIONS))
        .await?)
}

async fn ensure_stored_anew(objects: &Objects, before: &[Value]) -> Result<()> {
    assert_eq!(
        crd(objects).await?["status"]["storedVersions"],
        json!(["v1"])
    );
    for old in before {
        let new: Value = objects.require(functions("v1"), Key::of(old)).await?;
        for pointer in ["/metadata/uid", "/spec/package"] {
            assert_eq!(new.pointer(pointer), old.pointer(pointer));
        }
        let version = |it: &Value| it["metadata"]["resourceVersion"].clone();
        assert_ne!(version(&new), version(old));
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_old_stored_version_is_migrated_by_three_inits_at_once() -> Result<()> {
    let server = ApiServer::start().await?;
    let (client, objects) = (server.client()?, Objects::new(server.client()?));
    let before = leave_functions(&objects, "v1beta1").await?;

    let settings = settings(&server.namespace().await?, Webhooks::Off);
    try_join_all((0..3).map(|_| run(client.clone(), &settings))).await?;
    ensure_stored_anew(&objects, &before).await
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_unknown_version_that_may_go_stays_until_nothing_is_stored_in_it() -> Result<()> {
    let server = ApiServer::start().await?;
    let objects = Objects::new(server.client()?);
    let before = leave_functions(&objects, "v1alpha7").await?;
    let settings = settings(&server.namespace().await?, Webhooks::Off);
    let versions = async || {
        let crd = crd(&objects).await?;
        let versions = crd["spec"]["versions"].as_array().context("no versions")?;
        anyhow::Ok(
            versions
                .iter()
                .map(|it| it["name"].clone())
                .collect::<Value>(),
        )
    };

    let proxy = Proxy::start(server.config()).await?;
    let refusal = proxy.inject(Fault::Refuse(403), |request| {
        request.is_write() && request.path().ends_with("/functions/b")
    });
    run(proxy.client()?, &settings).await?;
    ensure!(!refusal.victims().is_empty());
    let stored = &crd(&objects).await?["status"]["storedVersions"];
    assert_eq!(*stored, json!(["v1alpha7", "v1"]));
    assert_eq!(versions().await?, json!(["v1", "v1beta1", "v1alpha7"]));

    run(server.client()?, &settings).await?;
    ensure_stored_anew(&objects, &before).await?;

    run(server.client()?, &settings).await?;
    assert_eq!(versions().await?, json!(["v1", "v1beta1"]));
    let after: Vec<Value> = objects.reader.list(&functions("v1"), "").await?;
    assert_eq!(after.len(), before.len());
    Ok(())
}
