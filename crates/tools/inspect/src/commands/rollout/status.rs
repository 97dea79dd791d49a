//! `core rollout status`: where one rollout stands, or all.

use std::time::Duration;

use crossplane_api::condition::types;
use crossplane_object::text::{Palette, Tone, json};
use crossplane_rollout::{CompositionRollout, Phase, Status, report};
use crossplane_runtime::describe;
use crossplane_view::View;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{Error, POLL, all, find, is_current, name_of};
use crate::commands::Format;

/// How long a watch bears with a rollout that cannot be followed, as while a function restarts.
const PATIENCE: Duration = Duration::from_mins(1);
const BAR: i64 = 20;

pub struct Output {
    pub text: String,
    /// False if a rollout has stopped or cannot be followed, or if a watch has timed out.
    pub is_well: bool,
}

/// What a watch shows while it goes on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// One line that fits a narrow terminal.
    pub bar: String,
    pub message: String,
}

/// Shows the rollout of this name, or else all.
pub async fn show(
    view: &View,
    name: Option<&str>,
    format: Format,
    palette: Palette,
) -> Result<Output, Error> {
    if let Some(name) = name {
        return Ok(Standing::read(view, find(view, name).await?)
            .await?
            .output(format, palette));
    }
    let mut standings = Vec::new();
    for rollout in all(view).await? {
        standings.push(Standing::read(view, rollout).await?);
    }
    let text = match format {
        Format::Json => json(&standings.iter().map(Standing::json).collect::<Value>()),
        Format::Text if standings.is_empty() => "There is no CompositionRollout. `crossplane core rollout history COMPOSITION` needs none.\n".to_owned(),
        Format::Text => {
            let heading = ["NAME", "COMPOSITION", "PHASE", "STEP", "UPDATED", "MESSAGE"];
            palette.table(heading, standings.iter().map(Standing::row))
        }
    };
    Ok(Output {
        text,
        is_well: standings.iter().all(Standing::is_well),
    })
}

/// Follows a rollout until it is complete, has stopped or cannot be followed, and then shows it.
pub async fn watch(
    view: &View,
    name: &str,
    timeout: Option<Duration>,
    (format, palette): (Format, Palette),
    mut on_progress: impl FnMut(&Progress),
) -> Result<Output, Error> {
    let began = Instant::now();
    let mut last = Standing::read(view, find(view, name).await?).await?;
    let mut progress = last.progress();
    let mut last_well = began;
    while !last.is_over() && last_well.elapsed() < PATIENCE {
        if timeout.is_some_and(|it| began.elapsed() >= it) {
            let mut output = last.output(format, palette);
            if format == Format::Text {
                output.text +=
                    &(palette.paint(Tone::Bad, "Gave up watching. The rollout goes on.") + "\n");
            }
            return Ok(Output {
                is_well: false,
                ..output
            });
        }
        on_progress(&progress);
        sleep(POLL).await;
        match async { Standing::read(view, find(view, name).await?).await }.await {
            Ok(next) => (progress, last) = (next.progress(), next),
            Err(error @ Error::NoRollout(_)) => return Err(error),
            // A rollout takes hours, and its watch outlives a restart of the API server.
            Err(error) => progress.message = describe(&error),
        }
        if last.is_well() {
            last_well = Instant::now();
        }
    }
    Ok(last.output(format, palette))
}

struct Standing {
    rollout: CompositionRollout,
    is_current: bool,
}

impl Standing {
    async fn read(view: &View, rollout: CompositionRollout) -> Result<Self, Error> {
        Ok(Self {
            is_current: is_current(view, &rollout).await?,
            rollout,
        })
    }

    fn status(&self) -> &Status {
        &self.rollout.status
    }

