//! Checks what the compiler does not: that each folder of crates uses only what it may, that no
//! two files import each other, and that every crate's tests share one build of the dependencies.

mod cargo;
mod circles;
mod features;
mod groups;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::Result;

use self::cargo::Workspace;

/// A message for each violation in the workspace that contains `folder`.
pub fn check(folder: &Path) -> Result<Vec<String>> {
    let workspace = Workspace::around(folder)?;
    let mut violations = features::check(&workspace)?;
    for member in &workspace.members {
        violations.extend(groups::check(&workspace, member)?);
        // All that is in e2e is test code.
        if !member.folder.starts_with("e2e") {
            violations.extend(circles::check(&workspace.root, &member.folder)?);
        }
    }
    Ok(violations)
}
