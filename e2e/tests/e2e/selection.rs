//! Which Composition an XR gets.

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, merged, shared};
use serde_json::{Value, json};

use crate::support::{READY, SYNCED, set_value, until_failed, until_reconciled};

/// Offers Compositions that are each labelled with their own name.
async fn offer(cluster: &Cluster, platform: &Platform, names: &[&str]) -> Result<()> {
    for name in names {
        let composition = platform.composition(name, [platform.config_map(name)]);
        cluster
            .apply(&merged(
                composition,
                &json!({"metadata": {"labels": {"tier": name}}}),
            ))
            .await?;
    }
    Ok(())
}

fn by_tier(tier: &str) -> Value {
    json!({"compositionSelector": {"matchLabels": {"tier": tier}}})
}

async fn chosen(cluster: &Cluster, composite: &Ref) -> Result<String> {
    let composite = until_reconciled(cluster, composite, SYNCED).await?;
    Ok(composite.text("/spec/compositionRef/name").to_owned())
}

#[tokio::test]
async fn a_reference_beats_a_selector_which_beats_the_default() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("choice"));
    offer(&cluster, &platform, &["gold", "plain", "silver"]).await?;
    platform
        .install_with(
            &cluster,
            &json!({"defaultCompositionRef": {"name": "choice-plain"}}),
        )
        .await?;
    for (name, spec, tier) in [
        ("nothing", json!({}), "plain"),
        ("selector", by_tier("silver"), "silver"),
        (
            "both",
            merged(
                by_tier("silver"),
                &json!({"compositionRef": {"name": "choice-gold"}}),
            ),
            "gold",
        ),
    ] {
        let composite = cluster.apply(&platform.composite(name, spec)).await?;
        assert_eq!(
            chosen(&cluster, &composite).await?,
            format!("choice-{tier}")
        );
        cluster.composed(&composite, tier).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_enforced_composition_overrules_composites_and_claims() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("enforced"));
    offer(&cluster, &platform, &["gold", "plain"]).await?;
    platform
        .install_with(
            &cluster,
            &json!({"enforcedCompositionRef": {"name": "enforced-plain"}}),
        )
        .await?;
    let wish = json!({"compositionRef": {"name": "enforced-gold"}});

    let composite = cluster
        .apply(&platform.composite("direct", wish.clone()))
        .await?;
    assert_eq!(chosen(&cluster, &composite).await?, "enforced-plain");
    let claim = cluster.apply(&platform.claim("claimed", wish)).await?;
    cluster
        .until_field(&claim, "/spec/compositionRef/name", "enforced-plain")
        .await?;
    cluster.until_condition(&claim, "Ready", READY).await?;

    let composed = platform.config_maps(&cluster).await?;
    let templates: Vec<_> = composed
        .iter()
        .map(|map| map.text("/data/template"))
        .collect();
    assert_eq!(templates, ["plain", "plain"]);
    Ok(())
}

#[tokio::test]
async fn a_default_that_is_set_later_is_used() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("late-default"));
    let xrd = platform.install(&cluster).await?;
    offer(&cluster, &platform, &["a", "b", "c"]).await?;
    cluster
        .patch(
            &xrd,
            json!({"spec": {"defaultCompositionRef": {"name": "late-default-b"}}}),
        )
        .await?;
    let is_current = |xrd: &Value| {
        xrd.condition("Established")["observedGeneration"] == xrd["metadata"]["generation"]
    };
    cluster.until(&xrd, "to be reconciled", is_current).await?;

    let composite = cluster
        .apply(&platform.composite("shop", json!({})))
        .await?;
    assert_eq!(chosen(&cluster, &composite).await?, "late-default-b");
    Ok(())
}

#[tokio::test]
async fn a_composite_waits_for_its_composition_to_appear() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("waiting"));
    offer(&cluster, &platform, &["other"]).await?;
    platform.install(&cluster).await?;
    let selecting = cluster
        .apply(&platform.composite("selecting", by_tier("later")))
        .await?;
    let naming = cluster
        .apply(&platform.composite(
            "naming",
            json!({"compositionRef": {"name": "waiting-later"}}),
        ))
        .await?;
    until_failed(&cluster, &selecting, &["Composition"]).await?;
    until_failed(&cluster, &naming, &["waiting-later"]).await?;
    assert_eq!(platform.config_maps(&cluster).await?, [Value::Null; 0]);

    offer(&cluster, &platform, &["later"]).await?;
    for composite in [selecting, naming] {
        assert_eq!(chosen(&cluster, &composite).await?, "waiting-later");
    }
    Ok(())
}

#[tokio::test]
async fn two_matches_give_a_stable_choice_that_sticks_and_a_warning() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("tie"));
    offer(&cluster, &platform, &["m", "n"]).await?;
    platform.install(&cluster).await?;
    let first = cluster
        .apply(&platform.composite("first", json!({})))
        .await?;
    let choice = chosen(&cluster, &first).await?;
    let warning = cluster.until_warning(&first, &["tie-m", "tie-n"]).await?;
    assert_eq!(warning["reason"], "CompositionSelection");
    for number in 0..8 {
        let another = cluster
            .apply(&platform.composite(&format!("another-{number}"), json!({})))
            .await?;
        assert_eq!(chosen(&cluster, &another).await?, choice);
    }

    offer(&cluster, &platform, &["a", "z"]).await?;
    for tier in ["a", "z"] {
        chosen(
            &cluster,
            &cluster
                .apply(&platform.composite(tier, by_tier(tier)))
                .await?,
        )
        .await?;
    }
    set_value(&cluster, &first, "poked").await?;
    assert_eq!(chosen(&cluster, &first).await?, choice);
    Ok(())
}

#[tokio::test]
async fn a_composition_for_another_kind_is_never_used() -> Result<()> {
    let (cluster, platform, other) = (
        shared().await?,
        Platform::new("mismatch"),
        Platform::new("mismatch-other"),
    );
    cluster
        .apply(&other.composition("main", [platform.config_map("settings")]))
        .await?;
    platform.install(&cluster).await?;
    let spec = json!({"compositionRef": {"name": "mismatch-other-main"}});
    let composite = cluster.apply(&platform.composite("shop", spec)).await?;
    until_failed(&cluster, &composite, &["mismatch-other.example.org"]).await?;
    assert_eq!(platform.config_maps(&cluster).await?, [Value::Null; 0]);
    Ok(())
}
