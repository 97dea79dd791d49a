//! What came of the scenarios, for a person and for a CI server.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossplane_object::text::{Palette, Tone, printable};

use crate::finding::{self, Finding, Severity};

/// What came of one scenario.
pub struct Played {
    pub file: PathBuf,
    /// The files and folders that it applies.
    pub inputs: Vec<PathBuf>,
    pub findings: Vec<Finding>,
    pub duration: Duration,
}

impl Played {
    pub(super) fn new(file: &Path) -> Self {
        Self {
            file: file.to_owned(),
            inputs: Vec::new(),
            findings: Vec::new(),
            duration: Duration::ZERO,
        }
    }

    fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(|it| it.severity != Severity::Warning)
    }

    fn worst(&self) -> Option<Severity> {
        finding::worst(&self.findings).filter(|it| *it != Severity::Warning)
    }
}

pub struct Report(pub Vec<Played>);

impl Report {
    /// 0 if all have passed, 1 if one has failed, and 2 if one could not be played.
    pub fn exit_code(&self) -> u8 {
        match self.0.iter().filter_map(Played::worst).min() {
            None => 0,
            Some(Severity::Unknown) => 2,
            Some(_) => 1,
        }
    }

    fn count(&self, worst: Option<Severity>) -> usize {
        self.0.iter().filter(|it| it.worst() == worst).count()
    }

    pub fn text(&self, palette: Palette) -> String {
        let mut lines = Vec::new();
        for played in &self.0 {
            let (tone, word) = if played.worst().is_some() {
                (Tone::Bad, "FAIL")
            } else {
                (Tone::Good, "ok  ")
            };
            lines.push((tone, format!("{word} {}", played.file.display())));
            for failure in played.failures() {
                lines.extend(
                    failure
                        .to_string()
                        .lines()
                        .map(|it| (Tone::Plain, format!("     {it}"))),
                );
            }
        }
        // Many scenarios apply the same files.
        let warnings = self
            .0
            .iter()
            .flat_map(|it| &it.findings)
            .filter(|it| it.severity == Severity::Warning);
        lines.extend(
            warnings
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(|it| (Tone::Warning, it.to_string())),
        );
        let passed = self.count(None);
        lines.push((
            Tone::Heading,
            format!("{passed} passed, {} failed.", self.0.len() - passed),
        ));
        lines
            .iter()
            .map(|(tone, line)| palette.paint(*tone, line) + "\n")
            .collect()
    }

    pub fn junit(&self) -> String {
        let case = |played: &Played| {
            let said: Vec<_> = played.failures().map(ToString::to_string).collect();
            let verdict = played.worst().map(|worst| {
                let tag = if worst == Severity::Unknown {
                    "error"
                } else {
                    "failure"
                };
                let summary = said
                    .first()
                    .and_then(|it| it.lines().next())
                    .unwrap_or_default();
                format!(
                    r#"<{tag} message="{}">{}</{tag}>"#,
                    escaped(summary),
                    escaped(&said.join("\n"))
                )
            });
            let (name, seconds) = (
                escaped(&played.file.to_string_lossy()),
                played.duration.as_secs_f64(),
            );
            format!(
                r#"    <testcase classname="crossplane" name="{name}" file="{name}" time="{seconds:.3}">{}</testcase>"#,
                verdict.unwrap_or_default()
            )
        };
        let (tests, failures, errors) = (
            self.0.len(),
            self.count(Some(Severity::Error)),
            self.count(Some(Severity::Unknown)),
        );
        let head = [
            r#"<?xml version="1.0" encoding="UTF-8"?>"#.to_owned(),
            "<testsuites>".to_owned(),
            format!(
                r#"  <testsuite name="crossplane" tests="{tests}" failures="{failures}" errors="{errors}">"#
            ),
        ];
        let tail = ["  </testsuite>", "</testsuites>"].map(str::to_owned);
        head.into_iter()
            .chain(self.0.iter().map(case))
            .chain(tail)
            .map(|it| it + "\n")
            .collect()
    }
}

/// XML allows no control characters, even as references.
fn escaped(text: &str) -> String {
    let text = text.lines().map(printable).collect::<Vec<_>>().join("\n");
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
