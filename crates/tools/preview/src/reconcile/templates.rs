//! What a preview tells of each template: its trace, its dropped fields, and the patch at which it waits or fails.

use crossplane_api::apiextensions::composition::{CompositionRevision, CompositionSpec};
use crossplane_composition::composed::ErrorKind;
use crossplane_composition::rendered::{Awaited, Source};
use crossplane_engine::applied::{Applied, Outcome, Resource};
use crossplane_engine::{Query, Shared, StoreError};
use crossplane_object::Unstructured;
use serde_json::Value;

use super::notebook::Notebook;
use crate::finding::Severity;
use crate::world::World;
use crate::{mask, trace};

pub async fn account_for(
    world: &World<'_>,
    notebook: &Notebook<'_>,
    xr: &Value,
    applied: &Applied,
    is_traced: bool,
) -> Result<(), StoreError> {
    let choice = notebook.choice().filter(|_| !notebook.has_run_functions());
    let Some(revision) = choice.and_then(|it| {
        world
            .catalogue()
            .query(Query::Revision(&it.revision.name))
            .pop()
    }) else {
        return Ok(());
    };
    let revision = revision.decode::<CompositionRevision>()?;
    for resource in applied.resources() {
        let Source::Template { position, .. } = resource.origin.source else {
            continue;
        };
        if let Some(change) = resource.step.action.change()
            && let Some(shape) = world
                .store
                .shape(change.body.api_version(), change.body.kind())
                .await?
        {
            for unknown in shape.conform(&mut change.body.clone()) {
                let field = format!("spec.resources[{position}].base.{}", unknown.field);
                let message = format!("{}: {unknown}, and would be dropped", resource.origin.label);
                notebook.note(Severity::Warning, Some(&field), message);
            }
        }
        follow_patches(
            world,
            notebook,
            (&revision.spec.content, position),
            resource,
            xr,
            is_traced,
        );
    }
    Ok(())
}

/// Follows a template's patches where there is a reason to, and reports its obstacle at the patch to blame.
fn follow_patches(
    world: &World,
    notebook: &Notebook,
    (content, position): (&CompositionSpec, usize),
    resource: Resource,
    xr: &Value,
    is_traced: bool,
) {
    let (label, stored, mut secrets) = (
        &resource.origin.label,
        resource.outcome.stored(),
        world.secrets(),
    );
    let touches_secrets =
        !secrets.is_empty() || mask::has_secret(&content.resources[position].base);
    if !is_traced && !touches_secrets && stored.is_some() {
        return;
    }
    let entries = trace::template(content, (position, label), xr, stored, &mut secrets);
    let obstacle = match resource.outcome {
        // The commands each tell in their own way of what waits for other resources.
        Outcome::Stored(_) | Outcome::Waiting(Awaited::Resources(_)) => None,
        Outcome::Waiting(on) => Some((Severity::Warning, "waits", on.to_string())),
        Outcome::Failed(error) if error.kind == ErrorKind::Unavailable => {
            notebook.note(Severity::Unknown, None, error.message.clone());
            None
        }
        Outcome::Failed(error) => Some((Severity::Error, "fails", error.message.clone())),
    };
    if let Some((severity, verb, message)) = obstacle {
        let blamed = entries.last().filter(|it| it.has_failed);
        let field = blamed.map_or(format!("spec.resources[{position}]"), |it| it.field.clone());
        let cause = blamed.and_then(|it| it.remarks.first()).unwrap_or(&message);
        notebook.note(
            severity,
            Some(&field),
            format!("{label} {verb} at {field}: {cause}"),
        );
    }
    if is_traced {
        notebook.edit_outcome(|it| it.trace.extend(entries));
    }
}
