//! Registration from files, and what stands in for it on older clusters.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    Backend, CHART, Cluster, Metrics, ObjectExt, Process, Ref, Rig, Service, crossplane, merged,
    parse_yaml, protect, run, status_code, usage_of,
};
use crossplane_pki::{Authority, Leaf, Profile};
use crossplane_testkit::{ApiServer, PeerOptions, eventually};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

use crate::support::{READY, refused};

const WRITE: [&str; 2] = ["--url=https://hooks.example.org", "--ca-file=ca.crt"];
const CONFIGURATIONS: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const USAGE_HOOK: &str = "nousages.protection.crossplane.io";
const ATTEMPT: &str = "/metadata/annotations/usage.crossplane.io~1deletion-attempt-with-policy";

/// A user's folder, with an authority that is older than any cluster.
struct Desk {
    dir: TempDir,
    authority: Authority,
}

impl Desk {
    fn new() -> Result<Self> {
        let (dir, authority) = (tempfile::tempdir()?, Authority::generate("early")?);
        fs::write(dir.path().join("ca.crt"), authority.cert_pem())?;
        Ok(Self { dir, authority })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Runs the command on the folder `out`. What it printed is the result, or else the error.
    async fn command(&self, flags: &[&str]) -> Result<String> {
        let mut command = crossplane()?;
        command.current_dir(&self.dir);
        command
            .args(["core", "admission-manifests", "--out=out"])
            .args(flags);
        let process = Process::spawn("admission-manifests", command)?;
        let status = process.exited().await?;
        let output = process.stdout() + &process.stderr();
        ensure!(status.success(), output);
        Ok(output)
    }

    async fn check(&self, kubeconfig: &Path, flags: &[&str]) -> Result<String> {
        let kubeconfig = format!("--kubeconfig={}", kubeconfig.display());
        self.command(&[&["--check", &kubeconfig], flags].concat())
            .await
    }

    /// Gives a cluster this authority, starts a leader that serves under it, and writes the files.
    async fn install(&self, rig: &Rig, service: &Service, flags: &[&str]) -> Result<Backend> {
        let pair =
            json!({"tls.crt": self.authority.cert_pem(), "tls.key": self.authority.key_pem()});
        let metadata = json!({"namespace": "crossplane-system", "name": "early"});
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": pair});
        rig.apply(&secret).await?;
        let url = registered_url(rig).await?;

        let early = [
            "--webhook-ca-secret-name=early",
            "--webhook-host=hooks.example.org",
        ];
        rig.init(&[&[&*format!("--webhook-url={url}")], &early[..]].concat())
            .await?;
        let leader = service.backend(rig, &early).await?;
        service.select([&leader]);
        self.command(&[&[&format!("--url={url}"), WRITE[1]], flags].concat())
            .await?;
        Ok(leader)
    }
}

async fn registered_url(cluster: &Cluster) -> Result<String> {
    let registered = cluster.get(&Ref::webhooks("crossplane-no-usages")).await?;
    let called = registered.text("/webhooks/0/clientConfig/url");
    let (url, _) = called.rsplit_once('/').context("there is no URL")?;
    Ok(url.to_owned())
}

fn complaint<T>(outcome: Result<T>) -> String {
    outcome.map_or_else(|error| format!("{error:#}"), |_| "it succeeded".into())
}

async fn calls_to(cluster: &Cluster, hook: &str) -> Result<f64> {
    let request = http::Request::get("/metrics").body(Vec::new())?;
    let metrics = Metrics(cluster.client().request_text(request).await?);
    let name = "apiserver_admission_webhook_request_total";
    Ok(metrics.sum(name, &[("name", hook), ("code", "409")]))
}

fn composition_without_steps() -> Value {
    let spec = json!({"compositeTypeRef": {"apiVersion": "files.example.org/v1", "kind": "XFile"}, "mode": "Resources"});
    json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "Composition", "metadata": {"name": "empty"}, "spec": spec})
}

