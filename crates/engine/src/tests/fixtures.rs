//! The objects of the tests: the XR `XApp`, its claim `App`, and the resource `Disk`.

use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_api::protocol::function::{
    Ready, Resource, RunFunctionRequest, RunFunctionResponse, State,
};
use crossplane_object::{Reference, Unstructured};
use serde_json::{Value, json};

pub const API_VERSION: &str = "example.org/v1";

/// How a Composition describes its resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Resources,
    Pipeline,
}

pub const MODES: [Mode; 2] = [Mode::Resources, Mode::Pipeline];

pub fn xrd() -> Value {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "properties": {"spec": open, "status": open}});
    json!({
        "apiVersion": "apiextensions.crossplane.io/v1",
        "kind": "CompositeResourceDefinition",
        "metadata": {"name": "xapps.example.org"},
        "spec": {
            "group": "example.org",
            "names": {"kind": "XApp", "plural": "xapps"},
            "claimNames": {"kind": "App", "plural": "apps"},
            "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

/// A template for a disk that is ready at once.
pub fn template(name: &str) -> Value {
    json!({"name": name, "base": {"apiVersion": "p.io/v1", "kind": "Disk"}, "readinessChecks": [{"type": "None"}]})
}

/// Reads `db:depends-on=net,subnet:on-removal=Keep`.
fn annotated(text: &str) -> Value {
    let mut parts = text.split(':');
    let mut template = template(parts.next().unwrap());
    for (key, value) in parts.filter_map(|it| it.split_once('=')) {
        template.put(
            &[
                "base",
                "metadata",
                "annotations",
                &format!("crossplane.io/{key}"),
            ],
            value,
        );
    }
    template
}

/// A Composition of these templates. A pipeline has them as the input of its one step.
pub fn composition_of(mode: Mode, templates: &[Value]) -> Value {
    let input = json!({"apiVersion": "f.io/v1", "kind": "Input", "resources": templates});
    let mut spec = match mode {
        Mode::Resources => json!({"mode": "Resources", "resources": templates}),
        Mode::Pipeline => {
            json!({"mode": "Pipeline", "pipeline": [{"step": "only", "functionRef": {"name": "f"}, "input": input}]})
        }
    };
    spec["compositeTypeRef"] = json!({"apiVersion": API_VERSION, "kind": "XApp"});
    json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "metadata": {"name": "main", "uid": "main"}, "spec": spec})
}

/// A Composition of one disk for each of these names, which may have [annotations](annotated).
pub fn composition(mode: Mode, names: &str) -> Value {
    composition_of(
        mode,
        &names.split_whitespace().map(annotated).collect::<Vec<_>>(),
    )
}

/// The function of those pipelines. It wants the `base` of each template in its input that `is_wanted`,
/// and calls those ready that it has observed.
pub fn bases(
    request: &RunFunctionRequest,
    is_wanted: impl Fn(&str) -> bool,
) -> RunFunctionResponse {
    let input = request.input.as_ref().unwrap().to_json().unwrap();
    let observed = &request.observed.as_ref().unwrap().resources;
    let resources = input.items(&["resources"]).iter().filter_map(|template| {
        let name = template["name"].as_str().filter(|it| is_wanted(it))?;
        let mut resource = Resource {
            resource: Some((&template["base"]).into()),
            ..Resource::default()
        };
        if observed.contains_key(name) {
            resource.set_ready(Ready::True);
        }
        Some((name.to_owned(), resource))
    });
    let desired = State {
        composite: None,
        resources: resources.collect(),
    };
    RunFunctionResponse {
        desired: Some(desired),
        ..RunFunctionResponse::default()
    }
}

/// The XR `x`, whose UID is `own`.
pub fn xr() -> Value {
    json!({"apiVersion": API_VERSION, "kind": "XApp", "metadata": {"name": "x", "uid": "own"}, "spec": {"name": "fixed"}})
}

pub fn claim(name: &str) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "App", "metadata": {"name": name, "namespace": "team"}, "spec": {}})
}

/// A disk that was composed as `label`, if any, by an XR with the UID `controller`, if any.
pub fn disk(name: &str, label: Option<&str>, controller: Option<&str>) -> Value {
    let mut disk = json!({"apiVersion": "p.io/v1", "kind": "Disk", "metadata": {"name": name}});
    if let Some(label) = label {
        disk.put(
            &["metadata", "annotations", COMPOSITION_RESOURCE_NAME],
            label,
        );
    }
    if let Some(uid) = controller {
        let owner = json!({"apiVersion": API_VERSION, "kind": "XApp", "metadata": {"name": uid, "uid": uid}});
        disk.set_controller(&owner).unwrap();
    }
    disk
}

/// The disk that the XR has composed under its own name.
pub fn own(name: &str) -> Value {
    disk(name, Some(name), Some("own"))
}

pub fn references(xr: &Value) -> Vec<Reference> {
    serde_json::from_value(xr["spec"]["resourceRefs"].clone()).unwrap_or_default()
}

pub fn label_of(resource: &Value) -> &str {
    resource
        .annotation(COMPOSITION_RESOURCE_NAME)
        .unwrap_or_default()
}
