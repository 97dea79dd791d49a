//! The results as text, Mermaid and DOT. Whatever came from a cluster is escaped for each.

mod graph;
mod keys;
mod status;
mod tree;

use std::collections::BTreeMap;

use crossplane_object::text::{Palette, Tone};

pub use self::graph::{dot, mermaid};
pub use self::keys::catalogue;
pub use self::status::status;
pub use self::tree::{explanation, progress};
use crate::explain::tree::{Node, Problem, State};

/// A list that is longer than this is cut short, unless all is asked for.
const LONG: usize = 25;
/// How many of an XR's resources are shown in each state, once it has too many.
const SAMPLE: usize = 5;

/// How to show it.
#[derive(Clone, Copy)]
pub struct Style {
    /// With colour or without.
    pub palette: Palette,
    /// Whether long lists are shown whole.
    pub all: bool,
}

/// What the person's rights and the API server have kept from an answer.
pub fn unseen(lines: &[String], style: Style) -> String {
    let mut page = Page::new(style);
    if !lines.is_empty() {
        page.section("Not seen");
    }
    let (shown, rest) = page.shorten(lines);
    for line in shown {
        page.line(&[(Tone::Warning, &format!("  {line}"))]);
    }
    if rest > 0 {
        page.remark(&format!("and {rest} more"));
    }
    page.text
}

/// Text that grows a harmless line at a time.
struct Page {
    style: Style,
    text: String,
}

impl Page {
    fn new(style: Style) -> Self {
        Self {
            style,
            text: String::new(),
        }
    }

    fn line(&mut self, spans: &[(Tone, &str)]) {
        for (tone, span) in spans.iter().filter(|(_, span)| !span.is_empty()) {
            self.text += &self.style.palette.paint(*tone, span);
        }
        self.text.push('\n');
    }

    fn section(&mut self, title: &str) {
        self.line(&[]);
        self.line(&[(Tone::Heading, title)]);
    }

    fn remark(&mut self, text: &str) {
        self.line(&[(Tone::Plain, "  "), (Tone::Plain, text)]);
    }

    fn table<const COLUMNS: usize>(
        &mut self,
        heading: [&str; COLUMNS],
        rows: impl IntoIterator<Item = [(Tone, String); COLUMNS]>,
    ) {
        for row in self.style.palette.table(heading, rows).lines() {
            self.text.extend(["  ", row, "\n"]);
        }
    }

    /// What to show of a list, and how much that leaves out.
    fn shorten<'a, T>(&self, list: &'a [T]) -> (&'a [T], usize) {
        let shown = if self.style.all {
            list.len()
        } else {
            list.len().min(LONG)
        };
        (&list[..shown], list.len() - shown)
    }

    fn more(&mut self, count: usize) {
        if count > 0 {
            self.line(&[(
                Tone::Faint,
                &format!("  and {count} more; --all shows them"),
            )]);
        }
    }
}

fn plain(text: impl Into<String>) -> (Tone, String) {
    (Tone::Plain, text.into())
}

fn or_dash(text: Option<&str>) -> (Tone, String) {
    plain(text.filter(|it| !it.is_empty()).unwrap_or("-"))
}

impl State {
    fn tone(self) -> Tone {
        match self {
            Self::Ready => Tone::Good,
            Self::NotReady | Self::Paused | Self::Deleting | Self::Waiting => Tone::Warning,
            Self::Failing | Self::Missing => Tone::Bad,
            Self::Exists | Self::Gone | Self::Hidden | Self::Repeated => Tone::Faint,
        }
    }
}

impl Node {
    fn title(&self) -> String {
        self.object.to_string().trim_end().to_owned()
    }

    /// The children to show, and in words what that leaves out. Whatever leads to `culprit` stays.
    fn folded(&self, culprit: Option<&Problem>, all: bool) -> (Vec<&Self>, Option<String>) {
        if all || self.children.len() <= LONG {
            return (self.children.iter().collect(), None);
        }
        let is_culprit = |node: &&Self| {
            culprit
                .is_some_and(|it| it.object == node.object && it.path.last() == node.label.as_ref())
        };
        let (mut shown, mut met, mut left) = (
            Vec::new(),
            BTreeMap::<_, usize>::new(),
            BTreeMap::<_, usize>::new(),
        );
        for child in &self.children {
            let below = child.all();
            let met = met
                .entry((child.state, below.iter().any(|it| it.has_problem())))
                .or_default();
            *met += 1;
            if *met <= SAMPLE || below.iter().any(is_culprit) {
                shown.push(child);
            } else {
                *left.entry(child.state).or_default() += 1;
            }
        }
        let counts: Vec<_> = left
            .iter()
            .map(|(state, count)| format!("{count} more {state:?}"))
            .collect();
        (shown, (!counts.is_empty()).then(|| counts.join(", ")))
    }
}
