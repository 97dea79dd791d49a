//! The command lines of the control plane's programs.
//!
//! All of them run in the control plane's folder and name files relative to it. The path of a Unix
//! socket is limited to about 100 bytes, which the folder's own may exceed.

use std::path::Path;
use std::process::Command;

pub(super) const ETCD: &str = "etcd";
pub(super) const API_SERVER: &str = "kube-apiserver";
pub(super) const CONTROLLER_MANAGER: &str = "kube-controller-manager";

/// etcd asks for no credentials, so it listens only on sockets in our private folder. etcd wants
/// their names to look like a host and a port.
pub(super) const ETCD_SOCKET: &str = "etcd.sock:0";
const PEER_SOCKET: &str = "etcd-peer.sock:0";

/// The controllers that deletion and RBAC depend on. The others need nodes to be of use.
const CONTROLLERS: &str = "garbagecollector,namespace,pv-protection,pvc-protection,\
                           clusterrole-aggregation,serviceaccount";

pub(super) fn etcd(program: &Path, dir: &Path, durable: bool) -> Command {
    let mut command = command(program, dir);
    command
        .args([
            "--data-dir=etcd",
            &format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
            &format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
            &format!("--listen-peer-urls=unix://{PEER_SOCKET}"),
            &format!("--initial-advertise-peer-urls=unix://{PEER_SOCKET}"),
            &format!("--initial-cluster=default=unix://{PEER_SOCKET}"),
            "--enable-grpc-gateway=false",
            // A lone member still waits out an election timeout before it serves.
            "--heartbeat-interval=20",
            "--election-timeout=100",
        ])
        // Keeps the API server's caches of idle kinds current. As a variable, it is ignored rather
        // than refused by the releases that have renamed it.
        .env("ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL", "1s");
    if !durable {
        command.arg("--unsafe-no-fsync");
    }
    command
}

pub(super) fn api_server(program: &Path, dir: &Path, port: u16) -> Command {
    let mut command = command(program, dir);
    command.args([
        &format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        &format!("--secure-port={port}"),
        "--bind-address=127.0.0.1",
        // The `kubernetes` Service may not point at loopback, and there is no pod to use it.
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        "--tls-cert-file=pki/server.crt",
        "--tls-private-key-file=pki/server.key",
        "--client-ca-file=pki/ca.crt",
        "--anonymous-auth=false",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
        "--service-account-key-file=pki/tokens.crt",
        "--service-account-signing-key-file=pki/tokens.key",
        // Administrators are exempt from flow control, and setting it up delays the start.
        "--enable-priority-and-fairness=false",
        // With WatchList, a watch that names no version fails on the etcd that conda-forge has.
        "--feature-gates=WatchList=false",
        // Otherwise one open watch holds up a shutdown for a minute.
        "--shutdown-watch-termination-grace-period=1s",
    ]);
    command
}

pub(super) fn controller_manager(program: &Path, dir: &Path) -> Command {
    let mut command = command(program, dir);
    command.args([
        "--kubeconfig=kubeconfig",
        &format!("--controllers={CONTROLLERS}"),
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]);
    command
}

/// The user's environment stays out: an `ETCD_*` variable could open a port, and a proxy setting
/// could send loopback traffic elsewhere.
fn command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).env_clear();
    command
}
