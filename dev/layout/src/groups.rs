//! What the crates of each folder may depend on, directly or not. Dev-dependencies are exempt.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::cargo::{Member, Node, Workspace};

struct Group {
    folder: &'static str,
    /// The folders whose crates this group may use, besides its own.
    may_use: &'static [&'static str],
    may_do_io: bool,
}

const MODEL: &str = "crates/model";
const ENGINE: &str = "crates/engine";
const PLATFORM: &str = "crates/platform";
const SERVER: &str = "crates/server";
const TOOLS: &str = "crates/tools";

const GROUPS: [Group; 6] = [
    Group {
        folder: MODEL,
        may_use: &[],
        may_do_io: false,
    },
    Group {
        folder: ENGINE,
        may_use: &[MODEL],
        may_do_io: false,
    },
    // A signature policy holds Go's regexps, and gocompat knows nothing of Crossplane.
    Group {
        folder: PLATFORM,
        may_use: &["crates/model/gocompat"],
        may_do_io: true,
    },
    Group {
        folder: SERVER,
        may_use: &[MODEL, ENGINE, PLATFORM],
        may_do_io: true,
    },
    Group {
        folder: TOOLS,
        may_use: &[MODEL, ENGINE, PLATFORM, SERVER],
        may_do_io: true,
    },
    Group {
        folder: "cmd",
        may_use: &[MODEL, ENGINE, PLATFORM, SERVER, TOOLS],
        may_do_io: true,
    },
];

/// The runtime and the clients. Kubernetes' types are in kube-core, which is neither.
const IO_CRATES: [&str; 5] = ["tokio", "kube", "kube-client", "hyper", "tonic"];

impl Group {
    fn allows(&self, dependency: &Node) -> bool {
        let is_io = IO_CRATES.contains(&dependency.name.as_str());
        let is_in_reach = dependency.folder.as_ref().is_none_or(|folder| {
            folder.starts_with(self.folder) || self.may_use.iter().any(|it| folder.starts_with(it))
        });
        is_in_reach && (self.may_do_io || !is_io)
    }
}

pub fn check(workspace: &Workspace, member: &Member) -> Result<Vec<String>> {
    let folder = member.folder.display();
    let Some(group) = GROUPS
        .iter()
        .find(|it| member.folder.starts_with(it.folder))
    else {
        let is_stray = member.folder.starts_with("crates");
        return Ok(Vec::from_iter(
            is_stray.then(|| format!("{folder} is in none of the groups of crates")),
        ));
    };
    let tree = workspace.tree(&format!("--package {} --edges normal,build", member.name))?;
    // One message for each direct dependency is enough, since removing that removes the rest.
    let mut forbidden = BTreeMap::new();
    let mut direct = "";
    for node in tree.iter().filter(|node| node.depth > 0) {
        if node.depth == 1 {
            direct = &node.name;
        }
        if !group.allows(node) {
            forbidden.entry(direct).or_insert(node.name.as_str());
        }
    }
    let message = |(direct, name)| {
        let route = if direct == name {
            String::new()
        } else {
            format!(" through {direct}")
        };
        format!(
            "{folder} uses {name}{route}, which nothing in {} may use",
            group.folder
        )
    };
    Ok(forbidden.into_iter().map(message).collect())
}
