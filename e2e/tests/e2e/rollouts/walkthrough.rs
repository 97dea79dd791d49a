//! One rollout to claims from start to end, with each command that shows or steers it.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_e2e::{ObjectExt, Ref, Scope, merged, shared};
use crossplane_testkit::eventually;
use serde_json::json;

use super::{Site, gated};
use crate::explain::{core, until_said};
use crate::gitops::{health, is_current};
use crate::support::READY;

struct Walk<'a> {
    site: Site<'a>,
    admin: PathBuf,
}

#[tokio::test]
async fn claims_move_tier_by_tier_and_what_is_dropped_waits_for_the_end_and_the_brake() -> Result<()>
{
    let cluster = shared().await?;
    let walk = Walk {
        site: Site::new(&cluster, "canary", Scope::LegacyCluster)?,
        admin: cluster.local().kubeconfig(),
    };
    let site = &walk.site;
    site.populate(0).await?;
    let dev = walk.claim("dev", "dev", "Automatic").await?;
    let test = walk.claim("test", "test", "Automatic").await?;
    for name in ["shop", "bank"] {
        walk.claim(name, "prod", "Automatic").await?;
    }
    let pinned = walk.claim("pinned", "dev", "Manual").await?;
    walk.begin().await?;
    assert_eq!(site.released("2").await?, [dev.clone()].into());
    walk.look_at_the_first_step(&dev).await?;

    walk.said(
        "rollout approve canary-main --revision other",
        2,
        &["and not other"],
    )
    .await?;
    walk.said("rollout approve canary-main", 0, &["Approved step 2"])
        .await?;
    site.until("AwaitingApproval", 2).await?;
    let late = walk.claim("late", "dev", "Automatic").await?;
    assert_eq!(site.released("2").await?, [dev, test].into());
    assert!(site.released("1").await?.contains(&late));
    assert_eq!(site.databases().await?, 6);

    let ((code, said), _) = tokio::try_join!(
        core(&walk.admin, "rollout status canary-main --watch"),
        site.approve(3)
    )?;
    assert!(code == 0 && said.contains("Complete: "), "{said}");
    assert_eq!(site.released("1").await?, [pinned].into());
    walk.said("rollout undo canary-main", 2, &["the rollout is complete"])
        .await?;
    walk.consent_to_the_drops().await?;
    cluster.delete(&site.rollout).await?;

    cluster
        .delete(&Ref::of(&site.platform.claim("test", json!({})))?)
        .await?;
    walk.said(
        "wait apps.canary -A -l tier=test --for gone",
        0,
        &["no App with tier=test left"],
    )
    .await?;
    walk.said(
        "wait apps.canary -A -l tier=dev --for gone --timeout 0",
        1,
        &["3 left"],
    )
    .await
}

impl Walk<'_> {
    async fn said(&self, line: &str, code: i32, words: &[&str]) -> Result<()> {
        until_said(&self.admin, line, code, words).await.map(drop)
    }

    /// Creates a claim, waits until it is ready, and gives the name of its XR.
    async fn claim(&self, name: &str, tier: &str, policy: &str) -> Result<String> {
        let Site {
            cluster, platform, ..
        } = &self.site;
        let claim = platform.claim(
            name,
            json!({"value": "1", "compositionUpdatePolicy": policy}),
        );
        let claim = cluster
            .apply(&merged(
                claim,
                &json!({"metadata": {"labels": {"tier": tier}}}),
            ))
            .await?;
        cluster.until_condition(&claim, "Ready", READY).await?;
        Ok(cluster.composite_of(&claim).await?.name)
    }

    /// Creates the rollout, and previews and makes an edit that drops `db`.
    async fn begin(&self) -> Result<()> {
        let site = &self.site;
        self.said("rollout history canary-main", 0, &["latest 5"])
            .await?;
        self.said(
            "rollout status canary-main",
            2,
            &["there is no CompositionRollout"],
        )
        .await?;
        let tiers = json!({"first": {"matchLabels": {"tier": "dev"}}, "last": {"matchLabels": {"tier": "prod"}}});
        assert!(is_current(
            &site.stage(&merged(gated(&[10, 50, 100]), &tiers)).await?
        ));

        let (edit, file) = (
            site.composition("2", false),
            tempfile::NamedTempFile::new()?,
        );
        std::fs::write(&file, edit.to_string())?;
        let steps = [
            "Step 1, 10%: 1 composite resource. Resources: 1 to drop, 0 to create, 1 to change.",
            "Step 3, 100%, after approval: 2 composite resources. Resources: 2 to drop",
        ];
        self.said(&format!("diff {}", file.path().display()), 1, &steps)
            .await?;
        site.cluster.apply(&edit).await?;
        let waiting = site.until("AwaitingApproval", 1).await?;
        assert_eq!(
            (is_current(&waiting), health(&waiting)),
            (false, ["Progressing"; 2])
        );
        Ok(())
    }

    async fn look_at_the_first_step(&self, moved: &str) -> Result<()> {
        let candidate = format!("candidate 1 {moved}");
        for (line, code, words) in [
            (
                "rollout status canary-main",
                0,
                ["1/4 updated, 1 healthy", "Pinned 1"],
            ),
            (
                "rollout status canary-main --watch --timeout 0",
                1,
                ["AwaitingApproval", "Gave up"],
            ),
            ("rollout history canary-main", 0, ["stable 4", &candidate]),
            (
                "rollout history canary-main --diff 1 2",
                0,
                [r#"- release: "1""#, r#"+ release: "2""#],
            ),
            (
                "explain app/shop -n canary",
                0,
                ["is ready", "CompositionRollout canary-main"],
            ),
        ] {
            self.said(line, code, &words).await?;
        }
        let refusal = self
            .site
            .cluster
            .delete(&self.site.rollout)
            .await
            .err()
            .context("it was deleted")?;
        assert!(
            format!("{refusal:#}").contains("newest revision at once"),
            "{refusal:#}"
        );
        Ok(())
    }

    async fn consent_to_the_drops(&self) -> Result<()> {
        let site = &self.site;
        eventually("the brake to hold what was dropped", || async {
            let xrs = site.xrs().await?;
            ensure!(
                xrs.iter()
                    .filter(|it| it.state("Synced") == "False/DeletionHeld")
                    .count()
                    == 5
            );
            Ok(())
        })
        .await?;
        assert_eq!(site.databases().await?, 6);
        self.said(
            "wait apps.canary -n canary -l tier=prod --timeout 0",
            1,
            &["0 of 2 ready", "canary/bank"],
        )
        .await?;
        self.said(
            "wait apps.canary -A -l tier=none --timeout 0",
            1,
            &["there is no App with tier=none"],
        )
        .await?;
        let consent = json!({"metadata": {"annotations": {ALLOW_REMOVAL: "db"}}});
        for xr in site.xrs().await? {
            site.cluster.patch(&Ref::of(&xr)?, consent.clone()).await?;
        }
        self.said("wait apps.canary -n canary --all", 0, &["6 in all"])
            .await?;
        assert_eq!(site.databases().await?, 1);
        Ok(())
    }
}
