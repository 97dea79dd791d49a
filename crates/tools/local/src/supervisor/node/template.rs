//! What a pod's template asks for: its variables, its command and its files.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_object::{Unstructured, fieldpath};
use serde_json::Value;

/// The contents of files, or of a Secret or a ConfigMap, by their names.
pub type Files = BTreeMap<String, Vec<u8>>;

/// What a variable or a volume is filled from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Secret(String),
    ConfigMap(String),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "Secret {name}"),
            Self::ConfigMap(name) => write!(f, "ConfigMap {name}"),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("local mode cannot give a pod {0}")]
    Unsupported(String),
    #[error("{0} does not exist")]
    Missing(Source),
    #[error("{of} has no key {key}")]
    MissingKey { of: Source, key: String },
}

#[derive(Debug, PartialEq, Eq)]
pub struct Volume {
    pub name: String,
    pub mount_path: String,
    pub sub_path: String,
    /// `None` for an `emptyDir`.
    pub files: Option<Files>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub volumes: Vec<Volume>,
}

/// A pod, as its Deployment's template with a name and a namespace.
pub struct Template(pub Value);

impl Template {
    pub fn container(&self) -> &Value {
        &self.0["spec"]["containers"][0]
    }

    /// The number of the container's port of this name.
    pub fn port(&self, name: &str) -> Option<u16> {
        let port = self
            .container()
            .items(&["ports"])
            .iter()
            .find(|it| it["name"] == name)?;
        port["containerPort"].as_u64()?.try_into().ok()
    }

    /// The Secrets with logins for registries.
    pub fn pull_secrets(&self) -> impl Iterator<Item = Source> {
        self.0
            .items(&["spec", "imagePullSecrets"])
            .iter()
            .map(|it| Source::Secret(name_in(it)))
    }

    /// All that [`Self::plan`] may look up.
    pub fn sources(&self) -> Vec<Source> {
        let container = self.container();
        let variables = container.items(&["env"]).iter().map(|it| &it["valueFrom"]);
        let all = variables
            .chain(container.items(&["envFrom"]))
            .chain(self.0.items(&["spec", "volumes"]));
        all.filter_map(|it| Some(source_of(it)?.0)).collect()
    }

    pub fn plan(&self, found: &BTreeMap<Source, Files>) -> Result<Plan, Error> {
        let (spec, container) = (&self.0["spec"], self.container());
        if spec.items(&["containers"]).len() > 1 || !spec.items(&["initContainers"]).is_empty() {
            return Err(Error::Unsupported("more than one container".to_owned()));
        }
        let mut plan = Plan::default();
        for entry in container.items(&["envFrom"]) {
            let prefix = entry.text(&["prefix"]).unwrap_or_default();
            let data = read(entry, found)?.unwrap_or_default().into_iter();
            plan.variables
                .extend(data.map(|(key, value)| (format!("{prefix}{key}"), text(&value))));
        }
        for entry in container.items(&["env"]) {
            let from = &entry["valueFrom"];
            let value = match from.text(&["fieldRef", "fieldPath"]) {
                Some(path) => Some(self.field(path)),
                None if from.is_null() => Some(expanded(
                    entry.text(&["value"]).unwrap_or_default(),
                    &plan.variables,
                )),
                None => read(from, found)?.and_then(|it| it.values().next().map(|it| text(it))),
            };
            plan.variables.extend(value.map(|it| (name_in(entry), it)));
        }
        [plan.command, plan.args] = ["command", "args"].map(|field| {
            let words = container.items(&[field]).iter().filter_map(Value::as_str);
            words.map(|it| expanded(it, &plan.variables)).collect()
        });
        for mount in container.items(&["volumeMounts"]) {
            let name = name_in(mount);
            let volume = spec
                .items(&["volumes"])
                .iter()
                .find(|it| it["name"] == name)
                .unwrap_or(&Value::Null);
            let files = read(volume, found)?;
            if files.is_none() && volume["emptyDir"].is_null() {
                return Err(Error::Unsupported(format!(
                    "the volume {name}, which is no Secret, ConfigMap or emptyDir"
                )));
            }
            let [mount_path, sub_path] =
                ["mountPath", "subPath"].map(|it| mount.text(&[it]).unwrap_or_default().to_owned());
            plan.volumes.push(Volume {
                name,
                mount_path,
                sub_path,
                files,
            });
        }
        Ok(plan)
    }

    fn field(&self, path: &str) -> String {
        let value = fieldpath::get(&self.0, &path.replace('\'', ""))
            .ok()
            .flatten();
        value.and_then(Value::as_str).unwrap_or_default().to_owned()
    }
}

/// What a Secret or a ConfigMap holds.
pub fn data_of(object: &Value) -> Files {
    let mut files = Files::new();
    for (field, is_encoded) in [("data", object.kind() == "Secret"), ("binaryData", true)] {
        for (key, value) in object[field].as_object().into_iter().flatten() {
            let value = value.as_str().unwrap_or_default();
            let bytes = if is_encoded {
                BASE64_STANDARD.decode(value).unwrap_or_default()
            } else {
                value.into()
            };
            files.insert(key.clone(), bytes);
        }
    }
    files
}

