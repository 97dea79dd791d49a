//! Checks that `cargo test -p` gives third-party crates the same features for every member.
//!
//! A member that dev-depends on workspace-hack gets at least that crate's features, and at most the
//! whole workspace's. So it is enough that those two are equal.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::cargo::Workspace;

const HACK: &str = "workspace-hack";

pub fn check(workspace: &Workspace) -> Result<Vec<String>> {
    let mut violations = Vec::new();

    let dependents = workspace.tree(&format!(
        "--workspace --invert {HACK} --edges dev --depth 1"
    ))?;
    for member in &workspace.members {
        if !dependents.iter().any(|node| node.name == member.name) {
            let folder = member.folder.display();
            violations.push(format!(
                "{folder} needs `{HACK}.workspace = true` in its [dev-dependencies]"
            ));
        }
    }

    let shared = third_party(workspace, &format!("--package {HACK}"))?;
    let all = third_party(workspace, "--workspace")?;
    let missing: Vec<_> = all.difference(&shared).map(String::as_str).collect();
    if !missing.is_empty() {
        violations.push(format!(
            "dev/{HACK}/Cargo.toml lacks a dependency or a feature that a member has; copy that member's line. These builds are not shared: {}",
            missing.join(", ")
        ));
    }
    Ok(violations)
}

/// Each build of a third-party crate that the selected packages' tests need.
fn third_party(workspace: &Workspace, selection: &str) -> Result<BTreeSet<String>> {
    let nodes = workspace.tree(selection)?.into_iter();
    let builds = nodes
        .filter(|node| node.folder.is_none())
        .map(|node| format!("{} {} [{}]", node.name, node.version, node.features));
    Ok(builds.collect())
}
