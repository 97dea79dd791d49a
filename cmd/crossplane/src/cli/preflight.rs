//! The flags of `core preflight`.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use crossplane_migration::Release;

use super::ClusterFlags;
use super::apis::Output;
use super::values::{dns_label, dns_name};

#[derive(Args)]
#[command(
    after_help = "Exits with 0 if the move is safe, 1 if it is not or something could not be read, and 2 on an error."
)]
pub struct PreflightFlags {
    /// The core to move to
    #[arg(long, value_name = "RELEASE", value_parser = release())]
    pub to: Release,

    /// The namespace in which Crossplane is installed
    #[arg(long, short, default_value = "crossplane-system", value_name = "NAME", value_parser = dns_label)]
    pub namespace: String,

    /// The Secret of its certificate authority
    #[arg(long, default_value = "crossplane-root-ca", value_name = "NAME", value_parser = dns_name)]
    pub tls_ca_secret_name: String,

    /// How to print the findings
    #[arg(long, short, default_value = "table", value_name = "FORMAT")]
    pub output: Output,

    /// Name every object of a finding, and not only the first ten. JSON always does
    #[arg(long)]
    pub all: bool,

    #[command(flatten)]
    pub cluster: ClusterFlags,
}

fn release() -> impl TypedValueParser<Value = Release> {
    PossibleValuesParser::new(Release::ALL.map(Release::name)).try_map(|name| {
        let named = Release::ALL.into_iter().find(|it| it.name() == name);
        named.ok_or("there is no such release")
    })
}
