//! `crossplane core diff` and `crossplane core render`.

mod lifecycle;
mod packages;
mod prediction;
mod scenarios;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Stdio;
use std::{env, fs};

use anyhow::{Context, Result};
use crossplane_api::protocol::function::Severity;
use crossplane_api::protocol::function::credentials::Source;
use crossplane_e2e::{ObjectExt, Platform, Ref, Scope, crossplane, merged, parse_yaml, shared};
use crossplane_testkit::Proxy;
use crossplane_testkit::function::{Function, RequestExt, ResponseExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::pipelines::{calling, config_maps};
use crate::support::{READY, authority};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../manifests/examples");

#[derive(Debug)]
struct Ended {
    code: i32,
    output: String,
    errors: String,
}

fn core(args: &[&str]) -> Result<Command> {
    let mut command = Command::from(crossplane()?);
    command.current_dir(EXAMPLES).arg("core").args(args);
    Ok(command)
}

fn diff(kubeconfig: &Path, args: &[&str]) -> Result<Command> {
    let mut command = core(&["diff", "-"])?;
    command.env("KUBECONFIG", kubeconfig).args(args);
    Ok(command)
}

async fn run(mut command: Command, input: impl ToString) -> Result<Ended> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let mut stdin = child.stdin.take().context("no input")?;
    stdin.write_all(input.to_string().as_bytes()).await?;
    drop(stdin);
    let ended = child.wait_with_output().await?;
    Ok(Ended {
        code: ended.status.code().context("it was killed")?,
        output: String::from_utf8(ended.stdout)?,
        errors: String::from_utf8(ended.stderr)?,
    })
}

fn example(file: &str) -> Result<String> {
    Ok(fs::read_to_string(Path::new(EXAMPLES).join(file))?)
}

/// With `REWRITE_GOLDEN` set, this writes the file first.
fn assert_golden(name: &str, actual: &str) -> Result<()> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("testdata/preview")
        .join(name);
    if env::var_os("REWRITE_GOLDEN").is_some() {
        fs::write(&path, actual)?;
    }
    assert_eq!(actual, fs::read_to_string(path)?, "{name}");
    Ok(())
}

#[tokio::test]
async fn the_examples_render_in_both_modes() -> Result<()> {
    let files = [
        "render",
        "--trace",
        "definition.yaml",
        "composition.yaml",
        "-",
    ];
    let saved = format!("\u{feff}{}", example("claim.yaml")?.replace('\n', "\r\n"));
    let ended = run(core(&files)?, saved).await?;
    assert_eq!((ended.code, &*ended.errors), (0, ""));
    assert_golden("workspace.yaml", &ended.output)?;
    let mut command = core(&[
        "render",
        "definition.yaml",
        "composition.yaml",
        "claim.yaml",
    ])?;
    command.arg("--output=json");
    assert_golden("workspace.json", &run(command, "").await?.output)?;

    let mut command = core(&["render", "--trace", "pipeline", "--observed=-"])?;
    command.args(crossplane_e2e::Role::flags()?);
    let observed = |name: &str| {
        let annotations = json!({"crossplane.io/composition-resource-name": name});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("old-{name}"), "annotations": annotations}})
    };
    let ended = run(command, json!([observed("page"), observed("logo")])).await?;
    assert_eq!((ended.code, &*ended.errors), (0, ""));
    assert_golden("site.yaml", &ended.output)
}

#[tokio::test]
async fn render_tells_a_refusal_from_an_error() -> Result<()> {
    let files = ["render", "definition.yaml", "composition.yaml", "-"];
    let claim = example("claim.yaml")?;
    for (input, code, words) in [
        (
            claim.replace("small", "huge"),
            1,
            "standard input:9: Workspace default/payments: spec.size: must be one of",
        ),
        (
            claim.replace("  size", "\u{1b}size"),
            2,
            "standard input:9: it is neither YAML nor JSON",
        ),
    ] {
        let ended = run(core(&files)?, input).await?;
        assert!(
            ended.code == code && ended.errors.contains(words),
            "{ended:?}"
        );
        assert!(
            ended.output.is_empty() && !ended.errors.contains('\u{1b}'),
            "{ended:?}"
        );
    }
    let ended = run(core(&files)?, "").await?;
    assert_eq!(
        (ended.code, &*ended.errors),
        (0, "warning: -: it has no objects\n")
    );
    let files = ["definition", "composition", "site"].map(|it| format!("pipeline/{it}.yaml"));
    let mut command = core(&["render"])?;
    command.args(files);
    let ended = run(command, "").await?;
    let remedy = "--function-endpoint function-patch-and-transform=HOST:PORT";
    assert!(
        ended.code == 2 && ended.errors.contains(remedy),
        "{ended:?}"
    );
    Ok(())
}

