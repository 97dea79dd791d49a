//! The supervisor as a whole, with shells for replicas. The end-to-end tests run it with real ones.

use std::cell::RefCell;
use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use k8s_openapi::api::coordination::v1 as coordination;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::ports;
use crate::testing::{eventually, shell};

/// Runs a script as each replica, and answers its probes for it.
struct Script {
    script: &'static str,
    ready: bool,
}

impl Workload for Script {
    async fn init(&self, _: &Context) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Ok(())
    }

    fn command(&self, _: &Context, replica: &Replica) -> Command {
        // After a restart, the first listener is still there.
        if self.ready
            && let Ok(listener) = TcpListener::bind(ports::loopback(replica.probe_port))
        {
            listener.set_nonblocking(true).unwrap();
            tokio::spawn(answer_ready(listener.try_into().unwrap()));
        }
        shell(self.script)
    }

    fn rbac_manager(&self, _: &Context) -> Command {
        shell(self.script)
    }
}

async fn answer_ready(listener: tokio::net::TcpListener) {
    while let Ok((mut stream, _)) = listener.accept().await {
        let _ = stream.read(&mut [0; 1024]).await;
        let _ = stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n").await;
    }
}

fn settings(dir: &Path, cluster: Cluster) -> Settings {
    Settings {
        state_dir: dir.join("state"),
        replicas: NonZeroUsize::new(2).unwrap(),
        cluster,
        webhooks: Webhooks::AnyPort,
        metrics_port: None,
        probe_port: None,
        lease: Some(ObjectName {
            namespace: "default".to_owned(),
            name: "leader".to_owned(),
        }),
        certificate: None,
        stop_grace: Duration::from_secs(30),
        packages: None,
    }
}

/// A cluster that accepts connections and never answers.
fn silent_cluster(dir: &Path) -> (Cluster, TcpListener) {
    let listener = TcpListener::bind(ports::loopback(0)).unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let contents = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server}}],
    });
    let kubeconfig = dir.join("kubeconfig");
    std::fs::write(&kubeconfig, contents.to_string()).unwrap();
    (Cluster::Existing { kubeconfig }, listener)
}

async fn failure(settings: Settings, script: &'static str) -> String {
    let workload = Script {
        script,
        ready: false,
    };
    let stop = CancellationToken::new();
    let run = Box::pin(run_until(&stop, settings, &workload, drop));
    run.await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_replica_that_cannot_start_ends_the_supervisor_with_its_own_words() {
    let dir = tempfile::tempdir().unwrap();
    let (cluster, _listener) = silent_cluster(dir.path());
    let error = failure(settings(dir.path(), cluster), "echo bad flag; exit 2").await;
    assert!(error.contains("while starting: exit status: 2"), "{error}");
    assert!(error.ends_with("| bad flag"), "{error}");
}

#[tokio::test]
async fn a_port_in_use_or_a_missing_kubeconfig_is_named() {
    let occupant = TcpListener::bind(ports::loopback(0)).unwrap();
    let taken = occupant.local_addr().unwrap();
    let in_use = |purpose| format!("cannot serve {purpose} on {taken}; stop what uses that port");
    let (any, port) = (Webhooks::AnyPort, Some(taken.port()));
    for (webhooks, metrics_port, probe_port, expected) in [
        (Webhooks::At(taken), None, None, in_use("webhooks")),
        (any, port, None, in_use("metrics")),
        (any, None, port, in_use("probes")),
        (any, None, None, "cannot use the kubeconfig".to_owned()),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let kubeconfig = dir.path().join("missing");
        let settings = Settings {
            webhooks,
            metrics_port,
            probe_port,
            ..settings(dir.path(), Cluster::Existing { kubeconfig })
        };
        let error = failure(settings, "exit").await;
        assert!(error.starts_with(&expected), "{error}");
    }
}

/// What a supervisor has reported.
#[derive(Default)]
struct Observer(RefCell<Vec<String>>);

impl Observer {
    async fn until(&self, prefix: &str) {
        let is_there = async || self.0.borrow().iter().any(|line| line.starts_with(prefix));
        eventually(prefix, is_there).await;
    }
}

/// The processes that a replica has been, as it logged them.
async fn pids(state: &Path, number: usize, count: usize) -> Vec<Pid> {
    let log = state.join(format!("logs/replica-{number}.log"));
    let read = || std::fs::read_to_string(&log).unwrap_or_default();
    eventually("it has started", async || read().lines().count() == count).await;
    let pid = |line: &str| Pid::from_raw(line.parse().unwrap()).unwrap();
    read().lines().map(pid).collect()
}

/// Applies an object once its kind is served.
async fn apply(api: &Api<DynamicObject>, object: Value) -> DynamicObject {
    let name = object["metadata"]["name"].as_str().unwrap();
    let (params, patch) = (PatchParams::apply("test"), Patch::Apply(&object));
    let is_applied = async || api.patch(name, &params, &patch).await.is_ok();
    eventually("the object is applied", is_applied).await;
    api.get(name).await.unwrap()
}

async fn elect(client: &Client, pid: Pid) {
    let resource = ApiResource::erase::<coordination::Lease>(&());
    let leases = Api::default_namespaced_with(client.clone(), &resource);
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "leader"},
        "spec": {"holderIdentity": format!("host_{pid}")},
    });
    apply(&leases, lease).await;
}

