//! What init is told about an installation.

use crossplane_api::pkg::lock::PackageType;

use crate::init::webhooks::Webhooks;

/// How Crossplane is installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The namespace of the Secrets. It is created if it is missing.
    pub namespace: String,
    /// The service account that the client certificate names.
    pub service_account: String,
    pub secrets: SecretNames,
    /// How the API server reaches the webhooks.
    pub webhooks: Webhooks,
    /// Further names for the webhooks' certificate, at which files on the API servers register them.
    pub more_hosts: Vec<String>,
    /// The Secret of an authority that somebody else keeps, and that signs the webhooks' certificate
    /// in the place of ours.
    pub webhook_authority: Option<String>,
    /// Whether these settings come from the installation's own pods, and not from outside the cluster.
    pub in_cluster: bool,
    /// Whether somebody else keeps the Secret of the webhooks' certificate, which is then only read.
    pub external_certificate: bool,
    /// The ClusterRole that owns the webhook configurations, so that they go with an uninstall.
    pub owner: Option<String>,
    /// The ClusterRole that owns the configurations that upstream does not serve. Only our chart has it.
    pub own_owner: Option<String>,
    /// What a new default activation policy activates. Without any, none is made.
    pub activations: Vec<String>,
    /// The packages to install, or to set to these references.
    pub packages: Vec<(PackageType, String)>,
}

/// The names of the TLS Secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretNames {
    /// The certificate authority.
    pub authority: String,
    /// The webhooks' certificate.
    pub server: String,
    /// The certificate that is shown to functions.
    pub client: String,
    /// The certificate for the plugins of secret stores, if one is wanted.
    pub plugins: Option<String>,
}
