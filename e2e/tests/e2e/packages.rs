//! Providers, Functions and Configurations, without pods.

mod activation;
mod dependencies;
mod fetching;
mod filtering;
mod leftovers;
mod lifecycle;
mod naming;
mod pinned;
mod recorded;
mod registries;
mod runtimes;

use anyhow::Result;
use crossplane_e2e::{Cluster, NAMESPACE, Package, Ref, pkg};
use crossplane_testkit::Registry;
use serde_json::{Value, json};

pub use self::runtimes::on_host;

/// Pushes a package as `acme/NAME:TAG`, and installs it under that name.
pub async fn install(
    cluster: &Cluster,
    registry: &Registry,
    kind: &str,
    tagged: &str,
    package: &Package,
) -> Result<Ref> {
    let reference = package
        .push(&registry.address(), &format!("acme/{tagged}"))
        .await?;
    let target = pkg(kind, tagged.split(':').next().unwrap_or_default());
    cluster
        .install_package(&target, &reference, json!({}))
        .await?;
    Ok(target)
}

pub fn crd_named(name: &str) -> Ref {
    Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)
}

pub fn mrd_named(name: &str) -> Ref {
    Ref::new(
        "apiextensions.crossplane.io/v1alpha1",
        "ManagedResourceDefinition",
        name,
    )
}

fn own(api_version: &str, kind: &str, name: &str) -> Ref {
    Ref::new(api_version, kind, name).within(NAMESPACE)
}

/// An object with this name, and these fields beside its metadata.
pub fn object(target: &Ref, mut fields: Value) -> Value {
    fields["apiVersion"] = target.api_version.clone().into();
    fields["kind"] = target.kind.clone().into();
    fields["metadata"]["name"] = target.name.clone().into();
    if let Some(namespace) = &target.namespace {
        fields["metadata"]["namespace"] = namespace.clone().into();
    }
    fields
}

/// A provider's admission webhook for the objects of one group, with this failure policy.
pub fn webhook_for(group: &str, failure_policy: &str) -> Value {
    let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]});
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": "packaged"},
        "webhooks": [{
            "name": group, "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": failure_policy, "rules": [rule],
            "clientConfig": {"service": {"name": "webhook-service", "namespace": "system", "path": "/validate"}},
        }],
    })
}
