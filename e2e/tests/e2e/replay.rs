//! Replays scenarios, and compares the outcome with recordings of upstream.
//! `testdata/replay/README.md` has the format.

mod aliases;
mod case;
mod compare;
mod summary;

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use crossplane_e2e::shared;
use futures::future::join_all;

pub use self::case::play_until_deletion;

pub const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/replay");

macro_rules! cases {
    ($($test:ident: $folder:literal,)*) => {
        const TESTED: &[&str] = &[$($folder),*];
        $(
            #[tokio::test]
            async fn $test() -> Result<()> {
                case::play(&*shared().await?, &Path::new(CASES).join($folder)).await
            }
        )*
    };
}

cases! {
    anonymous_templates_match_by_position: "v1-anonymous",
    connection_details_reach_the_claim: "v1-connection",
    patches_flow_in_both_directions: "v1-patches",
    invalid_definitions_are_refused: "v1-refusals",
    a_required_patch_holds_back_its_resource: "v1-required",
    a_claim_gets_a_composite_status_and_a_secret: "v2-claim",
    a_cluster_composite_composes_both_scopes: "v2-cluster",
    a_foreground_claim_outlives_its_resources: "v2-foreground",
    a_namespaced_composite_keeps_to_its_namespace: "v2-namespaced",
    a_nested_composite_bears_its_roots_label: "v2-nested",
    a_paused_composite_catches_up: "v2-pause",
    readiness_follows_every_resource: "v2-readiness",
    what_a_composition_drops_leaves_the_cluster: "v2-removal",
    revisions_are_followed_or_kept: "v2-revisions",
    compositions_are_selected: "v2-selection",
    a_deleted_xrd_takes_its_instances_along: "v2-xrd-deletion",
    usages_block_a_deletion_and_replay_it: "v2-usage",
}

fn cases_in(folder: &Path) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().join("case.yaml").exists() {
            names.insert(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

#[test]
fn every_case_has_a_test() -> Result<()> {
    assert_eq!(
        cases_in(Path::new(CASES))?,
        TESTED.iter().map(ToString::to_string).collect()
    );
    Ok(())
}

#[tokio::test]
#[ignore = "needs a folder of cases in REPLAY_CASES"]
async fn further_cases() -> Result<()> {
    let folder = env::var("REPLAY_CASES").context("REPLAY_CASES must name a folder of cases")?;
    let folder = Path::new(&folder);
    let names = cases_in(folder)?;
    ensure!(!names.is_empty(), "{} holds no cases", folder.display());

    let cluster = shared().await?;
    let failures = names.iter().map(async |name| {
        let error = case::play(&cluster, &folder.join(name)).await.err()?;
        Some(format!("{name}: {error:#}"))
    });
    let failures: Vec<_> = join_all(failures).await.into_iter().flatten().collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}
