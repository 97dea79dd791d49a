//! The flags of `core init`.

use std::path::PathBuf;

use clap::Args;
use crossplane_api::pkg::lock::PackageType;
use crossplane_install::init::Settings;

use super::installation::{Installation, Registration};
use super::values::{dns_name, package};

#[derive(Args)]
pub struct InitFlags {
    /// Managed resource kinds for the default activation policy, if there is none yet. Repeatable
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    activation: Vec<String>,

    /// A Provider to install, or to set to this reference. Repeatable
    #[arg(long, value_name = "IMAGE", value_delimiter = ',', value_parser = package)]
    provider: Vec<String>,

    /// A Configuration to install, or to set to this reference. Repeatable
    #[arg(long, value_name = "IMAGE", value_delimiter = ',', value_parser = package)]
    configuration: Vec<String>,

    /// A Function to install, or to set to this reference. Repeatable
    #[arg(long, value_name = "IMAGE", value_delimiter = ',', value_parser = package)]
    function: Vec<String>,

    /// End only when this Deployment, which serves the webhooks, has a pod available
    #[arg(long, env = "WEBHOOK_DEPLOYMENT", value_name = "NAME", value_parser = dns_name)]
    pub webhook_deployment: Option<String>,

    /// Write nothing, and only wait until the API server trusts the certificate in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "webhook_deployment")]
    pub wait_for_trust: Option<PathBuf>,

    #[command(flatten)]
    pub installation: Installation,
    #[command(flatten)]
    pub(super) registration: Registration,
}

impl InitFlags {
    pub fn settings(&self) -> Settings {
        let named =
            PackageType::ALL
                .into_iter()
                .zip([&self.configuration, &self.provider, &self.function]);
        Settings {
            packages: named
                .flat_map(|(it, references)| {
                    references
                        .iter()
                        .map(move |reference| (it, reference.clone()))
                })
                .collect(),
            activations: self.activation.clone(),
            ..self.registration.settings(&self.installation)
        }
    }
}
