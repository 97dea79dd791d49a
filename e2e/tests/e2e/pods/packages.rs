//! Packages whose pods really run. They are pushed to the registry that `CLUSTER_REGISTRY` names.

mod pinned;
mod teardown;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{
    Answer, Cluster, ObjectExt, Package, Platform, Ref, Release, binary, crd, merged, pkg,
    real_package, run,
};
use crossplane_testkit::{Image, eventually};
use serde_json::{Value, json};

use crate::admission_rollout::stage;
use crate::packages::{crd_named, object, on_host, webhook_for};
use crate::support::{READY, authority, needed};

const GROUP: &str = "pots.example.org";

/// Adds `examples/provider.rs` and the libraries that it is linked with.
pub async fn running_our_provider(mut image: Image) -> Result<Image> {
    let built = binary()?.with_file_name("examples/provider");
    let (built, stripped) = (built.to_string_lossy(), tempfile::NamedTempFile::new()?);
    run("strip", &["-o", &stripped.path().to_string_lossy(), &built]).await?;
    for library in run("ldd", &[&built])
        .await?
        .split_whitespace()
        .filter_map(|word| word.strip_prefix('/'))
    {
        image = image.with_file(library, &fs::read(Path::new("/").join(library))?);
    }
    Ok(image.with_program(&fs::read(stripped.path())?))
}

pub fn pots() -> Package {
    let mut definition = crd(GROUP, "Pot");
    let stored = definition["spec"]["versions"][0].clone();
    definition["spec"]["versions"] = json!([
        stored,
        merged(stored.clone(), &json!({"name": "v2", "storage": false}))
    ]);
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"name": "x", "namespace": "x", "path": "/convert"}}});
    definition["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    Package::new("Provider").with([definition, webhook_for(GROUP, "Fail")])
}

/// Waits until the API server gets answers from both of our provider's webhooks.
pub async fn until_called(release: &Cluster, name: &str) -> Result<()> {
    let pot = |version, name| Ref::new(&format!("{GROUP}/{version}"), "Pot", name);
    eventually("the provider to answer", || async {
        let refusal = release
            .apply_now(&object(&pot("v1", "cracked"), json!({})))
            .await
            .err()
            .context("it was allowed")?;
        ensure!(
            format!("{refusal:#}").contains("cracked pots are refused"),
            "{refusal:#}"
        );
        release
            .apply_now(&object(&pot("v1", name), json!({})))
            .await?;
        ensure!(release.get(&pot("v2", name)).await?["convertedBy"] == "provider");
        Ok(())
    })
    .await
}

/// Empties the authority's Secret, and waits until our provider, which reads its certificate only
/// when it starts, has been restarted.
async fn replace_authority(release: &Release, revision: &Ref) -> Result<()> {
    let old = authority(release).await?;
    release
        .patch(
            &Ref::own_secret("crossplane-root-ca"),
            json!({"data": null}),
        )
        .await?;
    let is_replaced = |it: &Value| {
        it.secret("ca.crt")
            .is_some_and(|it| !it.starts_with(old.cert_pem()))
    };
    release
        .until(
            &Ref::own_secret("pots-tls-server"),
            "to follow",
            is_replaced,
        )
        .await?;
    let deployment = Ref::new("apps/v1", "Deployment", &revision.name).within("crossplane-system");
    release
        .until(&deployment, "to restart", |it| {
            it["status"]["observedGeneration"] != 1
        })
        .await?;
    release
        .tool(
            "kubectl",
            &[
                "rollout",
                "status",
                &format!("deployment/{}", revision.name),
            ],
        )
        .await?;
    Ok(())
}

