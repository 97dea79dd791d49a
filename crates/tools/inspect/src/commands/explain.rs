//! `core explain`: why an object is as it is, or which connection details a definition has.

use crossplane_object::Unstructured;
use crossplane_view::{Seen, View};
use serde_json::json;

use crate::explain::facts::XRD;
use crate::explain::keys::Catalogue;
use crate::explain::show::Style;
use crate::explain::{keys, show, tree};
use crate::inquiry::{Inquiry, known_kind};

/// What to explain, and how to print it.
pub struct Request<'a> {
    /// Any name of the kind that kubectl knows.
    pub kind: &'a str,
    /// Without a name, the kind's connection details are listed.
    pub name: Option<&'a str>,
    pub format: Format,
    pub style: Style,
}

/// Besides text and JSON, a tree can be drawn as a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
    Mermaid,
    Dot,
}

pub struct Output {
    pub text: String,
    /// Lines for standard error. A graph has no place for what could not be read.
    pub warnings: Vec<String>,
}

impl From<String> for Output {
    fn from(text: String) -> Self {
        let warnings = Vec::new();
        Self { text, warnings }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    View(#[from] crossplane_view::Error),
    #[error("there is no {object}")]
    NotFound { object: String },
    #[error("you may not read {object}")]
    Forbidden { object: String },
    #[error(
        "{kind} is no kind of claim, composite or managed resource; name an object, as {typed}/NAME"
    )]
    NoConnectionDetails { kind: String, typed: String },
    #[error("cannot see its XRD: {}", unseen.join("; "))]
    XrdUnreadable { unseen: Vec<String> },
    #[error("a definition or a kind has no tree to draw; use -o text or -o json")]
    NoTree,
}

pub async fn run(view: &View, request: &Request<'_>) -> Result<Output, Error> {
    let mut inquiry = Inquiry::new(view);
    let Some(name) = request.name else {
        let catalogue = catalogue_of_kind(view, &mut inquiry, request.kind).await?;
        return list(&catalogue, &inquiry, request);
    };
    let (kind, key, seen) = view.find(request.kind, name).await?;
    let title = format!("{kind} {key}");
    let object = match seen {
        Seen::Found(object) => object,
        Seen::Absent => return Err(Error::NotFound { object: title }),
        Seen::Forbidden => return Err(Error::Forbidden { object: title }),
    };
    // A definition that is being deleted, or an XRD that is not established, gets a tree that says why.
    let is_unestablished = object.kind() == XRD && tree::complaint(&object).is_some();
    if !(object.is_deleting() || is_unestablished)
        && let Some(catalogue) = inquiry
            .decide(|facts| keys::of_definition(facts, &object))
            .await
    {
        return list(&catalogue, &inquiry, request);
    }

    let explanation = inquiry.decide(|facts| tree::explain(facts, &object)).await;
    let style = request.style;
    let graph = |text| {
        let unseen = inquiry.unseen().into_iter();
        let warnings = unseen.map(|line| format!("Not seen: {line}")).collect();
        Output { text, warnings }
    };
    Ok(match request.format {
        Format::Text => {
            let text = show::explanation(&explanation, style);
            inquiry.text_with_unseen(&text, style).into()
        }
        Format::Json => inquiry.json_with_unseen(json!(explanation)).into(),
        Format::Mermaid => graph(show::mermaid(&explanation, style.all)),
        Format::Dot => graph(show::dot(&explanation, style.all)),
    })
}

async fn catalogue_of_kind(
    view: &View,
    inquiry: &mut Inquiry<'_>,
    typed: &str,
) -> Result<Catalogue, Error> {
    let kind = known_kind(view.discovery().one_called(typed)?);
    let catalogue = inquiry.decide(|facts| keys::of_kind(facts, &kind)).await;
    catalogue.ok_or_else(|| Error::NoConnectionDetails {
        kind: kind.kind,
        typed: typed.to_owned(),
    })
}

fn list(catalogue: &Catalogue, inquiry: &Inquiry, request: &Request) -> Result<Output, Error> {
    if catalogue.sections.is_empty() {
        let unseen = inquiry.unseen();
        return Err(Error::XrdUnreadable { unseen });
    }
    match request.format {
        Format::Text => {
            let text = show::catalogue(catalogue, request.style);
            Ok(inquiry.text_with_unseen(&text, request.style).into())
        }
        Format::Json => Ok(inquiry.json_with_unseen(json!(catalogue)).into()),
        Format::Mermaid | Format::Dot => Err(Error::NoTree),
    }
}