/// A deletion that both registrations refuse is refused, recorded and replayed as by one.
async fn refuse_twice_and_replay(cluster: &Cluster) -> Result<()> {
    let target = protect(cluster, "default", "replayed").await?;
    let replaying = merged(
        usage_of(&target, "replayed"),
        &json!({"spec": {"replayDeletion": true}}),
    );
    let usage = cluster.apply(&replaying).await?;
    cluster.until_condition(&usage, "Ready", READY).await?;
    eventually("both registrations to refuse", || async {
        cluster.is_refused(&target).await?;
        for hook in [USAGE_HOOK, &format!("{USAGE_HOOK}.static.k8s.io")] {
            ensure!(calls_to(cluster, hook).await? > 0.0, "{hook} has not");
        }
        Ok(())
    })
    .await?;

    let request = http::Request::delete("/api/v1/namespaces/default/secrets/replayed");
    let answer = cluster
        .client()
        .send(request.body(Vec::new().into())?)
        .await?;
    assert_eq!(answer.status(), 409);
    assert_eq!(answer.headers().get("warning"), None);
    cluster.until_field(&target, ATTEMPT, "Background").await?;
    cluster.delete(&usage).await?;
    cluster.until_gone(&target).await?;
    eventually("the records to go", || async {
        let all = cluster.list("v1", "ConfigMap").await?;
        let is_record = |it: &Value| it.text("/metadata/name").starts_with("deletion-attempt-");
        ensure!(!all.iter().any(is_record));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn bad_input_is_refused_with_nothing_written() -> Result<()> {
    let desk = Desk::new()?;
    fs::write(desk.path("ca.key"), desk.authority.key_pem())?;
    for (flag, words) in [
        ("--url=http://hooks.example.org", "https://HOST"),
        ("--ca-file=absent", "cannot read absent"),
        ("--ca-file=ca.key", "no certificate"),
        ("--target-version=v1.35.7", "1.36 or later"),
        ("--server-dir=relative", "absolute path"),
        ("--merge=ca.key", "kind: AdmissionConfiguration"),
    ] {
        let error = complaint(desk.command(&[WRITE[0], WRITE[1], flag]).await);
        assert!(error.contains(words), "{flag}: {error}");
        assert!(
            !error.contains("MII") && !desk.path("out").exists(),
            "{flag}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_hooks_of_the_files_agree_with_their_twins_when_registered_through_the_api()
-> Result<()> {
    let (desk, rig) = (Desk::new()?, Rig::start().await?);
    let service = Service::start(&rig).await?;
    let _leader = desk.install(&rig, &service, &[]).await?;
    let served = rig.get(&Ref::own_secret("crossplane-tls-server")).await?;
    let [cert_pem, key_pem] =
        ["tls.crt", "tls.key"].map(|key| served.secret(key).unwrap_or_default());
    let names = Profile::server(["127.0.0.1", "hooks.example.org"]);
    desk.authority
        .check(&Leaf { cert_pem, key_pem }, &names, SystemTime::now())?;

    let manifest = fs::read_to_string(desk.path("out/validating-webhooks/crossplane.yaml"))?;
    for mut configuration in parse_yaml(&manifest)? {
        // An API server that reads files keeps their suffix to itself.
        configuration["metadata"]["name"] =
            format!("{}.twin", configuration.text("/metadata/name")).into();
        rig.create(&configuration, "fieldValidation=Strict").await?;
    }
    refuse_twice_and_replay(&rig).await?;
    let error = complaint(rig.create(&composition_without_steps(), "").await);
    assert!(error.contains("spec.resources"), "{error}");

    let error = complaint(desk.check(rig.server().kubeconfig(), &[]).await);
    assert!(
        error.contains("  not loaded: ") && error.contains("0 of 1"),
        "{error}"
    );
    Ok(())
}

#[tokio::test]
async fn a_check_sends_no_credentials_to_a_server_that_the_kubeconfig_does_not_trust() -> Result<()>
{
    let (desk, server) = (Desk::new()?, ApiServer::shared().await?);
    assert!(desk.command(&WRITE).await?.contains("with --merge"));
    let leaf = desk
        .authority
        .issue(&Profile::server(["127.0.0.1", "kubernetes.default.svc"]))?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(leaf.cert_pem.as_bytes())?],
            PrivateKeyDer::from_pem_slice(leaf.key_pem.as_bytes())?,
        )?;
    let (acceptor, listener) = (
        tokio_rustls::TlsAcceptor::from(Arc::new(tls)),
        TcpListener::bind("127.0.0.1:0").await?,
    );
    let stranger = format!("--server=https://{}", listener.local_addr()?);
    let handshake = async {
        while acceptor.accept(listener.accept().await?.0).await.is_err() {}
        anyhow::Ok(())
    };

    let lax = fs::read_to_string(server.kubeconfig())?.replace(
        "    server:",
        "    insecure-skip-tls-verify: true\n    server:",
    );
    fs::write(desk.path("lax"), lax)?;
    let checks = async {
        for (kubeconfig, words) in [
            (server.kubeconfig(), "invalid peer certificate"),
            (&desk.path("lax"), "does not verify its server"),
        ] {
            let error = complaint(desk.check(kubeconfig, &[&stranger]).await);
            assert!(error.contains(words), "{error}");
        }
    };
    tokio::select! {
        outcome = handshake => anyhow::bail!("the stranger got past a handshake: {outcome:?}"),
        () = checks => Ok(()),
    }
}

#[tokio::test]
async fn the_guard_policy_leaves_our_configurations_to_the_garbage_collector() -> Result<()> {
    let rig = Rig::start().await?;
    let _service = Service::start(&rig).await?;
    let ours = rig
        .list(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
        )
        .await?;
    let only = "--show-only=templates/guard-policy.yaml";
    let args = [
        "template",
        CHART,
        "--kube-version=1.34.0",
        "--set=webhooks.guardPolicy=true",
        only,
    ];
    rig.apply_yaml(&run("helm", &args).await?).await?;
    for configuration in &ours {
        let target = Ref::of(configuration)?;
        eventually("the policy to refuse", || async {
            let error = complaint(rig.delete_with(&target, &json!({"dryRun": ["All"]})).await);
            ensure!(error.contains("go with an uninstall"), error);
            Ok(())
        })
        .await?;
    }
    let all = http::Request::delete(CONFIGURATIONS).body(Vec::new())?;
    let answer = rig.client().request::<Value>(all).await;
    assert_eq!(status_code(&answer.unwrap_err().into()), Some(403));

    let theirs = json!({"apiVersion": ours[0]["apiVersion"], "kind": ours[0]["kind"], "metadata": {"name": "theirs"}});
    rig.delete(&rig.apply(&theirs).await?).await?;
    let collector = [(
        "Impersonate-User",
        "system:serviceaccount:kube-system:generic-garbage-collector",
    )];
    let collector = Cluster::connect_with(rig.server().kubeconfig(), &collector).await?;
    for configuration in &ours {
        collector.delete(&Ref::of(configuration)?).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs a kube-apiserver of 1.36 or later, at the path in NEWER_KUBE_APISERVER"]
async fn a_newer_api_server_loads_the_files_and_an_older_one_ignores_them() -> Result<()> {
    let program =
        std::env::var_os("NEWER_KUBE_APISERVER").context("NEWER_KUBE_APISERVER is not set")?;
    let (desk, rig) = (Desk::new()?, Rig::start().await?);
    let service = Service::start(&rig).await?;
    fs::write(desk.path("credentials"), "{apiVersion: v1, kind: Config}")?;
    let settings = json!({"kubeConfigFile": desk.path("credentials")});
    let plugins = json!([{"name": "ValidatingAdmissionWebhook", "configuration": settings}]);
    let theirs = json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins});
    fs::write(desk.path("theirs.json"), theirs.to_string())?;
    let leader = desk
        .install(&rig, &service, &["--merge=theirs.json"])
        .await?;

    let file = desk.path("out/admission-configuration.yaml");
    let mut args = vec![format!(
        "--admission-control-config-file={}",
        file.display()
    )];
    let older = PeerOptions {
        program: None,
        args: args.clone(),
    };
    args.push("--feature-gates=ManifestBasedAdmissionControlConfig=true".into());
    let newer = PeerOptions {
        program: Some(program.into()),
        args,
    };
    let (older, newer) = tokio::try_join!(rig.server().peer(older), rig.server().peer(newer))?;
    desk.check(newer.kubeconfig(), &[]).await?;
    let both = format!(
        "--server=https://{},https://{}",
        older.address(),
        newer.address()
    );
    let error = complaint(desk.check(newer.kubeconfig(), &[&both]).await);
    assert!(
        error.contains("1.36 or later") && error.contains("1 of 2"),
        "{error}"
    );

    let twice = format!("--server=https://{0},https://{0}", newer.address());
    let report = desk.check(newer.kubeconfig(), &[&twice]).await?;
    assert!(report.contains("1 of 1"), "{report}");

    let cluster = Cluster::connect(newer.kubeconfig()).await?;
    refuse_twice_and_replay(&cluster).await?;

    let url = format!("--url={}", registered_url(&rig).await?);

    // With no leader to bring them back, the registrations in the API go.
    let target = protect(&cluster, "default", "precious").await?;
    let standby = service.backend(&rig, &["--webhooks-only"]).await?;
    service.select([&standby]);
    drop(leader);
    let all = http::Request::delete(CONFIGURATIONS).body(Vec::new())?;
    rig.client().request_text(all).await?;
    let dry_run = json!({"dryRun": ["All"]});
    eventually("the older server to allow it", || {
        rig.delete_with(&target, &dry_run)
    })
    .await?;
    eventually("the file alone to refuse it", || async {
        let refusal = refused(&cluster, &target).await?;
        ensure!(refusal.contains(".static.k8s.io"), refusal);
        Ok(())
    })
    .await?;
    assert!(
        cluster
            .create(&composition_without_steps(), "")
            .await
            .is_err()
    );

    // As after an uninstall, only what is in use is held, and only until it loses its label.
    drop(standby);
    let composition = Ref::of(&cluster.create(&composition_without_steps(), "").await?)?;
    cluster.delete(&composition).await?;
    assert!(cluster.delete(&target).await.is_err());
    cluster
        .patch(&target, json!({"metadata": {"labels": null}}))
        .await?;
    cluster.delete(&target).await?;

    let changed = [&url, WRITE[1], "--only-usages"];
    let neighbour = "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {name: z.static.k8s.io}";
    let error = complaint(desk.check(newer.kubeconfig(), &changed).await);
    assert!(error.contains("it has other files"), "{error}");
    fs::write(desk.path("out/validating-webhooks/Z.YML"), neighbour)?;
    desk.command(&changed).await?;
    eventually("a reload", || desk.check(newer.kubeconfig(), &[])).await?;

    // The server keeps what it had, and the folder is as it was, so only the metrics tell.
    let broken = desk.path("out/validating-webhooks/broken.yaml");
    fs::write(&broken, "a: [")?;
    let fault = async |words| {
        let error = complaint(desk.check(newer.kubeconfig(), &[]).await);
        ensure!(error.contains(words), error);
        Ok(())
    };
    eventually("a failed reload", || fault("a reload failed")).await?;
    fs::remove_file(broken)?;
    fault("  loaded; a reload failed").await
}
