//! Reaching an installed function from outside its cluster, with `kubectl port-forward`.

use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

use crossplane_functions::Endpoint;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader, copy, sink};
use tokio::process::{Child, Command};

use crate::memo::Memo;

const PATIENCE: Duration = Duration::from_secs(30);

/// Forwards a local port to each function that is called. The ports close when it is dropped.
pub struct Forwarder {
    flags: Vec<OsString>,
    ports: Memo<String, Result<Endpoint, String>>,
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
    pub(crate) async fn reach(&self, address: &str) -> Result<Endpoint, String> {
        let open = || async {
            let opened = tokio::time::timeout(PATIENCE, self.open(address)).await;
            let opened = opened.unwrap_or_else(|_| Err(format!("no answer within {PATIENCE:?}")));
            opened.map_err(|cause| {
                format!("cannot reach {address} with kubectl port-forward: {cause}")
            })
        };
        self.ports.get(address.to_owned(), open).await
    }

    async fn open(&self, address: &str) -> Result<Endpoint, String> {
        let malformed = "it is not SERVICE.NAMESPACE:PORT";
        let authority = address.trim_start_matches("dns:///");
        let (host, port) = authority.rsplit_once(':').ok_or(malformed)?;
        let mut labels = host.split('.');
        let (service, namespace) = labels.next().zip(labels.next()).ok_or(malformed)?;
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
            .map_err(|error| format!("cannot run kubectl: {error}"))?;
        let (output, mut errors) =
            (child.stdout.take().zip(child.stderr.take())).ok_or("kubectl has no output")?;
        let mut lines = BufReader::new(output).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            let local = (line.strip_prefix("Forwarding from ")).and_then(|it| it.split(' ').next());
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
        Err(complaint.trim().to_owned())
    }
}
