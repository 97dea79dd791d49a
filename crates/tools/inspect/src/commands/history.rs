//! `core history`: what has happened to an object and to all that it is made of.

use crossplane_object::text::Palette;
use crossplane_view::{Seen, View};
use serde_json::json;

use super::Format;
use crate::explain::facts::reference;
use crate::explain::history::Timeline;
use crate::explain::show::{self, Style};
use crate::inquiry::Inquiry;

pub struct Request<'a> {
    /// Any name of the kind that kubectl knows.
    pub kind: &'a str,
    pub name: &'a str,
    pub format: Format,
    pub palette: Palette,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    View(#[from] crossplane_view::Error),
    #[error("you may not read {object}")]
    Forbidden { object: String },
    #[error(
        "there is no {object}, and neither its events nor a composite resource tell of it. Check its name and -n. If it went with its composite resource, ask for the history of that, or search the log of core{}",
        unseen.iter().map(|it| ["; ", it].concat()).collect::<String>()
    )]
    NoTrace { object: String, unseen: Vec<String> },
}

pub async fn run(view: &View, request: &Request<'_>) -> Result<String, Error> {
    let (kind, key, seen) = view.find(request.kind, request.name).await?;
    let namespace = key.namespace().unwrap_or_default();
    let named = reference(kind.api_version(), kind.name(), namespace, key.name());
    let object = named.to_string();
    let mut inquiry = Inquiry::new(view);
    let timeline = match seen {
        Seen::Found(found) => inquiry.decide(|facts| Timeline::of(facts, &found)).await,
        Seen::Absent => {
            inquiry
                .decide(|facts| Timeline::of_absent(facts, &named))
                .await
        }
        Seen::Forbidden => return Err(Error::Forbidden { object }),
    };
    if timeline.entries.is_empty() && !timeline.exists {
        let unseen = inquiry.unseen();
        return Err(Error::NoTrace { object, unseen });
    }
    let style = Style {
        palette: request.palette,
        all: false,
    };
    Ok(match request.format {
        Format::Text => inquiry.text_with_unseen(&show::timeline(&timeline, style), style),
        Format::Json => inquiry.json_with_unseen(json!(timeline)),
    })
}
