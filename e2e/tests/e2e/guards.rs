//! The guards against deletions and ambiguous selectors.

mod lifecycle;
mod removal;

use anyhow::{Result, ensure};
use crossplane_e2e::{
    Answer, Cluster, Local, ObjectExt, Package, Platform, Ref, crd, merged, pkg, protect, shared,
};
use crossplane_testkit::{Registry, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::admission_rollout::stage;
use crate::packages::{crd_named, install, mrd_named, object};
use crate::support::READY;

const GROUP: &str = "guarded.example.org";
const RULES: [&str; 9] = [
    "XRDDeletion",
    "CompositionDeletion",
    "ConfigurationDeletion",
    "ProviderDeletion",
    "ProviderKindDeletion",
    "CompositionRevisionDeletion",
    "CompositionRolloutDeletion",
    "CoreKindDeletion",
    "NamespaceDeletion",
];

async fn dry_run(cluster: &Cluster, target: &Ref) -> Result<Answer> {
    cluster
        .try_delete(target, &json!({"dryRun": ["All"]}))
        .await
}

/// Waits until a deletion would be refused with these words.
async fn until_refused(cluster: &Cluster, target: &Ref, words: &str) -> Result<()> {
    eventually("a refusal", || async {
        let answer = dry_run(cluster, target).await?;
        ensure!(
            matches!(&answer, Answer::Refused(text) if text.contains(words)),
            "{target:?}: {answer:?}"
        );
        Ok(())
    })
    .await
}

/// Waits until a deletion would be allowed without comment.
async fn until_free(cluster: &Cluster, target: &Ref) -> Result<()> {
    eventually("an unused object to be free to go", || async {
        let answer = dry_run(cluster, target).await?;
        ensure!(answer == Answer::Allowed, "{target:?}: {answer:?}");
        Ok(())
    })
    .await
}

fn namespace(name: &str) -> Ref {
    Ref::new("v1", "Namespace", name)
}

/// Waits until the webhooks of the deletion guards have this failure policy.
async fn until_policy(cluster: &Cluster, policy: &str) -> Result<Value> {
    let holds =
        |it: &Value| (0..RULES.len()).all(|index| it["webhooks"][index]["failurePolicy"] == policy);
    cluster
        .until(&Ref::webhooks("crossplane-guards"), policy, holds)
        .await
}

/// Installs a Configuration and a Provider. Returns what is guarded, with a part of what is said of it once it is in use.
async fn install_packages(
    cluster: &Cluster,
    registry: &Registry,
    platform: &Platform,
) -> Result<Vec<(Ref, &'static str)>> {
    let composition = platform.composition("main", [platform.config_map("one")]);
    let namespace = namespace(platform.namespace());
    cluster.apply(&object(&namespace, json!({}))).await?;
    let contents = Package::new("Configuration").with([platform.xrd()]);
    let configuration =
        install(cluster, registry, "Configuration", "platform:v1", &contents).await?;
    let contents = Package::new("Configuration").with([composition.clone()]);
    let library = install(cluster, registry, "Configuration", "library:v1", &contents).await?;
    let managed = merged(
        crd(GROUP, "Bucket"),
        &json!({"spec": {"names": {"categories": ["managed"]}}}),
    );
    let contents = Package::new("Provider").with([managed, crd(GROUP, "ProviderConfig")]);
    let provider = install(cluster, registry, "Provider", "cloud:v1", &contents).await?;
    cluster.until_established(&configuration).await?;
    cluster.until_established(&library).await?;
    cluster.until_established(&provider).await?;

    let buckets = format!("buckets.{GROUP}");
    let four = "Bucket b0, Bucket b1, Bucket b2, and 1 more";
    let core = |plural, group| crd_named(&format!("{plural}.{group}.crossplane.io"));
    Ok(vec![
        (Ref::of(&platform.xrd())?, "has 2 objects"),
        (Ref::of(&composition)?, "is used by 1 object"),
        (configuration, "has 2 objects"),
        (provider, "has 5 objects"),
        (
            crd_named(&format!("xapps.{}", platform.group())),
            "has 1 object",
        ),
        (library, "has 1 object"),
        (mrd_named(&buckets), four),
        (crd_named(&buckets), four),
        (
            crd_named(&format!("providerconfigs.{GROUP}")),
            "ProviderConfig default",
        ),
        (namespace, "Secret key (Usage key: It is precious)"),
        (
            core("compositeresourcedefinitions", "apiextensions"),
            "App guarded/shop",
        ),
        (core("compositions", "apiextensions"), "XApp shop-"),
        (core("compositionrevisions", "apiextensions"), "XApp shop-"),
        (core("managedresourcedefinitions", "apiextensions"), four),
        (core("providers", "pkg"), "Bucket b0"),
        (core("configurations", "pkg"), "XApp shop-"),
        (core("usages", "protection"), "Usage guarded/key"),
    ])
}

#[tokio::test]
async fn each_guard_refuses_by_default_and_can_be_overridden() -> Result<()> {
    let (registry, local) = (Registry::start().await?, Local::start(&[]).await?);
    let (cluster, platform) = (local.cluster().await?, Platform::new("guarded"));
    let mut guarded = install_packages(&cluster, &registry, &platform).await?;
    for (target, _) in &guarded {
        cluster.until_present(target).await?;
        until_free(&cluster, target).await?;
    }

    let claim = cluster
        .apply(&platform.claim("shop", json!({"value": "1"})))
        .await?;
    for (kind, name) in [
        ("Bucket", "b0"),
        ("Bucket", "b1"),
        ("Bucket", "b2"),
        ("Bucket", "b3"),
        ("ProviderConfig", "default"),
    ] {
        cluster
            .apply(&object(
                &Ref::new(&format!("{GROUP}/v1"), kind, name),
                json!({}),
            ))
            .await?;
    }
    cluster.until_condition(&claim, "Ready", READY).await?;
    protect(&cluster, platform.namespace(), "key").await?;
    let composite = cluster.get(&cluster.composite_of(&claim).await?).await?;
    let revision = composite.text("/spec/compositionRevisionRef/name");
    let revision = Ref::new(
        "apiextensions.crossplane.io/v1",
        "CompositionRevision",
        revision,
    );
    guarded.push((revision, "is used by 1 object"));

    until_policy(&cluster, "Fail").await?;
    // From the end, since the annotation gives the Composition another revision for a while.
    for (target, words) in guarded.iter().rev() {
        until_refused(&cluster, target, words).await?;
        cluster.let_go(target, true).await?;
        assert_eq!(
            dry_run(&cluster, target).await?,
            Answer::Allowed,
            "{target:?}"
        );
        cluster.let_go(target, false).await?;
    }
    until_free(&cluster, &crd_named("locks.pkg.crossplane.io")).await?;
    only_a_protected_namespace_needs_a_replica(&local, &cluster, &guarded[0].0).await?;

    let all_at = |mode| json!(RULES.map(|name| json!({"name": name, "mode": mode})));
    stage(&cluster, "guards", all_at("Warn")).await?;
    until_policy(&cluster, "Ignore").await?;
    for (target, words) in &guarded {
        eventually("a warning", || async {
            let answer = dry_run(&cluster, target).await?;
            ensure!(
                matches!(&answer, Answer::Warned(text) if text.contains(words)),
                "{target:?}: {answer:?}"
            );
            Ok(())
        })
        .await?;
    }

    // A CRD has none of its MRD's labels, and goes with it all the same.
    let buckets = format!("buckets.{GROUP}");
    cluster
        .patch(
            &mrd_named(&buckets),
            json!({"metadata": {"labels": {"tier": "dev"}}}),
        )
        .await?;
    let rule = json!({"name": "ProviderKindDeletion", "mode": "Enforce", "percentage": 0, "first": {"matchLabels": {"tier": "dev"}}});
    let rules = json!([{"name": "XRDDeletion", "mode": "Enforce"}, rule]);
    let rollout = stage(&cluster, "guards", rules).await?;
    until_refused(&cluster, &crd_named(&buckets), "Bucket b0").await?;

    // The garbage collector is refused like anyone else.
    let xrd = &guarded[0].0;
    until_refused(&cluster, xrd, "has 2 objects").await?;
    cluster
        .delete_in_use(&pkg("Configuration", "platform"))
        .await?;
    let refused = |it: &Value| it["status"]["rules"][0]["reviews"]["refusals"].as_u64() > Some(0);
    cluster
        .until(&rollout, "to count a refusal", refused)
        .await?;
    assert!(!cluster.get(xrd).await?.is_deleting());
    Ok(())
}

async fn only_a_protected_namespace_needs_a_replica(
    local: &Local,
    cluster: &Cluster,
    xrd: &Ref,
) -> Result<()> {
    let (protected, other) = (namespace("guarded"), namespace("other"));
    cluster.apply(&object(&other, json!({}))).await?;
    let listed = "/webhooks/8/objectSelector/matchExpressions/0/values";
    cluster
        .until_field(
            &Ref::webhooks("crossplane-guards"),
            listed,
            json!(["guarded"]),
        )
        .await?;

    let replicas = local.replicas()?;
    replicas.iter().try_for_each(|it| it.signal(Signal::STOP))?;
    let answers = tokio::join!(dry_run(cluster, &protected), dry_run(cluster, &other));
    cluster.let_go(xrd, true).await?;
    let let_go = dry_run(cluster, xrd).await;
    cluster.let_go(xrd, false).await?;
    replicas.iter().try_for_each(|it| it.signal(Signal::CONT))?;

    let failure = format!("{:?}", answers.0);
    assert!(failure.contains("failed calling webhook"), "{failure}");
    assert_eq!([answers.1?, let_go?], [Answer::Allowed, Answer::Allowed]);
    Ok(())
}

#[tokio::test]
async fn labels_that_make_a_selector_ambiguous_are_warned_about_refused_and_let_through()
-> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("ambiguous"));
    platform.install(&cluster).await?;
    let labelled = |name, cloud| {
        let labels = json!({"metadata": {"labels": {"cloud": cloud, "suite": "ambiguous"}}});
        merged(
            platform.composition(name, [platform.config_map("one")]),
            &labels,
        )
    };
    cluster.apply(&labelled("main", "aws")).await?;
    let spec = json!({"value": "1", "compositionSelector": {"matchLabels": {"cloud": "aws"}}});
    let composite = cluster.apply(&platform.composite("shop", spec)).await?;
    cluster.until_condition(&composite, "Ready", READY).await?;

    let until_answer = async |holds: fn(&Answer) -> bool| {
        eventually("the answer", || async {
            let answer = cluster
                .try_create(&labelled("second", "aws"), "dryRun=All")
                .await?;
            ensure!(holds(&answer), "{answer:?}");
            Ok(())
        })
        .await
    };
    until_answer(
        |it| matches!(it, Answer::Warned(text) if text.contains("cloud=aws: so is ambiguous-main")),
    )
    .await?;
    assert_eq!(
        cluster
            .try_create(&labelled("second", "gcp"), "dryRun=All")
            .await?,
        Answer::Allowed
    );

    let own = json!({"matchLabels": {"suite": "ambiguous"}});
    let rule =
        |mode| json!([{"name": "AmbiguousSelector", "mode": mode, "percentage": 0, "first": own}]);
    stage(&cluster, "ambiguous", rule("Enforce")).await?;
    until_answer(|it| matches!(it, Answer::Refused(text) if text.contains("metadata.labels")))
        .await?;
    let rollout = stage(&cluster, "ambiguous", rule("Off")).await?;
    until_answer(|it| *it == Answer::Allowed).await?;
    cluster.delete(&rollout).await.map(drop)
}
