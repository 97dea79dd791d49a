//! The results as text, Mermaid and DOT. Whatever came from a cluster is escaped for each.

mod graph;
mod history;
mod keys;
mod overview;
mod page;
mod status;
mod tree;

use std::collections::BTreeMap;

use crossplane_object::text::Tone;

pub use self::graph::{dot, mermaid};
pub use self::history::timeline;
pub use self::keys::catalogue;
pub use self::overview::overview;
pub use self::page::Style;
use self::page::{LONG, Page};
pub use self::status::status;
pub use self::tree::{explanation, progress};
use crate::explain::tree::{Mark, Node, Problem, Standing, State};

/// How many of an XR's resources are shown in each state, once it has too many.
const SAMPLE: usize = 5;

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

impl State {
    fn tone(self) -> Tone {
        match self {
            Self::Ready => Tone::Good,
            Self::NotReady | Self::Paused | Self::Deleting | Self::Held | Self::Waiting => {
                Tone::Warning
            }
            Self::Failing | Self::Missing => Tone::Bad,
            Self::Exists | Self::Gone | Self::Hidden | Self::Repeated => Tone::Faint,
        }
    }
}

impl Node {
    fn title(&self) -> String {
        self.object.to_string().trim_end().to_owned()
    }

    /// What the object is to the one above it.
    fn caption(&self) -> Option<&str> {
        let user = (self.standing == Standing::User).then_some("used by");
        self.label.as_deref().or(user)
    }

    /// The marks, in brackets after a space, or nothing.
    fn marks(&self) -> String {
        let word = |mark: &Mark| match mark {
            Mark::Protected => " (protected)",
            Mark::Kept => " (kept)",
        };
        self.marks.iter().map(word).collect()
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
