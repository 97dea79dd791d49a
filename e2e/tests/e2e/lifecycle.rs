//! The life of a composed resource: the brake, the marks, the order and `deletionPolicy`.
//!
//! Most cases wait for the brake or for the garbage collector, so each test runs its own side by side.

mod brake;
mod fleet;
mod marks;
pub mod order;
mod policy;

use anyhow::{Context, Result, ensure};
use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Scope, merged};
use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::support::READY;

const HELD: &str = "False/DeletionHeld";
const CASCADES: [&str; 2] = ["Background", "Foreground"];
const PENDING: &str = "/status/crossplane/pendingResources";

#[derive(Clone, Copy, Debug)]
enum Mode {
    Resources,
    Pipeline,
}

/// An installed platform, whose templates are composed in one mode. Each case has a Composition of its own.
struct Site<'a> {
    cluster: &'a Cluster,
    platform: Platform,
    mode: Mode,
    scope: Scope,
}

impl<'a> Site<'a> {
    async fn install(cluster: &'a Cluster, name: &str, mode: Mode, scope: Scope) -> Result<Self> {
        let platform = Platform::scoped(&format!("{name}-{mode:?}").to_lowercase(), scope);
        platform.install(cluster).await?;
        Ok(Self {
            cluster,
            platform,
            mode,
            scope,
        })
    }

    /// Runs `cases` in `Resources` mode with legacy XRs, and as a pipeline with XRs of this scope.
    async fn in_both_modes(
        cluster: &'a Cluster,
        name: &str,
        scope: Scope,
        cases: impl AsyncFn(&Self) -> Result<()>,
    ) -> Result<()> {
        let run = async |mode, scope| {
            let site = Self::install(cluster, name, mode, scope).await?;
            Box::pin(cases(&site))
                .await
                .with_context(|| format!("in {mode:?} mode"))
        };
        tokio::try_join!(
            run(Mode::Resources, Scope::LegacyCluster),
            run(Mode::Pipeline, scope)
        )
        .map(drop)
    }

    /// A template for a ConfigMap with these annotations.
    fn template(&self, name: &str, annotations: &[(&str, &str)]) -> Value {
        let mut template = self.platform.config_map(name);
        for (key, value) in annotations {
            template["base"]["metadata"]["annotations"][key] = json!(value);
        }
        template
    }

    fn composition(&self, name: &str, templates: &[Value]) -> Value {
        match self.mode {
            Mode::Resources => self.platform.composition(name, templates.to_vec()),
            Mode::Pipeline => {
                let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": templates});
                let function = json!({"name": "function-patch-and-transform"});
                let step = json!({"step": "compose", "functionRef": function, "input": input});
                self.platform.pipeline(name, [step])
            }
        }
    }

    /// Creates or edits a Composition.
    async fn compose(&self, name: &str, templates: &[Value]) -> Result<Ref> {
        self.cluster.apply(&self.composition(name, templates)).await
    }

    /// Like [`Self::compose`], of ConfigMaps without annotations.
    async fn compose_plain(&self, name: &str, templates: &[&str]) -> Result<Ref> {
        let templates: Vec<_> = templates.iter().map(|it| self.template(it, &[])).collect();
        self.compose(name, &templates).await
    }

    /// The spec of an XR or a claim that uses a Composition, and whose value is "1".
    fn spec(&self, composition: &str) -> Value {
        let name = format!("{}-{composition}", self.platform.namespace());
        let choice = json!({"compositionRef": {"name": name}});
        let choice = match self.scope {
            Scope::LegacyCluster => choice,
            Scope::Cluster | Scope::Namespaced => json!({"crossplane": choice}),
        };
        merged(choice, &json!({"value": "1"}))
    }

    async fn create(&self, name: &str, composition: &str) -> Result<Ref> {
        self.cluster
            .apply(&self.platform.composite(name, self.spec(composition)))
            .await
    }

    /// Creates an XR that has its Composition's name, and waits until it is ready.
    async fn ready(&self, composition: &str) -> Result<Ref> {
        let xr = self.create(composition, composition).await?;
        self.cluster.until_condition(&xr, "Ready", READY).await?;
        Ok(xr)
    }

