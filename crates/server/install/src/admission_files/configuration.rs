//! The API server's AdmissionConfiguration, with our folder in it and nothing else changed.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};

use crate::admission_files::names::PLUGIN;
use crate::admission_files::yaml;

const API_VERSION: &str = "apiserver.config.k8s.io/v1";
const KIND: &str = "AdmissionConfiguration";
const PLUGIN_KIND: &str = "WebhookAdmissionConfiguration";
const FIELD: &str = "staticManifestsDir";

/// The folder of manifests, within the one that we write, unless the configuration names another.
pub(crate) const MANIFESTS: &str = "validating-webhooks";

/// Why a configuration cannot take our folder.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error(transparent)]
    Unparsable(#[from] yaml::Unparsable),
    #[error("it must hold one object, with an apiVersion and `kind: {KIND}`")]
    OtherKind,
    /// A part of the configuration is not what an API server expects there.
    #[error("{0}")]
    Malformed(&'static str),
    /// The plugin's settings are in another file, which we do not read.
    #[error(
        "the settings of {PLUGIN} are in the file {0:?}; put its contents under `configuration`, in \
         the place of `path`"
    )]
    Indirect(String),
    /// A path would lead elsewhere from the folder that we write.
    #[error(
        "the path {0:?} is relative to it, and would lead nowhere from --out; make it absolute, or \
         give this file's own folder as --out"
    )]
    RelativePath(String),
    /// Replacing the folder would unregister whatever is in it.
    #[error(
        "{FIELD} is {0:?} already, and a plugin has only one; choose an --out that holds that folder \
         and say with --server-dir where the API server sees it, or remove the field"
    )]
    OtherFolder(String),
    /// Another plugin would read our files, and refuse them.
    #[error(
        "the {FIELD} of {0} is {1:?}, where our files would keep an API server from starting; give \
         that plugin a folder of its own, or choose another --server-dir"
    )]
    SharedFolder(String, String),
}

/// A configuration, as plain values so that other plugins' settings pass through.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Configuration(pub Value);

impl Default for Configuration {
    fn default() -> Self {
        Self(json!({"apiVersion": API_VERSION, "kind": KIND}))
    }
}

impl Configuration {
    /// Reads a file. An empty one is refused, as it may be what a failed copy left of other settings.
    pub fn parse(text: &[u8]) -> Result<Self, Conflict> {
        let mut documents = yaml::documents(text)?;
        match documents.pop() {
            Some(it)
                if documents.is_empty() && it["kind"] == KIND && it["apiVersion"].is_string() =>
            {
                Ok(Self(it))
            }
            _ => Err(Conflict::OtherKind),
        }
    }

    /// Checks that the configuration would mean the same in another folder.
    pub fn check_movable(&self) -> Result<(), Conflict> {
        let mut paths = self.plugins().filter_map(|plugin| plugin["path"].as_str());
        match paths.find(|path| !path.is_empty() && !path.starts_with('/')) {
            Some(path) => Err(Conflict::RelativePath(path.to_owned())),
            None => Ok(()),
        }
    }

    /// The folder that the plugin reads.
    pub fn folder(&self) -> Option<&Path> {
        self.setting(FIELD).map(Path::new)
    }

    /// Makes the plugin read no folder, if it reads this one.
    pub fn release(&mut self, folder: &Path) -> Result<(), Conflict> {
        if self.folder() == Some(folder) {
            self.plugin_settings()?[FIELD] = Value::Null;
        }
        Ok(())
    }

    /// Makes the plugin read a folder within `server_dir`, and returns its path from there.
    pub fn register(&mut self, server_dir: &str) -> Result<PathBuf, Conflict> {
        let settings = self.plugin_settings()?;
        // No API server that reads the folder knows the older form, whose one field is the same.
        settings["apiVersion"] = API_VERSION.into();
        settings["kind"] = PLUGIN_KIND.into();
        let manifests = match &settings[FIELD] {
            Value::String(folder) if !folder.is_empty() => {
                within(server_dir.as_ref(), folder.as_ref())
                    .ok_or_else(|| Conflict::OtherFolder(folder.clone()))?
            }
            Value::Null | Value::String(_) => {
                settings[FIELD] =
                    format!("{}/{MANIFESTS}", server_dir.trim_end_matches('/')).into();
                MANIFESTS.into()
            }
            _ => return Err(Conflict::Malformed("staticManifestsDir must be a path")),
        };
        self.check_unshared(server_dir.as_ref())?;
        self.check_unshared(&Path::new(server_dir).join(&manifests))?;
        Ok(manifests)
    }

