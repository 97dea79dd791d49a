//! A pass in `mode: Pipeline`.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crossplane_api::names::field_managers;
use crossplane_composition::composed::{Report, ResourceError};
use crossplane_composition::composite::Composite;
use crossplane_composition::pipeline::{Existing, Part, Plan, Run, Step, naming};
use crossplane_composition::secret::Details;
use crossplane_functions::{Caller, Error};
use crossplane_object::status::OWN_FIELDS;
use crossplane_object::{Reference, Unstructured, generation};
use serde_json::{Value, json};

use super::{NOW, Pass, Stop, adoption, failure, refusal};
use crate::apply::{Manager, server_side};
use crate::finding::Gravity;
use crate::functions::Around;
use crate::mask::Secrets;
use crate::schema::Shape;
use crate::source::ReadError;
use crate::trace::Entry;
use crate::{fields, trace};

impl Pass<'_, '_> {
    pub(super) async fn pipeline(
        &mut self,
        xr: Composite,
        steps: &[Step],
        references: Vec<Reference>,
    ) -> Result<(Value, Report, Details), Stop> {
        let stored = self.save(xr.object().clone()).await?;
        let mut xr = xr.reloaded(Value::clone(&stored));
        let observed = self.observe(references, |_| None).await?;
        let adoption = adoption(&stored, &observed);
        let existing = Existing::new(&stored, observed, adoption).map_err(failure)?;
        let mut details = BTreeMap::new();
        for (name, resource) in existing.resources() {
            details.insert(name, self.published(&stored, resource).await);
        }
        let own = if xr.is_legacy() {
            self.published(&stored, &stored).await
        } else {
            Details::new()
        };
        let mut run = Run::new(Some(existing.state(&stored, own, details)));
        self.call(steps, &mut run, &stored).await?;

        let mut plan = Plan::new(&stored, existing, &run).map_err(failure)?;
        plan.ban_deletions(self.ban.as_deref());
        let existing = plan.existing();
        let mut kinds = HashMap::new();
        for resource in plan.parts.iter().filter_map(Part::resource) {
            kinds.insert(Reference::to(resource), self.kind_of(resource).await?);
        }
        let is_namespaced = |it: &Value| Ok(kinds[&Reference::to(it)].clone()?.1);
        for warning in plan.place(&stored, is_namespaced) {
            self.warn(warning);
        }
        self.condemn(&plan.doomed()).await?;
        for part in &mut plan.parts {
            match self.apply(part, &stored, &existing).await? {
                Ok(Some(written)) => part.applied(Arc::unwrap_or_clone(written)),
                Ok(None) => {}
                Err(setback) => part.set_back(setback),
            }
        }
        self.tell_of_leftovers(plan.abandoned(), plan.replaced());
        let report = plan.report();
        if let Some((_, problems)) = &report.unsynced {
            self.note(Gravity::Error, Some("spec.pipeline"), problems.clone());
        }
        let left = match plan.garbage() {
            None => plan.doomed(),
            Some(garbage) => {
                for resource in garbage {
                    self.delete(resource).await;
                }
                Vec::new()
            }
        };
        xr.set_references(plan.references_with(left));
        let shape = self.own_shape().await?;
        self.save(xr.object().clone()).await?;
        Ok((
            self.with_status(&xr, &run, &shape)?,
            report,
            run.connection_details(),
        ))
    }

    /// A function that misses these may want other resources, so the preview cannot be relied on.
    async fn published(&mut self, xr: &Value, object: &Value) -> Details {
        self.warn_of_store(object);
        let details = self.world.published(xr, object).await;
        details.unwrap_or_else(|unseen| {
            let message = format!("its functions get no connection details: {unseen}");
            self.note(Gravity::Unknown, None, message);
            Details::new()
        })
    }

