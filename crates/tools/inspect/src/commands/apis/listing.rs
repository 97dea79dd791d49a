//! A provider's APIs, as a table or as JSON.

use crossplane_object::text::{Palette, Tone};
use crossplane_packages::filter;
use crossplane_packages::filter::{Lists, Offer, State};
use serde_json::json;

use crate::commands::Format;

/// A provider's lists of APIs, and the state in which those lists leave each of its kinds.
pub struct Listing {
    lists: Lists,
    offers: Vec<Offer>,
}

impl Listing {
    pub(super) fn new(lists: Lists, mut offers: Vec<Offer>) -> Self {
        offers.sort_by(|a, b| (&a.api.group, &a.api.plural).cmp(&(&b.api.group, &b.api.plural)));
        Self { lists, offers }
    }

    pub fn render(&self, format: Format, palette: Palette) -> String {
        match format {
            Format::Text => self.table(palette),
            Format::Json => self.json(),
        }
    }

    fn json(&self) -> String {
        let entry = |it: &Offer| {
            json!({
                "name": it.api.name(),
                "kind": it.api.kind,
                "versions": it.enabled().collect::<Vec<_>>(),
                "state": word(it.state),
                "reason": it.explanation(),
            })
        };
        let apis: Vec<_> = self.offers.iter().map(entry).collect();
        let counts = filter::count(&self.lists, &self.offers);
        crossplane_object::text::json(&json!({"apis": apis, "summary": counts}))
    }

    fn table(&self, palette: Palette) -> String {
        let row = |it: &Offer| {
            let served =
                Some(it.enabled().collect::<Vec<_>>().join(",")).filter(|it| !it.is_empty());
            [
                (Tone::Plain, it.api.name()),
                (Tone::Plain, served.unwrap_or("-".into())),
                (tone(it.state), word(it.state).into()),
                (Tone::Plain, it.explanation()),
            ]
        };
        let counts = filter::count(&self.lists, &self.offers);
        let mut lines = vec![
            palette.table(
                ["API", "VERSIONS", "STATE", "REASON"],
                self.offers.iter().map(row),
            ),
            format!(
                "{} installed, {} filtered out, {} kept in use, {} being removed",
                counts.installed, counts.filtered_out, counts.kept_in_use, counts.removing
            ),
        ];
        for pattern in &counts.unmatched_patterns {
            lines.push(palette.paint(Tone::Warning, &format!("{pattern} matches nothing")));
        }
        lines.join("\n") + "\n"
    }
}

fn tone(state: State) -> Tone {
    match state {
        State::Installed => Tone::Good,
        State::Inactive | State::FilteredOut | State::Stub => Tone::Faint,
        State::Kept | State::Removing => Tone::Warning,
    }
}

fn word(state: State) -> &'static str {
    match state {
        State::Installed => "Installed",
        State::Inactive => "Inactive",
        State::FilteredOut => "FilteredOut",
        State::Stub => "Stub",
        State::Kept => "KeptInUse",
        State::Removing => "Removing",
    }
}
