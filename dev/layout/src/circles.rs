//! Finds files that import each other, directly or by way of others. Test code is exempt.
//!
//! A file imports the file that *defines* an item that it names, whatever re-exports lie between.
//! Declaring a module or re-exporting from it is no import, but calling into it is. A method call
//! names no path, so it is not seen.

mod modules;
mod resolve;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use anyhow::Result;

type Imports<'a> = BTreeMap<&'a Path, BTreeSet<&'a Path>>;

/// Checks the library and the program of the package in `folder`, which is relative to `root`.
pub fn check(root: &Path, folder: &Path) -> Result<Vec<String>> {
    let sources = root.join(folder).join("src");
    let mut violations = Vec::new();
    for entry in ["lib.rs", "main.rs"] {
        if !sources.join(entry).exists() {
            continue;
        }
        let modules = modules::read(&sources, Path::new(entry))?;
        let mut imports = Imports::new();
        for (from, to) in resolve::imports(&modules) {
            imports.entry(from).or_default().insert(to);
        }
        for circle in circles(&imports) {
            let files: Vec<_> = circle.iter().map(|file| file.to_string_lossy()).collect();
            violations.push(format!(
                "{} has an import circle: {}",
                folder.display(),
                files.join(" -> ")
            ));
        }
    }
    Ok(violations)
}

/// Circles that together have every file that is in any.
fn circles<'a>(imports: &Imports<'a>) -> Vec<Vec<&'a Path>> {
    let mut found: Vec<Vec<&Path>> = Vec::new();
    for &file in imports.keys() {
        if !found.iter().any(|circle| circle.contains(&file)) {
            found.extend(shortest_circle(imports, file));
        }
    }
    found
}

/// The shortest chain of imports that leads from `start` back to it, with `start` at both ends.
fn shortest_circle<'a>(imports: &Imports<'a>, start: &'a Path) -> Option<Vec<&'a Path>> {
    let mut chains = VecDeque::from([vec![start]]);
    let mut seen = BTreeSet::new();
    while let Some(chain) = chains.pop_front() {
        for &next in imports.get(chain.last()?).into_iter().flatten() {
            let longer = [&chain[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                chains.push_back(longer);
            }
        }
    }
    None
}
