//! A pass in `mode: Resources`.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_api::apiextensions::composition::CompositionSpec;
use crossplane_composition::adoption::Adoption;
use crossplane_composition::composed::{Report, ResourceError, Severity};
use crossplane_composition::composite::Composite;
use crossplane_composition::resources::{Part, Plan, Templates};
use crossplane_composition::secret::Details;
use crossplane_composition::{composed, secret};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::{Pass, Stop, adoption, failure};
use crate::finding::Gravity;
use crate::schema::Shape;
use crate::source::ReadError;
use crate::{mask, trace};

/// Where a resource is to be written, and what is there.
type Target = (Arc<Shape>, Option<Arc<Value>>);

impl Pass<'_, '_> {
    pub(super) async fn templates(
        &mut self,
        mut xr: Composite,
        (content, recipe): (&CompositionSpec, &Templates),
        references: Vec<Reference>,
    ) -> Result<(Value, Report, Details), Stop> {
        let observed = self.observe(references, |it| recipe.version_of(it)).await?;
        let mut plan = recipe.plan(&xr, &observed).map_err(|error| Stop {
            field: Some("spec.resources".to_owned()),
            ..failure(error)
        })?;
        plan.ban_deletions(self.ban.as_deref());
        let adoption = adoption(xr.object(), &observed);
        let (mut taken, mut targets) = (HashSet::new(), Vec::new());
        for part in &mut plan.parts {
            let target = self
                .locate(part, xr.object(), &adoption, &mut taken)
                .await?;
            targets.push(target.map_err(|setback| part.set(Err(setback))).ok());
        }
        self.condemn(&plan.doomed()).await?;
        xr.set_references(plan.references());
        self.save(xr.object().clone()).await?;
        self.tell_of_leftovers(plan.abandoned(), plan.superseded());

        for (position, (part, target)) in plan.parts.iter_mut().zip(targets).enumerate() {
            if let Some(target) = target {
                let written = self.merge((position, part), xr.object(), &target);
                part.set(written);
            }
            self.account_for(content, (position, part), xr.object());
        }

        let mut status = xr.object()["status"].clone();
        plan.feed_back(&mut xr, &mut status).map_err(failure)?;
        let details = self.connection_details(&plan, &xr).await?;
        let report = plan.report().map_err(failure)?;
        for resource in plan.take_garbage() {
            self.delete(resource).await;
        }
        xr.set_references(plan.references());
        let mut xr = xr.object().clone();
        if !status.is_null() {
            xr.put(&["status"], status);
        }
        Ok((xr, report, details))
    }

    /// Settles a resource's namespace and name. `taken` has those of the parts before it.
    async fn locate(
        &mut self,
        part: &mut Part<'_>,
        xr: &Value,
        adoption: &Adoption,
        taken: &mut HashSet<Reference>,
    ) -> Result<Result<Target, ResourceError>, ReadError> {
        if let Some(warning) = part.refused_move() {
            self.warn(warning);
        }
        let kind = match part.rendered() {
            Ok(rendered) => self.kind_of(rendered).await?,
            Err(setback) => Err(setback),
        };
        let located = kind.and_then(|(shape, is_namespaced)| {
            if let Some(asked) = part.place(xr, is_namespaced)? {
                self.warn(composed::overruled(part.label(), &asked));
            }
            Ok((shape, part.places(xr)?))
        });
        let (shape, places) = match located {
            Ok(located) => located,
            Err(setback) => return Ok(Err(setback)),
        };
        for place in &places {
            if taken.contains(place) {
                continue;
            }
            let live = self.world.get(place).await?;
            if part.settle(xr, place, live.as_deref()) {
                taken.insert(place.clone());
                let allowed = live.as_deref().map_or(Ok(()), |it| adoption.check(it));
                return Ok(allowed.map(|()| (shape, live)).map_err(ResourceError::from));
            }
        }
        Ok(Err(Part::displaced(&places)))
    }

    fn merge(
        &mut self,
        (position, part): (usize, &Part),
        xr: &Value,
        (shape, live): &Target,
    ) -> Result<Value, ResourceError> {
        let live = live.as_deref();
        // A preview is of an edit, which no condition of the XR has observed.
        let mut edited = xr.clone();
        edited.unset(&["status", "conditions"]);
        let mut desired = part.patch_for(&edited, live)?;
        let mut merged = live.unwrap_or(&desired).clone();
        if live.is_some() {
            json_patch::merge(&mut merged, &desired);
        }
        for unknown in shape.conform(&mut desired) {
            let field = format!("spec.resources[{position}].base.{}", unknown.field);
            let message = format!("{}: {unknown}, and would be dropped", part.label());
            self.note(Gravity::Warning, Some(&field), message);
        }
        self.write(merged, live, shape).map(Arc::unwrap_or_clone)
    }

    /// Follows a part's patches where there is a reason to, and reports its setback at the patch to blame.
    fn account_for(
        &mut self,
        content: &CompositionSpec,
        (position, part): (usize, &Part),
        xr: &Value,
    ) {
        let (outcome, secrets) = (part.rendered(), self.world.secrets.get_mut());
        let touches_secrets =
            !secrets.is_empty() || mask::has_secret(&content.resources[position].base);
        if !self.is_traced && !touches_secrets && outcome.is_ok() {
            return;
        }
        let (label, written) = (part.label(), outcome.as_ref().ok().copied());
        let entries = trace::template(content, (position, label), xr, written, secrets);
        if let Err(setback) = outcome {
            let blamed = entries.last().filter(|it| it.has_failed);
            let field = blamed.map_or(format!("spec.resources[{position}]"), |it| it.field.clone());
            let cause = blamed
                .and_then(|it| it.remarks.first())
                .unwrap_or(&setback.message);
            let (gravity, verb) = match setback.severity {
                Severity::Waiting => (Gravity::Warning, "waits"),
                Severity::Invalid | Severity::Unreached => (Gravity::Error, "fails"),
            };
            self.note(
                gravity,
                Some(&field),
                format!("{label} {verb} at {field}: {cause}"),
            );
        }
        if self.is_traced {
            self.outcome.trace.extend(entries);
        }
    }

    async fn connection_details(
        &mut self,
        plan: &Plan<'_>,
        xr: &Composite,
    ) -> Result<Details, Stop> {
        let mut details = Details::new();
        if xr.is_legacy() && secret::address(xr.object()).is_some() {
            for (part, resource) in plan.with_connection_details() {
                self.warn_of_store(resource);
                let published = self.world.published(xr.object(), resource).await;
                let published = published.inspect_err(|it| self.warn_of_secret(it));
                let own = part.connection_details(resource, &published.unwrap_or_default());
                details.extend(own.map_err(failure)?);
            }
        }
        Ok(details)
    }
}
