//! Asks cargo about a workspace.
//!
//! The answers come from `cargo tree`. `cargo metadata` would merge the features of all members and
//! of their tests, and so show optional dependencies that a crate by itself does not have.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub struct Workspace {
    pub root: PathBuf,
    pub members: Vec<Member>,
}

pub struct Member {
    pub name: String,
    /// Relative to the root.
    pub folder: PathBuf,
}

/// One line of a dependency tree.
pub struct Node {
    /// 0 for a selected package, and 1 for its direct dependencies.
    pub depth: usize,
    pub name: String,
    pub version: String,
    /// Relative to the root. `None` for a third-party crate.
    pub folder: Option<PathBuf>,
    pub features: String,
}

impl Workspace {
    pub fn around(folder: &Path) -> Result<Self> {
        let manifest = cargo(folder, "locate-project --workspace --message-format plain")?;
        let root = Path::new(manifest.trim()).parent();
        let mut workspace = Self {
            root: root.context("cargo named no manifest")?.to_owned(),
            members: Vec::new(),
        };
        for node in workspace.tree("--workspace --depth 0")? {
            let folder = node
                .folder
                .with_context(|| format!("{} is outside the workspace's folder", node.name))?;
            workspace.members.push(Member {
                name: node.name,
                folder,
            });
        }
        Ok(workspace)
    }

    /// What `cargo tree` prints with these arguments, in its order.
    pub fn tree(&self, arguments: &str) -> Result<Vec<Node>> {
        let arguments =
            format!("tree --color never --prefix depth --format |{{p}}|{{f}}| {arguments}");
        let output = cargo(&self.root, &arguments)?;
        let lines = output.lines().filter(|line| !line.is_empty());
        lines
            .map(|line| {
                self.node(line)
                    .with_context(|| format!("cannot read this line of cargo tree: {line}"))
            })
            .collect()
    }

    /// Reads a line such as `1|name v0.1.0 (/its/folder)|default,std|`.
    fn node(&self, line: &str) -> Option<Node> {
        let mut columns = line.split('|');
        let (depth, package, features) = (columns.next()?, columns.next()?, columns.next()?);
        let mut words = package.split(' ');
        let folder = package.find("(/").and_then(|start| {
            let path = package[start + 1..].strip_suffix(')')?;
            Path::new(path).strip_prefix(&self.root).ok()
        });
        Some(Node {
            depth: depth.parse().ok()?,
            name: words.next()?.to_owned(),
            version: words.next()?.to_owned(),
            folder: folder.map(Path::to_owned),
            features: features.to_owned(),
        })
    }
}

fn cargo(folder: &Path, arguments: &str) -> Result<String> {
    let program = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
    let mut command = Command::new(program);
    command.current_dir(folder).args(arguments.split(' '));
    let output = command.output().context("cannot run cargo")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "cargo {arguments} failed:\n{errors}"
    );
    Ok(String::from_utf8(output.stdout)?)
}