#[tokio::test]
async fn an_edit_of_the_example_is_previewed_with_one_list_of_each_kind_and_no_write() -> Result<()>
{
    let cluster = shared().await?;
    let own = |text: String| {
        (text.replace("platform.example.org", "preview.example.org"))
            .replace("name: workspace\n", "name: previewed\n")
            .replace("payments", "ledger")
    };
    let (composition, claim) = (
        own(example("composition.yaml")?),
        own(example("claim.yaml")?),
    );
    cluster
        .apply_yaml(&own(example("definition.yaml")?))
        .await?;
    cluster.apply_yaml(&composition).await?;
    let pinned = claim.replace("ledger", "legacy") + "  compositionUpdatePolicy: Manual\n";
    let mut names = Vec::new();
    for claim in cluster.apply_yaml(&format!("{claim}---\n{pinned}")).await? {
        let ready = cluster.until_condition(&claim, "Ready", READY).await?;
        names.push((
            ready.text("/spec/resourceRef/name").to_owned(),
            claim.name + "-xxxxx",
        ));
    }

    let kubeconfig = Kubeconfig::read_from(cluster.local().kubeconfig())?;
    let mut config =
        kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    config.proxy_url = None;
    let proxy = Proxy::start(&config).await?;
    let same = run(
        diff(proxy.kubeconfig(), &[])?,
        format!("{composition}---\n{claim}"),
    )
    .await?;
    assert_eq!(
        (same.code, same.output.lines().next()),
        (0, Some("No resource changes in 1 composite resource.")),
        "{same:?}"
    );

    let (kept, _) = composition
        .split_once("    - name: access")
        .context("no access")?;
    let edited = kept.replace("memory: 4Gi", "memory: 6Gi");
    for (format, file) in [
        ("text", "diff.txt"),
        ("markdown", "diff.md"),
        ("json", "diff.json"),
    ] {
        proxy.clear();
        let ended = run(diff(proxy.kubeconfig(), &["-o", format])?, &edited).await?;
        assert_eq!((ended.code, &*ended.errors), (1, ""), "{}", ended.output);
        let steady =
            |text: String, (name, stand_in): &(String, String)| text.replace(name, stand_in);
        assert_golden(file, &names.iter().fold(ended.output, steady))?;

        let requests = proxy.requests();
        let mut paths: Vec<_> = requests
            .iter()
            .map(crossplane_testkit::Request::path)
            .collect();
        paths.sort_unstable();
        assert!(paths.windows(2).all(|it| it[0] != it[1]), "{paths:?}");
        assert!(proxy.writes().is_empty());
    }

    let ended = run(
        diff(proxy.kubeconfig(), &[])?,
        claim.replace("team: ledger", "team: other"),
    )
    .await?;
    let refusal =
        "standard input:8: Workspace default/ledger: spec.team: a workspace cannot change teams";
    assert!(
        ended.code == 2 && ended.output.contains(refusal),
        "{ended:?}"
    );
    Ok(())
}

