//! Stands in for Services, so that the API server reaches providers' webhooks.
//!
//! The API server is told to call every Service through a tunnel, which ends here.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::io;
use std::net::SocketAddr;
use std::path::Path;

use k8s_openapi::api::core::v1::Service;
use kube::api::{Api, ListParams};
use serde_json::json;
use tokio::net::TcpStream;

use crate::files::{FileError, private_dir, write_private};
use crate::sandbox::relay::{self, Sockets};

const CONFIGURATION: &str = "egress.json";
const SOCKET: &str = "egress.sock";

/// The labels of each running pod, and the address of the one port at which it is called.
pub type Routes = RefCell<HashMap<SocketAddr, BTreeMap<String, String>>>;

/// Writes the configuration into the control plane's folder, and gives the API server's flag for it.
pub fn prepare_api_server(dir: &Path) -> Result<String, FileError> {
    let connection =
        json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": SOCKET}}});
    let configuration = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    });
    write_private(
        &private_dir(dir)?.join(CONFIGURATION),
        configuration.to_string(),
    )?;
    Ok(format!("--egress-selector-config-file={CONFIGURATION}"))
}

pub async fn serve(dir: &Path, client: &kube::Client, routes: &Routes) -> FileError {
    let error = match Sockets::open(dir).and_then(|it| it.listen(SOCKET)) {
        Ok(connections) => {
            relay::tunnel(connections, |target| dial(client, routes, target)).await;
            io::ErrorKind::BrokenPipe.into()
        }
        Err(error) => error,
    };
    FileError::on("listen on", &dir.join(SOCKET))(error)
}

async fn dial(client: &kube::Client, routes: &Routes, target: String) -> io::Result<TcpStream> {
    let mut services = Vec::new();
    if let Ok(address) = target.parse::<SocketAddr>() {
        let having = ListParams::default().fields(&format!("spec.clusterIP={}", address.ip()));
        services = Api::<Service>::all(client.clone())
            .list(&having)
            .await
            .map_err(io::Error::other)?
            .items;
    }
    let Some(service) = services.pop() else {
        // A Service of the type ExternalName leads out of the cluster.
        return TcpStream::connect(target).await;
    };
    let selector = service.spec.and_then(|it| it.selector).unwrap_or_default();
    let is_selected = |labels: &BTreeMap<_, _>| {
        !selector.is_empty()
            && selector
                .iter()
                .all(|(key, value)| labels.get(key) == Some(value))
    };
    let address = routes
        .borrow()
        .iter()
        .find(|(_, labels)| is_selected(labels))
        .map(|(it, _)| *it);
    TcpStream::connect(address.ok_or(io::ErrorKind::ConnectionRefused)?).await
}
