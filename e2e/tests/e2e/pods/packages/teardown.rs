//! The order of a teardown, with a real provider's finalizers.

use anyhow::{Context, Result};
use crossplane_e2e::{Platform, Release, pkg};
use serde_json::json;

use super::{nop_template, push_real, uninstall};
use crate::lifecycle::order::{LEVELS, chained, ensure_gone_in_order, levels_of};
use crate::support::{READY, needed};

#[tokio::test]
#[ignore = "needs a cluster that runs pods, CLUSTER_REGISTRY and REAL_PACKAGES"]
async fn the_real_provider_nop_tears_three_levels_down_in_order() -> Result<()> {
    let registry = needed("CLUSTER_REGISTRY")?;
    let release = Release::acquire().await?;
    release.install(&["replicas=1"]).await?;
    let provider = pkg("Provider", "provider-nop");
    let source = format!("{registry}/ordered/nop");
    let [reference, _] = push_real(&provider.name, &source).await?;
    release
        .install_package(&provider, &reference, json!({}))
        .await?;
    release.until_healthy(&provider).await?;

    let platform = Platform::new("levels");
    platform.install(&release).await?;
    // The garbage collector learns of new kinds late. Only once it has can it end this deletion.
    let probe = release
        .apply(&platform.composite("probe", json!({})))
        .await?;
    release
        .delete_with(&probe, &json!({"propagationPolicy": "Foreground"}))
        .await?;
    release.until_gone(&probe).await?;

    release
        .apply(&platform.composition("main", chained(LEVELS.map(nop_template))))
        .await?;
    for cascade in ["Background", "Foreground"] {
        let xr = release
            .apply(&platform.composite(&cascade.to_lowercase(), json!({})))
            .await?;
        release.until_condition(&xr, "Ready", READY).await?;
        let resources = levels_of(&release, &xr).await?;
        let options = json!({"propagationPolicy": cascade});
        ensure_gone_in_order(&release, &resources, release.delete_with(&xr, &options))
            .await
            .context(cascade)?;
        release.until_gone(&xr).await?;
    }
    uninstall(&release, &[&provider]).await
}
