//! The program as a process: starting, stopping, probes, certificates and bad input.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, Local, Process, Ref, Rig, binary, crossplane};
use crossplane_pki::{Authority, Profile};
use crossplane_testkit::eventually;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{authority, until_served_under};

fn start(flags: &[&str], state_dir: &Path) -> Result<Command> {
    let mut command = crossplane()?;
    command
        .args(["core", "start"])
        .args(flags)
        .arg("--state-dir")
        .arg(state_dir);
    Ok(command)
}

/// Runs a command that must fail, and returns what it said.
async fn refusal(command: Command) -> Result<String> {
    let process = Process::spawn("crossplane", command)?;
    ensure!(!process.exited().await?.success());
    Ok(process.stderr())
}

fn children(pid: u32) -> Result<Vec<u32>> {
    let parent = format!("PPid:\t{pid}\n");
    let pids =
        fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    Ok(pids.filter(|pid| status(*pid).contains(&parent)).collect())
}

fn status(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default()
}

async fn until_all_have_ended(pids: &[u32]) -> Result<()> {
    eventually("every process to end", || async {
        for status in pids.iter().copied().map(status) {
            // A container's first process may never collect an orphan.
            ensure!(status.is_empty() || status.contains("(zombie)"), "{status}");
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn local_mode_replaces_a_killed_leader_stops_in_order_and_keeps_its_data() -> Result<()> {
    let local = Local::start(&[]).await?;
    let (supervisor, state_dir) = (local.supervisor(), local.state_dir());
    assert_eq!(
        Path::new(&supervisor.line("Kubeconfig: ").await?),
        local.kubeconfig()
    );
    let kept = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kept"}});
    let kept = local.cluster().await?.apply(&kept).await?;

    let second = refusal(start(&["--local"], &state_dir)?).await?;
    assert!(
        second.contains(&format!(
            "in use by another supervisor (pid {})",
            supervisor.pid()
        )),
        "{second}"
    );

    let killed = local.leader().await?;
    killed.signal(Signal::KILL)?;
    eventually("three replicas and a new leader", || async {
        let (replicas, leader) = (local.replicas()?, local.leader().await?);
        ensure!(!replicas.contains(&killed) && leader != killed);
        ensure!(
            supervisor
                .stdout()
                .contains(&format!("(pid {})\n", leader.pid)),
            "it is not announced"
        );
        for replica in replicas {
            ensure!(replica.probe("/readyz").await?.0 == 200);
        }
        Ok(())
    })
    .await?;

    let processes = children(supervisor.pid())?;
    supervisor.signal(Signal::INT)?;
    assert!(supervisor.exited().await?.success());
    assert!(processes.iter().all(|pid| status(*pid).is_empty()));
    assert!(!local.kubeconfig().exists());

    let again = Process::spawn("supervisor", start(&["--replicas=1"], &state_dir)?)?;
    again.line("Ready.").await?;
    Cluster::connect(&local.kubeconfig())
        .await?
        .get(&kept)
        .await
        .map(drop)
}

#[tokio::test]
async fn nothing_outlives_a_killed_supervisor() -> Result<()> {
    let local = Local::start(&[]).await?;
    let processes = children(local.supervisor().pid())?;
    let replicas = local.replicas()?;
    assert!(
        replicas
            .iter()
            .all(|replica| processes.contains(&replica.pid))
    );
    assert!(processes.iter().any(|pid| status(*pid).contains("etcd")));

    replicas[0].signal(Signal::STOP)?;
    local.supervisor().signal(Signal::KILL)?;
    until_all_have_ended(&processes).await?;
    assert!(!local.kubeconfig().exists());
    Ok(())
}

#[tokio::test]
async fn every_replica_logs_json_and_serves_a_changed_secrets_certificate_without_a_restart()
-> Result<()> {
    let local = Local::start(&["--log-format=json"]).await?;
    let replicas = local.replicas()?;
    let cluster = local.cluster().await?;
    let old = authority(&cluster).await?;
    cluster
        .patch(
            &Ref::own_secret("crossplane-root-ca"),
            json!({"data": null}),
        )
        .await?;
    let new = eventually("a new authority", || authority(&cluster)).await?;
    assert_ne!(new.cert_pem(), old.cert_pem());
    for replica in &replicas {
        until_served_under(&new, replica).await?;
    }
    assert_eq!(local.replicas()?, replicas);

    let log = fs::read_to_string(local.state_dir().join("logs/replica-1.log"))?;
    let records = log
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Value>, _>>()?;
    assert!(
        records
            .iter()
            .any(|record| record["message"] == "Standing for election"),
        "{log}"
    );
    Ok(())
}

#[tokio::test]
async fn a_replica_is_ready_from_its_first_certificate_until_it_has_released_the_lease()
-> Result<()> {
    let (rig, certs) = (Rig::start().await?, tempfile::tempdir()?);
    let folder = format!("--tls-server-certs-dir={}", certs.path().display());
    let replica = rig
        .leader(&["--enable-webhooks", &folder, "--webhook-drain=10m"])
        .await?;
    let endpoints = replica.endpoints;
    let unready = endpoints.until_probe("/readyz", false).await?;
    assert!(
        unready.contains("[-]webhook failed: no serving certificate"),
        "{unready}"
    );
    let alive = endpoints.until_probe("/healthz?verbose", true).await?;
    for check in ["ping", "runtime", "elector", "tasks", "webhook"] {
        assert!(alive.contains(&format!("[+]{check} ok")), "{alive}");
    }

    let authority = Authority::generate("test")?;
    let leaf = authority.issue(&Profile::server(["localhost"]))?;
    fs::write(certs.path().join("tls.crt"), leaf.cert_pem)?;
    fs::write(certs.path().join("tls.key"), leaf.key_pem)?;
    endpoints.until_probe("/readyz", true).await?;

    replica.process.signal(Signal::TERM)?;
    endpoints.until_probe("/readyz", false).await?;
    assert_eq!(rig.lease_holder().await?, None);
    until_served_under(&authority, &endpoints).await?;
    endpoints.until_probe("/healthz", true).await?;
    replica.process.signal(Signal::TERM)?;
    assert!(replica.process.exited().await?.success());
    Ok(())
}

#[tokio::test]
async fn a_replica_reports_a_deployment_with_too_few_ready_and_leaves_it_alone() -> Result<()> {
    let rig = Rig::start().await?;
    let labels = json!({"app": "crossplane"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "core", "image": "core"}]}});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "crossplane", "namespace": "crossplane-system"},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    });
    let deployment = rig.apply(&deployment).await?;
    let replica = rig
        .leader(&["--replicas=3", "--deployment=crossplane"])
        .await?;

    for (ready, words) in [
        (2, "Too few replicas are ready"),
        (3, "Enough replicas are ready"),
    ] {
        rig.patch_status(&deployment, json!({"replicas": 3, "readyReplicas": ready}))
            .await?;
        eventually(words, || async {
            ensure!(
                replica
                    .endpoints
                    .metrics()
                    .await?
                    .0
                    .contains(&format!("crossplane_replicas_ready {ready}"))
            );
            ensure!(replica.process.stderr().contains(words));
            Ok(())
        })
        .await?;
    }
    assert!(replica.writes().is_empty(), "{:#?}", replica.writes());
    Ok(())
}