    /// Names something that is in force by this configuration, and would not be by `next`.
    pub fn lost_in(&self, next: &Self) -> Option<String> {
        let is_kept = |name: &&str| next.plugins().any(|it| it["name"] == *name);
        let mut names = self.plugins().filter_map(|it| it["name"].as_str());
        if let Some(name) = names.find(|name| !is_kept(name)) {
            return Some(format!("the plugin {name}"));
        }
        let credentials = "kubeConfigFile";
        if self.setting(credentials).is_some() && next.setting(credentials).is_none() {
            return Some(format!("the {credentials} of {PLUGIN}"));
        }
        (self.folder().is_some() && self.folder() != next.folder())
            .then(|| format!("the {FIELD} of {PLUGIN}"))
    }

    fn check_unshared(&self, ours: &Path) -> Result<(), Conflict> {
        for plugin in self.plugins().filter(|it| it["name"] != PLUGIN) {
            let theirs = plugin["configuration"][FIELD].as_str();
            if let Some(theirs) = theirs.filter(|it| plain(it.as_ref()) == plain(ours)) {
                let name = plugin["name"].as_str().unwrap_or_default();
                return Err(Conflict::SharedFolder(name.into(), theirs.into()));
            }
        }
        Ok(())
    }

    fn plugins(&self) -> impl Iterator<Item = &Value> {
        self.0["plugins"].as_array().into_iter().flatten()
    }

    fn setting(&self, name: &str) -> Option<&str> {
        let plugin = self.plugins().find(|it| it["name"] == PLUGIN)?;
        let value = plugin["configuration"][name].as_str();
        value.filter(|it| !it.is_empty())
    }

    /// The settings in the plugin's first entry, which is the only one that an API server reads.
    fn plugin_settings(&mut self) -> Result<&mut Value, Conflict> {
        let plugins = &mut self.0["plugins"];
        if plugins.is_null() {
            *plugins = json!([]);
        }
        let plugins = plugins
            .as_array_mut()
            .filter(|plugins| plugins.iter().all(|plugin| plugin["name"].is_string()))
            .ok_or(Conflict::Malformed(
                "plugins must be a list of entries that each have a name",
            ))?;
        let found = plugins.iter().position(|plugin| plugin["name"] == PLUGIN);
        let index = found.unwrap_or_else(|| {
            plugins.push(json!({"name": PLUGIN}));
            plugins.len() - 1
        });
        let plugin = &mut plugins[index];
        match (&plugin["configuration"], plugin["path"].as_str()) {
            (Value::Null, Some(path)) if !path.is_empty() => Err(Conflict::Indirect(path.into())),
            (Value::Null | Value::Object(_), _) => Ok(&mut plugin["configuration"]),
            _ => Err(Conflict::Malformed(
                "a plugin's configuration must be an object",
            )),
        }
    }
}

/// The relative path from `parent` down to `folder`. They cannot be one folder: the configuration would be
/// read as a manifest.
pub(crate) fn within(parent: &Path, folder: &Path) -> Option<PathBuf> {
    let rest = folder.strip_prefix(parent).ok()?;
    let descends = rest
        .components()
        .all(|it| matches!(it, Component::Normal(_)));
    (descends && !rest.as_os_str().is_empty()).then(|| rest.to_owned())
}

