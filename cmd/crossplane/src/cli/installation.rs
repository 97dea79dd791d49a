//! The flags that `core init` and `core start` share: where Crossplane is, and how its webhooks are reached.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{Args, value_parser};
use crossplane_install::init::{SecretNames, Settings, Webhooks};
use http::Uri;

use super::values::{dns_label, dns_name, either_variable, host, webhook_url};

/// Where Crossplane is installed, and under which names.
#[derive(Args)]
#[command(next_help_heading = "Installation")]
pub struct Installation {
    /// The cluster to use. Neither KUBECONFIG nor ~/.kube/config is ever read
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The namespace of the Lease and the TLS Secrets
    #[arg(long, short, env = "POD_NAMESPACE", default_value = "crossplane-system", value_name = "NAME", value_parser = dns_label)]
    pub namespace: String,

    /// The service account that the client certificate names
    #[arg(long, env = "POD_SERVICE_ACCOUNT", default_value = "crossplane", value_name = "NAME", value_parser = dns_name)]
    pub service_account: String,

    /// Validate XRDs and Compositions as they are written, and protect objects that are in use
    #[arg(long, alias = "webhook-enabled", env = either_variable("ENABLE_WEBHOOKS", "WEBHOOK_ENABLED"), default_value = "true")]
    pub enable_webhooks: bool,

    /// Register the webhooks at this URL, at which the API server must reach --webhook-port
    #[arg(long, value_name = "URL", value_parser = webhook_url)]
    pub webhook_url: Option<Uri>,

    /// The Secret of the certificate authority
    #[arg(long, alias = "tlsca-secret-name", env = "TLS_CA_SECRET_NAME", default_value = "crossplane-root-ca", value_name = "NAME", value_parser = dns_name)]
    pub tls_ca_secret_name: String,

    /// The Secret of the webhooks' certificate
    #[arg(long, env = "TLS_SERVER_SECRET_NAME", default_value = "crossplane-tls-server", value_name = "NAME", value_parser = dns_name)]
    pub tls_server_secret_name: String,

    /// The Secret of the certificate that is shown to functions
    #[arg(long, env = "TLS_CLIENT_SECRET_NAME", default_value = "crossplane-tls-client", value_name = "NAME", value_parser = dns_name)]
    pub tls_client_secret_name: String,

    /// A Secret to fill with a certificate for the plugins of secret stores
    #[arg(long, alias = "esstls-server-secret-name", env = "ESS_TLS_SERVER_SECRET_NAME", value_name = "NAME", value_parser = dns_name)]
    pub ess_tls_server_secret_name: Option<String>,
}

impl Installation {
    /// Refuses flags that contradict each other.
    fn check(&self) -> Result<()> {
        let (ca, server, client) = (
            &self.tls_ca_secret_name,
            &self.tls_server_secret_name,
            &self.tls_client_secret_name,
        );
        ensure!(
            ca != server && ca != client && server != client,
            "give the three TLS Secrets different names: one would overwrite another"
        );
        let plugins = self.ess_tls_server_secret_name.as_ref();
        ensure!(
            plugins.is_none_or(|name| ![ca, server, client].contains(&name)),
            "--ess-tls-server-secret-name names one of the three TLS Secrets: choose another name"
        );
        ensure!(
            self.webhook_url.is_none() || self.enable_webhooks,
            "--webhook-url needs webhooks: drop it, or --enable-webhooks=false"
        );
        Ok(())
    }

    /// These flags as a supervisor passes them to its replicas, less the kubeconfig and the URL.
    pub fn arguments(&self) -> Vec<String> {
        let mut arguments = vec![
            format!("--namespace={}", self.namespace),
            format!("--enable-webhooks={}", self.enable_webhooks),
            format!("--service-account={}", self.service_account),
            format!("--tls-ca-secret-name={}", self.tls_ca_secret_name),
            format!("--tls-server-secret-name={}", self.tls_server_secret_name),
            format!("--tls-client-secret-name={}", self.tls_client_secret_name),
        ];
        if let Some(name) = &self.ess_tls_server_secret_name {
            arguments.push(format!("--ess-tls-server-secret-name={name}"));
        }
        arguments
    }