#[tokio::test]
async fn on_a_named_cluster_webhooks_are_registered_only_at_a_given_url() -> Result<()> {
    let (rig, state) = (Rig::start().await?, tempfile::tempdir()?);
    let kubeconfig = format!("--kubeconfig={}", rig.server().kubeconfig().display());
    let configuration = Ref::new(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "crossplane",
    );
    let at_url = [
        "--webhook-url=https://localhost:1",
        "--webhook-port=0",
        "--bind-address=127.0.0.1",
    ];
    for (flags, registered) in [(&[][..], false), (&at_url, true), (&[], false)] {
        let flags = [&[kubeconfig.as_str(), "--replicas=1"], flags].concat();
        let supervisor = Process::spawn("supervisor", start(&flags, state.path())?)?;
        supervisor.line("Ready.").await?;
        let stored = rig.find(&configuration).await?.unwrap_or_default();
        assert_eq!(stored["webhooks"].is_array(), registered, "{stored:#}");
        assert_eq!(
            supervisor.stdout().contains("webhooks are not registered"),
            !registered
        );
        supervisor.signal(Signal::TERM)?;
        assert!(supervisor.exited().await?.success());
    }
    Ok(())
}

#[tokio::test]
async fn bad_input_ends_at_once_and_says_what_to_do() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let occupant = TcpListener::bind("127.0.0.1:0")?;
    let taken = occupant.local_addr()?;
    let kubeconfig = dir.path().join("kubeconfig");
    let contents = json!({
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": format!("http://{taken}")}}],
    });
    fs::write(&kubeconfig, contents.to_string())?;
    let port = |flag| format!("--{flag}-port={}", taken.port());
    let alone = format!(
        "--standalone --kubeconfig=kubeconfig --enable-webhooks=false --bind-address=127.0.0.1 --metrics-port=0 {}",
        port("health-probe")
    );

    for (flags, words) in [
        ("--replica=3", "a similar argument exists: '--replicas'"),
        ("--lease-duration=1s", "must be at least the margin"),
        ("--kubeconfig=missing", "cannot use the kubeconfig missing"),
        (
            &port("webhook"),
            "stop what uses that port, or choose another",
        ),
        (
            &port("metrics"),
            "stop what uses that port, or choose another",
        ),
        (&alone, "choose another with --health-probe-port"),
    ] {
        let mut command = start(&flags.split(' ').collect::<Vec<_>>(), Path::new("state"))?;
        command.current_dir(&dir);
        let message = refusal(command).await?;
        assert!(message.contains(words), "{flags}: {message}");
        assert!(!dir.path().join("state/control-plane").exists(), "{flags}");
    }

    let mut init = crossplane()?;
    init.args(["core", "init"]).env("KUBECONFIG", kubeconfig);
    assert!(
        refusal(init)
            .await?
            .contains("name the cluster with --kubeconfig")
    );
    occupant.set_nonblocking(true)?;
    assert!(occupant.accept().is_err(), "a cluster was contacted");
    Ok(())
}

#[tokio::test]
async fn outside_the_checkout_a_missing_program_is_named_with_the_way_to_get_it() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let copy = dir.path().join("crossplane");
    // A file that this process wrote could not be run while another test's child still had it open.
    ensure!(
        Command::new("cp")
            .arg(binary()?)
            .arg(&copy)
            .status()?
            .success()
    );
    let mut command = Command::new(copy);
    command
        .args(["core", "start"])
        .env_clear()
        .env("HOME", dir.path());
    let message = refusal(command).await?;
    assert!(
        message.contains("cannot find etcd") && message.contains("crossplane local install"),
        "{message}"
    );
    Ok(())
}
