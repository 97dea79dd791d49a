//! `core test`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use crossplane_preview::scenario::Report;
use crossplane_preview::{manifest, scenario};
use crossplane_runtime::describe;

use crate::cli::TestFlags;
use crate::{preview, terminal};

/// Polling works on every file system, and through the renames with which editors save.
const POLL: Duration = Duration::from_millis(300);

pub async fn run(flags: &TestFlags) -> Result<ExitCode> {
    if !flags.watch {
        return Ok(play(flags).await?.exit_code().into());
    }
    let mut watched = flags.paths.clone();
    loop {
        let began = SystemTime::now();
        match play(flags).await {
            Ok(report) => watched.extend(report.0.into_iter().flat_map(|it| it.inputs)),
            Err(error) => terminal::remark(&format!("error: {}", describe(error.as_ref()))),
        }
        watched.sort();
        watched.dedup();
        terminal::remark("Waiting for a file to change. Press Ctrl-C to stop.");
        let seen = versions(&watched);
        let was_saved_meanwhile = seen
            .iter()
            .filter_map(|(_, time)| *time)
            .any(|it| (began..SystemTime::now()).contains(&it));
        while !was_saved_meanwhile && versions(&watched) == seen {
            tokio::time::sleep(POLL).await;
        }
    }
}

async fn play(flags: &TestFlags) -> Result<Report> {
    let files = scenario::find(&flags.paths)?;
    ensure!(
        !files.is_empty(),
        "there is no scenario; the name of one ends in {}",
        manifest::SCENARIO[0]
    );
    let (settings, functions) = (flags.offline.settings(), preview::offline(&flags.offline)?);
    let report = Box::pin(scenario::run(&files, &settings, &functions, flags.update)).await;
    terminal::print(&report.text(terminal::palette()))?;
    if let Some(path) = &flags.junit {
        fs::write(path, report.junit())
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(report)
}

/// Each file that a scenario may read, and when it was last written.
fn versions(paths: &[PathBuf]) -> Vec<(PathBuf, Option<SystemTime>)> {
    let files = paths
        .iter()
        .flat_map(|it| manifest::files_in(it).unwrap_or_default());
    files
        .map(|file| {
            (
                file.clone(),
                file.metadata().and_then(|it| it.modified()).ok(),
            )
        })
        .collect()
}
