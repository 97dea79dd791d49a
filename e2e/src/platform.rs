//! A small platform API for a test to call its own.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{Cluster, ObjectExt, Ref};

/// Where an XRD's composite resources live.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Scope {
    /// Outside namespaces, with claims. This is all that the v1 API knew.
    LegacyCluster,
    Cluster,
    Namespaced,
}

/// Builds the objects of one API: the XR `XApp` and, in the legacy scope, its claim `App`.
///
/// The API group, the namespace and the Compositions' names all derive from one name, so tests
/// with different names can share a cluster.
#[derive(Clone, Debug)]
pub struct Platform {
    name: String,
    scope: Scope,
}

impl Platform {
    /// An API in the legacy scope.
    pub fn new(name: &str) -> Self {
        Self::scoped(name, Scope::LegacyCluster)
    }

    /// An API in any scope.
    pub fn scoped(name: &str, scope: Scope) -> Self {
        Self {
            name: name.to_owned(),
            scope,
        }
    }

    /// The namespace of its claims and its ConfigMaps.
    pub fn namespace(&self) -> &str {
        &self.name
    }

    pub fn group(&self) -> String {
        format!("{}.example.org", self.name)
    }

    pub fn api_version(&self) -> String {
        format!("{}/v1", self.group())
    }

    /// Creates the namespace and the XRD, and waits until the XRD's controllers run.
    pub async fn install(&self, cluster: &Cluster) -> Result<Ref> {
        self.install_with(cluster, &json!({})).await
    }

    /// Like [`Self::install`], with `spec` merged into the XRD's.
    pub async fn install_with(&self, cluster: &Cluster, spec: &Value) -> Result<Ref> {
        cluster
            .apply(
                &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}}),
            )
            .await?;
        let xrd = cluster
            .apply(&merged(self.xrd(), &json!({ "spec": spec })))
            .await?;
        cluster
            .until_condition(&xrd, "Established", "True/WatchingCompositeResource")
            .await?;
        if self.scope == Scope::LegacyCluster {
            cluster
                .until_condition(&xrd, "Offered", "True/WatchingCompositeResourceClaim")
                .await?;
        }
        Ok(xrd)
    }

    /// The XRD. Its `spec` and `status` each have the strings `value` and `note`.
    pub fn xrd(&self) -> Value {
        let fields = json!({"type": "object", "properties": {"value": {"type": "string"}, "note": {"type": "string"}}});
        let schema = json!({"type": "object", "properties": {"spec": fields, "status": fields}});
        let xrd = json!({
            "kind": "CompositeResourceDefinition",
            "metadata": {"name": format!("xapps.{}", self.group())},
            "spec": {
                "group": self.group(),
                "names": {"kind": "XApp", "plural": "xapps"},
                "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}],
            },
        });
        let (version, spec) = match self.scope {
            Scope::LegacyCluster => (
                "v1",
                json!({"claimNames": {"kind": "App", "plural": "apps"}}),
            ),
            Scope::Cluster => ("v2", json!({"scope": "Cluster"})),
            Scope::Namespaced => ("v2", json!({"scope": "Namespaced"})),
        };
        merged(
            xrd,
            &json!({"apiVersion": format!("apiextensions.crossplane.io/{version}"), "spec": spec}),
        )
    }

    /// A Composition in Resources mode, named `<platform>-<name>`.
    pub fn composition(&self, name: &str, templates: impl IntoIterator<Item = Value>) -> Value {
        json!({
            "apiVersion": "apiextensions.crossplane.io/v1",
            "kind": "Composition",
            "metadata": {"name": format!("{}-{name}", self.name)},
            "spec": {
                "compositeTypeRef": {"apiVersion": self.api_version(), "kind": "XApp"},
                "mode": "Resources",
                "resources": Value::from_iter(templates),
            },
        })
    }

    /// A Composition that is a pipeline, named as [`Self::composition`] does.
    pub fn pipeline(&self, name: &str, steps: impl IntoIterator<Item = Value>) -> Value {
        let spec =
            json!({"mode": "Pipeline", "resources": null, "pipeline": Value::from_iter(steps)});
        merged(self.composition(name, []), &json!({ "spec": spec }))
    }

    /// A template for a ConfigMap that is ready at once, and has the XR's `spec.value` in `data.value`.
    pub fn config_map(&self, name: &str) -> Value {
        // A namespace in `base` is ignored; only a patch can set one.
        let namespace = json!({
            "fromFieldPath": "kind",
            "toFieldPath": "metadata.namespace",
            "transforms": [{"type": "map", "map": {"XApp": self.name}}],
        });
        let mut patches = vec![json!({"fromFieldPath": "spec.value", "toFieldPath": "data.value"})];
        if self.scope != Scope::Namespaced {
            patches.push(namespace);
        }
        json!({
            "name": name,
            "base": {"apiVersion": "v1", "kind": "ConfigMap", "data": {"template": name}},
            "patches": patches,
            "readinessChecks": [{"type": "None"}],
        })
    }

    pub fn composite(&self, name: &str, spec: Value) -> Value {
        self.object("XApp", name, self.scope == Scope::Namespaced, spec)
    }

    pub fn claim(&self, name: &str, spec: Value) -> Value {
        self.object("App", name, true, spec)
    }

    /// The ConfigMaps that were composed in its namespace.
    pub async fn config_maps(&self, cluster: &Cluster) -> Result<Vec<Value>> {
        let mut all = cluster.list("v1", "ConfigMap").await?;
        all.retain(|map| {
            map["metadata"]["namespace"] == self.name && map["data"]["template"].is_string()
        });
        Ok(all)
    }

    /// Installs it with `count` ready XRs of these ConfigMaps, and returns one XR with its resources.
    pub async fn populate(
        &self,
        cluster: &Cluster,
        count: usize,
        templates: &[&str],
    ) -> Result<(Ref, Vec<Ref>)> {
        self.install(cluster).await?;
        let config_maps = templates.iter().map(|name| self.config_map(name));
        cluster
            .apply(&self.composition("main", config_maps))
            .await?;
        let mut composites = Vec::new();
        for number in 0..count {
            let composite = self.composite(&format!("app-{number}"), json!({"value": "first"}));
            composites.push(cluster.apply(&composite).await?);
        }
        for composite in &composites {
            cluster
                .until_condition(composite, "Ready", "True/Available")
                .await?;
        }
        let composite = composites.swap_remove(count / 2);
        let resources = cluster.get(&composite).await?.resource_refs();
        Ok((composite, resources))
    }

    fn object(&self, kind: &str, name: &str, namespaced: bool, spec: Value) -> Value {
        let mut object =
            json!({"apiVersion": self.api_version(), "kind": kind, "metadata": {"name": name}});
        object["spec"] = spec;
        if namespaced {
            object["metadata"]["namespace"] = self.namespace().into();
        }
        object
    }
}

impl Cluster {
    /// Sets an XR's value, and returns as soon as its ConfigMaps have it.
    pub async fn edit_through(
        &self,
        composite: &Ref,
        resources: &[Ref],
        value: &str,
    ) -> Result<()> {
        self.patch(composite, json!({"spec": {"value": value}}))
            .await?;
        for resource in resources {
            while self.get(resource).await?["data"]["value"] != value {
                tokio::time::sleep(std::time::Duration::from_millis(10)).await;
            }
        }
        Ok(())
    }
}

/// `object` with a JSON merge patch applied.
pub fn merged(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

/// A cluster-scoped CRD that accepts anything, to stand in for a provider's.
pub fn stand_in_crd(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
