//! What a team runs on upstream, and how to tell that a change of core has not disturbed it.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Cluster, NAMESPACE, ObjectExt, Ref, parse_yaml, pkg};
use serde_json::{Value, json};

use crate::support::{READY, SYNCED, set_value};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/takeover");
pub const V1_20: &str = "v1.20.11";
pub const V2_3: &str = "v2.3.4";
/// Built from upstream's commit 2d040d2, which is two weeks older than the tag.
pub const V2_4: &str = "v2.4.0";
pub const NOP: &str = "nop.crossplane.io/v1alpha1";

const EXTENSIONS: &str = "apiextensions.crossplane.io/v1";
const ESTATE: &str = "estate.example.org/v1";
const PACKAGES: &str = "pkg.crossplane.io/v1";

/// The kinds of the estate's objects. An owner comes before what it owns.
const KINDS: [(&str, &str); 19] = [
    (PACKAGES, "Provider"),
    (PACKAGES, "Function"),
    (PACKAGES, "ProviderRevision"),
    (PACKAGES, "FunctionRevision"),
    ("pkg.crossplane.io/v1beta1", "Lock"),
    ("v1", "ServiceAccount"),
    ("v1", "Service"),
    ("apps/v1", "Deployment"),
    (EXTENSIONS, "CompositeResourceDefinition"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    (EXTENSIONS, "Composition"),
    (EXTENSIONS, "CompositionRevision"),
    (ESTATE, "Database"),
    (ESTATE, "XDatabase"),
    (ESTATE, "Site"),
    (NOP, "NopResource"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("apiextensions.crossplane.io/v1beta1", "Usage"),
];

pub fn packages() -> [Ref; 2] {
    [
        pkg("Provider", "provider-nop"),
        pkg("Function", "function-patch-and-transform"),
    ]
}

pub fn precious() -> Ref {
    Ref::new(NOP, "NopResource", "precious")
}

/// The objects that a team applies to one release.
pub struct Estate {
    pub release: &'static str,
    pub manifests: Vec<Value>,
}

impl Estate {
    pub fn on(release: &'static str) -> Result<Self> {
        let read = |name| parse_yaml(&fs::read_to_string(format!("{FOLDER}/{name}.yaml"))?);
        let (major, _) = release.split_once('.').unwrap_or_default();
        let manifests = [read("both")?, read(major)?].concat();
        Ok(Self { release, manifests })
    }

    /// Edits each claim and XR, and waits until its canary has followed and all is well.
    pub async fn until_working(&self, cluster: &Cluster, value: &str) -> Result<()> {
        for manifest in (self.manifests.iter()).filter(|it| it["apiVersion"] == ESTATE) {
            let top = Ref::of(manifest)?;
            set_value(cluster, &top, value).await?;
            let (composite, field) = if top.kind == "Database" {
                let secret = Ref::new("v1", "Secret", &top.name).within("default");
                let is_filled = |it: &Value| it.secret("endpoint").is_some();
                cluster.until(&secret, "to be filled", is_filled).await?;
                let composite = cluster.composite_of(&top).await?;
                (composite, "/spec/forProvider/fields/value")
            } else {
                (top.clone(), "/data/value")
            };
            let canary = cluster.composed(&composite, "canary").await?;
            cluster.until_field(&canary, field, value).await?;
            for target in [&composite, &top] {
                cluster.until_condition(target, "Synced", SYNCED).await?;
                cluster.until_condition(target, "Ready", READY).await?;
            }
        }
        for package in packages() {
            let is_healthy = |it: &Value| it.condition("Healthy")["status"] == "True";
            cluster.until(&package, "to be healthy", is_healthy).await?;
        }
        Ok(())
    }

    /// Takes a field that upstream applied out of the function's output, and waits until it has gone.
    pub async fn drop_a_field(&self, cluster: &Cluster) -> Result<()> {
        const FIELDS: &str = "/spec/forProvider/fields";
        let piped = (self.manifests.iter()).find(|it| it["metadata"]["name"] == "piped");
        let mut piped = piped.context("there is no such Composition")?.clone();
        let fields = json!({"engine": "postgres"});
        let base = format!("/spec/pipeline/0/input/resources/0/base{FIELDS}");
        *piped.pointer_mut(&base).context("it has no fields")? = fields.clone();
        cluster.apply(&piped).await?;

        let claim = Ref::new(ESTATE, "Database", "orders").within("default");
        let composite = cluster.composite_of(&claim).await?;
        let instance = cluster.composed(&composite, "instance").await?;
        cluster.until_field(&instance, FIELDS, fields).await?;
        Ok(())
    }
}

/// All that the estate has come to consist of.
pub async fn objects(cluster: &Cluster) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for (api_version, kind) in KINDS {
        all.extend(cluster.list(api_version, kind).await?);
    }
    all.retain(|it| match it.text("/kind") {
        "CustomResourceDefinition" => it["spec"]["group"] == "estate.example.org",
        "ServiceAccount" | "Service" | "Deployment" | "ConfigMap" | "Secret" => {
            !it.items("/metadata/ownerReferences").is_empty()
        }
        _ => true,
    });
    Ok(all)
}

/// What must stay as it is, for each object.
pub struct Identities(BTreeMap<Ref, Value>);

impl Identities {
    pub async fn of(cluster: &Cluster) -> Result<Self> {
        let mut all = objects(cluster).await?;
        let pods = cluster.list("v1", "Pod").await?.into_iter();
        all.extend(
            pods.filter(|it| it["metadata"]["labels"]["pkg.crossplane.io/revision"].is_string()),
        );
        all.push(cluster.get(&Ref::own_secret("crossplane-root-ca")).await?);
        let entries = all.iter().map(|it| Ok((Ref::of(it)?, identity(it))));
        Ok(Self(entries.collect::<Result<_>>()?))
    }

    /// Fails, naming each object that has come, gone or changed.
    pub async fn ensure_kept(&self, cluster: &Cluster, during: &str) -> Result<()> {
        let (before, after) = (&self.0, Self::of(cluster).await?.0);
        let mut disturbed = BTreeMap::new();
        for target in before.keys().chain(after.keys()) {
            let (was, is) = (before.get(target), after.get(target));
            if was != is {
                let [was, is] = [was, is].map(|it| it.cloned().unwrap_or_default());
                disturbed.insert(target.to_string(), json_patch::diff(&was, &is));
            }
        }
        ensure!(
            disturbed.is_empty(),
            "{during} disturbed {:#}",
            json!(disturbed)
        );
        Ok(())
    }
}

fn identity(object: &Value) -> Value {
    let template = &object["metadata"]["annotations"]["crossplane.io/composition-resource-name"];
    let content = match object.text("/kind") {
        _ if template == "canary" => Value::Null,
        "NopResource" | "Deployment" => json!([object["metadata"]["generation"], object["spec"]]),
        "Service" => object["spec"].clone(),
        "Secret" | "ConfigMap" => object["data"].clone(),
        "CompositionRevision" | "ProviderRevision" | "FunctionRevision" => {
            json!([object["spec"]["revision"], object["spec"]["desiredState"]])
        }
        "XDatabase" | "Site" => {
            let machinery = object.machinery();
            json!([
                machinery["resourceRefs"],
                machinery["compositionRevisionRef"]
            ])
        }
        "Pod" => object["status"]["containerStatuses"][0]["restartCount"].clone(),
        _ => Value::Null,
    };
    json!({"uid": object.uid(), "isDeleting": object.is_deleting(), "content": content})
}

/// Whether this is the Secret of a package's certificate.
pub fn is_tls_secret(object: &Value) -> bool {
    object["kind"] == "Secret"
        && object["metadata"]["namespace"] == NAMESPACE
        && object.text("/metadata/name").contains("-tls-")
}
