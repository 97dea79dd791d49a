//! Revisions that are named as upstream names them from v2.4 on.

use anyhow::Result;
use crossplane_e2e::{Local, Package, Ref, crd, pkg};
use crossplane_testkit::Registry;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::object;

const PAUSED: &str = "crossplane.io/paused";

fn named(package: &Ref, digest: &str, generation: i64) -> Ref {
    let hex = digest.trim_start_matches("sha256:");
    let hash = hex::encode(Sha256::digest(format!("{hex}|{generation}")));
    pkg(
        &format!("{}Revision", package.kind),
        &format!("{}-{}", package.name, &hash[..12]),
    )
}

/// The form of names is the whole cluster's, so this test has a control plane of its own.
#[tokio::test]
async fn such_a_revision_stands_and_later_ones_are_named_alike() -> Result<()> {
    let (local, registry) = (Local::start(&[]).await?, Registry::start().await?);
    let (cluster, address) = (local.cluster().await?, registry.address());
    let (provider, pots) = (
        pkg("Provider", "pots"),
        Package::new("Provider").with([crd("example.org", "Pot")]),
    );
    let (first, digest) = (
        pots.push(&address, "acme/pots:v1").await?,
        pots.image("acme/pots:v1").digest(),
    );

    // Upstream made the revision when the Provider was in a generation that a restore has forgotten.
    let paused = json!({"metadata": {"annotations": {PAUSED: "true"}}, "spec": {"package": first, "packagePullPolicy": "Always"}});
    cluster.apply(&object(&provider, paused)).await?;
    let revision = named(&provider, &digest, 7);
    let metadata = json!({"labels": {"pkg.crossplane.io/package": "pots"}});
    let spec = json!({"desiredState": "Active", "image": first, "revision": 1});
    cluster
        .apply(&object(
            &revision,
            json!({"metadata": metadata, "spec": spec}),
        ))
        .await?;
    cluster
        .patch(
            &provider,
            json!({"metadata": {"annotations": {PAUSED: null}}}),
        )
        .await?;
    assert_eq!(cluster.until_established(&provider).await?, revision);
    assert_eq!(
        cluster.get(&revision).await?["metadata"]["annotations"]["pkg.crossplane.io/digest"],
        digest
    );

    // An edit that leaves the image alone restarts nothing, and a tag that moves changes nothing.
    cluster
        .patch(
            &provider,
            json!({"spec": {"packagePullPolicy": "IfNotPresent"}}),
        )
        .await?;
    assert_eq!(cluster.until_established(&provider).await?, revision);
    Package::new("Provider")
        .push(&address, "acme/pots:v1")
        .await?;
    cluster
        .patch(&provider, json!({"spec": {"revisionHistoryLimit": 2}}))
        .await?;
    assert_eq!(cluster.until_established(&provider).await?, revision);

    // Nor does another reference to the same image.
    let by_digest = format!("{address}/acme/pots@{digest}");
    cluster
        .patch(&provider, json!({"spec": {"package": by_digest}}))
        .await?;
    cluster
        .until_field(&provider, "/status/currentIdentifier", by_digest)
        .await?;
    assert_eq!(cluster.until_established(&provider).await?, revision);

    let second = pots.push(&address, "acme/pots:v2").await?;
    let edited = cluster
        .patch(&provider, json!({"spec": {"package": second}}))
        .await?;
    assert_eq!(edited["metadata"]["generation"], 5);
    let expected = named(&provider, &pots.image("acme/pots:v2").digest(), 5);
    assert_eq!(cluster.until_established(&provider).await?, expected);

    let (function, empty) = (pkg("Function", "other"), Package::new("Function"));
    let reference = empty.push(&address, "acme/other:v1").await?;
    cluster
        .install_package(&function, &reference, json!({}))
        .await?;
    let expected = named(&function, &empty.image("acme/other:v1").digest(), 1);
    assert_eq!(cluster.until_established(&function).await?, expected);
    Ok(())
}
