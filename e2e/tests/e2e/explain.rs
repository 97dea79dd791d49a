//! `core explain`, `core wait` and `core status`, as an administrator and as a tenant.

mod lifecycle;
mod on_call;

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    Cluster, ObjectExt, Package, Platform, Ref, Scope, crossplane, merged, parse_yaml, pkg, shared,
    usage_of,
};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::support::{READY, ready_composite, report_ready, set_paused, set_value, widget};

fn command(kubeconfig: &Path, line: &str) -> Result<Command> {
    let mut command = Command::from(crossplane()?);
    command
        .env("KUBECONFIG", kubeconfig)
        .arg("core")
        .args(line.split(' '))
        .kill_on_drop(true);
    Ok(command)
}

/// The exit code, and standard output followed by standard error.
pub async fn core(kubeconfig: &Path, line: &str) -> Result<(i32, String)> {
    let ended = command(kubeconfig, line)?.output().await?;
    let text = String::from_utf8([ended.stdout, ended.stderr].concat())?;
    Ok((ended.status.code().context("it was killed")?, text))
}

/// Runs a command until it exits with `code` and says all of `words`, however they are spaced.
pub async fn until_said(
    kubeconfig: &Path,
    line: &str,
    code: i32,
    words: &[&str],
) -> Result<String> {
    eventually(line, || async {
        let (actual, text) = core(kubeconfig, line).await?;
        let spaced = text.split_whitespace().collect::<Vec<_>>().join(" ");
        ensure!(
            actual == code && words.iter().all(|it| spaced.contains(it)),
            "exit {actual}:\n{text}"
        );
        Ok(text)
    })
    .await
}

