//! The inputs of a runtime, and the names, labels and metadata that its objects have in common.

use std::borrow::Cow;

use crossplane_api::names::{labels, service_name};
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{ANNOTATIONS, LABELS, OWNERS, Unstructured, owner_reference};
use serde_json::{Value, json};

use super::paths::{POD, SELECTOR};
use crate::establish::Installer;
use crate::filter::enabled::Mount;
use crate::revision::has_own_certificate;

const NAME: &[&str] = &["metadata", "name"];

/// All that shapes the runtime of an active revision.
#[derive(Clone, Debug)]
pub struct Runtime<'a> {
    pub package_type: PackageType,
    /// Crossplane's namespace.
    pub namespace: &'a str,
    pub revision: &'a Value,
    /// The image, rewritten and in canonical form.
    pub image: String,
    /// The pull Secret that an ImageConfig adds.
    pub pull_secret: Option<&'a str>,
    /// The `spec` of the revision's DeploymentRuntimeConfig.
    pub config: Value,
    /// The revision's ControllerConfig, or null.
    pub controller_config: Value,
    /// The file of enabled APIs, if the pods get one.
    pub enabled_apis: Option<Mount>,
    /// Whether the provider [has nothing to do yet](super::activation::is_awaited), and so no pods.
    pub awaits_activation: bool,
}

impl Runtime<'_> {
    pub fn deployment_name(&self) -> &str {
        self.name_in("deploymentTemplate")
            .unwrap_or(self.revision.name())
    }

    pub fn service_name(&self) -> Cow<'_, str> {
        let package = self.revision.label(labels::PACKAGE);
        let package = package.filter(|_| !self.has_own_service());
        let derived = || service_name(package.unwrap_or(self.revision.name()));
        self.name_in("serviceTemplate")
            .map_or_else(derived, Cow::from)
    }

    /// A revision that callers reach under its own name goes on being reached there.
    fn has_own_service(&self) -> bool {
        let endpoint = self.revision.text(&["status", "endpoint"]);
        let host = endpoint.and_then(|it| it.strip_prefix("dns:///")?.split('.').next());
        has_own_certificate(self.revision) || host == Some(self.revision.name())
    }

    /// The ServiceAccount's name, unless the pods run as one that their user keeps.
    pub fn account_name(&self) -> Option<&str> {
        let ours = self
            .name_in("serviceAccountTemplate")
            .unwrap_or(self.revision.name());
        let used = self.config["deploymentTemplate"]
            .at(POD)
            .text(&["serviceAccountName"]);
        let legacy = self.controller_config.text(&["spec", "serviceAccountName"]);
        legacy.or(used.is_none_or(|used| used == ours).then_some(ours))
    }

    /// A selector cannot be changed, and Crossplane 1 put another name in a provider's. So the one
    /// that is there stays.
    pub(super) fn selector(&self, deployment: Option<&Value>) -> Value {
        let (label, revision) = (self.package_label(), self.revision.name());
        let present = deployment
            .map(|it| it.at(SELECTOR))
            .filter(|it| it[labels::REVISION] == revision);
        let installer = Installer(self.revision);
        let package = present
            .and_then(|it| it.text(&[&label]))
            .unwrap_or(installer.package_label());
        json!({labels::REVISION: revision, label: package})
    }

    pub(super) fn package_label(&self) -> String {
        format!("pkg.crossplane.io/{}", self.package_type.singular())
    }

    pub(super) fn name_in(&self, template: &str) -> Option<&str> {
        self.config[template].text(NAME)
    }

    pub(super) fn start(&self, api_version: &str, kind: &str, template: &str, name: &str) -> Value {
        let mut object = json!({"apiVersion": api_version, "kind": kind});
        object.copy_from(&self.config[template], &["metadata"]);
        object.put(NAME, name);
        object.put(&["metadata", "namespace"], self.namespace);
        object.put(OWNERS, vec![owner_reference(self.revision, true)]);
        object
    }

    pub(super) fn adopt_legacy_metadata(&self, object: &mut Value) {
        if !self.controller_config.is_null() {
            object.copy_from(&self.controller_config, LABELS);
            object.copy_from(&self.controller_config, ANNOTATIONS);
        }
    }
}

/// The revision whose pods a Deployment or a Service selects.
pub fn selected_revision(object: &Value) -> Option<&str> {
    let selector = &object["spec"]["selector"];
    selector
        .text(&[labels::REVISION])
        .or(selector.text(&["matchLabels", labels::REVISION]))
}