async fn deleting_a_new_kind_cascades(client: &Client) {
    let api = |group, kind| {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        Api::all_with(client.clone(), &resource)
    };
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "apps.example.org"},
        "spec": {
            "group": "example.org", "scope": "Cluster", "names": {"kind": "App", "plural": "apps"},
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }],
        },
    });
    let crds = api("apiextensions.k8s.io", "CustomResourceDefinition");
    apply(&crds, crd).await;
    let apps = api("example.org", "App");
    let app = json!({"apiVersion": "example.org/v1", "kind": "App", "metadata": {"name": "app"}});
    let uid = apply(&apps, app).await.metadata.uid;

    let resource = ApiResource::erase::<ConfigMap>(&());
    let config_maps = Api::default_namespaced_with(client.clone(), &resource);
    let owner = json!({"apiVersion": "example.org/v1", "kind": "App", "name": "app", "uid": uid});
    let part = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "part", "ownerReferences": [owner]},
    });
    apply(&config_maps, part).await;
    apps.delete("app", &DeleteParams::default()).await.unwrap();
    let is_gone = async || config_maps.get_opt("part").await.unwrap().is_none();
    eventually("the ConfigMap is collected", is_gone).await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn replicas_on_a_private_control_plane_are_announced_restarted_and_stopped() {
    let dir = tempfile::tempdir().unwrap();
    let settings = settings(dir.path(), Cluster::Private);
    let state = settings.state_dir.clone();
    let workload = Script {
        script: "echo $$; exec sleep 600",
        ready: true,
    };
    let (stop, seen) = (CancellationToken::new(), Observer::default());
    let report = |event: Event| seen.0.borrow_mut().push(event.to_string());
    let supervisor = async {
        Box::pin(run_until(&stop, settings, &workload, report))
            .await
            .unwrap();
    };

    let user = async {
        let (first, second) = (pids(&state, 1, 1).await[0], pids(&state, 2, 1).await[0]);
        assert!(!state.join("kubeconfig").exists(), "nobody leads yet");
        let inner = Connection::existing(&state.join("control-plane/kubeconfig")).await;
        elect(&inner.unwrap().client, second).await;
        seen.until("Ready").await;
        seen.until(&format!("Leader: replica 2 (pid {second})"))
            .await;
        let published = Connection::existing(&state.join("kubeconfig")).await;
        let client = published.unwrap().client;

        kill_process(second, Signal::KILL).unwrap();
        seen.until(&format!("Replica 2 (pid {second}) exited: signal: 9"))
            .await;
        let restarted = pids(&state, 2, 2).await[1];
        seen.until(&format!("Replica 2: pid {restarted},")).await;
        elect(&client, first).await;
        seen.until(&format!("Leader: replica 1 (pid {first})"))
            .await;

        deleting_a_new_kind_cascades(&client).await;
        stop.cancel();
        ([first, restarted], client)
    };

    let ((), (replicas, client)) = tokio::join!(Box::pin(supervisor), Box::pin(user));
    assert!(replicas.iter().all(|pid| test_kill_process(*pid).is_err()));
    assert!(client.apiserver_version().await.is_err());
    assert!(!state.join("kubeconfig").exists());
}