fn name_in(reference: &Value) -> String {
    reference
        .text(&["name"])
        .or(reference.text(&["secretName"]))
        .unwrap_or_default()
        .to_owned()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// The source that a volume, an `envFrom` or a `valueFrom` names, and the reference to it.
fn source_of(entry: &Value) -> Option<(Source, &Value)> {
    let first_of = |names: [&str; 3]| names.into_iter().find_map(|it| entry.get(it));
    if let Some(secret) = first_of(["secret", "secretRef", "secretKeyRef"]) {
        return Some((Source::Secret(name_in(secret)), secret));
    }
    let config_map = first_of(["configMap", "configMapRef", "configMapKeyRef"])?;
    Some((Source::ConfigMap(name_in(config_map)), config_map))
}

/// What an entry takes from its source, or `None` if it names none.
fn read(entry: &Value, found: &BTreeMap<Source, Files>) -> Result<Option<Files>, Error> {
    let Some((source, reference)) = source_of(entry) else {
        return Ok(None);
    };
    let is_optional = reference["optional"] == true;
    let Some(data) = found.get(&source) else {
        return if is_optional {
            Ok(Some(Files::new()))
        } else {
            Err(Error::Missing(source))
        };
    };
    let items = reference.items(&["items"]).iter().chain([reference]);
    let chosen: Vec<_> = items
        .filter_map(|it| Some((it.text(&["key"])?, it.text(&["path"]))))
        .collect();
    if chosen.is_empty() {
        return Ok(Some(data.clone()));
    }
    let mut files = Files::new();
    for (key, path) in chosen {
        match data.get(key) {
            Some(value) => drop(files.insert(path.unwrap_or(key).to_owned(), value.clone())),
            None if is_optional => {}
            None => {
                return Err(Error::MissingKey {
                    of: source,
                    key: key.to_owned(),
                });
            }
        }
    }
    Ok(Some(files))
}

/// Replaces each `$(NAME)` that is known, and `$$` with `$`.
fn expanded(text: &str, variables: &BTreeMap<String, String>) -> String {
    let (mut done, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        let reference = after.strip_prefix('(').and_then(|it| it.split_once(')'));
        let known =
            reference.and_then(|(name, after)| Some((variables.get(name)?.as_str(), after)));
        let (value, after) = known.unwrap_or(("$", after.strip_prefix('$').unwrap_or(after)));
        done.extend([before, value]);
        rest = after;
    }
    done + rest
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan(container: &Value, volumes: &Value) -> Result<Plan, Error> {
        let secret = json!({"kind": "Secret", "data": {"user": "YWRh", "tls.crt": "cGVt"}});
        let found = [(Source::Secret("s".to_owned()), data_of(&secret))].into();
        let metadata = json!({"namespace": "n", "labels": {"a.io/b": "c"}});
        Template(
            json!({"metadata": metadata, "spec": {"containers": [container], "volumes": volumes}}),
        )
        .plan(&found)
    }

    #[test]
    fn variables_come_from_values_fields_and_secrets_and_expand_in_order() {
        let field =
            |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let container = json!({
            "envFrom": [{"prefix": "P_", "secretRef": {"name": "s"}}, {"configMapRef": {"name": "none", "optional": true}}],
            "env": [
                field("NS", "metadata.namespace"),
                field("LABEL", "metadata.labels['a.io/b']"),
                {"name": "USER", "valueFrom": {"secretKeyRef": {"name": "s", "key": "user"}}},
                {"name": "ALL", "value": "$(NS)/$(LABEL)/$(USER)/$(P_user) $(LATER) $$(NS) $"},
            ],
            "args": ["--all=$(ALL)"],
        });
        assert_eq!(
            plan(&container, &json!([])).unwrap().args,
            ["--all=n/c/ada/ada $(LATER) $(NS) $"]
        );
    }

    #[test]
    fn a_volume_has_its_items_or_is_refused_by_name() {
        let container = json!({"volumeMounts": [{"name": "v", "mountPath": "/v"}]});
        let item =
            |key| json!({"secret": {"secretName": "s", "items": [{"key": key, "path": "cert"}]}});
        for (mut volume, expected) in [
            (item("tls.crt"), "cert"),
            (json!({"secret": {"secretName": "s"}}), "tls.crt user"),
            (json!({"emptyDir": {}}), ""),
            (item("ca.crt"), "Secret s has no key ca.crt"),
            (
                json!({"configMap": {"name": "s"}}),
                "ConfigMap s does not exist",
            ),
            (
                json!({"hostPath": {"path": "/home"}}),
                "local mode cannot give a pod the volume v, which is no Secret, ConfigMap or emptyDir",
            ),
        ] {
            volume["name"] = "v".into();
            let names = |mut plan: Plan| {
                plan.volumes
                    .remove(0)
                    .files
                    .unwrap_or_default()
                    .into_keys()
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            assert_eq!(
                plan(&container, &json!([volume])).map_or_else(|it| it.to_string(), names),
                expected
            );
        }
    }
}