/// A path on another machine, without its `..`.
fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: &str = "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n";

    fn merge(text: &str) -> Result<(Value, PathBuf), Conflict> {
        let mut configuration = Configuration::parse(text.as_bytes())?;
        configuration.check_movable()?;
        let folder = configuration.register("/etc/admission/")?;
        Ok((configuration.0, folder))
    }

    fn ours(fields: &str) -> String {
        format!("{HEAD}plugins: [{{name: {PLUGIN}, {fields}}}]")
    }

    #[test]
    fn an_empty_configuration_gets_the_published_form() {
        let settings = json!({
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "WebhookAdmissionConfiguration",
            "staticManifestsDir": "/etc/admission/validating-webhooks",
        });
        let expected = json!({
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "AdmissionConfiguration",
            "plugins": [{"name": "ValidatingAdmissionWebhook", "configuration": settings}],
        });
        for text in [HEAD, &format!("{HEAD}plugins:"), &ours("path: ''")] {
            let (mut merged, folder) = merge(text).unwrap();
            merged["plugins"][0].as_object_mut().unwrap().remove("path");
            assert_eq!(
                (merged, folder),
                (expected.clone(), MANIFESTS.into()),
                "{text}"
            );
        }
    }

    #[test]
    fn other_plugins_and_credentials_stay_however_the_file_was_saved() {
        let text = format!(
            "{HEAD}plugins:
- name: PodSecurity # ours
  configuration: {{defaults: {{enforce: baseline, enforce-version: '1.30', audit: 'no'}}}}
- {{name: EventRateLimit, path: /etc/limits.yaml}}
- name: {PLUGIN}
  configuration:
    apiVersion: apiserver.config.k8s.io/v1alpha1
    kind: WebhookAdmission
    kubeConfigFile: /etc/credentials"
        );
        let mut expected = Configuration::parse(text.as_bytes()).unwrap().0;
        expected["plugins"][2]["configuration"] = json!({
            "apiVersion": API_VERSION, "kind": PLUGIN_KIND, "kubeConfigFile": "/etc/credentials",
            FIELD: "/etc/admission/validating-webhooks",
        });
        let windows = format!("\u{feff}---\n{text}\n---\n").replace('\n', "\r\n");
        for text in [
            text,
            windows,
            yaml::to_string(&expected).unwrap(),
            expected.to_string(),
        ] {
            assert_eq!(merge(&text).unwrap().0, expected, "{text}");
        }
    }

    #[test]
    fn a_folder_that_is_named_already_is_shared_if_it_lies_within_ours() {
        for (folder, expected) in [
            ("/etc/admission/hooks/", Some("hooks")),
            ("/etc/admission/a/b", Some("a/b")),
            ("/etc/admission", None),
            ("/etc/admission-2/hooks", None),
            ("/etc/admission/../hooks", None),
        ] {
            let merged = merge(&ours(&format!("configuration: {{{FIELD}: {folder}}}")));
            let expected = expected.map(PathBuf::from);
            let refusal = Conflict::OtherFolder(folder.into());
            assert_eq!(merged.map(|it| it.1), expected.ok_or(refusal));
        }
    }

    #[test]
    fn no_other_plugin_may_read_a_folder_with_our_files() {
        for (folder, is_refused) in [
            ("/etc/admission", true),
            ("/etc/admission/validating-webhooks/", true),
            ("/etc//admission/policies/..", true),
            ("/etc/admission/policies", false),
            ("/etc", false),
        ] {
            let text =
                format!("{HEAD}plugins: [{{name: A, configuration: {{{FIELD}: {folder}}}}}]");
            let refusal = is_refused.then(|| Conflict::SharedFolder("A".into(), folder.into()));
            assert_eq!(merge(&text).err(), refusal);
        }
    }

    #[test]
    fn what_cannot_be_merged_is_refused_with_its_cause() {
        for (text, words) in [
            ("# nothing".into(), "one object"),
            ("a: [".into(), "not YAML"),
            (format!("{HEAD}kind: Twice"), "not YAML"),
            ("just words".into(), "kind: AdmissionConfiguration"),
            (
                "apiVersion: v1\nkind: Config".into(),
                "kind: AdmissionConfiguration",
            ),
            (format!("{HEAD}---\n{HEAD}"), "one object"),
            (format!("{HEAD}plugins: {{}}"), "must be a list"),
            (format!("{HEAD}plugins: [7]"), "each have a name"),
            (ours("configuration: [a]"), "must be an object"),
            (
                ours("configuration: {staticManifestsDir: 7}"),
                "must be a path",
            ),
            (ours("path: /etc/hooks.yaml"), "in the place of `path`"),
            (
                format!("{HEAD}plugins: [{{name: A, path: a.yaml}}]"),
                "make it absolute",
            ),
        ] {
            let error = merge(&text).unwrap_err().to_string();
            assert!(error.contains(words), "{text}: {error}");
        }
    }
}