async fn uninstall(release: &Release, packages: &[&Ref]) -> Result<()> {
    for package in packages {
        let revision = release.revision_of(package).await?;
        eventually("its objects to have gone", || release.delete(package)).await?;
        release.until_gone(&revision).await?;
    }
    release.uninstall().await
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods, and CLUSTER_REGISTRY"]
async fn a_provider_serves_on_moved_host_ports_and_others_say_what_is_wrong() -> Result<()> {
    let registry = needed("CLUSTER_REGISTRY")?;
    let release = Release::acquire().await?;
    let [serving, stubborn, empty] =
        ["pots", "stubborn", "empty"].map(|name| format!("{registry}/acme/{name}:v1"));
    running_our_provider(pots().image(""))
        .await?
        .push(&serving)
        .await?;
    let hooked = Package::new("Provider").with([webhook_for("stubborn.example.org", "Ignore")]);
    running_our_provider(hooked.image(""))
        .await?
        .push(&stubborn)
        .await?;
    Package::new("Function").image("").push(&empty).await?;
    release
        .install(&[
            "replicas=1,fencing.serverSide=true",
            &format!("function.packages={{{empty}}}"),
        ])
        .await?;

    let (provider, unmoved, function) = (
        pkg("Provider", "pots"),
        pkg("Provider", "stubborn"),
        pkg("Function", "acme-empty"),
    );
    let mut deaf = on_host("stubborn", 9600);
    deaf["spec"]["deploymentTemplate"]["spec"]["template"]["spec"]["containers"][0]["env"] =
        json!([{"name": "WEBHOOK_PORT", "value": "9700"}]);
    for (package, reference, config) in [
        (&provider, &serving, on_host("pots", 9500)),
        (&unmoved, &stubborn, deaf),
    ] {
        release.apply(&config).await?;
        release
            .install_package(
                package,
                reference,
                json!({"runtimeConfigRef": {"name": package.name}}),
            )
            .await?;
    }
    let revision = release.until_healthy(&provider).await?;
    until_called(&release, "before").await?;
    let account = format!(
        "--as=system:serviceaccount:crossplane-system:{}",
        revision.name
    );
    release
        .tool(
            "kubectl",
            &[
                "auth",
                "can-i",
                "update",
                &format!("pots.{GROUP}"),
                &account,
            ],
        )
        .await?;

    let warned = release
        .until_false(
            &unmoved,
            "WebhookReachable",
            &["stubborn.crossplane-system.svc:9443"],
        )
        .await?;
    assert_eq!(warned.state("Healthy"), "True/HealthyPackageRevision");
    assert_eq!(
        *release.get(&provider).await?.condition("WebhookReachable"),
        Value::Null
    );
    release
        .until_false(
            &function,
            "Healthy",
            &["container package-runtime of pod", "no command specified"],
        )
        .await?;

    replace_authority(&release, &revision).await?;
    until_called(&release, "after").await?;
    for name in ["before", "after"] {
        release
            .delete(&Ref::new(&format!("{GROUP}/v1"), "Pot", name))
            .await?;
    }
    uninstall(&release, &[&provider, &unmoved, &function]).await
}

/// A template for a resource of provider-nop's that is ready at once.
fn nop_template(name: &str) -> Value {
    let ready = json!({"time": "0s", "conditionType": "Ready", "conditionStatus": "True"});
    let base = json!({"apiVersion": "nop.crossplane.io/v1alpha1", "kind": "NopResource", "spec": {"forProvider": {"conditionAfter": [ready]}}});
    json!({"name": name, "base": base})
}

/// Pushes two versions of a real package.
pub async fn push_real(name: &str, source: &str) -> Result<[String; 2]> {
    let references = ["v1.0.0", "v1.1.0"].map(|tag| format!("{source}:{tag}"));
    let image = real_package(name)?;
    for reference in &references {
        image
            .clone()
            .with_file("version", reference.as_bytes())
            .push(reference)
            .await?;
    }
    Ok(references)
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods, CLUSTER_REGISTRY and REAL_PACKAGES"]
async fn the_real_provider_nop_and_function_run_upgrade_and_roll_back() -> Result<()> {
    let registry = needed("CLUSTER_REGISTRY")?;
    let release = Release::acquire().await?;
    release.install(&["replicas=1"]).await?;
    let (provider, function) = (
        pkg("Provider", "provider-nop"),
        pkg("Function", "function-patch-and-transform"),
    );
    for package in [&provider, &function] {
        let [old, new] =
            push_real(&package.name, &format!("{registry}/real/{}", package.name)).await?;
        let mut revisions = Vec::new();
        for reference in [&old, &new, &old] {
            release
                .install_package(package, reference, json!({}))
                .await?;
            revisions.push(release.until_healthy(package).await?);
        }
        assert!(revisions[0] == revisions[2] && revisions[0] != revisions[1]);
    }

    let platform = Platform::new("nop");
    platform.install(&release).await?;
    release
        .apply(&platform.composition("main", [nop_template("nop")]))
        .await?;
    let composite = release
        .apply(&platform.composite("shop", json!({"value": "1"})))
        .await?;
    release.until_condition(&composite, "Ready", READY).await?;
    let resource = release.composed(&composite, "nop").await?;
    release.delete(&composite).await?;
    release.until_gone(&resource).await?;

    release.apply(&on_host("nop", 9500)).await?;
    release
        .patch(
            &provider,
            json!({"spec": {"runtimeConfigRef": {"name": "nop"}}}),
        )
        .await?;
    release
        .until_false(
            &provider,
            "WebhookReachable",
            &["provider-nop.crossplane-system.svc:9443"],
        )
        .await?;
    uninstall(&release, &[&provider, &function]).await
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods, CLUSTER_REGISTRY and REAL_PACKAGES"]
async fn the_real_provider_nop_is_healthy_without_its_api_and_works_once_that_is_let_in()
-> Result<()> {
    let registry = needed("CLUSTER_REGISTRY")?;
    let release = Release::acquire().await?;
    release
        .install(&["replicas=1", "webhooks.separateDeployment=true"])
        .await?;
    let (provider, source) = (
        pkg("Provider", "provider-nop"),
        format!("{registry}/filtered/nop"),
    );
    let [reference, _] = push_real(&provider.name, &source).await?;
    let lists = json!({"excludedAPIs": [{"group": "nop.crossplane.io"}]});
    release
        .install_package(&provider, &reference, lists.clone())
        .await?;
    let revision = release.until_healthy(&provider).await?;
    let pods = async || {
        let mut all = release.list("v1", "Pod").await?;
        all.retain(|it| it["metadata"]["labels"]["pkg.crossplane.io/revision"] == revision.name);
        let life = |it: &Value| {
            json!([
                it.uid(),
                it["status"]["containerStatuses"][0]["restartCount"]
            ])
        };
        anyhow::Ok(all.iter().map(life).collect::<Vec<_>>())
    };
    let before = pods().await?;

    let ready = json!({"time": "0s", "conditionType": "Ready", "conditionStatus": "True"});
    let target = Ref::new("nop.crossplane.io/v1alpha1", "NopResource", "let-in");
    let resource = object(
        &target,
        json!({"spec": {"forProvider": {"conditionAfter": [ready]}}}),
    );
    let refusal = release
        .apply(&resource)
        .await
        .err()
        .context("the stub took it")?;
    ensure!(
        format!("{refusal:#}").contains("spec.excludedAPIs"),
        "{refusal:#}"
    );
    release
        .install_package(&provider, &reference, json!({}))
        .await?;
    eventually("a creation", || release.apply_now(&resource)).await?;
    release
        .until(&target, "to be ready", |it| {
            it.condition("Ready")["status"] == "True"
        })
        .await?;
    assert!(before.len() == 1 && before[0][1] == 0 && pods().await? == before);

    let refusal = release
        .install_package(&provider, &reference, lists)
        .await
        .err()
        .context("it was left out")?;
    ensure!(
        format!("{refusal:#}").contains("nopresources.nop.crossplane.io (1)"),
        "{refusal:#}"
    );
    release.delete(&target).await?;
    release.until_gone(&target).await?;
    uninstall(&release, &[&provider]).await
}

#[tokio::test]
#[ignore = "needs a cluster that runs pods, and CLUSTER_REGISTRY"]
async fn an_enforced_guard_keeps_only_the_kinds_in_use_once_their_providers_roles_have_gone()
-> Result<()> {
    let registry = needed("CLUSTER_REGISTRY")?;
    let release = Release::acquire().await?;
    release
        .install(&[
            "replicas=1",
            "webhooks.separateDeployment=true",
            "webhooks.replicas=1",
        ])
        .await?;
    let (group, provider) = ("kept.example.org", pkg("Provider", "kept"));
    let contents = Package::new("Provider").with([crd(group, "Pot"), crd(group, "Pan")]);
    let reference = contents.push(&registry, "acme/kept:v1").await?;
    release
        .install_package(&provider, &reference, json!({}))
        .await?;
    release.until_established(&provider).await?;
    let pot = release
        .apply(&object(
            &Ref::new(&format!("{group}/v1"), "Pot", "full"),
            json!({}),
        ))
        .await?;

    let rollout = stage(
        &release,
        "guards",
        json!([{"name": "ProviderKindDeletion", "mode": "Enforce"}]),
    )
    .await?;
    let [pots, pans] = ["pots", "pans"].map(|plural| crd_named(&format!("{plural}.{group}")));
    let until_counted = || {
        eventually("the pot to be counted", || async {
            let answer = release
                .try_delete(&pots, &json!({"dryRun": ["All"]}))
                .await?;
            ensure!(
                matches!(&answer, Answer::Refused(why) if why.contains("Pot full")),
                "{answer:?}"
            );
            Ok(())
        })
    };
    until_counted().await?;
    let revision = release.revision_of(&provider).await?;
    release.delete_in_use(&provider).await?;
    release.until_gone(&pans).await?;
    let role = format!("crossplane:provider:{}:aggregate-to-view", revision.name);
    release
        .until_gone(&Ref::new(
            "rbac.authorization.k8s.io/v1",
            "ClusterRole",
            &role,
        ))
        .await?;
    until_counted().await?;
    let is_reported =
        |it: &Value| it["status"]["rules"][0]["reviews"]["refusals"].as_u64() > Some(0);
    release
        .until(&rollout, "to count the collector's try", is_reported)
        .await?;

    release.delete(&pot).await?;
    release.until_gone(&pots).await?;
    release.delete(&rollout).await?;
    release.uninstall().await
}