    /// Like [`Self::ready`], for several XRs or claims that `make` builds.
    async fn several(
        &self,
        count: usize,
        composition: &str,
        make: fn(&Platform, &str, Value) -> Value,
    ) -> Result<Vec<Ref>> {
        let one = async |number| {
            let name = format!("{composition}-{number}");
            let object = make(&self.platform, &name, self.spec(composition));
            let target = self.cluster.apply(&object).await?;
            self.cluster
                .until_condition(&target, "Ready", READY)
                .await?;
            Ok(target)
        };
        try_join_all((0..count).map(one)).await
    }

    /// A template for an XR of this same kind, which gets its parent's value.
    fn nested(&self, name: &str, composition: &str) -> Value {
        json!({
            "name": name,
            "base": {"apiVersion": self.platform.api_version(), "kind": "XApp", "spec": self.spec(composition)},
            "patches": [{"fromFieldPath": "spec.value", "toFieldPath": "spec.value"}],
        })
    }

    /// Deletes an XR. In the foreground, this returns once the garbage collector has gone over its resources.
    async fn delete(&self, xr: &Ref, cascade: &str) -> Result<()> {
        let options = json!({"propagationPolicy": cascade});
        if cascade != "Foreground" {
            return self.cluster.delete_with(xr, &options).await.map(drop);
        }
        // Core does not know of this object, so only the garbage collector deletes it.
        let uid = self.cluster.get(xr).await?.uid().to_owned();
        let owner = json!({"apiVersion": xr.api_version, "kind": xr.kind, "name": xr.name, "uid": uid, "blockOwnerDeletion": true});
        let metadata = json!({"namespace": self.platform.namespace(), "name": uid, "ownerReferences": [owner]});
        let witness = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        let witness = self.cluster.apply(&witness).await?;
        self.cluster.delete_with(xr, &options).await?;
        self.cluster.until_gone(&witness).await
    }
}

async fn annotate(cluster: &Cluster, target: &Ref, key: &str, value: &str) -> Result<Value> {
    cluster
        .patch(target, json!({"metadata": {"annotations": {key: value}}}))
        .await
}

async fn consent(cluster: &Cluster, target: &Ref, names: &str) -> Result<Value> {
    annotate(cluster, target, ALLOW_REMOVAL, names).await
}

/// Gives a resource a finalizer, as its provider would, or takes that away.
async fn set_finalizer(cluster: &Cluster, resource: &Ref, is_set: bool) -> Result<Value> {
    let finalizers = is_set.then_some(["example.org/provider"]);
    cluster
        .patch(resource, json!({"metadata": {"finalizers": finalizers}}))
        .await
}

/// The resource of this name that each XR has.
async fn composed_by_each(cluster: &Cluster, xrs: &[Ref], name: &str) -> Result<Vec<Ref>> {
    try_join_all(xrs.iter().map(|xr| cluster.composed(xr, name))).await
}

async fn until_all_gone(cluster: &Cluster, targets: &[Ref]) -> Result<()> {
    try_join_all(targets.iter().map(|it| cluster.until_gone(it)))
        .await
        .map(drop)
}

/// Fails unless these exist, and their deletion has not begun.
async fn ensure_intact(cluster: &Cluster, targets: &[Ref]) -> Result<()> {
    for target in targets {
        ensure!(
            !cluster.get(target).await?.is_deleting(),
            "{target} is being deleted"
        );
    }
    Ok(())
}

/// The entry of `pendingResources` for a resource, or null.
fn pending<'a>(xr: &'a Value, name: &str) -> &'a Value {
    let mut entries = xr.items(PENDING).iter();
    entries
        .find(|it| it["resourceName"] == name)
        .unwrap_or(&Value::Null)
}

fn is_held(xr: &Value, name: &str, holder: &str) -> bool {
    let entry = pending(xr, name);
    xr.state("Synced") == HELD && entry["operation"] == "Delete" && entry["heldBy"] == holder
}

/// Waits until an XR says that a resource's deletion is held, and checks that it still has the resource.
async fn until_held(cluster: &Cluster, xr: &Ref, name: &str, holder: &str) -> Result<Value> {
    let what = format!("to have {name} held by {holder}");
    let held = cluster
        .until(xr, &what, |it| is_held(it, name, holder))
        .await?;
    let resource = cluster.get(&cluster.composed(xr, name).await?).await?;
    ensure!(
        !resource.is_deleting() && controller(&resource) == held.uid(),
        "{resource}"
    );
    Ok(held)
}

/// The UID of a resource's owner, or nothing.
fn controller(resource: &Value) -> &str {
    resource.text("/metadata/ownerReferences/0/uid")
}
