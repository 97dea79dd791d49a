//! Messages in protobuf's JSON form, for those who look on. Secret values are replaced.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::protocol::function::credentials::Source;
use crate::protocol::function::resource_selector::Match;
use crate::protocol::function::{
    Condition, Requirements, Resource, ResourceSelector, Resources, RunFunctionRequest,
    RunFunctionResponse, SchemaSelector, State,
};
use crate::protocol::{Struct, function};

const REDACTED: &str = "**REDACTED**";
/// The same as bytes, which JSON holds in base64.
const REDACTED_BYTES: &str = "KipSRURBQ1RFRCoq";

/// kubectl keeps a whole copy of a Secret there.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

impl RunFunctionRequest {
    /// The request as JSON, without secret values.
    pub fn redacted(&self) -> Value {
        let meta = self.meta.as_ref().map(|meta| {
            let capabilities: Vec<_> = meta.capabilities().map(|it| it.as_str_name()).collect();
            json!({"tag": meta.tag, "capabilities": capabilities})
        });
        let credentials = each(&self.credentials, |credentials| {
            let data = (credentials.source.as_ref())
                .map(|Source::CredentialData(it)| message([("data", keys(&it.data))]));
            message([("credentialData", data.into())])
        });
        let schemas = each(&self.required_schemas, |schema| {
            message([("openapiV3", tree(schema.openapi_v3.as_ref()))])
        });
        message([
            ("meta", meta.into()),
            ("observed", self.observed.as_ref().map(state).into()),
            ("desired", self.desired.as_ref().map(state).into()),
            ("input", tree(self.input.as_ref())),
            ("context", tree(self.context.as_ref())),
            ("extraResources", each(&self.extra_resources, found)),
            ("credentials", credentials),
            ("requiredResources", each(&self.required_resources, found)),
            ("requiredSchemas", schemas),
        ])
    }
}

impl RunFunctionResponse {
    /// The response as JSON, without secret values.
    pub fn redacted(&self) -> Value {
        let meta = self.meta.as_ref().map(|meta| {
            let ttl = meta.ttl.map(|ttl| ttl.to_string());
            message([("tag", json!(meta.tag)), ("ttl", ttl.into())])
        });
        let requirements = self.requirements.as_ref().map(requirements);
        message([
            ("meta", meta.into()),
            ("desired", self.desired.as_ref().map(state).into()),
            ("results", self.results.iter().map(result).collect()),
            ("context", tree(self.context.as_ref())),
            ("requirements", requirements.into()),
            (
                "conditions",
                self.conditions.iter().map(condition).collect(),
            ),
            ("output", tree(self.output.as_ref())),
        ])
    }
}

impl ResourceSelector {
    /// The selector as JSON.
    pub fn to_json(&self) -> Value {
        let matching = match &self.r#match {
            Some(Match::MatchName(name)) => ("matchName", json!(name)),
            Some(Match::MatchLabels(it)) => ("matchLabels", json!({"labels": it.labels})),
            None => ("matchName", Value::Null),
        };
        message([
            ("apiVersion", json!(self.api_version)),
            ("kind", json!(self.kind)),
            ("namespace", json!(self.namespace)),
            matching,
        ])
    }
}

impl SchemaSelector {
    /// The selector as JSON.
    pub fn to_json(&self) -> Value {
        json!({"apiVersion": self.api_version, "kind": self.kind})
    }
}

fn requirements(it: &Requirements) -> Value {
    message([
        (
            "extraResources",
            each(&it.extra_resources, ResourceSelector::to_json),
        ),
        ("resources", each(&it.resources, ResourceSelector::to_json)),
        ("schemas", each(&it.schemas, SchemaSelector::to_json)),
    ])
}

fn result(it: &function::Result) -> Value {
    message([
        ("severity", json!(it.severity().as_str_name())),
        ("message", json!(it.message)),
        ("reason", json!(it.reason)),
        (
            "target",
            json!(it.target.map(|_| it.target().as_str_name())),
        ),
    ])
}

