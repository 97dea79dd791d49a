//! Control planes that are large in another way than by their number of XRs. Each starts empty.

use anyhow::Result;
use crossplane_e2e::{Platform, Ref, Scope};
use serde_json::json;
use tokio::try_join;

use crate::meter::{HEADING, Stand};
use crate::workload::{Objects, PARTS, Shape, in_parallel};

const WIDGETS: usize = 500;
const XRDS: usize = 200;
const SECRETS: usize = 20_000;

pub async fn measure() -> Result<()> {
    println!("{HEADING}");
    one_large_composite(&Stand::start(&[]).await?).await?;
    many_definitions(&Stand::start(&[]).await?).await?;
    many_secrets(&Stand::start(&[]).await?).await?;
    println!();
    Ok(())
}

async fn one_large_composite(stand: &Stand) -> Result<()> {
    let cluster = &stand.cluster;
    let platform = Shape {
        widgets: WIDGETS,
        ..Shape::SMALL
    }
    .platform(cluster, "large")
    .await?;
    let composite = platform.composite("large", json!({"value": "first"}));
    let creation = async {
        let composite = cluster.apply(&composite).await?;
        (cluster.until_condition(&composite, "Ready", "True/Available")).await?;
        Ok(())
    };
    (stand.measure(&format!("Creating one XR of {WIDGETS} resources"), creation)).await?;

    let widgets = Objects::of(cluster, PARTS, "Widget", platform.namespace());
    let edit = async {
        let edited = json!({"spec": {"value": "second"}});
        cluster.patch(&Ref::of(&composite)?, edited).await?;
        (widgets.until(WIDGETS, |it| it["spec"]["value"] == "second")).await
    };
    stand.measure("Editing it", edit).await.map(drop)
}

async fn many_definitions(stand: &Stand) -> Result<()> {
    let cluster = &stand.cluster;
    Shape::SMALL.platform(cluster, "first").await?;
    let define = async |number| {
        let platform = Platform::scoped(&format!("api-{number}"), Scope::Namespaced);
        let composition = Shape::SMALL.composition(&platform, "silver");
        try_join!(platform.install(cluster), cluster.apply(&composition))?;
        let composite = platform.composite("only", json!({"value": "first"}));
        let composite = cluster.apply(&composite).await?;
        (cluster.until_condition(&composite, "Ready", "True/Available")).await
    };
    let what = format!("Creating {XRDS} XRDs, each with a Composition and an XR");
    (stand.measure(&what, in_parallel(XRDS, define)).await).map(drop)
}

async fn many_secrets(stand: &Stand) -> Result<()> {
    let create = async |number| {
        let metadata = json!({"namespace": "default", "name": format!("other-{number}")});
        let data = json!({"key": "x".repeat(2048)});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data});
        stand.cluster.create(&secret, "").await
    };
    let what = format!("Others create {SECRETS} Secrets of 2 KiB");
    (stand.measure(&what, in_parallel(SECRETS, create)).await).map(drop)
}
