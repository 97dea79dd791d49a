//! The names of our files, and of the plugin that reads them.

/// The admission plugin that calls our webhooks.
pub(super) const PLUGIN: &str = "ValidatingAdmissionWebhook";

/// The file for an API server's `--admission-control-config-file`.
pub(super) const CONFIGURATION: &str = "admission-configuration.yaml";

/// The file with our webhook configurations.
pub(super) const MANIFEST: &str = "crossplane.yaml";
