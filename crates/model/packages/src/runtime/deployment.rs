//! The Deployment: a runtime config's template, our settings on top, and a ControllerConfig last.

use crossplane_api::names::{annotations, labels};
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::config::Runtime;
use super::paths::{POD, SELECTOR};
use super::same::is_covered;
use super::{leftovers, ports};
use crate::contents::Meta;
use crate::webhooks::SERVICE_PORT;

const CONTAINER: &str = "package-runtime";
const POD_LABELS: &[&str] = &["spec", "template", "metadata", "labels"];
const POD_ANNOTATIONS: &[&str] = &["spec", "template", "metadata", "annotations"];

/// The release whose variables a container has. A Deployment keeps them for as long as it lives, so
/// a write that only seems to be needed, say for `0.5` CPUs stored as `500m`, restarts nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    V2_3,
    V2_0,
    V1_20,
}

impl Shape {
    pub(super) fn of(live: Option<&Value>) -> Self {
        let has = |name| live.map(|it| ports::has_variable(container_of(it), name));
        match (has("REVISION_UID"), has("ESS_TLS_CERTS_DIR")) {
            (Some(false), _) => Self::V1_20,
            (_, Some(true)) => Self::V2_0,
            _ => Self::V2_3,
        }
    }
}

fn container_of(deployment: &Value) -> &Value {
    &deployment.at(POD)["containers"][0]
}

