//! The objects that run a provider or a function.
//!
//! They are written by merge, and exactly as upstream writes them: any difference in a pod template,
//! the order of a list included, would restart every package when we take over.

pub mod certificates;
mod deployment;
pub mod health;
pub mod leftovers;
mod ports;
mod same;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use crossplane_api::names::{labels, service_name};
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{ANNOTATIONS, LABELS, OWNERS, Unstructured, owner_reference};
use serde_json::{Value, json};

pub use self::ports::{claimed_host_ports, port_conflict};
pub use self::same::is_covered;
use crate::contents::Meta;
use crate::establish::Installer;
use crate::filter::enabled::Mount;

/// Where a provider's Service listens, and where a package's process does unless it is moved.
pub const SERVICE_PORT: u16 = 9443;

const NAME: &[&str] = &["metadata", "name"];
const POD: &[&str] = &["spec", "template", "spec"];
const SELECTOR: &[&str] = &["spec", "selector", "matchLabels"];

/// All that shapes the runtime of an active revision.
#[derive(Clone, Debug)]
pub struct Runtime<'a> {
    /// Provider or function.
    pub package_type: PackageType,
    /// Crossplane's namespace.
    pub namespace: &'a str,
    /// The revision.
    pub revision: &'a Value,
    /// The image, rewritten and in canonical form.
    pub image: String,
    /// The pull Secret that an ImageConfig adds.
    pub pull_secret: Option<&'a str>,
    /// The `spec` of its DeploymentRuntimeConfig.
    pub config: Value,
    /// Its ControllerConfig, or null.
    pub controller_config: Value,
    /// The file of its enabled APIs, if it gets one.
    pub enabled_apis: Option<Mount>,
}

impl Runtime<'_> {
    /// The Deployment's name.
    pub fn deployment_name(&self) -> &str {
        self.name_in("deploymentTemplate")
            .unwrap_or(self.revision.name())
    }

    /// The Service's name.
    pub fn service_name(&self) -> Cow<'_, str> {
        let package = self.revision.label(labels::PACKAGE);
        let derived = || service_name(package.unwrap_or(self.revision.name()));
        self.name_in("serviceTemplate")
            .map_or_else(derived, Cow::from)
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

    /// The Service, for the pods of `deployment` if that exists already.
    pub fn service(&self, deployment: Option<&Value>) -> Value {
        let mut service = self.start("v1", "Service", "serviceTemplate", &self.service_name());
        service.put(&["spec", "selector"], self.selector(deployment));
        let port = if self.package_type == PackageType::Function {
            service.put(&["spec", "clusterIP"], "None");
            json!({"name": ports::GRPC, "protocol": "TCP", "port": self.grpc_port(), "targetPort": ports::GRPC, "appProtocol": "tls"})
        } else {
            json!({"name": ports::WEBHOOK, "protocol": "TCP", "port": SERVICE_PORT, "targetPort": ports::WEBHOOK})
        };
        service.put(&["spec", "ports"], vec![port]);
        service
    }

    /// Where a function is called. Its Service is headless, so this is the pods' own port.
    pub fn endpoint(&self) -> String {
        format!(
            "dns:///{}.{}:{}",
            self.service_name(),
            self.namespace,
            self.grpc_port()
        )
    }

    /// The ServiceAccount. Pull Secrets that others gave to the `live` one stay.
    pub fn account(&self, name: &str, of_core: Option<&Value>, live: Option<&Value>) -> Value {
        let mut account = self.start("v1", "ServiceAccount", "serviceAccountTemplate", name);
        self.adopt_legacy_metadata(&mut account);
        let field = &["imagePullSecrets"];
        let present = live.map_or(&[][..], |it| it.items(field));
        let mut wanted = self
            .revision
            .items(&["spec", "packagePullSecrets"])
            .to_vec();
        for secret in of_core.iter().flat_map(|it| it.items(field)).chain(present) {
            if !wanted.contains(secret) {
                wanted.push(secret.clone());
            }
        }
        // Packages that share one account would each want their own first.
        if wanted.iter().any(|secret| !present.contains(secret)) {
            account.put(field, wanted);
        }
        account
    }

    /// Takes those pull Secrets off an `account` that the package has lost. Its `deployment` is
    /// written later, and so still shows which it had.
    pub fn withdraw_pull_secrets(
        &self,
        account: &mut Value,
        live: &Value,
        of_core: Option<&Value>,
        deployment: Option<&Value>,
    ) {
        let field = &["imagePullSecrets"];
        let is_withdrawn = |secret: &Value| {
            deployment.is_some_and(|it| it.at(POD).items(field).contains(secret))
                && !self.pod().items(field).contains(secret)
                && !self.controller_config["spec"].items(field).contains(secret)
                && !of_core.is_some_and(|it| it.items(field).contains(secret))
        };
        if live.items(field).iter().any(is_withdrawn) {
            let listed = if account.at(field).is_null() {
                live
            } else {
                &*account
            };
            let mut kept = listed.items(field).to_vec();
            kept.retain(|it| !is_withdrawn(it));
            account.put(field, kept);
        }
    }

    /// The Deployment to write, or nothing if `live` is as it should be.
    ///
    /// `meta` is unknown while the package cannot be fetched. `certificates` is the mark of its Secrets.
    pub fn deployment(
        &self,
        live: Option<&Value>,
        meta: Option<&Meta>,
        certificates: Option<&str>,
    ) -> Option<Value> {
        let mut wanted = self.shaped(deployment::Shape::of(live), live, meta, certificates);
        if let Some(live) = live {
            leftovers::remove_metadata(&mut wanted, live);
            leftovers::remove(&mut wanted, live, &["spec"]);
        }
        live.is_none_or(|live| !is_covered(live, &wanted))
            .then_some(wanted)
    }

    /// A selector cannot be changed, and Crossplane 1 put another name in a provider's. So the one
    /// that is there stays.
    fn selector(&self, deployment: Option<&Value>) -> Value {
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

    fn package_label(&self) -> String {
        format!("pkg.crossplane.io/{}", self.package_type.singular())
    }

    fn name_in(&self, template: &str) -> Option<&str> {
        self.config[template].text(NAME)
    }

    fn start(&self, api_version: &str, kind: &str, template: &str, name: &str) -> Value {
        let mut object = json!({"apiVersion": api_version, "kind": kind});
        object.copy_from(&self.config[template], &["metadata"]);
        object.put(NAME, name);
        object.put(&["metadata", "namespace"], self.namespace);
        object.put(OWNERS, vec![owner_reference(self.revision, true)]);
        object
    }

    fn adopt_legacy_metadata(&self, object: &mut Value) {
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
