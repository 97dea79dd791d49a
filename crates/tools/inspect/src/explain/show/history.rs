//! A timeline as text, with the latest entry last.

use crossplane_composition::state::history::{MOST_OTHERS, MOST_REMOVALS};
use crossplane_object::text::Tone;

use super::page::{Page, Style, plain};
use crate::explain::history::{Change, Entry, Timeline};

pub fn timeline(timeline: &Timeline, style: Style) -> String {
    let mut page = Page::new(style);
    let absent = if timeline.exists {
        ""
    } else {
        ", which does not exist"
    };
    page.line(&[(
        Tone::Heading,
        &format!("History of {}{absent}", timeline.object),
    )]);
    page.table(
        ["TIME", "CHANGE", "OBJECT", "DETAIL"],
        timeline.entries.iter().map(row),
    );

    let reach = &timeline.reach;
    page.section("How far back this reaches");
    page.remark(&format!(
        "A composite resource records its last {MOST_REMOVALS} deletions and releases, and its last {MOST_OTHERS} edits, moves and holds."
    ));
    for full in &reach.full_records {
        let what = if full.of_removals {
            "deletions and releases"
        } else {
            "edits, moves and holds"
        };
        page.remark(&format!(
            "{} has no record of {what} before {:.0}.",
            full.composite, full.since
        ));
    }
    for composite in &reach.unrecorded {
        page.remark(&format!("{composite} keeps no such record."));
    }
    let oldest = reach.oldest_event.map_or_else(
        || "None was found".to_owned(),
        |it| format!("The oldest here is of {it:.0}"),
    );
    page.remark(&format!("Events last an hour by default. {oldest}."));
    page.remark("Of each condition and each field manager, only the last change is kept.");
    page.text
}

fn row(entry: &Entry) -> [(Tone, String); 4] {
    let tone = match entry.change {
        Change::Deleted | Change::Deleting => Tone::Bad,
        Change::Held | Change::Released | Change::Warning => Tone::Warning,
        Change::Event | Change::Condition => Tone::Faint,
        _ => Tone::Plain,
    };
    [
        plain(format!("{:.0}", entry.time)),
        (tone, format!("{:?}", entry.change)),
        plain(entry.object.to_string()),
        plain(&entry.message),
    ]
}
