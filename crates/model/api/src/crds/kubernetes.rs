//! What the schemas in k8s-openapi leave out about the Kubernetes types that our kinds embed.
//!
//! Without it, a pod template would be defaulted and merged otherwise than under upstream's CRDs,
//! and taking over would change it.

use serde_json::{Map, Value, json};

/// The types that server-side apply replaces whole.
const ATOMIC: &[&str] = &[
    "ConfigMapEnvSource",
    "ConfigMapKeySelector",
    "ConfigMapProjection",
    "ConfigMapVolumeSource",
    "FileKeySelector",
    "LabelSelector",
    "LocalObjectReference",
    "NodeSelector",
    "NodeSelectorTerm",
    "ObjectFieldSelector",
    "ResourceFieldSelector",
    "SecretEnvSource",
    "SecretKeySelector",
    "SecretProjection",
    "TypedLocalObjectReference",
];

/// The types that name an object in their namespace. The name defaults to the empty string.
const LOCAL_REFERENCES: &[&str] = &[
    "ConfigMapEnvSource",
    "ConfigMapKeySelector",
    "ConfigMapProjection",
    "ConfigMapVolumeSource",
    "LocalObjectReference",
    "SecretEnvSource",
    "SecretKeySelector",
    "SecretProjection",
];

const QUANTITY: &str = r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$";

/// Completes the Kubernetes types among a schema's definitions.
pub(super) fn complete(definitions: &mut Map<String, Value>) {
    for (path, schema) in definitions {
        let Some((_, name)) = path
            .rsplit_once('.')
            .filter(|_| path.starts_with("io.k8s."))
        else {
            continue;
        };
        match name {
            "ObjectMeta" => *schema = template_metadata(),
            "Quantity" => schema["pattern"] = json!(QUANTITY),
            _ if ATOMIC.contains(&name) => schema["x-kubernetes-map-type"] = json!("atomic"),
            _ => {}
        }
        if LOCAL_REFERENCES.contains(&name) {
            make_optional(schema, "name");
        }
        shorten(schema);
        let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
        for (field, schema) in fields.into_iter().flatten() {
            shorten(schema);
            extend(schema, extensions(name, field));
            extend(
                schema,
                default(name, field).map(|value| json!({"default": value})),
            );
        }
    }
}

/// The part of an object's metadata that makes sense in a template.
fn template_metadata() -> Value {
    let text = json!({"type": "string"});
    json!({
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "The object's name."},
            "namespace": {"type": "string", "description": "The object's namespace."},
            "labels": {"type": "object", "additionalProperties": text, "description": "The object's labels."},
            "annotations": {"type": "object", "additionalProperties": text, "description": "The object's annotations."},
            "finalizers": {"type": "array", "items": text, "description": "The object's finalizers."},
        },
    })
}

/// How server-side apply merges a field. A list is atomic unless it says otherwise.
fn extensions(name: &str, field: &str) -> Option<Value> {
    const CONTAINERS: [&str; 2] = ["Container", "EphemeralContainer"];
    let keys: &[&str] = match (name, field) {
        ("PodSpec", "nodeSelector") => return Some(json!({"x-kubernetes-map-type": "atomic"})),
        ("ContainerRestartRuleOnExitCodes", "values") => {
            return Some(json!({"x-kubernetes-list-type": "set"}));
        }
        (
            "PodSpec",
            "containers"
            | "ephemeralContainers"
            | "imagePullSecrets"
            | "initContainers"
            | "resourceClaims"
            | "schedulingGates"
            | "volumes",
        )
        | ("ResourceRequirements", "claims") => &["name"],
        ("PodSpec", "hostAliases") => &["ip"],
        ("PodSpec", "topologySpreadConstraints") => &["topologyKey", "whenUnsatisfiable"],
        _ if !CONTAINERS.contains(&name) => return None,
        (_, "env") => &["name"],
        (_, "ports") => &["containerPort", "protocol"],
        (_, "volumeDevices") => &["devicePath"],
        (_, "volumeMounts") => &["mountPath"],
        _ => return None,
    };
    Some(json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys}))
}

fn default(name: &str, field: &str) -> Option<Value> {
    Some(match (name, field) {
        (_, "name") if LOCAL_REFERENCES.contains(&name) => json!(""),
        ("AzureDiskVolumeSource", "fsType") => json!("ext4"),
        ("AzureDiskVolumeSource", "readOnly") | ("FileKeySelector", "optional") => json!(false),
        ("ContainerPort", "protocol") => json!("TCP"),
        ("GRPCAction", "service") => json!(""),
        ("ISCSIVolumeSource", "iscsiInterface") => json!("default"),
        ("RBDVolumeSource", "keyring") => json!("/etc/ceph/keyring"),
        ("RBDVolumeSource", "pool") => json!("rbd"),
        ("RBDVolumeSource", "user") => json!("admin"),
        ("ScaleIOVolumeSource", "fsType") => json!("xfs"),
        ("ScaleIOVolumeSource", "storageMode") => json!("ThinProvisioned"),
        _ => return None,
    })
}

fn make_optional(schema: &mut Value, field: &str) {
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| name != field);
        if required.is_empty() {
            schema["required"].take();
        }
    }
}

fn extend(schema: &mut Value, keywords: Option<Value>) {
    if let (Value::Object(schema), Some(Value::Object(keywords))) = (schema, keywords) {
        schema.extend(keywords);
    }
}

/// Keeps the first sentence of a description. Kubernetes documents its own types, and in full they
/// would make a CRD too large for a client-side `kubectl apply`.
fn shorten(schema: &mut Value) {
    if let Some(Value::String(text)) = schema.get_mut("description") {
        let line = text.lines().next().unwrap_or_default();
        let ends_sentence = |end: &usize| {
            !["e.g.", "i.e."]
                .iter()
                .any(|short| line[..*end].ends_with(short))
        };
        let end = line
            .match_indices(". ")
            .map(|(dot, _)| dot + 1)
            .find(ends_sentence);
        text.truncate(end.unwrap_or(line.len()));
    }
}
