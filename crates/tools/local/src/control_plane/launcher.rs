//! Starting the control plane's programs, and waiting until they serve.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use tokio::time::{sleep, timeout};

use super::commands::API_SERVER;
use super::{Error, commands, credentials};
use crate::files::{private_dir, write_private};
use crate::ports;
use crate::process::{Group, Process, SpawnError};

/// Seconds are enough on an idle machine. This is for one that is overloaded.
const START_TIMEOUT: Duration = Duration::from_mins(3);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// How the administrator reaches one API server.
#[derive(Debug)]
pub(super) struct Access {
    pub address: SocketAddr,
    pub kubeconfig: PathBuf,
    pub config: kube::Config,
}

/// Dropping a launcher ends the programs that it has started.
#[derive(Debug)]
pub(super) struct Launcher {
    group: Group,
    pub dir: PathBuf,
    pub log_dir: PathBuf,
}

impl Launcher {
    pub fn new(dir: &Path, log_dir: &Path) -> Result<Self, Error> {
        Ok(Self {
            dir: private_dir(dir)?,
            log_dir: private_dir(log_dir)?,
            group: Group::new(None)?,
        })
    }

    pub fn spawn(&self, name: &str, command: Command) -> Result<Process, SpawnError> {
        let log = self.log_dir.join(format!("{name}.log"));
        self.group.spawn(command, &log)
    }

    /// Prepares for an API server on `port`, and writes the administrator's `kubeconfig` for it.
    pub async fn access(&self, port: u16, kubeconfig: PathBuf) -> Result<Access, Error> {
        let address = ports::loopback(port);
        let contents = credentials::prepare(&self.dir.join("pki"), address)?;
        write_private(&kubeconfig, &contents)?;
        Ok(Access {
            address,
            kubeconfig,
            config: client_config(&contents).await?,
        })
    }

    /// Starts that API server with more flags, and waits until it serves.
    pub async fn api_server(
        &self,
        program: &Path,
        access: &Access,
        args: &[String],
    ) -> Result<Process, Error> {
        let client = kube::Client::try_from(access.config.clone())
            .map_err(|error| Error::Client(error.into()))?;
        let mut command = commands::api_server(program, &self.dir, access.address.port());
        command.args(args);
        let mut process = self.spawn(API_SERVER, command)?;
        self.wait_for(API_SERVER, &mut process, || serves(&client))
            .await?;
        Ok(process)
    }

    pub async fn wait_for<F: Future<Output = bool>>(
        &self,
        name: &'static str,
        process: &mut Process,
        is_ready: impl Fn() -> F,
    ) -> Result<(), Error> {
        let ready = timeout(START_TIMEOUT, async move {
            while !is_ready().await {
                sleep(POLL_INTERVAL).await;
            }
        });
        tokio::select! {
            exit = process.exited() => Err(Error::Exited(name, exit)),
            ready = ready => ready.map_err(|_| Error::NotReady {
                program: name,
                timeout: START_TIMEOUT,
                logs: self.log_dir.clone(),
            }),
        }
    }
}

async fn client_config(kubeconfig: &str) -> Result<kube::Config, KubeconfigError> {
    let kubeconfig = Kubeconfig::from_yaml(kubeconfig)?;
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // kube would send even loopback traffic to the environment's proxy.
    config.proxy_url = None;
    Ok(config)
}

/// The API server can be ready a moment before it has created the namespace `default`.
async fn serves(client: &kube::Client) -> bool {
    for path in ["/readyz", "/api/v1/namespaces/default"] {
        let mut request = http::Request::new(kube::client::Body::empty());
        *request.uri_mut() = http::Uri::from_static(path);
        let response = client.send(request).await;
        if !response.is_ok_and(|response| response.status().is_success()) {
            return false;
        }
    }
    true
}
