//! Showing what the programs logged.

use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

const SHOWN_LINES: usize = 80;

static HIDDEN: AtomicBool = AtomicBool::new(false);

/// Stops logs from being printed. Only a program that is not a test needs this.
pub fn hide_logs() {
    HIDDEN.store(true, Ordering::Relaxed);
}

/// Prints the end of a log. The test runner keeps it back unless the test fails.
pub(crate) fn show(title: &str, log: &str) {
    if !log.is_empty() && !HIDDEN.load(Ordering::Relaxed) {
        let skipped = log.lines().count().saturating_sub(SHOWN_LINES);
        let lines: Vec<_> = log.lines().skip(skipped).collect();
        eprintln!("──── {title} ────\n{}", lines.join("\n"));
    }
}

/// A log that does not exist yet is empty.
pub(crate) fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
