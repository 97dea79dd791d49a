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

use crate::pipeline;

pub const PARTS: &str = "parts.example.org/v1";

const CLIENTS: usize = 16;
const PATIENCE: Duration = Duration::from_mins(20);

/// The API server holds up each creation for 2 s while its CRD has been established for less than this.
const CRD_SETTLING_TIME: Duration = Duration::from_secs(5);

/// What each XR composes.
#[derive(Clone, Copy)]
pub struct Shape {
    pub widgets: usize,
    /// The entries in each Widget's map of tags.
    pub fields: usize,
    /// Whether three real functions compose them, and not `mode: Resources`.
    pub is_pipeline: bool,
}

impl Shape {
    pub const SMALL: Self = Self {
        widgets: 4,
        fields: 10,
        is_pipeline: false,
    };
    /// Each Widget is as large as a cloud provider's managed resource.
    pub const LARGE: Self = Self {
        fields: 400,
        ..Self::SMALL
    };

    /// Installs the API, and returns once its objects can be created at full speed.
    pub async fn platform(self, cluster: &Cluster, name: &str) -> Result<Platform> {
        let platform = Platform::scoped(name, Scope::Namespaced);
        platform.install(cluster).await?;
        cluster
            .apply(&self.composition(&platform, "silver"))
            .await?;
        let namespaced = json!({"spec": {"scope": "Namespaced"}});
        define(cluster, &merged(stand_in_crd(PARTS, "Widget"), &namespaced)).await?;
        Ok(platform)
    }

    pub fn widget(self, tier: &str) -> Value {
        let tags = (0..self.fields).map(|it| (format!("key-{it}"), json!(format!("value-{it}"))));
        let spec = json!({"value": "first", "tier": tier, "owner": "nobody", "tags": tags.collect::<Map<_, _>>()});
        json!({"apiVersion": PARTS, "kind": "Widget", "spec": spec})
    }

    pub fn composition(self, platform: &Platform, tier: &str) -> Value {
        let template = |number| {
            let format = json!({"type": "Format", "fmt": format!("%s-{number}")});
            json!({
                "name": format!("part-{number}"),
                "base": self.widget(tier),
                "patches": [
                    {"type": "FromCompositeFieldPath", "fromFieldPath": "spec.value", "toFieldPath": "spec.value"},
                    {"type": "FromCompositeFieldPath", "fromFieldPath": "metadata.name", "toFieldPath": "spec.owner", "transforms": [{"type": "string", "string": format}]},
                ],
                "readinessChecks": [{"type": "None"}],
            })
        };
        let templates = (0..self.widgets).map(template);
        if self.is_pipeline {
            platform.pipeline("main", pipeline::steps(&templates.collect()))
        } else {
            platform.composition("main", templates)
        }
    }
}

/// Applies a CRD, and returns once its objects can be created at full speed.
pub async fn define(cluster: &Cluster, crd: &Value) -> Result<()> {
    let crd = cluster.apply(crd).await?;
    (cluster.until_condition(&crd, "Established", "True/InitialNamesAccepted")).await?;
    tokio::time::sleep(CRD_SETTLING_TIME).await;
    Ok(())
}

/// The XRs `app-0` and so on of one API, in its own namespace.
pub struct Apps<'a> {
    pub cluster: &'a Cluster,
    pub platform: &'a Platform,
    pub shape: Shape,
    pub count: usize,
}

impl Apps<'_> {
    /// Creates them, and waits until all are ready.
    pub async fn create(&self) -> Result<()> {
        let Self {
            cluster,
            platform,
            count,
            ..
        } = *self;
        let submit = async |number| {
            let composite = platform.composite(&format!("app-{number}"), json!({"value": "first"}));
            cluster.create(&composite, "").await
        };
        let all = Objects::of(
            cluster,
            &platform.api_version(),
            "XApp",
            platform.namespace(),
        );
        tokio::try_join!(in_parallel(count, submit), all.until_ready(count)).map(drop)
    }

    /// Edits their Composition, and waits until that has reached every Widget.
    pub async fn move_to(&self, tier: &str) -> Result<()> {
        (self
            .cluster
            .apply(&self.shape.composition(self.platform, tier)))
        .await?;
        let widgets = Objects::of(self.cluster, PARTS, "Widget", self.platform.namespace());
        (widgets.until(self.count * self.shape.widgets, |it| {
            it["spec"]["tier"] == tier
        }))
        .await
    }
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
