//! The names of the webhook configurations, and the paths that the webhooks are served at.

use crossplane_schema::conversion::crd;

/// The name of the configuration for XRDs and Compositions.
pub const NAME: &str = crd::CONFIGURATION;
/// The name of the configuration for deletions.
pub const USAGE_NAME: &str = "crossplane-no-usages";
/// The name of the configuration for packages, which upstream does not have.
pub const PACKAGES_NAME: &str = "crossplane-packages";
/// The name of the configuration for the guards, which upstream does not have.
pub const GUARDS_NAME: &str = "crossplane-guards";
/// The name of the mutating configuration for owner references, which upstream does not have.
pub const OWNERS_NAME: &str = "crossplane-owners";
/// Where the owner references of Crossplane's objects are reviewed.
pub const OWNERS_PATH: &str = "/mutate-owners";
/// Where owner references are reviewed for objects that have a composite resource's label, and
/// may have only inherited it.
pub const LABELLED_OWNERS_PATH: &str = "/mutate-owners-of-labelled";
/// Where the guards review deletions.
pub const DELETION_PATH: &str = "/validate-deletion";
/// Where the deletions of objects marked `prevent-destroy`, and of the XRs and claims above them, are reviewed.
pub const PREVENT_DESTROY_PATH: &str = "/validate-prevent-destroy";
/// The name of the webhook that reviews those deletions.
pub const PREVENT_DESTROY_WEBHOOK: &str = "preventdestroy.lifecycle.crossplane.io";
/// Where the deletions of namespaces that are known to have a marked object are reviewed.
pub const MARKED_NAMESPACE_PATH: &str = "/validate-marked-namespace";
/// The name of the webhook that lists those namespaces.
pub const MARKED_NAMESPACE_WEBHOOK: &str = "namespaces.lifecycle.crossplane.io";
/// Where all other namespaces are searched for a marked object as they are deleted.
pub const OTHER_NAMESPACE_PATH: &str = "/validate-other-namespace";
/// Where the garbage collector's deletions of resources with `on-removal: Keep` are reviewed.
pub const KEEP_PATH: &str = "/validate-on-removal";
/// The name of the webhook that reviews those deletions.
pub const KEEP_WEBHOOK: &str = "keep.lifecycle.crossplane.io";
/// Where the deletions of resources that others depend on are reviewed.
pub const ORDER_PATH: &str = "/validate-deletion-order";
/// Where the labels of Compositions are reviewed.
pub const LABELS_PATH: &str = "/validate-composition-labels";
/// Where Providers are reviewed.
pub const PROVIDER_PATH: &str = "/validate-pkg-crossplane-io-v1-provider";
/// What v1.20 calls the webhook for deletions. Ours takes its place.
pub const LEGACY_USAGE_WEBHOOK: &str = "nousages.apiextensions.crossplane.io";
/// Where the deletions of objects in use are reviewed.
pub const USAGE_PATH: &str = "/validate-no-usages";
/// Where the removal of the in-use label is reviewed.
pub const IN_USE_LABEL_PATH: &str = "/validate-in-use-label";
/// The name of the webhook that reviews the removal of the in-use label.
pub const IN_USE_LABEL_WEBHOOK: &str = "inuselabel.protection.crossplane.io";
/// Where XRDs are reviewed.
pub const XRD_PATH: &str = "/validate-apiextensions-crossplane-io-v1-compositeresourcedefinition";
/// Where Compositions are reviewed.
pub const COMPOSITION_PATH: &str = "/validate-apiextensions-crossplane-io-v1-composition";
/// Where composite resources and claims are converted.
pub const CONVERSION_PATH: &str = crd::PATH;
