//! Names that Kubernetes allows, where a label or another kind allows less.

use anyhow::Result;
use crossplane_e2e::{ObjectExt, Package, Platform, Ref, Role, Scope, merged, pkg, shared};
use crossplane_testkit::Registry;
use crossplane_testkit::function::{RequestExt, ResponseExt};
use serde_json::{Value, json};

use crate::packages::{object, webhook_for};
use crate::support::{SYNCED, until_reconciled};

/// A name of 253 characters, with dots wherever it might be cut.
fn longest(last: char) -> String {
    format!("{}{last}", "n.".repeat(126))
}

#[tokio::test]
async fn an_xr_with_a_dot_composes_any_kind_from_a_composition_with_the_longest_name() -> Result<()>
{
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("dotted", Scope::Namespaced),
    );
    platform.install(&cluster).await?;
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]});
    let schedule = json!({"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    let bases = [
        json!({"apiVersion": "v1", "kind": "ConfigMap"}),
        json!({"apiVersion": "v1", "kind": "Service", "spec": {"clusterIP": "None"}}),
        json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": schedule}),
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "system:Team_A"}}),
    ];
    let templates = bases
        .clone()
        .map(|base| json!({"name": base["kind"], "base": base}));
    let role = Role::new("dotted", move |request| {
        let wanted = bases.iter();
        Ok(wanted.fold(request.reply(), |reply, it| {
            reply.wanting(it.text("/kind"), it)
        }))
    });
    for (composition, last) in [
        (platform.composition("", templates), 'a'),
        (platform.pipeline("", [role.step()]), 'b'),
    ] {
        let name = json!({"name": longest(last)});
        cluster
            .apply(&merged(composition, &json!({"metadata": name})))
            .await?;
        let spec = json!({"crossplane": {"compositionRef": name}});
        let dotted = format!("1{}.prod", last.to_string().repeat(48));
        let xr = cluster.apply(&platform.composite(&dotted, spec)).await?;
        let synced = until_reconciled(&cluster, &xr, SYNCED).await?;
        assert_eq!(synced.resource_refs().len(), 4);
    }
    let role = Ref::new("rbac.authorization.k8s.io/v1", "Role", "system:Team_A");
    cluster.get(&role.within("dotted")).await?;

    let too_long = platform.composite(&"a".repeat(64), json!({}));
    let refusal = cluster.apply_now(&too_long).await.err();
    assert!(refusal.is_some_and(|it| format!("{it:#}").contains("more than 63")));
    Ok(())
}

#[tokio::test]
async fn packages_with_long_or_dotted_names_are_installed_and_upgraded() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let hooked = Package::new("Provider").with([webhook_for("long.example.org", "Ignore")]);
    for (kind, name, contents) in [
        ("Configuration", longest('c'), Package::new("Configuration")),
        ("Provider", longest('p'), hooked),
        ("Function", "2.dotted".to_owned(), Package::new("Function")),
    ] {
        let package = pkg(kind, &name);
        for tag in ["v1", "v2"] {
            let path = format!("long/{}:{tag}", kind.to_lowercase());
            let reference = contents.push(&registry.address(), &path).await?;
            cluster
                .install_package(&package, &reference, json!({}))
                .await?;
            let revision = cluster.until_established(&package).await?;
            if kind != "Configuration" {
                cluster.stand_in_for_pods(&revision).await?;
            }
            cluster.until_healthy(&package).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn parents_with_the_longest_names_run_and_find_their_operations() -> Result<()> {
    let cluster = shared().await?;
    let role = Role::new("long-named", |request| Ok(request.reply()));
    let (api, labels) = (
        "ops.crossplane.io/v1alpha1",
        json!({"watched": "long-named"}),
    );
    let watched = Ref::new("v1", "ConfigMap", &longest('m')).within("default");
    cluster
        .apply(&object(&watched, json!({"metadata": {"labels": labels}})))
        .await?;
    let watch = json!({"apiVersion": "v1", "kind": "ConfigMap", "matchLabels": labels});
    for (kind, last, spec) in [
        ("CronOperation", 'c', json!({"schedule": "@every 1s"})),
        ("WatchOperation", 'w', json!({"watch": watch})),
    ] {
        let parent = Ref::new(api, kind, &longest(last));
        let template = json!({"operationTemplate": {"spec": {"pipeline": [role.step()]}}});
        cluster
            .apply(&object(&parent, json!({"spec": merged(template, &spec)})))
            .await?;
        let has_succeeded = |it: &Value| it["status"]["lastSuccessfulTime"].is_string();
        cluster
            .until(&parent, "to record a success", has_succeeded)
            .await?;
        until_reconciled(&cluster, &parent, SYNCED).await?;
        cluster.delete(&parent).await?;
    }
    Ok(())
}
