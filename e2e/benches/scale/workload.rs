//! An API whose XRs compose Widgets, which stand in for managed resources. No provider runs.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use crossplane_e2e::{Cluster, ObjectExt, Platform, Scope, merged, stand_in_crd};
use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ResourceExt};
use kube_runtime::{WatchStreamExt, watcher};
use serde_json::{Map, Value, json};

pub const PARTS: &str = "parts.example.org/v1";

const CLIENTS: usize = 16;
const PATIENCE: Duration = Duration::from_mins(20);

pub async fn platform(cluster: &Cluster, name: &str, widgets: usize) -> Result<Platform> {
    let namespaced = json!({"spec": {"scope": "Namespaced"}});
    let crd = merged(stand_in_crd(PARTS, "Widget"), &namespaced);
    let crd = cluster.apply(&crd).await?;
    (cluster.until_condition(&crd, "Established", "True/InitialNamesAccepted")).await?;
    let platform = Platform::scoped(name, Scope::Namespaced);
    platform.install(cluster).await?;
    (cluster.apply(&composition(&platform, widgets, "silver"))).await?;
    Ok(platform)
}

pub fn widget(tier: &str) -> Value {
    let tags = (0..10).map(|it| (format!("key-{it}"), json!(format!("value-{it}"))));
    let spec = json!({"value": "first", "tier": tier, "owner": "nobody", "tags": tags.collect::<Map<_, _>>()});
    json!({"apiVersion": PARTS, "kind": "Widget", "spec": spec})
}

pub fn composition(platform: &Platform, widgets: usize, tier: &str) -> Value {
    let template = |number| {
        let format = json!({"type": "Format", "fmt": format!("%s-{number}")});
        json!({
            "name": format!("part-{number}"),
            "base": widget(tier),
            "patches": [
                {"fromFieldPath": "spec.value", "toFieldPath": "spec.value"},
                {"fromFieldPath": "metadata.name", "toFieldPath": "spec.owner", "transforms": [{"type": "string", "string": format}]},
            ],
            "readinessChecks": [{"type": "None"}],
        })
    };
    platform.composition("main", (0..widgets).map(template))
}

/// Does something `count` times, as several clients would.
pub async fn in_parallel<T, F: Future<Output = Result<T>>>(
    count: usize,
    each: impl Fn(usize) -> F,
) -> Result<()> {
    let calls = stream::iter(0..count).map(each).buffer_unordered(CLIENTS);
    calls.map_ok(drop).try_collect().await
}

/// The objects of a kind in one namespace.
pub struct Objects(Api<DynamicObject>);

impl Objects {
    pub fn of(cluster: &Cluster, api_version: &str, kind: &str, namespace: &str) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or_default();
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        let client = cluster.client().clone();
        Self(Api::namespaced_with(client, namespace, &resource))
    }

    /// Watches, since asking again and again would take the API server from the work.
    pub async fn until(&self, count: usize, has_arrived: impl Fn(&Value) -> bool) -> Result<()> {
        let events = watcher(self.0.clone(), watcher::Config::default());
        let mut objects = pin!(events.applied_objects());
        let mut arrived = HashSet::new();
        let all = async {
            while arrived.len() < count {
                let object = objects.next().await.context("the watch has ended")?;
                // After an error, the watcher lists again.
                let object = object.ok().filter(|it| has_arrived(&it.data));
                arrived.extend(object.map(|it| it.name_any()));
            }
            Ok(())
        };
        tokio::time::timeout(PATIENCE, all).await?
    }

    pub async fn until_ready(&self, count: usize) -> Result<()> {
        (self.until(count, |it| it.condition("Ready")["status"] == "True")).await
    }
}