    /// Why the rollout has stopped, or cannot be followed.
    fn trouble(&self) -> Option<&str> {
        let synced = self
            .status()
            .conditions
            .iter()
            .find(|it| it.r#type == types::SYNCED)?;
        // A newer edit or a retry is about to end a stop.
        let is_past = !self.is_current && synced.message == self.status().message;
        let why = if synced.message.is_empty() {
            &synced.reason
        } else {
            &synced.message
        };
        (!synced.is_true() && !is_past).then_some(why)
    }

    fn is_well(&self) -> bool {
        self.trouble().is_none()
    }

    fn is_over(&self) -> bool {
        self.is_current
            && (self.status().phase == Some(Phase::Complete) || report::is_stopped(self.status()))
    }

    fn phase(&self) -> (Tone, &'static str) {
        let phase = self.status().phase.filter(|_| self.is_current);
        let tone = match phase {
            _ if !self.is_well() => Tone::Bad,
            Some(Phase::Complete) => Tone::Good,
            Some(Phase::AwaitingApproval) => Tone::Warning,
            _ => Tone::Plain,
        };
        (tone, phase.map_or("Pending", report::phase_name))
    }

    fn message(&self) -> &str {
        match self.trouble() {
            Some(trouble) => trouble,
            None if self.is_current => &self.status().message,
            None => "The rollout has yet to take up the latest edit",
        }
    }

    fn step(&self) -> String {
        let steps = self.rollout.spec.steps.len();
        match self.status().phase {
            Some(Phase::Complete) => format!("{steps}/{steps}"),
            _ => format!("{}/{steps}", self.status().step),
        }
    }

    /// `#` stands for XRs that have settled on the candidate, and `+` for those that are on their way.
    fn bar(&self) -> String {
        let counts = self.status().counts;
        let cells = |count: i64| {
            usize::try_from(count.saturating_mul(BAR) / counts.total.max(1)).unwrap_or_default()
        };
        let (settled, updated) = (
            cells(counts.healthy.saturating_add(counts.unhealthy_before)),
            cells(counts.updated),
        );
        let cell = |index| match usize::try_from(index).unwrap_or_default() {
            it if it < settled => '#',
            it if it < updated => '+',
            _ => '.',
        };
        let bar: String = (0..BAR).map(cell).collect();
        format!(
            "[{bar}] {}/{} updated, {} healthy",
            counts.updated, counts.total, counts.healthy
        )
    }

    fn progress(&self) -> Progress {
        Progress {
            bar: format!("{}  {}", self.bar(), self.phase().1),
            message: self.message().to_owned(),
        }
    }

    fn row(&self) -> [(Tone, String); 6] {
        let (counts, (tone, phase)) = (self.status().counts, self.phase());
        [
            (Tone::Plain, name_of(&self.rollout).to_owned()),
            (Tone::Plain, self.rollout.spec.composition_ref.name.clone()),
            (tone, phase.to_owned()),
            (Tone::Plain, self.step()),
            (Tone::Plain, format!("{}/{}", counts.updated, counts.total)),
            (Tone::Plain, self.message().to_owned()),
        ]
    }

    fn json(&self) -> Value {
        json!({
            "name": name_of(&self.rollout),
            "composition": self.rollout.spec.composition_ref.name,
            "current": self.is_current,
            "status": self.status(),
        })
    }

    fn lines(&self) -> Vec<(Tone, String)> {
        let (status, (tone, phase)) = (self.status(), self.phase());
        let (name, composition) = (
            name_of(&self.rollout),
            &self.rollout.spec.composition_ref.name,
        );
        let mut lines = vec![
            (
                Tone::Heading,
                format!("CompositionRollout {name}, of Composition {composition}"),
            ),
            (tone, format!("{phase}: {}", self.message())),
        ];
        if status.phase.is_none() {
            return lines;
        }
        let mut field =
            |name: &str, value: &str| lines.push((Tone::Plain, format!("  {name:<10} {value}")));
        field("Stable", &status.stable_revision);
        if status.phase != Some(Phase::Complete) {
            field("Candidate", &status.candidate_revision);
            field(
                "Step",
                &format!("{}, to {}%", self.step(), status.percentage),
            );
        }
        field("Progress", &self.bar());
        let counts = status.counts;
        for (name, count, rest) in [
            ("Failed", counts.failed, "past the deadline"),
            (
                "Unjudged",
                counts.unhealthy_before,
                "that were unhealthy before",
            ),
            ("Pinned", counts.pinned, "left alone"),
            ("Paused", counts.paused, "left alone"),
        ] {
            if count > 0 {
                field(name, &format!("{count} {rest}"));
            }
        }
        lines.extend(
            status
                .failures
                .iter()
                .map(|it| (Tone::Bad, format!("  {}: {}", it.composite, it.cause))),
        );
        lines
    }

    fn output(&self, format: Format, palette: Palette) -> Output {
        let text = match format {
            Format::Json => json(&self.json()),
            Format::Text => self
                .lines()
                .iter()
                .map(|(tone, line)| palette.paint(*tone, line) + "\n")
                .collect(),
        };
        Output {
            text,
            is_well: self.is_well(),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use serde::Deserialize;

    use super::*;

    fn standing(status: &Value, error: Option<&str>, is_current: bool) -> Standing {
        let spec = json!({"compositionRef": {"name": "db"}, "steps": [{"percentage": 50}, {"percentage": 100}]});
        let mut rollout = CompositionRollout::deserialize(
            json!({"metadata": {"name": "r"}, "spec": spec, "status": status}),
        )
        .unwrap();
        report::conclude(&mut rollout.status, None, error, Timestamp::UNIX_EPOCH);
        Standing {
            rollout,
            is_current,
        }
    }

    #[test]
    fn a_watch_ends_only_on_a_verdict_about_the_latest_edit() {
        for (phase, error, is_current, (is_over, is_well)) in [
            ("Complete", None, true, (true, true)),
            ("Complete", None, false, (false, true)),
            ("Complete", Some("two rollouts"), true, (true, false)),
            ("AwaitingApproval", None, true, (false, true)),
            ("Progressing", Some("cannot preview"), true, (false, false)),
            ("Halted", None, true, (true, false)),
            ("Halted", None, false, (false, true)),
            ("RolledBack", None, true, (true, false)),
        ] {
            let it = standing(
                &json!({"phase": phase, "message": "why"}),
                error,
                is_current,
            );
            assert_eq!(
                (it.is_over(), it.is_well()),
                (is_over, is_well),
                "{phase} {error:?} {is_current}"
            );
        }
    }

    #[test]
    fn a_halted_rollout_shows_its_progress_and_its_failures_as_text() {
        let status = json!({
            "phase": "Halted", "message": "db-b is halted", "stableRevision": "db-a", "candidateRevision": "db-b",
            "step": 1, "percentage": 50, "counts": {"total": 10, "updated": 5, "healthy": 4, "failed": 1},
            "failures": [{"composite": "a/orders", "cause": "it is not Ready: \u{1b}[2J"}],
        });
        let expected = r"CompositionRollout r, of Composition db
Halted: db-b is halted
  Stable     db-a
  Candidate  db-b
  Step       1/2, to 50%
  Progress   [########++..........] 5/10 updated, 4 healthy
  Failed     1 past the deadline
  a/orders: it is not Ready: \u001b[2J
";
        assert_eq!(
            standing(&status, None, true)
                .output(Format::Text, Palette::Plain)
                .text,
            expected
        );
    }
}