    /// Init's settings. `reachable` is the address of the webhooks when `--webhook-url` names none.
    pub fn settings(&self, reachable: Option<Webhooks>) -> Settings {
        let reachable = self.webhook_url.clone().map(Webhooks::Url).or(reachable);
        Settings {
            namespace: self.namespace.clone(),
            service_account: self.service_account.clone(),
            secrets: SecretNames {
                authority: self.tls_ca_secret_name.clone(),
                server: self.tls_server_secret_name.clone(),
                client: self.tls_client_secret_name.clone(),
                plugins: self.ess_tls_server_secret_name.clone(),
            },
            webhooks: if self.enable_webhooks {
                reachable.unwrap_or(Webhooks::Unregistered)
            } else {
                Webhooks::Off
            },
            in_cluster: self.kubeconfig.is_none(),
            more_hosts: Vec::new(),
            webhook_authority: None,
            external_certificate: false,
            owner: None,
            own_owner: None,
            activations: Vec::new(),
            packages: Vec::new(),
        }
    }
}

/// What a Helm chart tells its pods about the webhooks.
#[derive(Args)]
#[command(next_help_heading = "Registration")]
pub struct Registration {
    /// Register the webhooks behind this Service
    #[arg(long, env = "WEBHOOK_SERVICE_NAME", value_name = "NAME", value_parser = dns_label, conflicts_with = "webhook_url")]
    webhook_service_name: Option<String>,

    /// That Service's namespace [default: --namespace]
    #[arg(long, env = "WEBHOOK_SERVICE_NAMESPACE", value_name = "NAME", value_parser = dns_label, requires = "webhook_service_name")]
    webhook_service_namespace: Option<String>,

    /// That Service's port
    #[arg(long, env = "WEBHOOK_SERVICE_PORT", default_value = "9443", value_name = "PORT", value_parser = value_parser!(u16).range(1..), requires = "webhook_service_name")]
    webhook_service_port: u16,

    /// The ClusterRole that owns the webhook configurations, so that they go with an uninstall
    #[arg(long, env = "WEBHOOK_OWNER", value_name = "NAME")]
    webhook_owner: Option<String>,

    /// The same for the webhooks that upstream lacks. Without it, those behind a Service fail open
    #[arg(long, env = "OWN_WEBHOOK_OWNER", value_name = "NAME")]
    own_webhook_owner: Option<String>,

    /// A further name or address for the webhooks' certificate, at which files register them. Repeatable
    #[arg(long, env = "WEBHOOK_HOSTS", value_name = "HOST", value_delimiter = ',', value_parser = host)]
    webhook_host: Vec<String>,

    /// A Secret of your own, with the authority that is to sign the webhooks' certificate. It is only read
    #[arg(long, env = "WEBHOOK_CA_SECRET_NAME", value_name = "NAME", value_parser = dns_name)]
    webhook_ca_secret_name: Option<String>,

    /// Only read --tls-server-secret-name, which cert-manager or a user keeps
    #[arg(long, env = "EXTERNAL_SERVER_CERTIFICATE")]
    external_server_certificate: bool,
}

impl Registration {
    /// Refuses flags that contradict each other, or those of `installation`.
    pub(super) fn check(&self, installation: &Installation) -> Result<()> {
        installation.check()?;
        let filled = [
            &installation.tls_ca_secret_name,
            &installation.tls_server_secret_name,
            &installation.tls_client_secret_name,
        ];
        match &self.webhook_ca_secret_name {
            name @ Some(_) if *name == installation.ess_tls_server_secret_name => bail!(
                "--webhook-ca-secret-name names the plugins' Secret, which core overwrites: choose another name"
            ),
            Some(name) if filled.contains(&name) => bail!(
                "--webhook-ca-secret-name names one of the three TLS Secrets, which core overwrites: choose another name"
            ),
            _ => Ok(()),
        }
    }

    pub fn settings(&self, installation: &Installation) -> Settings {
        let namespace = self.webhook_service_namespace.as_ref();
        let service = self
            .webhook_service_name
            .clone()
            .map(|name| Webhooks::Service {
                namespace: namespace.unwrap_or(&installation.namespace).clone(),
                name,
                port: self.webhook_service_port,
            });
        Settings {
            more_hosts: self.webhook_host.clone(),
            webhook_authority: self.webhook_ca_secret_name.clone(),
            external_certificate: self.external_server_certificate,
            owner: self.webhook_owner.clone(),
            own_owner: self.own_webhook_owner.clone(),
            ..installation.settings(service)
        }
    }
}
