//! Carrying out a plan of `mode: Resources`.

use std::collections::{HashMap, HashSet};

use crossplane_composition::adoption::Adoption;
use crossplane_composition::composed::{Observed, Report};
use crossplane_composition::composite::{Composite, check_count};
use crossplane_composition::removal::Reason;
use crossplane_composition::resources::{Part, Plan, Templates};
use crossplane_composition::secret::Details;
use crossplane_composition::store::Target as StoreTarget;
use crossplane_composition::{composed, secret};
use crossplane_object::{Reference, Unstructured};
use crossplane_runtime::{During, Failure, Key, Scope, Subject};
use serde_json::Value;

use super::COMPOSE;
use super::composer::{Composer, NAMESPACE_OVERRIDDEN, Stop, Target};
use crate::functions::Reading;
use crate::stores::Publisher;

impl Composer<'_> {
    /// Stores `xr`'s edits and composes its resources. Nothing is deleted before `still_chosen` has succeeded.
    pub async fn compose(
        &self,
        subject: &mut Subject,
        mut xr: Composite,
        (revision, recipe): (&str, &Templates),
        references: Vec<Reference>,
        still_chosen: impl Future<Output = Result<(), Failure>>,
    ) -> Result<(Report, Details), Failure> {
        let observed = self
            .observe(references, |it| recipe.version_of(it), Reading::Cached)
            .await
            .during(COMPOSE)?;
        let mut plan = recipe.plan(&xr, &observed).during(COMPOSE)?;
        plan.ban_deletions(self.ban);
        let targets = self.locate_all(&mut plan, xr.object(), &observed).await?;
        if self.changes_nested(&plan, xr.object(), &targets) {
            // That can make it delete a resource, and it cannot tell that this XR's copy was wrong.
            subject.confirm(self.ctx).await.during(COMPOSE)?;
        }

        // This write carries the XR's version, so nothing is created that the stored XR does not name.
        let references = plan.references();
        check_count(&references).during(COMPOSE)?;
        xr.set_references(references);
        let is_stored = xr.object() == subject.object();
        subject.save(self.ctx, xr.object()).await.during(COMPOSE)?;
        if is_stored && targets.iter().flatten().any(|target| target.live.is_none()) {
            // The resource may have gone because the XR is going.
            subject.confirm(self.ctx).await.during(COMPOSE)?;
        }
        self.warn_of_leftovers(plan.abandoned(), plan.superseded());
        self.write_all(&mut plan, subject.object(), targets).await?;

        let mut xr = xr.reloaded(subject.object().clone());
        if plan
            .feed_back(&mut xr, &mut subject.status)
            .during(COMPOSE)?
        {
            subject.feeds_back();
        }
        let details = self.connection_details(&plan, &xr).await?;
        let mut report = plan.report().during(COMPOSE)?;

        let garbage = plan.take_garbage();
        let reason = |_: &Value| Reason::no_template(revision);
        let left = self
            .collect(subject, garbage, still_chosen, reason, &mut report)
            .await?;
        xr.set_references([plan.references(), left].concat());
        subject.save(self.ctx, xr.object()).await.during(COMPOSE)?;
        Ok((report, details))
    }

    async fn locate_all(
        &self,
        plan: &mut Plan<'_>,
        xr: &Value,
        observed: &[Observed],
    ) -> Result<Vec<Option<Target>>, Failure> {
        let known = observed
            .iter()
            .map(|entry| (&entry.reference, entry.object.as_ref()))
            .collect();
        let (adoption, mut taken) = (self.adoption(xr, observed), HashSet::new());
        let mut targets = Vec::new();
        for part in &mut plan.parts {
            targets.push(
                match self.locate(part, xr, &adoption, &known, &mut taken).await {
                    Ok(target) => Some(target),
                    Err(Stop::Conflict) => return Err(Failure::Conflict),
                    Err(Stop::ResourceError(setback)) => {
                        part.set(Err(setback));
                        None
                    }
                },
            );
        }
        Ok(targets)
    }

    /// Settles a resource's namespace and name. `taken` has those of the parts before it.
    async fn locate(
        &self,
        part: &mut Part<'_>,
        xr: &Value,
        adoption: &Adoption,
        known: &HashMap<&Reference, Option<&Value>>,
        taken: &mut HashSet<Reference>,
    ) -> Result<Target, Stop> {
        if let Some(warning) = part.refused_move() {
            self.ctx.warn(COMPOSE, warning);
        }
        let rendered = part.rendered()?;
        let cache = self
            .context
            .caches
            .composed(rendered.api_version(), rendered.kind())
            .await?;
        if let Some(overruled) = part.place(xr, cache.kind().scope() == Scope::Namespaced)? {
            self.ctx.warn(
                NAMESPACE_OVERRIDDEN,
                composed::overruled(part.label(), &overruled),
            );
        }

        let places = part.places(xr)?;
        for place in &places {
            if taken.contains(place) {
                continue;
            }
            let live = if let Some(object) = known.get(place) {
                object.cloned()
            } else {
                // If the cache is wrong about an absence, the creation fails, and that corrects it.
                let key = Key::new(Some(&place.namespace), &place.name);
                self.read(&cache, &key, false).await?
            };
            if part.settle(xr, place, live.as_ref()) {
                taken.insert(place.clone());
                if let Some(live) = &live {
                    adoption
                        .check(live)
                        .map_err(composed::ResourceError::from)?;
                }
                return Ok(Target { cache, live });
            }
        }
        Err(Part::displaced(&places).into())
    }

    fn changes_nested(&self, plan: &Plan<'_>, xr: &Value, targets: &[Option<Target>]) -> bool {
        let changes = |part: &Part<'_>, Target { cache, live }: &Target| {
            let live = live.as_ref().filter(|it| composed::is_nested(it));
            live.is_some_and(|live| {
                let patch = part.patch_for(xr, Some(live));
                patch.is_ok_and(|patch| self.ctx.writer().would_merge(cache, live, &patch))
            })
        };
        (plan.parts.iter().zip(targets))
            .any(|(part, target)| target.as_ref().is_some_and(|it| changes(part, it)))
    }

    /// Creates in the templates' order, so that a namespace exists before what is in it.
    async fn write_all(
        &self,
        plan: &mut Plan<'_>,
        xr: &Value,
        targets: Vec<Option<Target>>,
    ) -> Result<(), Failure> {
        let mut writes = Vec::new();
        for (part, target) in plan.parts.iter_mut().zip(targets) {
            let Some(target) = target else {
                continue;
            };
            writes.push((target.live.is_some(), async move {
                match self.write(part, xr, target).await {
                    Ok(stored) => part.set(Ok(stored)),
                    Err(Stop::ResourceError(setback)) => part.set(Err(setback)),
                    Err(Stop::Conflict) => return Err(Failure::Conflict),
                }
                Ok(())
            }));
        }
        (self.context.overlap.write(writes).await.into_iter()).collect()
    }

    async fn write(
        &self,
        part: &Part<'_>,
        xr: &Value,
        Target { cache, live }: Target,
    ) -> Result<Value, Stop> {
        let desired = part.patch_for(xr, live.as_ref())?;
        Ok(match live {
            Some(live) => self.ctx.writer().merge(&cache, live, &desired).await?,
            None => self.ctx.writer().create(&cache, &desired).await?,
        })
    }

    async fn connection_details(
        &self,
        plan: &Plan<'_>,
        xr: &Composite,
    ) -> Result<Details, Failure> {
        let mut details = Details::new();
        let stores = Publisher::new(self.ctx, self.context, COMPOSE);
        let has_entry = stores.is_on() && StoreTarget::of(xr.object()).is_some();
        if xr.is_legacy() && (has_entry || secret::address(xr.object()).is_some()) {
            for (part, resource) in plan.with_connection_details() {
                let source = match secret::address(resource) {
                    Some(at) => crate::secret::read(self.ctx, &self.context.caches.secrets, at)
                        .await
                        .during(COMPOSE)?,
                    None => None,
                };
                let mut data = self.details(xr.object(), resource, source.as_ref());
                data.extend(stores.of_resource(resource).await?);
                details.extend(part.connection_details(resource, &data).during(COMPOSE)?);
            }
        }
        Ok(details)
    }
}
