//! Where to look for a control plane's objects.

/// The names under which Crossplane is installed.
pub struct Installation<'a> {
    /// The namespace, if the user has named one.
    pub namespace: Option<&'a str>,
    /// Core's Lease, and then any other.
    pub leases: &'a [&'a str],
    /// The names of the ValidatingWebhookConfigurations.
    pub webhooks: &'a [&'a str],
    /// The one of those that the API server judges by its match conditions, and never calls.
    pub uncalled: &'a str,
    /// The names of the MutatingWebhookConfigurations.
    pub mutating: &'a [&'a str],
}
