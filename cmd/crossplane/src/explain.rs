//! `core explain`: why an object is as it is, or which connection details a definition has.

mod inquiry;
pub mod status;
pub mod wait;

use anyhow::{Context, Result, bail, ensure};
use crossplane_inspect::explain::keys::Catalogue;
use crossplane_inspect::explain::show::Style;
use crossplane_inspect::explain::{keys, show, tree};
use crossplane_object::Unstructured;
use crossplane_runtime::{Key, Kind};
use crossplane_view::{Seen, View};
use serde_json::json;

use self::inquiry::{Inquiry, known};
use crate::cli::{Drawing, ExplainFlags};
use crate::{kubeconfig, terminal};

pub async fn run(flags: &ExplainFlags) -> Result<()> {
    let target = flags.subject.target()?;
    let view = kubeconfig::view(&flags.view).await?;
    let style = Style {
        palette: terminal::palette(),
        all: flags.all,
    };
    let mut inquiry = Inquiry::new(&view);
    let Some(name) = &target.name else {
        let catalogue = of_kind(&view, &mut inquiry, &target.kind).await?;
        return list(&catalogue, &inquiry, flags.output, style);
    };
    let object = match view.find(&target.kind, name).await? {
        (.., Seen::Found(object)) => object,
        (kind, key, Seen::Absent) => bail!("there is no {kind} {key}"),
        (kind, key, Seen::Forbidden) => return Err(forbidden(&kind, &key)),
    };
    // Of a definition that is being deleted, one wants to know what keeps it.
    if !object.is_deleting()
        && let Some(catalogue) = inquiry
            .decide(|facts| keys::of_definition(facts, &object))
            .await
    {
        return list(&catalogue, &inquiry, flags.output, style);
    }

    let explanation = inquiry.decide(|facts| tree::explain(facts, &object)).await;
    let graph = match flags.output {
        Drawing::Text => return inquiry.print_text(&show::explanation(&explanation, style), style),
        Drawing::Json => return inquiry.print_json(json!(explanation)),
        Drawing::Mermaid => show::mermaid(&explanation, flags.all),
        Drawing::Dot => show::dot(&explanation, flags.all),
    };
    for line in inquiry.unseen() {
        terminal::remark(&format!("Not seen: {line}"));
    }
    terminal::print(&graph)
}

async fn of_kind(view: &View, inquiry: &mut Inquiry<'_>, word: &str) -> Result<Catalogue> {
    let kind = known(view.discovery().one_called(word)?);
    let catalogue = inquiry.decide(|facts| keys::of_kind(facts, &kind)).await;
    catalogue.with_context(|| {
        format!(
            "{} is no kind of claim, composite or managed resource; name an object, as {word}/NAME",
            kind.kind
        )
    })
}

fn list(catalogue: &Catalogue, inquiry: &Inquiry, output: Drawing, style: Style) -> Result<()> {
    ensure!(
        !catalogue.sections.is_empty(),
        "cannot see its XRD: {}",
        inquiry.unseen().join("; ")
    );
    match output {
        Drawing::Text => inquiry.print_text(&show::catalogue(catalogue, style), style),
        Drawing::Json => inquiry.print_json(json!(catalogue)),
        Drawing::Mermaid | Drawing::Dot => {
            bail!("a definition or a kind has no tree to draw; use -o text or -o json")
        }
    }
}

fn forbidden(kind: &Kind, key: &Key) -> anyhow::Error {
    anyhow::anyhow!("you may not read {kind} {key}")
}
