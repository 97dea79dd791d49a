//! Gives the recording of v2.4 the shape of v2.5, with its three alpha features on.
//!
//! Nothing here was recorded, since no build of v2.5 was at hand. The pinned function's objects and the
//! Composition's fields follow single files of its source, and its docs. That each revision of a function
//! has a Service and a certificate of its own follows its design document. The hash of the pinned
//! Composition is our own, and the other's is the one that v2.4 recorded.

use anyhow::{Context, Result};
use crossplane_api::apiextensions::composition::Composition;
use crossplane_composition::hash::Hashes;
use crossplane_e2e::{ObjectExt, Package, Role, merged};
use crossplane_testkit::Registry;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const INSTALLED: &str = "function-patch-and-transform";
/// The Function that v2.5 makes for the repository `acme/pinned`.
const PINNED: &str = "acme-pinned";

struct Objects(Vec<Value>);

impl Objects {
    /// The first of a kind whose name begins so.
    fn one(&mut self, kind: &str, prefix: &str) -> Result<&mut Value> {
        let mut all = self.0.iter_mut();
        all.find(|it| it["kind"] == kind && it.text("/metadata/name").starts_with(prefix))
            .with_context(|| format!("no {kind} {prefix} was recorded"))
    }

    fn edit(&mut self, kind: &str, prefix: &str, patch: &Value) -> Result<Value> {
        let object = self.one(kind, prefix)?;
        json_patch::merge(object, patch);
        Ok(object.clone())
    }

    fn replace(&mut self, old: &str, new: &str) -> Result<()> {
        self.0 = serde_json::from_str(&json!(self.0).to_string().replace(old, new))?;
        Ok(())
    }
}

/// Edits the recording, and returns the flags that it needs.
pub async fn reshape(registry: &Registry, recording: &mut String) -> Result<Vec<String>> {
    let image = Package::new("Function").image("pinned");
    let repository = format!("{}/acme/pinned", registry.address());
    image.push(&format!("{repository}:v1")).await?;
    let reference = format!("{repository}@{}", image.digest());

    let lines = recording.lines().map(serde_json::from_str);
    let mut objects = Objects(lines.collect::<Result<_, _>>()?);
    for (name, limit) in [("piped", 1), ("site", 0)] {
        let patch = json!({"spec": {"unusedRevisionHistoryLimit": limit}});
        objects.edit("Composition", name, &patch)?;
    }
    let installed = serve_each_revision_apart(&mut objects)?;
    let owner = pin_the_site(&mut objects, &reference)?;
    add_pinned_function(&mut objects, &installed, &reference, &owner)?;
    let lines: Vec<_> = objects.0.iter().map(Value::to_string).collect();
    *recording = lines.join("\n");

    let [_, endpoint] = Role::flags()?;
    let features = [
        "pipeline-oci-references",
        "function-controlled-deletion",
        "composition-revision-gc",
    ];
    let features = features.map(|it| format!("--enable-{it}")).into_iter();
    Ok(features
        .chain([endpoint.replace(INSTALLED, PINNED)])
        .collect())
}

/// Names the installed function's Service and Secret after its revision, and returns that.
fn serve_each_revision_apart(objects: &mut Objects) -> Result<Value> {
    let name = objects.one("FunctionRevision", INSTALLED)?["metadata"]["name"].clone();
    objects.edit("Service", INSTALLED, &json!({"metadata": {"name": name}}))?;
    let name = name.as_str().unwrap_or_default();
    for rest in ["-tls-server", ".crossplane-system"] {
        objects.replace(&format!("{INSTALLED}{rest}"), &format!("{name}{rest}"))?;
    }
    Ok(objects.one("FunctionRevision", INSTALLED)?.clone())
}

/// Gives the Site's Composition a pinned step and a deletion policy, and returns an owner reference to its revision.
fn pin_the_site(objects: &mut Objects, reference: &str) -> Result<Value> {
    let step = objects.one("Composition", "site")?["spec"]["pipeline"][0].clone();
    let step = merged(step, &json!({"function": reference, "functionRef": null}));
    let spec = json!({"spec": {"pipeline": [step], "deletionPolicy": "Foreground"}});
    let composition = objects.edit("Composition", "site", &spec)?;
    let hashes = Hashes::of(&Composition::deserialize(composition)?);
    let labels =
        json!({"metadata": {"labels": {"crossplane.io/composition-hash": hashes.label()}}});
    let revision = objects.edit("CompositionRevision", "site-", &merged(spec, &labels))?;
    objects.replace(revision.text("/metadata/name"), &hashes.revision_name())?;

    let policy = json!({"type": "string", "enum": ["Background", "Foreground", "Pipeline"]});
    let crd = objects.one("CustomResourceDefinition", "sites.")?;
    let parts = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    parts["status"]["properties"]["crossplane"] =
        json!({"type": "object", "properties": {"deletionPolicy": policy}});
    let record = json!({"status": {"crossplane": {"deletionPolicy": "Foreground"}}});
    objects.edit("Site", "shop", &record)?;
    Ok(json!({
        "apiVersion": revision["apiVersion"], "kind": revision["kind"],
        "name": hashes.revision_name(), "uid": revision.uid(),
    }))
}

/// Adds a Function without a package, and a revision that runs as the `installed` one does.
fn add_pinned_function(
    objects: &mut Objects,
    installed: &Value,
    reference: &str,
    owner: &Value,
) -> Result<()> {
    let name = format!("{PINNED}-{:.12}", hex::encode(Sha256::digest(reference)));
    let kinds = [
        "Function",
        "FunctionRevision",
        "ServiceAccount",
        "Service",
        "Deployment",
        "Secret",
    ];
    let mut copies = Objects(Vec::new());
    for kind in kinds {
        copies.0.push(objects.one(kind, INSTALLED)?.clone());
    }
    let uids: Vec<_> = copies.0.iter().map(|it| it.uid().to_owned()).collect();
    for (index, uid) in uids.iter().enumerate() {
        copies.replace(uid, &format!("uid-of-copy-{index}"))?;
    }
    copies.replace(installed.text("/spec/image"), reference)?;
    copies.replace(installed.text("/metadata/name"), &name)?;
    copies.replace(INSTALLED, PINNED)?;

    let status = json!({
        "externalRevisionRefs": [{"name": name}],
        "currentRevision": null, "currentIdentifier": null, "resolvedPackage": null,
    });
    let metadata = json!({"ownerReferences": [owner]});
    let function = json!({"metadata": metadata, "spec": {"package": null}, "status": status});
    copies.edit("Function", PINNED, &function)?;
    let labels = json!({"pkg.crossplane.io/function": PINNED, "pkg.crossplane.io/revision": name});
    let metadata = merged(metadata, &json!({"labels": labels}));
    copies.edit("FunctionRevision", PINNED, &json!({"metadata": metadata}))?;
    objects.0.append(&mut copies.0);
    Ok(())
}
