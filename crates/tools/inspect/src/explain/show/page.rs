//! Lines, sections and tables of text for a terminal.

use crossplane_object::text::{Palette, Tone};

/// A list that is longer than this is cut short, unless all is asked for.
pub(super) const LONG: usize = 25;

/// The options of text output.
#[derive(Clone, Copy)]
pub struct Style {
    pub palette: Palette,
    /// Whether long lists are shown whole.
    pub all: bool,
}

/// Text that grows a harmless line at a time.
pub(super) struct Page {
    pub style: Style,
    pub text: String,
}

impl Page {
    pub(super) fn new(style: Style) -> Self {
        Self {
            style,
            text: String::new(),
        }
    }

    pub(super) fn line(&mut self, spans: &[(Tone, &str)]) {
        for (tone, span) in spans.iter().filter(|(_, span)| !span.is_empty()) {
            self.text += &self.style.palette.paint(*tone, span);
        }
        self.text.push('\n');
    }

    pub(super) fn section(&mut self, title: &str) {
        self.line(&[]);
        self.line(&[(Tone::Heading, title)]);
    }

    pub(super) fn remark(&mut self, text: &str) {
        self.line(&[(Tone::Plain, "  "), (Tone::Plain, text)]);
    }

    pub(super) fn table<const COLUMNS: usize>(
        &mut self,
        heading: [&str; COLUMNS],
        rows: impl IntoIterator<Item = [(Tone, String); COLUMNS]>,
    ) {
        for row in self.style.palette.table(heading, rows).lines() {
            self.text.extend(["  ", row, "\n"]);
        }
    }

    /// What to show of a list, and how much that leaves out.
    pub(super) fn shorten<'a, T>(&self, list: &'a [T]) -> (&'a [T], usize) {
        let shown = if self.style.all {
            list.len()
        } else {
            list.len().min(LONG)
        };
        (&list[..shown], list.len() - shown)
    }

    pub(super) fn more(&mut self, count: usize) {
        if count > 0 {
            self.line(&[(
                Tone::Faint,
                &format!("  and {count} more; --all shows them"),
            )]);
        }
    }
}

pub(super) fn plain(text: impl Into<String>) -> (Tone, String) {
    (Tone::Plain, text.into())
}

pub(super) fn or_dash(text: Option<&str>) -> (Tone, String) {
    plain(text.filter(|it| !it.is_empty()).unwrap_or("-"))
}