    /// Runs the steps one by one, to see what each does.
    async fn call(&mut self, steps: &[Step], run: &mut Run, xr: &Value) -> Result<(), Stop> {
        let composition = self.outcome.composition.clone().unwrap_or_default();
        let (functions, began) = (self.functions, std::time::Instant::now());
        let mut before = trace::desired(run);
        for (index, step) in steps.iter().enumerate() {
            let (field, told) = (format!("spec.pipeline[{index}]"), run.notes().len());
            let budget = functions.budget.saturating_sub(began.elapsed());
            let caller = Caller::composite(xr, &composition, budget);
            let around = Around {
                functions,
                world: self.world,
            };
            let one = std::slice::from_ref(step);
            let outcome = Box::pin(functions.client.run(one, run, &caller, &around)).await;

            let after = trace::desired(run);
            let mut made = Secrets::default();
            made.learn(&after);
            made.add_leaves(&after["XR"]["connectionDetails"]);
            let secrets = self.world.secrets.get_mut();
            secrets.extend(&made);
            secrets.add_parts(xr, &made);

            let notes = &run.notes()[told..];
            for note in notes.iter().filter(|it| it.is_warning) {
                self.note(Gravity::Warning, Some(&field), note.attributed());
            }
            if self.is_traced {
                self.outcome.trace.push(Entry {
                    within: step.name.clone(),
                    field: field.clone(),
                    action: step.function.clone(),
                    changes: fields::between(&before, &after),
                    remarks: notes.iter().map(|it| it.message.clone()).collect(),
                    has_failed: outcome.is_err(),
                });
            }
            before = after;
            outcome.map_err(|stopped| Stop {
                gravity: gravity_of(&stopped.error),
                field: Some(field),
                ..failure(stopped)
            })?;
        }
        Ok(())
    }

    async fn apply(
        &mut self,
        part: &Part,
        xr: &Value,
        existing: &Existing,
    ) -> Result<Result<Option<Arc<Value>>, ResourceError>, ReadError> {
        let Some(resource) = part.resource() else {
            return Ok(Ok(None));
        };
        let kind = self.kind_of(resource).await?;
        let live = self.world.get(&Reference::to(resource)).await?;
        Ok(kind.and_then(|(shape, _)| {
            let mut upgraded = live.as_deref().cloned();
            if let Some(object) = &mut upgraded {
                existing.check(object)?;
                if let Some(patch) = part.field_manager_upgrade(object) {
                    json_patch::merge(object, &patch);
                }
            }
            declared(resource, &shape).map_err(ResourceError::invalid)?;
            let manager = naming::field_manager(xr);
            let applied = server_side(
                upgraded.as_ref(),
                Manager::named(&manager),
                resource,
                &shape.schema,
            );
            self.write(applied, live.as_deref(), &shape).map(Some)
        }))
    }

    fn with_status(&self, xr: &Composite, run: &Run, shape: &Shape) -> Result<Value, Stop> {
        let manager = Manager {
            name: field_managers::COMPOSITE,
            subresource: Some("status"),
        };
        let mut status = xr.object()["status"].clone();
        run.set_conditions(&mut status, xr.is_legacy(), true, NOW);
        let mut wanted = json!({"kind": self.subject.kind, "status": run.status_fields()});
        declared(&wanted, shape)?;
        let generation = shape.has_generation.then_some(generation::FIELD);
        for field in OWN_FIELDS.into_iter().chain(generation) {
            wanted["status"].copy_from(&status, &[field]);
        }
        Ok(server_side(
            Some(xr.object()),
            manager,
            &wanted,
            &shape.schema,
        ))
    }
}

/// Unlike other writes, an apply is refused for a field that the schema lacks.
fn declared(desired: &Value, shape: &Shape) -> Result<(), String> {
    match shape.conform(&mut desired.clone()) {
        unknown if unknown.is_empty() => Ok(()),
        unknown => Err(refusal(&Reference::to(desired), unknown)),
    }
}

/// Whether the step would fail in the cluster too, or only cannot be run from here.
fn gravity_of(error: &Error) -> Gravity {
    match error {
        Error::Unfetched(_, cause) if cause.is::<ReadError>() => Gravity::Unknown,
        Error::Unlocated(_)
        | Error::Unreachable { .. }
        | Error::Timeout(_)
        | Error::Busy
        | Error::Stalled(_) => Gravity::Unknown,
        _ => Gravity::Error,
    }
}
