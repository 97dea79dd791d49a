//! The kinds of object that packages install.

use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use serde_json::Value;

/// The kind that describes a provider's API until it is activated.
pub const MRD: &str = "ManagedResourceDefinition";
/// The kind that serves an API.
pub const CRD: &str = "CustomResourceDefinition";

/// The kinds that packages install, as `apiVersion`, `kind` and the type of package that may.
pub const INSTALLABLE: [(&str, &str, PackageType); 11] = {
    use PackageType::{Configuration, Provider};
    [
        ("apiextensions.k8s.io/v1", CRD, Provider),
        ("apiextensions.crossplane.io/v1alpha1", MRD, Provider),
        (
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            Provider,
        ),
        (
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
            Provider,
        ),
        (
            "apiextensions.crossplane.io/v1",
            "CompositeResourceDefinition",
            Configuration,
        ),
        (
            "apiextensions.crossplane.io/v2",
            "CompositeResourceDefinition",
            Configuration,
        ),
        (
            "apiextensions.crossplane.io/v1",
            "Composition",
            Configuration,
        ),
        (
            "apiextensions.crossplane.io/v1alpha1",
            "ManagedResourceActivationPolicy",
            Configuration,
        ),
        ("ops.crossplane.io/v1alpha1", "Operation", Configuration),
        ("ops.crossplane.io/v1alpha1", "CronOperation", Configuration),
        (
            "ops.crossplane.io/v1alpha1",
            "WatchOperation",
            Configuration,
        ),
    ]
};

/// A package has one webhook configuration of each kind, whatever it is called in the file.
pub(crate) fn is_webhook_configuration(object: &Value) -> bool {
    object.kind().ends_with("WebhookConfiguration")
}
