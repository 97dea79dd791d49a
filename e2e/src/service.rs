//! A Service and a kubelet's mounts for the replicas of a [`Rig`], as late as a test wants them.

use std::net::SocketAddr;
use std::ops::Deref;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::{Cluster, Ref, Rig, Standalone};

/// Passes each new connection to the next of its endpoints. Open connections stay where they are.
pub struct Service {
    url_flag: String,
    endpoints: Arc<Mutex<Vec<SocketAddr>>>,
    _relay: JoinSet<()>,
}

/// A replica that serves webhooks.
pub struct Backend {
    replica: Standalone,
    mounted: TempDir,
}

impl Service {
    /// Starts one without endpoints, and registers the webhooks at it.
    pub async fn start(rig: &Rig) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url_flag = format!("--webhook-url=https://{}", listener.local_addr()?);
        rig.init(&[&url_flag]).await?;
        let (endpoints, mut relay) = (Arc::default(), JoinSet::new());
        relay.spawn(pass_on(listener, Arc::clone(&endpoints)));
        Ok(Self {
            url_flag,
            endpoints,
            _relay: relay,
        })
    }

    /// Starts a replica, and waits until it is ready. It is no endpoint yet.
    pub async fn backend(&self, rig: &Rig, flags: &[&str]) -> Result<Backend> {
        let mounted = tempfile::tempdir()?;
        let folder = format!("--tls-server-certs-dir={}", mounted.path().display());
        let flags = [&["--enable-webhooks", &self.url_flag, &folder], flags].concat();
        let backend = Backend {
            replica: rig.replica(&flags).await?,
            mounted,
        };
        backend.mount(rig).await?;
        backend.endpoints.until_probe("/readyz", true).await?;
        Ok(backend)
    }

    /// Makes these the endpoints.
    pub fn select<'a>(&self, backends: impl IntoIterator<Item = &'a Backend>) {
        *self.endpoints.lock() = backends
            .into_iter()
            .filter_map(|it| it.endpoints.webhooks)
            .collect();
    }
}

async fn pass_on(listener: TcpListener, endpoints: Arc<Mutex<Vec<SocketAddr>>>) {
    let mut connections = JoinSet::new();
    while let Ok((mut caller, _)) = listener.accept().await {
        let mut endpoints = endpoints.lock();
        let Some(&endpoint) = endpoints.first() else {
            continue;
        };
        endpoints.rotate_left(1);
        connections.spawn(async move {
            let mut backend = TcpStream::connect(endpoint).await?;
            caller.set_nodelay(true).and(backend.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut caller, &mut backend).await
        });
    }
}

impl Backend {
    /// Shows it the present contents of the webhooks' Secret.
    pub async fn mount(&self, cluster: &Cluster) -> Result<()> {
        let secret = cluster
            .get(&Ref::own_secret("crossplane-tls-server"))
            .await?;
        for key in ["tls.crt", "tls.key"] {
            let value = crate::ObjectExt::secret(&secret, key).context("the Secret is empty")?;
            std::fs::write(self.mounted.path().join(key), value)?;
        }
        Ok(())
    }
}

impl Deref for Backend {
    type Target = Standalone;

    fn deref(&self) -> &Standalone {
        &self.replica
    }
}

/// A client for one replica's webhooks, which expects a certificate for `name` from this authority.
pub fn webhook_client(
    address: SocketAddr,
    name: &str,
    authority_pem: &str,
) -> Result<kube::Client> {
    let mut config = kube::Config::new(format!("https://{address}").parse()?);
    config.root_cert = Some(vec![pem::parse(authority_pem)?.into_contents()]);
    config.tls_server_name = Some(name.to_owned());
    Ok(config.try_into()?)
}
