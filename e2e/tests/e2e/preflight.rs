//! `core preflight`, as a person runs it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{CHART, NAMESPACE, ObjectExt, Platform, Ref, Rig, crossplane, run};
use crossplane_testkit::{Fault, Proxy};
use serde_json::{Value, json};

use crate::rollback::{V1_20, V2_5, init_of};
use crate::support::ready_composite;

/// The exit code, and all that was printed.
async fn preflight(kubeconfig: &Path, flags: &[&str]) -> Result<(i32, String)> {
    let mut command = tokio::process::Command::from(crossplane()?);
    command.env("KUBECONFIG", kubeconfig);
    // The variables of a person's shell are not those of a pod.
    command.env("METRICS_PORT", "none");
    let output = command
        .args(["core", "preflight"])
        .args(flags)
        .output()
        .await?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    Ok((output.status.code().context("it was killed")?, printed))
}

/// The report, which must have exactly these unsafe findings.
pub async fn report(kubeconfig: &Path, to: &str, checks: &[&str]) -> Result<Value> {
    let (code, printed) = preflight(kubeconfig, &["--to", to, "-o", "json"]).await?;
    let report: Value = serde_json::from_str(&printed).context(printed)?;
    let findings = report.items("/findings").iter();
    let found = findings
        .filter(|it| it["severity"] == "unsafe")
        .map(|it| it.text("/check"));
    assert_eq!(found.collect::<Vec<_>>(), checks, "{report:#}");
    assert_eq!(report["unseen"], json!([]));
    assert_eq!(report["safe"], checks.is_empty());
    assert_eq!(code, i32::from(!checks.is_empty()));
    Ok(report)
}

#[tokio::test]
async fn it_only_reads_and_its_exit_code_tells_safe_from_unsafe_from_unknown() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[]).await?;
    let composite = ready_composite(&rig, &Platform::new("move"), &["settings"]).await?;
    let composed = rig.composed(&composite, "settings").await?;
    let guard = Ref::webhooks("crossplane-rollback-guard");
    rig.until(&guard, "to be armed", |it| it["webhooks"].is_array())
        .await?;
    drop(leader);
    let proxy = Proxy::start(rig.server().config()).await?;
    let user = proxy.kubeconfig();

    assert_eq!(report(user, "ours", &[]).await?["from"], "ours");
    report(user, "v1.20", &[]).await?;
    let to_v2 = report(user, "v2.3", &["resources-mode", "rollback-guard"]).await?;
    let named = to_v2
        .items("/findings/0/objects")
        .iter()
        .map(|it| it.text("/name"));
    assert_eq!(named.collect::<Vec<_>>(), ["move-main", "shop"]);

    let provider = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "Provider", "metadata": {"name": "odd"}, "spec": {"package": "a\u{1b}[2J\u{9b}\nSafe."}});
    rig.create(&provider, "").await?;
    for format in ["table", "json"] {
        let (code, printed) = preflight(user, &["--to=v2.3", "-o", format]).await?;
        ensure!(
            code == 1 && printed.contains(r"a\u001b[2J\u009b\nSafe."),
            printed
        );
    }

    let forbidden = proxy.inject(Fault::Refuse(403), |it| it.resource() == "xapps");
    let (code, printed) = preflight(user, &["--to=v1.20"]).await?;
    ensure!(
        code == 1 && printed.contains("XApp of move.example.org/v1"),
        printed
    );
    ensure!(printed.contains("Not known to be safe"), printed);
    drop(forbidden);
    let restored = json!({"metadata": {"ownerReferences": null}});
    rig.patch(&composed, restored).await?;
    let to_v1 = report(user, "v1.20", &["uncontrolled-resources"]).await?;
    assert_eq!(to_v1.text("/findings/0/objects/0/name"), composed.name);
    let (code, printed) = preflight(user, &["--to=ours", "--namespace=default"]).await?;
    ensure!(code == 1 && printed.contains("--namespace"), printed);
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());

    let _stranger = proxy.inject(Fault::Refuse(401), |_| true);
    for flags in [
        &["--to=ours"][..],
        &["--to=v3"],
        &["--to=ours", "--context=absent"],
    ] {
        let (code, printed) = preflight(user, flags).await?;
        ensure!(code == 2 && printed.starts_with("error: "), printed);
    }
    Ok(())
}

#[tokio::test]
async fn it_judges_what_a_chart_has_installed_and_a_cluster_that_lacks_kinds() -> Result<()> {
    let rig = Rig::start().await?;
    let user = rig.server().kubeconfig();
    let install = async |values: &str| {
        let mut args = vec!["template", "crossplane", CHART, "--kube-version=1.34.0"];
        args.extend(["--namespace", NAMESPACE, "--set", values]);
        let mut objects = crossplane_e2e::parse_yaml(&run("helm", &args).await?)?;
        objects
            .retain(|it| it["kind"] == "Deployment" || it.text("/kind").ends_with("PolicyBinding"));
        for object in objects {
            rig.apply(&object).await?;
        }
        anyhow::Ok(())
    };
    install("replicas=3").await?;
    for to in ["ours", "v2.5", "v2.4", "v2.3", "v1.20"] {
        report(user, to, &[]).await?;
    }
    install(
        "fencing.serverSide=true,webhooks.separateDeployment=true,args={--registry=example.org}",
    )
    .await?;
    report(user, "v2.3", &["arguments", "fence", "separate-webhooks"]).await?;

    install("args={--enable-pipeline-oci-references}").await?;
    report(user, "v2.4", &["arguments", "fence", "separate-webhooks"]).await?;
    report(user, "v2.5", &["fence", "separate-webhooks"]).await?;

    init_of(&rig, V2_5).await?;
    let core = Ref::new("apps/v1", "Deployment", "crossplane").within(NAMESPACE);
    for (tag, checks, title) in [
        ("v2.5.1", &[][..], "From upstream v2.5.1 to"),
        (
            "v2.6.0",
            &["unknown-release"],
            "From upstream v2.6.0, judged as v2.5, to",
        ),
    ] {
        let image = format!("example.org/crossplane:{tag}");
        let container = json!({"name": "core", "image": image, "args": ["core", "start", "-l", "--enable-webhooks=false"]});
        let pod = json!({"spec": {"containers": [container]}});
        rig.patch(&core, json!({"spec": {"template": pod}})).await?;
        let found = report(user, "ours", checks).await?;
        assert_eq!([&found["from"], &found["version"]], ["v2.5", tag]);
        let (_, printed) = preflight(user, &["--to=ours"]).await?;
        ensure!(printed.starts_with(title), printed);
    }
    rig.delete(&core).await?;

    init_of(&rig, V1_20).await?;
    for name in [
        "operations.ops.crossplane.io",
        "usages.protection.crossplane.io",
    ] {
        let crd = Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", name);
        rig.delete(&crd).await?;
        rig.until_gone(&crd).await?;
    }
    install("args={--enable-composition-functions,--poll-interval,$(PERIOD)}").await?;
    let from_v1 = report(user, "ours", &[]).await?;
    assert_eq!(from_v1["from"], "v1.20");
    for words in [
        "--enable-composition-functions has no effect",
        "--poll-interval was not checked",
    ] {
        ensure!(from_v1.to_string().contains(words), "{from_v1:#}");
    }
    install("args={--poll-interval=soon}").await?;
    report(user, "ours", &["arguments"]).await.map(drop)
}
