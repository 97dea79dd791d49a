//! Timing a command, for benchmarks.

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

/// The median time of `count` runs of a command that must end with this code, and that run's output.
pub fn median_run(command: &mut Command, code: i32, count: usize) -> Result<(Duration, Output)> {
    let mut runs = Vec::new();
    for _ in 0..count {
        let started = Instant::now();
        let output = command
            .output()
            .with_context(|| format!("cannot run {command:?}"))?;
        ensure!(output.status.code() == Some(code), "{output:?}");
        runs.push((started.elapsed(), output));
    }
    runs.sort_by_key(|(took, _)| *took);
    Ok(runs.swap_remove(count / 2))
}
