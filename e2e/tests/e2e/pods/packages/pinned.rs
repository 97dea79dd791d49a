//! Two digests of the real function, side by side.

use anyhow::Result;
use crossplane_e2e::{ObjectExt, Platform, Release, pkg, real_package};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{SYNCED, needed, set_value, until_reconciled};

#[tokio::test]
#[ignore = "needs a cluster that runs pods, CLUSTER_REGISTRY and REAL_PACKAGES"]
async fn the_real_function_runs_at_each_digest_that_a_revision_pins() -> Result<()> {
    let registry = needed("CLUSTER_REGISTRY")?;
    let image = real_package("function-patch-and-transform")?;
    let release = Release::acquire().await?;
    release
        .install(&["replicas=1", "args={--enable-pipeline-oci-references}"])
        .await?;
    let platform = Platform::new("digests");
    let xrd = platform.install(&release).await?;

    let mut composites = Vec::new();
    for tag in ["v1", "v2"] {
        let (image, reference) = (
            image.clone().with_file("version", tag.as_bytes()),
            format!("{registry}/pinned/fn:{tag}"),
        );
        image.push(&reference).await?;
        let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": [platform.config_map("settings")]});
        let step = json!({"step": "only", "function": format!("{reference}@{}", image.digest()), "input": input});
        let mut composition = platform.pipeline("main", [step]);
        composition["metadata"]["labels"] = json!({"tag": tag});
        release.apply(&composition).await?;
        let spec = json!({"value": "1", "compositionUpdatePolicy": "Automatic", "compositionRevisionSelector": {"matchLabels": {"tag": tag}}});
        let composite = release.apply(&platform.composite(tag, spec)).await?;
        until_reconciled(&release, &composite, SYNCED).await?;
        composites.push(composite);
    }
    let function = pkg("Function", "pinned-fn");
    let runs_both = |it: &Value| {
        it.items("/status/externalRevisionRefs").len() == 2
            && it.condition("Healthy")["status"] == "True"
    };
    release.until(&function, "to run both", runs_both).await?;
    for composite in &composites {
        set_value(&release, composite, "2").await?;
        let settings = release.composed(composite, "settings").await?;
        release.until_field(&settings, "/data/value", "2").await?;
        release.delete(composite).await?;
        release.until_gone(composite).await?;
    }

    let composition = crossplane_e2e::Ref::of(&platform.pipeline("main", []))?;
    eventually("its deletion", || release.delete(&composition)).await?;
    eventually("the revisions to go", || async {
        anyhow::ensure!(
            release
                .list("pkg.crossplane.io/v1", "FunctionRevision")
                .await?
                .is_empty()
        );
        Ok(())
    })
    .await?;
    release.until_gone(&function).await?;
    release.delete(&xrd).await?;
    release.until_gone(&xrd).await?;
    release.uninstall().await
}
