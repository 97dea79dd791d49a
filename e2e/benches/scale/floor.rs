//! The time that the API server alone needs: for a client that does no thinking to make the fewest
//! writes that could serve.

use std::time::{Duration, Instant};

use anyhow::Result;
use crossplane_e2e::{Ref, merged};
use serde_json::{Value, json};

use crate::meter::Stand;
use crate::workload::{Objects, PARTS, Shape, define, in_parallel};

/// The XRs' CRD is a copy in this group, which core does not watch.
const GROUP: &str = "floor.example.org";

pub struct Floor {
    /// Each XR, its references, each resource and its status.
    pub creating: Duration,
    /// Each XR's revision, one field of each resource and its status.
    pub editing: Duration,
}

pub async fn measure(shape: Shape, count: usize) -> Result<Floor> {
    let stand = Stand::start(&[]).await?;
    let (cluster, api_version) = (&stand.cluster, format!("{GROUP}/v1"));
    let original = shape.platform(cluster, "floor-of").await?;
    let name = format!("xapps.{}", original.group());
    let crd = Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name);
    let spec = merged(
        cluster.get(&crd).await?["spec"].take(),
        &json!({"group": GROUP}),
    );
    let metadata = json!({"name": format!("xapps.{GROUP}")});
    define(cluster, &json!({"apiVersion": crd.api_version, "kind": crd.kind, "metadata": metadata, "spec": spec})).await?;

    let composite = |number| {
        let composite = original.composite(&format!("app-{number}"), json!({"value": "first"}));
        merged(composite, &json!({"apiVersion": api_version}))
    };
    let names = |number| (0..shape.widgets).map(move |part| format!("app-{number}-{part}"));
    let create = async |number| {
        let target = Ref::of(&cluster.create(&composite(number), "").await?)?;
        let references =
            names(number).map(|name| json!({"apiVersion": PARTS, "kind": "Widget", "name": name}));
        let references = json!({"resourceRefs": references.collect::<Vec<_>>()});
        (cluster.patch(&target, json!({"spec": {"crossplane": references}}))).await?;
        for name in names(number) {
            let metadata = json!({"metadata": {"namespace": original.namespace(), "name": name}});
            (cluster.create(&merged(shape.widget("silver"), &metadata), "")).await?;
        }
        cluster.patch_status(&target, status("Created")).await
    };
    let edit = async |number| {
        let target = Ref::of(&composite(number))?;
        let revision = json!({"compositionRevisionRef": {"name": "next"}});
        (cluster.patch(&target, json!({"spec": {"crossplane": revision}}))).await?;
        for name in names(number) {
            let widget = Ref::new(PARTS, "Widget", &name).within(original.namespace());
            (cluster.patch(&widget, json!({"spec": {"tier": "gold"}}))).await?;
        }
        cluster.patch_status(&target, status("Edited")).await
    };

    // The benchmark watches here too, as it does when core writes.
    let composites = Objects::of(cluster, &api_version, "XApp", original.namespace());
    let widgets = Objects::of(cluster, PARTS, "Widget", original.namespace());
    let started = Instant::now();
    tokio::try_join!(in_parallel(count, create), composites.until_ready(count))?;
    let (creating, started) = (started.elapsed(), Instant::now());
    let edited = widgets.until(count * shape.widgets, |it| it["spec"]["tier"] == "gold");
    tokio::try_join!(in_parallel(count, edit), edited)?;
    Ok(Floor {
        creating,
        editing: started.elapsed(),
    })
}

fn status(reason: &str) -> Value {
    let conditions = ["Synced", "Ready"].map(|it| {
        json!({"type": it, "status": "True", "reason": reason, "lastTransitionTime": "2026-01-01T00:00:00Z"})
    });
    json!({"conditions": conditions})
}
