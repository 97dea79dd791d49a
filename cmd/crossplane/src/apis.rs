//! `core apis`: a provider's APIs, each with its state and the reason.

mod installed;
mod preview;

use anyhow::Result;
use crossplane_object::text::Tone;
use crossplane_packages::filter;
use crossplane_packages::filter::{Lists, Offer, State};
use serde_json::json;

use crate::cli::{ApisFlags, Output};
use crate::terminal;

/// A provider's lists, and what they make of its kinds.
struct Listing {
    lists: Lists,
    offers: Vec<Offer>,
}

pub async fn run(flags: &ApisFlags) -> Result<()> {
    let Listing { lists, mut offers } = match &flags.provider {
        Some(name) => installed::listing(name, &flags.cluster).await?,
        None => preview::listing(flags).await?,
    };
    offers.sort_by(|a, b| (&a.api.group, &a.api.plural).cmp(&(&b.api.group, &b.api.plural)));
    let counts = filter::count(&lists, &offers);
    if flags.output == Output::Json {
        let entry = |it: &Offer| {
            let served: Vec<_> = it.enabled().collect();
            json!({"name": it.api.name(), "kind": it.api.kind, "versions": served, "state": word(it.state), "reason": it.explanation()})
        };
        let apis: Vec<_> = offers.iter().map(entry).collect();
        return terminal::print(&crossplane_object::text::json(
            &json!({"apis": apis, "summary": counts}),
        ));
    }

    let row = |it: &Offer| {
        let served = Some(it.enabled().collect::<Vec<_>>().join(",")).filter(|it| !it.is_empty());
        [
            (Tone::Plain, it.api.name()),
            (Tone::Plain, served.unwrap_or("-".into())),
            (tone(it.state), word(it.state).into()),
            (Tone::Plain, it.explanation()),
        ]
    };
    let palette = terminal::palette();
    let mut lines = vec![
        palette.table(
            ["API", "VERSIONS", "STATE", "REASON"],
            offers.iter().map(row),
        ),
        format!(
            "{} installed, {} filtered out, {} kept in use, {} being removed",
            counts.installed, counts.filtered_out, counts.kept_in_use, counts.removing
        ),
    ];
    for pattern in &counts.unmatched_patterns {
        lines.push(palette.paint(Tone::Warning, &format!("{pattern} matches nothing")));
    }
    terminal::print(&(lines.join("\n") + "\n"))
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