/// A kubeconfig for someone who may read everything in one namespace, which their context names.
/// A program gives their token.
async fn tenant(cluster: &Cluster, admin: &Path, namespace: &str) -> Result<Value> {
    let metadata = json!({"name": "tenant", "namespace": namespace});
    let rbac = "rbac.authorization.k8s.io/v1";
    for object in [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        json!({"apiVersion": rbac, "kind": "Role", "metadata": metadata, "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]}),
        json!({"apiVersion": rbac, "kind": "RoleBinding", "metadata": metadata, "roleRef": {"kind": "Role", "name": "tenant"}, "subjects": [{"kind": "ServiceAccount", "name": "tenant"}]}),
    ] {
        cluster.apply(&object).await?;
    }
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/tenant/token");
    let request = http::Request::post(path)
        .header("content-type", "application/json")
        .body(b"{}".to_vec())?;
    let issued: Value = cluster.client().request(request).await?;
    let api_version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": {"token": issued["status"]["token"]}});
    let exec = json!({"apiVersion": api_version, "command": "echo", "args": [credential.to_string()], "interactiveMode": "Never"});

    let mut config = parse_yaml(&std::fs::read_to_string(admin)?)?.remove(0);
    config["users"][0]["user"] = json!({"exec": exec});
    config["contexts"][0]["context"]["namespace"] = namespace.into();
    Ok(config)
}

fn saved(config: &Value) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    std::fs::write(&file, config.to_string())?;
    Ok(file)
}

#[tokio::test]
async fn the_example_is_awaited_and_explained() -> Result<()> {
    let cluster = shared().await?;
    let admin = cluster.local().kubeconfig();
    for file in [
        include_str!("../../../manifests/examples/definition.yaml"),
        include_str!("../../../manifests/examples/composition.yaml"),
        include_str!("../../../manifests/examples/claim.yaml"),
    ] {
        cluster.apply_yaml(file).await?;
    }
    let (code, text) = core(&admin, "wait workspace/payments").await?;
    assert!(
        code == 0 && text.starts_with("Workspace default/payments is ready.\n"),
        "{text}"
    );

    let (_, text) = core(&admin, "explain workspaces.platform payments").await?;
    let generated = regex::Regex::new("(payments|workspace)-[a-z0-9]+")?;
    assert_eq!(
        generated.replace_all(&text, "$1-*"),
        "\
Workspace default/payments is ready.

Workspace default/payments  Ready
└─ XWorkspace payments-*  Ready
   │  Composition workspace: the only one for this kind
   │  Revision workspace-*: the latest
   ├─ namespace: Namespace team-payments  Ready
   ├─ quota: ResourceQuota team-payments/payments  Ready
   └─ access: RoleBinding team-payments/payments  Ready
"
    );
    until_said(
        &admin,
        "explain workspace/payments -o mermaid",
        0,
        &["flowchart LR", "n1 --> n4"],
    )
    .await?;
    until_said(
        &admin,
        "explain workspace/payments -o dot",
        0,
        &["digraph", "n1 -> n4"],
    )
    .await?;

    // As under `| head`.
    let mut unread = command(&admin, "explain workspace/payments")?
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    drop(unread.stdout.take());
    let ended = unread.wait_with_output().await?;
    assert!(
        ended.status.success() && ended.stderr.is_empty(),
        "{ended:?}"
    );

    for (line, code, words) in [
        (
            "explain workspace/absent",
            1,
            "there is no Workspace default/absent",
        ),
        ("explain nothing/payments", 1, "no kind called \"nothing\""),
        ("explain cm", 1, "name an object, as cm/NAME"),
        ("explain comp/workspace -o dot", 1, "has no tree to draw"),
        ("explain workspace/payments --context other", 1, "other"),
        ("wait workspace", 2, "name the object"),
        (
            "wait workspace/absent --timeout 0",
            1,
            "there is no Workspace default/absent",
        ),
        ("wait workspace/absent --for delete", 0, "is gone"),
        (
            "wait workspace/payments --for gone --timeout 0",
            1,
            "its deletion has not begun",
        ),
    ] {
        let (actual, text) = core(&admin, line).await?;
        assert!(
            actual == code && text.contains(words),
            "{line}: exit {actual}: {text}"
        );
    }
    Ok(())
}

/// A claim whose XR has a nested one, whose resource has a Secret.
async fn nested_shop(cluster: &Cluster) -> Result<Ref> {
    let (outer, inner) = (
        Platform::new("explain-outer"),
        Platform::new("explain-inner"),
    );
    outer
        .install_with(cluster, &json!({"connectionSecretKeys": ["password"]}))
        .await?;
    inner.install(cluster).await?;
    let secrets = json!({"spec": {"writeConnectionSecretsToNamespace": inner.namespace()}});
    let details = json!({"connectionDetails": [{"fromConnectionSecretKey": "password"}, {"fromConnectionSecretKey": "user"}]});
    let own_secret = json!({"base": {"spec": {"writeConnectionSecretToRef": {"namespace": inner.namespace(), "name": "engine"}}}});
    let engine = merged(
        merged(widget(cluster, "engine").await?, &details),
        &own_secret,
    );
    let database = merged(
        json!({"name": "database", "base": {"apiVersion": inner.api_version(), "kind": "XApp", "spec": {}}}),
        &details,
    );
    let data = json!({"password": "hunter2", "user": "hunter2"});
    for object in [
        merged(inner.composition("main", [engine]), &secrets),
        merged(outer.composition("main", [database]), &secrets),
        outer.composition("spare", [outer.config_map("unused")]),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": inner.namespace(), "name": "engine"}, "stringData": data}),
    ] {
        cluster.apply(&object).await?;
    }
    cluster
        .apply(&outer.claim(
            "shop",
            json!({"writeConnectionSecretToRef": {"name": "shop"}}),
        ))
        .await
}

/// Until the provider has carried it out, although `Ready` stays true.
async fn an_edit_is_awaited(
    cluster: &Cluster,
    admin: &Path,
    nested: &Ref,
    engine: &Ref,
) -> Result<()> {
    let report = |live: Value| {
        let generation = &live["metadata"]["generation"];
        let said = |r#type| json!({"type": r#type, "status": "True", "reason": "Done", "observedGeneration": generation});
        json!({"conditions": [said("Synced"), said("Ready")]})
    };
    cluster
        .patch_status(engine, report(cluster.get(engine).await?))
        .await?;
    set_value(cluster, nested, "bigger").await?;
    let look = format!("wait xapp.explain-inner/{} --timeout 0", nested.name);
    let behind = [
        "has yet to take effect",
        "Root cause: engine",
        "has yet to carry out",
    ];
    until_said(admin, &look, 1, &behind).await?;
    cluster
        .patch_status(engine, report(cluster.get(engine).await?))
        .await?;
    until_said(admin, &look, 0, &["is ready."]).await?;
    Ok(())
}

#[tokio::test]
async fn a_nested_failure_and_its_keys_are_followed_from_the_claim() -> Result<()> {
    let cluster = shared().await?;
    let admin = cluster.local().kubeconfig();
    let claim = nested_shop(&cluster).await?;
    let nested = cluster
        .composed(&cluster.composite_of(&claim).await?, "database")
        .await?;
    let engine = cluster.composed(&nested, "engine").await?;
    let failure = json!({"type": "Synced", "status": "False", "reason": "ReconcileError", "message": "no quota\u{1b}[2J"});
    cluster
        .patch_status(&engine, json!({"conditions": [failure]}))
        .await?;

    let shop = "app.explain-outer/shop -n explain-outer";
    let cause = format!(
        "Root cause: database > engine (Widget {}) no quota\\u001b[2J",
        engine.name
    );
    let choice = "Composition explain-outer-main: the first by name for this kind; also matching: explain-outer-spare";
    until_said(
        &admin,
        &format!("wait {shop} --timeout 0"),
        1,
        &["Gave up", &cause, choice],
    )
    .await?;

    let config = saved(&tenant(&cluster, &admin, "explain-outer").await?)?;
    let heard = format!("further down, Widget {}: no quota", engine.name);
    let hidden = [
        "is not ready",
        &heard,
        "Hidden",
        "you may not get xapps.explain-outer.example.org",
    ];
    until_said(config.path(), "explain app.explain-outer/shop", 0, &hidden).await?;
    until_said(
        config.path(),
        &format!("wait widgets.provider.example.org/{}", engine.name),
        2,
        &["you may not read"],
    )
    .await?;

    let mut waiting = command(&admin, &format!("wait {shop}"))?
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut progress = BufReader::new(waiting.stderr.take().context("no pipe")?).lines();
    let first = progress.next_line().await?.unwrap_or_default();
    assert!(
        first.contains("is not ready (0 of 1 ready). database > engine"),
        "{first}"
    );
    report_ready(&cluster, &engine, true).await?;
    assert!(waiting.wait().await?.success());

    an_edit_is_awaited(&cluster, &admin, &nested, &engine).await?;

    let rows = [
        "password database > engine Secret key password yes yes",
        "user database > engine Secret key user no no the XRD's connectionSecretKeys does not list it",
    ];
    let mut said = until_said(&admin, &format!("explain {shop}"), 0, &rows).await?;
    said += &until_said(
        &admin,
        &format!("explain {shop} -o json"),
        0,
        &["\"inClaim\": \"Yes\""],
    )
    .await?;
    said += &until_said(
        config.path(),
        "explain app.explain-outer/shop",
        0,
        &["password - - ? yes"],
    )
    .await?;
    said += &until_said(
        &admin,
        "explain xrd/xapps.explain-outer.example.org",
        0,
        &["password database Secret key password yes"],
    )
    .await?;
    said += &until_said(
        &admin,
        "explain widgets.provider.example.org",
        0,
        &["password no"],
    )
    .await?;
    assert!(
        !said.contains("hunter2") && !said.contains("aHVudGVyMg"),
        "{said}"
    );
    Ok(())
}

#[tokio::test]
async fn a_tenant_learns_what_holds_up_a_deletion() -> Result<()> {
    let cluster = shared().await?;
    let platform = Platform::scoped("explain-leaving", Scope::Namespaced);
    let xr = ready_composite(&cluster, &platform, &["settings"]).await?;
    let config = saved(
        &tenant(
            &cluster,
            &cluster.local().kubeconfig(),
            platform.namespace(),
        )
        .await?,
    )?;
    let settings = cluster.composed(&xr, "settings").await?;
    let usage = cluster.apply(&usage_of(&settings, "keep")).await?;
    cluster.until_condition(&usage, "Ready", READY).await?;
    set_paused(&cluster, &xr, true).await?;
    cluster
        .delete_with(&xr, &json!({"propagationPolicy": "Foreground"}))
        .await?;

    let look = "wait xapp.explain-leaving/shop --for gone --timeout 0";
    let paused = "Root cause: XApp explain-leaving/shop the annotation crossplane.io/paused holds up its deletion";
    until_said(
        config.path(),
        look,
        1,
        &[paused, "you may not get compositeresourcedefinitions"],
    )
    .await?;
    set_paused(&cluster, &xr, false).await?;
    let in_use = [
        "Root cause: settings (ConfigMap",
        "protected by Usage explain-leaving/keep: It is precious",
    ];
    until_said(config.path(), look, 1, &in_use).await?;
    let census = "xapps.explain-leaving.example.org 0 0 0 0 1 explain-leaving/shop";
    until_said(
        config.path(),
        "status",
        0,
        &["has no problem that you can see", census],
    )
    .await?;

    cluster.delete(&usage).await?;
    cluster.until_gone(&usage).await?;
    // The garbage collector would try again by itself, after a pause that has grown.
    if cluster.find(&settings).await?.is_some() {
        drop(cluster.delete(&settings).await);
    }
    let (code, text) = core(
        config.path(),
        "wait xapp.explain-leaving/shop --for gone -o json",
    )
    .await?;
    assert!(code == 0 && text.contains("\"met\": true"), "{text}");
    Ok(())
}

#[tokio::test]
async fn an_object_is_gone_with_its_kind_and_not_with_the_right_to_see_it() -> Result<()> {
    let cluster = shared().await?;
    let admin = cluster.local().kubeconfig();
    let platform = Platform::scoped("explain-gone", Scope::Namespaced);
    let xr = ready_composite(&cluster, &platform, &["settings"]).await?;
    let config = saved(&tenant(&cluster, &admin, platform.namespace()).await?)?;
    let wait = "wait xapp.explain-gone/shop -n explain-gone --for gone";
    until_said(
        config.path(),
        &format!("{wait} --timeout 0"),
        1,
        &["has not begun"],
    )
    .await?;
    let start = async |kubeconfig: &Path| {
        let mut waiting = command(kubeconfig, wait)?
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let mut progress = BufReader::new(waiting.stderr.take().context("no pipe")?).lines();
        progress.next_line().await?;
        anyhow::Ok((waiting, progress))
    };
    let (mut of_admin, _progress) = start(&admin).await?;
    let (mut of_tenant, mut progress) = start(config.path()).await?;

    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": "tenant", "namespace": platform.namespace()}});
    cluster.delete(&Ref::of(&binding)?).await?;
    while !(progress.next_line().await?.context("it has ended")?).contains("you may not read") {}
    assert!(of_tenant.try_wait()?.is_none());

    assert!(cluster.find(&xr).await?.is_some() && of_admin.try_wait()?.is_none());
    cluster.delete_in_use(&Ref::of(&platform.xrd())?).await?;
    assert!(of_admin.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn a_choice_that_a_user_made_is_told_from_one_of_crossplanes() -> Result<()> {
    let cluster = shared().await?;
    let admin = cluster.local().kubeconfig();
    let platform = Platform::scoped("explain-choice", Scope::Cluster);
    ready_composite(&cluster, &platform, &["settings"]).await?;
    let mut strict = platform.config_map("strict");
    strict["patches"][0] = json!({"fromFieldPath": "spec.note", "toFieldPath": "data.note", "policy": {"fromFieldPath": "Required"}});
    cluster
        .apply(&platform.composition("first", [strict]))
        .await?;
    let named = json!({"crossplane": {"compositionRef": {"name": "explain-choice-first"}}});
    cluster.apply(&platform.composite("named", named)).await?;

    let earlier =
        "chosen earlier, and kept in compositionRef; without that it would be explain-choice-first";
    until_said(&admin, "explain xapp.explain-choice/shop", 0, &[earlier]).await?;
    let required = "Root cause: strict (ConfigMap) patches[0] requires spec.note";
    until_said(
        &admin,
        "explain xapp.explain-choice/named",
        0,
        &["named in compositionRef", required],
    )
    .await
    .map(drop)
}

#[tokio::test]
async fn a_package_is_awaited_and_shows_in_the_status() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let admin = cluster.local().kubeconfig();
    let (package, image) = (pkg("Configuration", "explained"), "acme/explained:v1.0.0");
    let reference = Package::new("Configuration")
        .push(&registry.address(), image)
        .await?;
    cluster
        .install_package(&package, &reference.replace("v1.0.0", "v9.0.0"), json!({}))
        .await?;
    let look = "wait configuration.pkg/explained --timeout 0";
    until_said(
        &admin,
        look,
        1,
        &["Root cause: Configuration explained Installed is False"],
    )
    .await?;
    cluster
        .install_package(&package, &reference, json!({}))
        .await?;
    let (code, text) = core(&admin, "wait configuration.pkg/explained").await?;
    assert_eq!(code, 0, "{text}");

    // Other tests' packages and conversions may be broken at this moment.
    let ended = command(&admin, "status -o json")?.output().await?;
    let status: Value = serde_json::from_slice(&ended.stdout)?;
    let troubles = [("/unseen", 2), ("/problems", 1)];
    let code = troubles
        .iter()
        .find(|(list, _)| !status.items(list).is_empty());
    assert_eq!(
        ended.status.code(),
        Some(code.map_or(0, |it| it.1)),
        "{status:#}"
    );
    let own = status
        .items("/packages")
        .iter()
        .find(|it| it["name"] == "explained");
    assert!(own.is_some_and(|it| it["problem"].is_null()), "{status:#}");
    assert_eq!(status["leaders"][0]["lease"], Ref::lease().name);
    for time in [
        "/leaders/0/since",
        "/webhooks/0/authorityExpires",
        "/certificates/2/expires",
    ] {
        status
            .text(time)
            .parse::<jiff::Timestamp>()
            .with_context(|| format!("{time} in {status:#}"))?;
    }
    cluster.delete(&package).await?;
    let (code, text) = core(&admin, "wait configuration.pkg/explained --for gone").await?;
    assert_eq!(code, 0, "{text}");
    Ok(())
}

#[tokio::test]
async fn a_kubeconfigs_proxy_is_used() -> Result<()> {
    let cluster = shared().await?;
    let mut config = parse_yaml(&std::fs::read_to_string(cluster.local().kubeconfig())?)?.remove(0);
    let server = config
        .text("/clusters/0/cluster/server")
        .replace("https://", "");
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    config["clusters"][0]["cluster"]["proxy-url"] =
        format!("http://u:p@{}", listener.local_addr()?).into();
    let (config, mut heads) = (saved(&config)?, Vec::new());
    let proxy = async {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") {
                head.push(client.read_u8().await?.into());
            }
            heads.push(head);
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            let mut onward = TcpStream::connect(&server).await?;
            tokio::spawn(
                async move { tokio::io::copy_bidirectional(&mut client, &mut onward).await },
            );
        }
        anyhow::bail!("the proxy has stopped")
    };
    let (code, text) = tokio::select! {
        outcome = proxy => outcome,
        outcome = core(config.path(), "explain ns/default") => outcome,
    }?;
    assert_eq!(code, 0, "{text}");
    assert!(
        heads[0].starts_with(&format!("CONNECT {server} ")) && heads[0].contains("Basic dTpw"),
        "{heads:?}"
    );
    Ok(())
}

