//! Reaching an installed function from outside its cluster, with `kubectl port-forward`.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use crossplane_functions::Endpoint;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, copy, sink};
use tokio::process::{Child, Command};

use crate::memo::Memo;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Why a function cannot be reached from outside its cluster.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot reach {address} with kubectl port-forward: {cause}")]
pub(crate) struct ForwardError {
    address: String,
    cause: Failure,
}

#[derive(Clone, Debug, thiserror::Error)]
enum Failure {
    #[error("it is not SERVICE.NAMESPACE:PORT")]
    Malformed,
    #[error("cannot run kubectl: {0}")]
    Spawn(Arc<io::Error>),
    #[error("kubectl has no output")]
    NoOutput,
    /// kubectl has ended with this on its standard error.
    #[error("{0}")]
    Exited(String),
    #[error("no answer within {TIMEOUT:?}")]
    Timeout,
}

/// Forwards a local port to each function that is called. Dropping the forwarder closes the ports.
pub struct Forwarder {
    flags: Vec<OsString>,
    ports: Memo<String, Result<Endpoint, ForwardError>>,
    children: Mutex<Vec<Child>>,
}

impl Forwarder {
    /// `flags` tell kubectl which cluster is meant.
    pub fn new(flags: Vec<OsString>) -> Self {
        Self {
            flags,
            ports: Memo::default(),
            children: Mutex::default(),
        }
    }

    /// The local end of the way to a function's address. TLS still ends at the function.
    pub(crate) async fn reach(&self, address: &str) -> Result<Endpoint, ForwardError> {
        let open = || async {
            let opened = tokio::time::timeout(TIMEOUT, self.open(address)).await;
            let opened = opened.unwrap_or(Err(Failure::Timeout));
            opened.map_err(|cause| ForwardError {
                address: address.to_owned(),
                cause,
            })
        };
        self.ports.get(address.to_owned(), open).await
    }

    async fn open(&self, address: &str) -> Result<Endpoint, Failure> {
        let authority = address.trim_start_matches("dns:///");
        let (host, port) = authority.rsplit_once(':').ok_or(Failure::Malformed)?;
        let mut labels = host.split('.');
        let (service, namespace) = labels.next().zip(labels.next()).ok_or(Failure::Malformed)?;
        let mut child = Command::new("kubectl")
            .args(["port-forward", "--address=127.0.0.1"])
            .args(&self.flags)
            .arg(format!("--namespace={namespace}"))
            .args([format!("service/{service}"), format!(":{port}")])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| Failure::Spawn(Arc::new(error)))?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let (output, mut errors) = pipes.ok_or(Failure::NoOutput)?;
        let mut lines = BufReader::new(output).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let rest = line.strip_prefix("Forwarding from ");
            let local = rest.and_then(|it| it.split(' ').next());
            if let Some(endpoint) = local.and_then(|it| Endpoint::parse(it).ok()) {
                self.children.lock().push(child);
                // kubectl prints a line for each connection, and dies if nobody takes it.
                let mut output = lines.into_inner();
                tokio::spawn(async move { copy(&mut output, &mut sink()).await });
                tokio::spawn(async move { copy(&mut errors, &mut sink()).await });
                return Ok(endpoint.known_as(host.to_owned()));
            }
        }
        let mut complaint = String::new();
        errors.read_to_string(&mut complaint).await.ok();
        Err(Failure::Exited(complaint.trim().to_owned()))
    }
}