#[tokio::test]
async fn what_a_person_may_not_read_is_named_and_never_taken_for_absent() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("narrow", Scope::Namespaced),
    );
    platform.populate(&cluster, 1, &["kept", "dropped"]).await?;
    let grant = async |kind: &str, name: &str, group: &str| {
        let api_version = "rbac.authorization.k8s.io/v1";
        let mut metadata = json!({"name": name});
        if kind == "Role" {
            metadata["namespace"] = "narrow".into();
        }
        let rules = json!([{"apiGroups": [group], "resources": ["*"], "verbs": ["get", "list"]}]);
        let (role, subjects) = (
            json!({"kind": kind, "name": name}),
            json!([{"kind": "User", "name": "narrow"}]),
        );
        cluster.apply(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "rules": rules})).await?;
        cluster.apply(&json!({"apiVersion": api_version, "kind": format!("{kind}Binding"), "metadata": metadata, "roleRef": role, "subjects": subjects})).await
    };
    grant("ClusterRole", "narrow", "apiextensions.crossplane.io").await?;
    grant("Role", "composites", &platform.group()).await?;
    let folder = tempfile::tempdir()?;
    let kubeconfig = folder.path().join("kubeconfig");
    let mut config = parse_yaml(&fs::read_to_string(cluster.local().kubeconfig())?)?.remove(0);
    config["users"][0]["user"]["as"] = "narrow".into();
    fs::write(&kubeconfig, config.to_string())?;

    let edited = platform.composition("main", [platform.config_map("kept")]);
    let until_it_says = async |words: [&str; 2]| {
        // Rights take a moment to count.
        crossplane_testkit::eventually(&format!("diff to say {words:?}"), || async {
            let ended = run(diff(&kubeconfig, &["-n", "narrow"])?, &edited).await?;
            anyhow::ensure!(
                ended.code == 2 && words.iter().all(|it| ended.output.contains(it)),
                "{ended:?}"
            );
            Ok(ended.output)
        })
        .await
    };
    let confined = "only the XRs in namespace narrow are previewed: you may not list the kind XApp in all namespaces";
    let blind = until_it_says([
        confined,
        "you may not read the kind ConfigMap in namespace narrow",
    ])
    .await?;
    assert!(
        blind.starts_with("This preview is incomplete") && !blind.contains("create"),
        "{blind}"
    );
    grant("Role", "resources", "").await?;
    until_it_says([confined, "- DELETE dropped (ConfigMap)"])
        .await
        .map(drop)
}

#[tokio::test]
async fn an_installed_function_is_reached_through_kubectl_and_its_secrets_are_masked() -> Result<()>
{
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("forwarded", Scope::Namespaced),
    );
    platform.install(&cluster).await?;
    let secret = json!({"name": "login", "namespace": "forwarded"});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "stringData": {"password": "hunter2"}})).await?;
    let function =
        Function::with_tls(&authority(&cluster).await?, "forwarded.crossplane-system").await?;
    function.answer(|request| {
        let Some(Source::CredentialData(login)) = &request.credentials["login"].source else {
            unreachable!("there is no other source");
        };
        let url = format!("pg://app:{}@db", String::from_utf8_lossy(&login.data["password"]));
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"url": url, "name": request.composite()["metadata"]["name"]}});
        Ok(config_maps(request, &[]).wanting("settings", &object).saying(Severity::Warning, &format!("\u{1b}[2J{url}")))
    });
    // Local mode runs no pods. The revision is paused, so its status stays as it is written here.
    let metadata = json!({
        "name": "forwarded-1",
        "labels": {"pkg.crossplane.io/package": "forwarded"},
        "annotations": {"crossplane.io/paused": "true"},
    });
    let spec =
        json!({"desiredState": "Active", "image": "example.org/forwarded:v1", "revision": 1});
    let revision: Ref = cluster.apply(&json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "FunctionRevision", "metadata": metadata, "spec": spec})).await?;
    cluster
        .patch_status(
            &revision,
            json!({"endpoint": "dns:///forwarded.crossplane-system:9443"}),
        )
        .await?;

    let folder = tempfile::tempdir()?;
    let (script, calls) = (folder.path().join("kubectl"), folder.path().join("calls"));
    let text = format!(
        "#!/bin/sh\necho \"$@\" >> '{}'\necho 'Forwarding from {} -> 9443'\n",
        calls.display(),
        function.address()
    );
    fs::write(&script, text)?;
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;

    // None of this is in the cluster, so core itself never calls the function.
    let credentials =
        json!({"credentials": [{"name": "login", "source": "Secret", "secretRef": secret}]});
    let mut files = vec![platform.pipeline("main", [merged(calling("forwarded"), &credentials)])];
    files.extend(["a", "b"].map(|name| platform.composite(name, json!({"value": "1"}))));
    let mut command = diff(&cluster.local().kubeconfig(), &[])?;
    command.env("PATH", folder.path());
    let ended = run(command, Value::from(files)).await?;
    assert_eq!((ended.code, &*ended.errors), (1, ""), "{}", ended.output);
    assert_golden("pipeline.txt", &ended.output)?;
    assert_eq!(
        fs::read_to_string(calls)?,
        "port-forward --address=127.0.0.1 --namespace=crossplane-system service/forwarded :9443\n"
    );
    Ok(())
}