#[tokio::test]
async fn an_error_about_credentials_does_not_quote_them() -> Result<()> {
    let server = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", server.local_addr()?);
    let running = |script: &str| {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
        let config = json!({
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": url}}],
            "users": [{"name": "a", "user": {"exec": exec}}],
        });
        config.to_string()
    };
    for (config, words) in [
        (
            "users:\n- user:\n    token: hunter2\n   bad: [\n".to_owned(),
            "line 4",
        ),
        (running("echo hunter2; echo expired >&2; exit 1"), "expired"),
        (running("echo 'status: [hunter2'"), "printed no credential"),
    ] {
        let file = NamedTempFile::new()?;
        std::fs::write(&file, config)?;
        let (code, text) = core(file.path(), "status").await?;
        assert!(
            code == 2 && text.contains(words) && !text.contains("hunter2"),
            "{text}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn bash_completes_commands_and_values() -> Result<()> {
    let script = Command::from(crossplane()?)
        .args(["completion", "bash"])
        .output()
        .await?
        .stdout;
    let trial = "
        try() { COMP_WORDS=(\"$@\"); COMP_CWORD=$(($# - 1)); _crossplane crossplane \"${@: -1}\" \"${@: -2:1}\"; echo \"${COMPREPLY[@]}\"; }
        try crossplane core expl
        try crossplane core explain --output mer";
    let shown = Command::new("bash")
        .arg("-c")
        .arg(String::from_utf8(script)? + trial)
        .output()
        .await?;
    assert_eq!(String::from_utf8(shown.stdout)?, "explain\nmermaid\n");
    Ok(())
}
