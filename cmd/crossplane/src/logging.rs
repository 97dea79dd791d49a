//! Logs, as text or JSON, on standard error.

use std::io::Write;
use std::{io, panic};

use crossplane_object::text::printable;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::traces::Traces;

/// How log records are written.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    /// One line for people to read
    Text,
    /// One JSON object on each line
    Json,
}

/// Sends our records at `level` or above, and panics, to standard error, and spans to `traces`.
pub fn init(format: Format, level: Level, traces: Option<&Traces>) {
    subscriber(format, level, traces, io::stderr).init();
    panic::set_hook(Box::new(|panic| tracing::error!(%panic, "A task panicked")));
}

/// Reports the error that ends the process. As text, it keeps its lines, and has no timestamp.
pub fn fatal(format: Format, message: &str) {
    match format {
        Format::Json => tracing::error!(error = message, "Cannot go on"),
        Format::Text => {
            let lines: Vec<_> = message.lines().map(printable).collect();
            let _ = writeln!(io::stderr(), "error: {}", lines.join("\n"));
        }
    }
}

fn subscriber<W: Write>(
    format: Format,
    level: Level,
    traces: Option<&Traces>,
    output: impl Fn() -> W + Send + Sync + 'static,
) -> impl Subscriber + Send + Sync {
    // Libraries are never heard, at any level: kube's client logs whole response bodies, which
    // may be Secrets. What goes wrong in them reaches the log as our own errors.
    let ours = Targets::new().with_target("crossplane", level);
    let layer = fmt::layer()
        .with_ansi(false)
        .with_writer(move || OneLine(output()));
    let layer = match format {
        Format::Text => layer.boxed(),
        Format::Json => layer
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    tracing_subscriber::registry()
        .with(traces.map(Traces::layer))
        .with(layer.with_filter(ours))
}

/// Keeps each record to one harmless line, whatever users put in names and messages. The
/// formatter hands over a whole record in each write.
struct OneLine<W>(W);

impl<W: Write> Write for OneLine<W> {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(record);
        let line = printable(text.strip_suffix('\n').unwrap_or(&text)) + "\n";
        self.0.write_all(line.as_bytes())?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::Arc;

    use crossplane_object::text::is_command;

    use super::*;

    const HOSTILE: &str = "a\nb\r\u{1b}[2J\u{9b}\u{7f}\u{202e}é";

    fn logged(format: Format, log: impl FnOnce()) -> String {
        let file = Arc::new(tempfile::NamedTempFile::new().unwrap());
        let output = Arc::new(file.reopen().unwrap());
        let subscriber = subscriber(format, Level::DEBUG, None, move || Arc::clone(&output));
        tracing::subscriber::with_default(subscriber, log);
        fs::read_to_string(file.path()).unwrap()
    }

    #[test]
    fn a_text_record_is_one_harmless_line() {
        let text = logged(Format::Text, || tracing::info!(name = %HOSTILE, "Saw"));
        let end = "Saw name=a\\nb\\u000d\\u001b[2J\\u009b\\u007f\\u202eé\n";
        assert!(text.ends_with(end), "{text}");
    }

    #[test]
    fn a_json_record_is_harmless_and_keeps_its_values() {
        let text = logged(Format::Json, || tracing::info!(name = %HOSTILE, "Saw"));
        assert!(!text.trim_end().contains(is_command), "{text}");
        let record: serde_json::Value = serde_json::from_str(&text).unwrap();
        assert_eq!(record["name"], HOSTILE);
        assert_eq!(record["message"], "Saw");
    }

    #[test]
    fn libraries_are_never_heard() {
        let text = logged(Format::Text, || {
            tracing::error!(target: "kube_client::client", "a response body");
            tracing::debug!(target: "crossplane_leader::elector", "ours");
        });
        assert!(text.contains("ours") && !text.contains("body"), "{text}");
    }
}