impl Runtime<'_> {
    /// The Deployment to write, or nothing if `live` is as it should be.
    ///
    /// `meta` is unknown while the package cannot be fetched. `certificates` is the mark of its Secrets.
    pub fn deployment(
        &self,
        live: Option<&Value>,
        meta: Option<&Meta>,
        certificates: Option<&str>,
    ) -> Option<Value> {
        let mut wanted = self.shaped(Shape::of(live), live, meta, certificates);
        if let Some(live) = live {
            leftovers::remove_metadata(&mut wanted, live);
            leftovers::remove(&mut wanted, live, &["spec"]);
        }
        live.is_none_or(|live| !is_covered(live, &wanted))
            .then_some(wanted)
    }

    pub(super) fn shaped(
        &self,
        shape: Shape,
        live: Option<&Value>,
        meta: Option<&Meta>,
        certificates: Option<&str>,
    ) -> Value {
        let mut deployment = self.start(
            "apps/v1",
            "Deployment",
            "deploymentTemplate",
            self.deployment_name(),
        );
        deployment.copy_from(&self.config["deploymentTemplate"], &["spec"]);
        deployment.put_default(&["spec", "replicas"], 1);
        if deployment["spec"]["strategy"]["type"] == "Recreate" {
            deployment.put(&["spec", "strategy", "rollingUpdate"], Value::Null);
        }
        let selector = self.selector(live);
        deployment.put(SELECTOR, selector.clone());
        deployment.overlay(POD_LABELS, &selector);

        let mut container = self.container(shape);
        if shape == Shape::V1_20
            && let Some(image) = live.and_then(|live| self.separate_image(live, meta))
        {
            container.put_default(&["image"], image);
        }
        container.put_default(&["image"], &*self.image);
        if self.package_type == PackageType::Provider
            && deployment.at(POD_ANNOTATIONS)["prometheus.io/scrape"].is_null()
        {
            let port =
                ports::named(&self.container_with_ports(), ports::METRICS).unwrap_or_default();
            let scrape = json!({"prometheus.io/scrape": "true", "prometheus.io/port": port.to_string(), "prometheus.io/path": "/metrics"});
            deployment.overlay(POD_ANNOTATIONS, &scrape);
        }
        let mut pod = self.pod();
        self.apply_controller_config(&mut deployment, &mut pod, &mut container);
        if self.awaits_activation {
            deployment.put(&["spec", "replicas"], 0);
        }
        ports::announce(&mut container, live.map(container_of));
        if let Some(mount) = self.enabled_apis {
            mount.add(self.revision, &mut deployment, &mut pod, &mut container);
        }
        if let Some(mark) = certificates {
            deployment.overlay(POD_ANNOTATIONS, &json!({annotations::CERTIFICATES: mark}));
        }

        let sidecars = pod
            .items(&["containers"])
            .iter()
            .filter(|it| it["name"] != CONTAINER);
        let containers: Vec<_> = [&container].into_iter().chain(sidecars).cloned().collect();
        pod.put(&["containers"], containers);
        deployment.put(POD, pod);
        deployment
    }

    /// The port on which a function's pods listen.
    pub(super) fn grpc_port(&self) -> u64 {
        let legacy = ports::named(&self.controller_config["spec"], ports::GRPC);
        legacy
            .or_else(|| ports::named(&self.container_with_ports(), ports::GRPC))
            .unwrap_or(SERVICE_PORT.into())
    }

    /// The image of a live Deployment, if it is or may be another that the package named for Crossplane 1.
    fn separate_image<'l>(&self, live: &'l Value, meta: Option<&Meta>) -> Option<&'l str> {
        let (image, own) = (
            container_of(live).text(&["image"])?,
            self.revision.text(&["spec", "image"])?,
        );
        let is_named = |meta: &Meta| meta.image.as_ref().is_some_and(|it| image.ends_with(it));
        (!image.ends_with(own) && meta.is_none_or(is_named)).then_some(image)
    }

    pub(super) fn pod(&self) -> Value {
        let mut pod = self.config["deploymentTemplate"].at(POD).clone();
        pod.put_default(
            &["securityContext"],
            json!({"runAsNonRoot": true, "runAsUser": 2000, "runAsGroup": 2000}),
        );
        pod.put_default(
            &["serviceAccountName"],
            self.name_in("serviceAccountTemplate")
                .unwrap_or(self.revision.name()),
        );
        pod.unset(&["imagePullSecrets"]);
        pod.append(
            &["imagePullSecrets"],
            self.revision.items(&["spec", "packagePullSecrets"]),
        );
        pod.append(
            &["imagePullSecrets"],
            self.pull_secret
                .map(|name| json!({"name": name}))
                .as_slice(),
        );
        for (side, secret) in self.tls_secrets() {
            let items =
                ["tls.crt", "tls.key", "ca.crt"].map(|key| json!({"key": key, "path": key}));
            let volume = json!({"name": format!("tls-{side}-certs"), "secret": {"secretName": secret, "items": items}});
            pod.append(&["volumes"], &[volume]);
        }
        pod
    }

    fn container_with_ports(&self) -> Value {
        let containers = self.config["deploymentTemplate"]
            .at(POD)
            .items(&["containers"]);
        let stated = containers.iter().find(|it| it["name"] == CONTAINER);
        let mut container = stated
            .cloned()
            .unwrap_or_else(|| json!({"name": CONTAINER}));
        ports::add_defaults(&mut container, self.package_type);
        container
    }

    fn container(&self, shape: Shape) -> Value {
        let mut container = self.container_with_ports();
        let security = json!({
            "runAsNonRoot": true, "runAsUser": 2000, "runAsGroup": 2000, "privileged": false, "allowPrivilegeEscalation": false,
        });
        container.put_default(&["securityContext"], security);
        let policy = self.revision.text(&["spec", "packagePullPolicy"]);
        container.put(&["imagePullPolicy"], policy.unwrap_or("IfNotPresent"));
        for (side, _) in self.tls_secrets() {
            let folder = format!("/tls/{side}");
            container.append(&["volumeMounts"], &[json!({"name": format!("tls-{side}-certs"), "mountPath": folder, "readOnly": true})]);
            container.append(&["env"], &[json!({"name": format!("TLS_{}_CERTS_DIR", side.to_uppercase()), "value": folder})]);
        }
        container.append(&["env"], &self.variables(shape));
        container
    }

    fn variables(&self, shape: Shape) -> Vec<Value> {
        let literal = |name: &str, value: &str| json!({"name": name, "value": value});
        let field = |name: &str, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        let label = |name: &str, key: &str| field(name, &format!("metadata.labels['{key}']"));
        let mut variables = Vec::new();
        if shape != Shape::V1_20 {
            variables.extend([
                label(
                    &format!("{}_NAME", self.package_type.kind().to_uppercase()),
                    &self.package_label(),
                ),
                label("REVISION_NAME", labels::REVISION),
                literal("REVISION_UID", self.revision.uid()),
            ]);
        }
        if self.package_type == PackageType::Provider {
            variables.insert(0, field("POD_NAMESPACE", "metadata.namespace"));
            if matches!(shape, Shape::V2_0 | Shape::V1_20) {
                variables.push(literal("ESS_TLS_CERTS_DIR", "$(TLS_CLIENT_CERTS_DIR)"));
            }
            variables.push(literal("WEBHOOK_TLS_CERT_DIR", "$(TLS_SERVER_CERTS_DIR)"));
        }
        variables
    }

    /// `client` or `server`, and the name of that Secret.
    fn tls_secrets(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let fields = [
            ("client", "tlsClientSecretName"),
            ("server", "tlsServerSecretName"),
        ];
        fields
            .into_iter()
            .filter_map(|(side, field)| Some((side, self.revision.text(&["spec", field])?)))
    }

    fn apply_controller_config(
        &self,
        deployment: &mut Value,
        pod: &mut Value,
        container: &mut Value,
    ) {
        self.adopt_legacy_metadata(deployment);
        for (field, value) in self.controller_config["spec"]
            .as_object()
            .into_iter()
            .flatten()
        {
            let (path, items) = ([field.as_str()], value.as_array().map(Vec::as_slice));
            match field.as_str() {
                _ if items.is_some_and(<[Value]>::is_empty) => {}
                "metadata" => {
                    deployment.unset(POD_ANNOTATIONS);
                    deployment.overlay(POD_ANNOTATIONS, &value["annotations"]);
                    deployment.overlay(POD_LABELS, &value["labels"]);
                }
                "replicas" => deployment.put(&["spec", "replicas"], value.clone()),
                "env" | "volumeMounts" => container.append(&path, items.unwrap_or_default()),
                "volumes" => pod.append(&path, items.unwrap_or_default()),
                "podSecurityContext" => pod.put(&["securityContext"], value.clone()),
                "image" | "imagePullPolicy" | "ports" | "securityContext" | "resources"
                | "args" | "envFrom" => {
                    container.put(&path, value.clone());
                }
                _ => pod.put(&path, value.clone()),
            }
        }
    }
}
