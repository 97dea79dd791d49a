//! Connection details as tables.

use crossplane_object::text::Tone;

use super::page::{Page, Style, or_dash, plain};
use crate::explain::keys::{Catalogue, Connection, Entry, Key, Reach};

fn reach(reach: Option<Reach>) -> (Tone, String) {
    match reach {
        Some(Reach::Yes) => (Tone::Good, "yes".into()),
        Some(Reach::No) => (Tone::Bad, "no".into()),
        Some(Reach::Unknown) => (Tone::Faint, "?".into()),
        None => or_dash(None),
    }
}

impl Page {
    pub(super) fn connection(&mut self, connection: &Connection) {
        self.section("Connection details");
        for (whose, secret) in [
            ("Secret", &connection.secret),
            ("The claim's Secret", &connection.claim_secret),
            ("In a store", &connection.entry),
            ("The claim's, in a store", &connection.claim_entry),
        ] {
            if let Some(secret) = secret {
                self.remark(&format!("{whose}: {secret}"));
            }
        }
        let (keys, rest) = self.shorten(&connection.keys);
        let row = |it: &Key| {
            [
                plain(&it.name),
                or_dash(Some(&it.resource.join(" > "))),
                or_dash(it.source.as_deref()),
                reach(it.in_composite),
                reach(it.in_claim),
                plain(it.missing_link.clone().unwrap_or_default()),
            ]
        };
        match keys.first() {
            None => self.remark("No key can be seen."),
            Some(first) if first.in_composite.is_none() && first.resource.is_empty() => {
                self.table(["KEY"], keys.iter().map(|it| [plain(&it.name)]));
            }
            Some(first) if first.in_composite.is_none() => {
                let rows = keys
                    .iter()
                    .map(row)
                    .map(|[key, resource, source, ..]| [key, resource, source]);
                self.table(["KEY", "RESOURCE", "SOURCE"], rows);
            }
            Some(_) => self.table(
                ["KEY", "RESOURCE", "SOURCE", "XR", "CLAIM", "MISSING LINK"],
                keys.iter().map(row),
            ),
        }
        self.more(rest);
    }
}

/// A table of keys for each Composition, or for the kind.
pub fn catalogue(catalogue: &Catalogue, style: Style) -> String {
    let mut page = Page::new(style);
    for section in &catalogue.sections {
        page.section(&format!("Connection details of {}", section.subject));
        let (mut composed, mut managed) = (Vec::new(), Vec::new());
        for entry in &section.keys {
            match entry {
                Entry::Composed {
                    name,
                    resource,
                    source,
                    published,
                    missing_link,
                } => composed.push([
                    plain(name),
                    or_dash(resource.as_deref()),
                    or_dash(source.as_deref()),
                    reach(Some(*published)),
                    plain(missing_link.clone().unwrap_or_default()),
                ]),
                Entry::Managed {
                    name,
                    description,
                    seen_on,
                } => managed.push([
                    plain(name),
                    plain(if description.is_some() { "yes" } else { "no" }),
                    plain(seen_on.to_string()),
                    plain(description.clone().unwrap_or_default()),
                ]),
            }
        }
        if !composed.is_empty() {
            page.table(
                ["KEY", "RESOURCE", "SOURCE", "PUBLISHED", "MISSING LINK"],
                composed,
            );
        } else if !managed.is_empty() {
            page.table(["KEY", "DECLARED", "SEEN ON", "DESCRIPTION"], managed);
        } else {
            page.remark("No key is known.");
        }
        for note in &section.notes {
            page.remark(&format!("{note}."));
        }
    }
    page.text.trim_start().to_owned()
}