fn condition(it: &Condition) -> Value {
    message([
        ("type", json!(it.r#type)),
        ("status", json!(it.status().as_str_name())),
        ("reason", json!(it.reason)),
        ("message", json!(it.message)),
        (
            "target",
            json!(it.target.map(|_| it.target().as_str_name())),
        ),
    ])
}

fn state(it: &State) -> Value {
    message([
        ("composite", it.composite.as_ref().map(resource).into()),
        ("resources", each(&it.resources, resource)),
    ])
}

fn found(it: &Resources) -> Value {
    message([("items", it.items.iter().map(resource).collect())])
}

fn resource(it: &Resource) -> Value {
    let ready = (it.ready != 0).then(|| it.ready().as_str_name());
    message([
        ("resource", tree(it.resource.as_ref())),
        ("connectionDetails", keys(&it.connection_details)),
        ("ready", ready.into()),
    ])
}

fn tree(object: Option<&Struct>) -> Value {
    let mut tree = (object.and_then(|it| it.to_json().ok())).unwrap_or_default();
    hide_secrets(&mut tree);
    tree
}

/// At any depth, since functions pass Secrets on in the context and wrap them in other kinds.
fn hide_secrets(value: &mut Value) {
    if value["apiVersion"] == "v1" && value["kind"] == "Secret" {
        for pointer in ["/data", "/stringData", "/metadata/annotations"] {
            let fields = value.pointer_mut(pointer).and_then(Value::as_object_mut);
            for (name, secret) in fields.into_iter().flatten() {
                if pointer != "/metadata/annotations" || name == LAST_APPLIED {
                    *secret = REDACTED.into();
                }
            }
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_secrets),
        Value::Object(fields) => fields.values_mut().for_each(hide_secrets),
        _ => {}
    }
}

fn keys(secrets: &BTreeMap<String, Vec<u8>>) -> Value {
    each(secrets, |_| REDACTED_BYTES.into())
}

fn each<T>(map: &BTreeMap<String, T>, convert: impl Fn(&T) -> Value) -> Value {
    if map.is_empty() {
        return Value::Null;
    }
    map.iter().map(|(key, it)| (key, convert(it))).collect()
}

/// Leaves out what is unset or empty.
fn message<const N: usize>(fields: [(&str, Value); N]) -> Value {
    let is_set = |value: &Value| {
        !value.is_null() && value != "" && value.as_array().is_none_or(|it| !it.is_empty())
    };
    let set = fields.into_iter().filter(|(_, value)| is_set(value));
    Value::Object(set.map(|(name, it)| (name.to_owned(), it)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::function::{CredentialData, Credentials};

    #[test]
    fn no_secret_value_is_shown_wherever_it_is() {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"annotations": {LAST_APPLIED: "hunter2", "team": "a"}},
            "data": {"a": "hunter2"},
            "stringData": {"b": "hunter2"},
        });
        let data = BTreeMap::from([("password".to_owned(), b"hunter2".to_vec())]);
        let resource = Resource {
            resource: Some((&secret).into()),
            connection_details: data.clone(),
            ready: 0,
        };
        let source = Some(Source::CredentialData(CredentialData { data }));
        let request = RunFunctionRequest {
            desired: Some(State {
                composite: Some(resource.clone()),
                resources: [("one".into(), resource.clone())].into(),
            }),
            context: Some((&json!({"fetched": [secret]})).into()),
            credentials: [("cloud".into(), Credentials { source })].into(),
            required_resources: [(
                "r".into(),
                Resources {
                    items: vec![resource],
                },
            )]
            .into(),
            ..Default::default()
        };
        let shown = request.redacted();
        let text = shown.to_string();
        assert!(
            !text.contains("hunter2") && !text.contains("aHVudGVyMg"),
            "{text}"
        );
        assert_eq!(
            shown["credentials"],
            json!({"cloud": {"credentialData": {"data": {"password": REDACTED_BYTES}}}})
        );
        let kept = &shown["context"]["fetched"][0];
        assert_eq!(kept["metadata"]["annotations"]["team"], "a");
        assert_eq!(kept["data"], json!({"a": REDACTED}));
    }
}
