//! `core test`: scenarios of steps, each played through on the engine in memory.

mod cluster;
mod events;
mod expect;
mod fields;
mod file;
mod golden;
mod report;

use std::path::{Path, PathBuf};
use std::time::Instant;

use crossplane_engine::StoreError;
use crossplane_engine::memory::Catalogue;
use futures::{StreamExt, stream};

use self::cluster::Cluster;
use self::file::Scenario;
pub use self::report::{Played, Report};
use crate::finding::Finding;
use crate::functions::{CALLS_AT_ONCE, Functions};
use crate::manifest::{self, SCENARIO};
use crate::packages::Opened;
use crate::source::Source;
use crate::world::{Settings, World};

/// The files of the scenarios in these folders and their subfolders. A file that is named is one, whatever it is called.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>, manifest::Error> {
    let mut all = Vec::new();
    for path in paths {
        let is_scenario = |it: &PathBuf| {
            it == path
                || SCENARIO
                    .iter()
                    .any(|end| it.to_string_lossy().ends_with(end))
        };
        all.extend(manifest::files_in(path)?.into_iter().filter(is_scenario));
    }
    Ok(all)
}

/// Plays each scenario in a world of its own. With `updates`, golden files are written and not compared.
pub async fn run(
    files: &[PathBuf],
    settings: &Settings,
    functions: &Functions,
    updates: bool,
) -> Report {
    let played = stream::iter(files).map(|it| Box::pin(play(it, settings, functions, updates)));
    Report(played.buffered(CALLS_AT_ONCE).collect().await)
}

async fn play(file: &Path, settings: &Settings, functions: &Functions, updates: bool) -> Played {
    let began = Instant::now();
    let mut played = Played::new(file);
    match Scenario::read(file, &mut played.inputs) {
        Ok(scenario) => {
            played.findings = match play_steps(&scenario, settings, functions, updates).await {
                Ok(findings) => findings,
                Err(error) => vec![Finding::unknown(file, error.message)],
            };
        }
        Err(error) => played.findings.push(error.into()),
    }
    played.duration = began.elapsed();
    played
}

/// Gives the warnings about the files, and what is wrong with the first step that fails.
async fn play_steps(
    scenario: &Scenario,
    settings: &Settings,
    functions: &Functions,
    updates: bool,
) -> Result<Vec<Finding>, StoreError> {
    let source = Source::files([]);
    let settings = &Settings {
        brake_threshold: scenario.brake_threshold.unwrap_or(settings.brake_threshold),
        shows_secrets: true,
        ..settings.clone()
    };
    // The world borrows from each step's packages, so all are opened first.
    let mut packages: Vec<Opened> = Vec::new();
    for step in &scenario.steps {
        let mut opened = functions.open(&step.documents, &source, settings).await;
        opened.follow(&packages);
        packages.push(opened);
    }
    let world = World::new(&source, settings, Catalogue::default());
    let mut cluster = Cluster::new(world, functions);
    let mut findings = Vec::new();
    for (step, opened) in scenario.steps.iter().zip(&packages) {
        let happened;
        (cluster, happened) = Box::pin(cluster.play(step, opened)).await?;
        findings.extend(happened.doubts.iter().cloned());
        let failures = expect::check(step, &happened, &cluster, updates).await?;
        if !failures.is_empty() {
            findings.extend(failures);
            break;
        }
    }
    Ok(findings)
}
