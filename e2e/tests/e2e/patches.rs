//! Patches, in a preview and in the cluster alike.

use anyhow::Result;
use crossplane_e2e::{ObjectExt, Platform, binary, run, shared};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::support::READY;

#[tokio::test]
async fn a_null_in_a_base_is_patched_as_if_it_were_absent() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("nulls"));
    let mut template = platform.config_map("settings");
    template["base"] =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": null, "data": null});
    let documents = [
        platform.xrd(),
        platform.composition("main", [template]),
        platform.composite("shop", json!({"value": "patched"})),
    ];
    let file = NamedTempFile::new()?;
    std::fs::write(&file, json!(documents).to_string())?;
    let (program, path) = (binary()?.to_string_lossy(), file.path().to_string_lossy());
    let rendered = run(&program, &["core", "render", &path]).await?;
    assert!(
        rendered.contains("kind: ConfigMap") && rendered.contains("namespace: nulls"),
        "{rendered}"
    );

    let [_, composition, xr] = &documents;
    platform.install(&cluster).await?;
    cluster.create(composition, "").await?;
    let xr = cluster.apply(xr).await?;
    cluster.until_condition(&xr, "Ready", READY).await?;
    let settings = cluster.composed(&xr, "settings").await?;
    assert_eq!(cluster.get(&settings).await?.text("/data/value"), "patched");
    Ok(())
}
