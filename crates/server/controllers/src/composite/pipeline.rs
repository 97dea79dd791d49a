//! Carrying out a pipeline of functions.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_api::names::field_managers;
use crossplane_api::pkg::capability::COMPOSITION;
use crossplane_composition::composed::{Report, ResourceError, is_nested};
use crossplane_composition::composite::{Composite, check_count};
use crossplane_composition::pipeline::{Existing, Part, Plan, Run, Step, naming};
use crossplane_composition::removal::Inputs;
use crossplane_composition::secret;
use crossplane_composition::secret::Details;
use crossplane_functions::Caller;
use crossplane_object::{Reference, Unstructured};
use crossplane_reconcile::set_condition;
use crossplane_runtime::{Cache, During, Error, Event, Failure, Key, Object, Scope, Subject};
use serde_json::Value;

use super::COMPOSE;
use super::composer::{Composer, NAMESPACE_OVERRIDDEN, Stop};
use crate::functions;
use crate::functions::{BUDGET, InCluster, Reading};
use crate::stores::Publisher;

/// One reconcile of an XR with a pipeline.
pub struct Pipeline<'a> {
    pub composer: Composer<'a>,
    pub composition: &'a str,
    pub revision: &'a str,
    pub steps: &'a [Step],
    /// The inputs under which the steps last wanted all that the XR has.
    pub last_wanted: Arc<Inputs>,
    /// What the functions have said in the last run, whole or not.
    pub run: Run,
}

/// The caches of the desired kinds, by `apiVersion` and kind.
type Kinds = HashMap<(String, String), Result<Cache, ResourceError>>;

/// Where a resource is to be applied, and what is there. That is borrowed if the functions saw it.
struct Target<'a> {
    cache: Cache,
    live: Option<Cow<'a, Value>>,
}

/// A new XR's first run is followed by a second at once, unless it has taken longer than this.
const QUICK_RUN: Duration = Duration::from_secs(5);

impl Pipeline<'_> {
    /// Stores `xr`'s edits and composes its resources. Nothing is deleted before `still_chosen` has succeeded.
    pub async fn compose(
        &mut self,
        subject: &mut Subject,
        xr: Composite,
        still_chosen: impl Future<Output = Result<(), Failure>>,
    ) -> Result<Report, Failure> {
        let (ctx, began) = (self.composer.ctx, Instant::now());
        // Functions are shown the XR as it is stored, and its status and resources are their input.
        subject.save(ctx, xr.object()).await.during(COMPOSE)?;
        subject.feeds_back();
        let mut xr = xr.reloaded(subject.object().clone());

        let is_new = xr
            .crossplane_spec()
            .during(COMPOSE)?
            .resource_refs
            .is_empty();
        let mut plan = self.carry_out(subject, &mut xr, began).await?;
        if is_new && plan.is_only_a_start(&self.run) && began.elapsed() < QUICK_RUN {
            // Functions call a resource ready only once they have seen it. The status would be
            // outdated before it was written, and writing it costs the API server more than a run.
            self.tell(subject.object()).await;
            xr = xr.reloaded(subject.object().clone());
            let second = self.carry_out(subject, &mut xr, began).await;
            if second.is_err()
                && let Some(unready) = plan.report().ready.filter(|it| !it.is_true())
            {
                set_condition(subject, unready);
            }
            plan = second?;
        }

        let mut report = plan.report();
        let inputs = Inputs::of(xr.object(), self.revision, &self.run);
        let reason = |resource: &Value| {
            let name = resource.annotation(COMPOSITION_RESOURCE_NAME);
            inputs.reason(&self.last_wanted, &self.run, name.unwrap_or_default())
        };
        let left = match plan.garbage() {
            Some(garbage) => {
                (self
                    .composer
                    .collect(subject, garbage, still_chosen, reason, &mut report))
                .await?
            }
            None => plan.doomed(),
        };
        if left.is_empty() {
            self.last_wanted = Arc::new(inputs);
        }
        self.refer(subject, &mut xr, plan.references_with(left))
            .await?;
        Ok(report)
    }

    /// Runs the functions, and applies what they want.
    async fn carry_out(
        &mut self,
        subject: &mut Subject,
        xr: &mut Composite,
        began: Instant,
    ) -> Result<Plan, Failure> {
        let ctx = self.composer.ctx;
        let time_left = || BUDGET.saturating_sub(began.elapsed());
        let (mut plan, mut kinds) = self.plan(xr, Reading::Cached, time_left()).await?;
        if plan.garbage().is_some() {
            // A function drops a resource when it misses what that depends on, which a late cache may hide.
            subject.confirm(ctx).await.during(COMPOSE)?;
            (plan, kinds) = self.plan(xr, Reading::Live, time_left()).await?;
        }
        let existing = plan.existing();
        let targets = self.locate_all(&mut plan, &existing, &kinds).await?;
        if self.changes_nested(&plan, xr.object(), &targets) {
            // That can make it delete a resource, and it cannot tell that this XR's copy was wrong.
            subject.confirm(ctx).await.during(COMPOSE)?;
        }

        // This write carries the XR's version, so nothing is created that the stored XR does not name.
        let is_written = self.refer(subject, xr, plan.references()).await?;
        if !is_written && targets.iter().flatten().any(|target| target.live.is_none()) {
            // The resource may have gone because the XR is going.
            subject.confirm(ctx).await.during(COMPOSE)?;
        }
        let applied = self.apply_all(&mut plan, subject.object(), targets).await;
        self.composer
            .warn_of_leftovers(plan.abandoned(), plan.replaced());
        applied.map(|()| plan)
    }

    /// Passes on what the functions have told the user, to the claim too where they say so.
    pub async fn tell(&self, xr: &Value) {
        let (ctx, notes) = (self.composer.ctx, self.run.notes());
        let claim = if notes.iter().any(|note| note.reaches_claim) {
            self.claim(xr).await
        } else {
            None
        };
        for note in notes {
            let event = |message| Event {
                warning: note.is_warning,
                reason: note.reason.as_deref().unwrap_or(COMPOSE).to_owned(),
                message,
            };
            ctx.record(None, event(note.attributed()));
            if note.reaches_claim && claim.is_some() {
                ctx.record(claim.clone(), event(note.message.clone()));
            }
        }
    }

    async fn claim(&self, xr: &Value) -> Option<Arc<Object>> {
        let field = |name| xr.text(&["spec", "claimRef", name]);
        let claims = self
            .composer
            .context
            .caches
            .all_of(field("apiVersion")?, field("kind")?);
        let key = Key::namespaced(field("namespace")?, field("name")?);
        claims.await.ok()?.read(&key).await.ok()?
    }

    /// Observes, runs the functions, and settles where each desired resource goes.
    async fn plan(
        &mut self,
        xr: &Composite,
        reading: Reading,
        budget: Duration,
    ) -> Result<(Plan, Kinds), Failure> {
        let Composer { ctx, context, .. } = self.composer;
        let cluster = InCluster {
            functions: &context.functions,
            caches: &context.caches,
            follower: Some(ctx),
            reading,
            capability: COMPOSITION,
        };
        let references = xr.crossplane_spec().during(COMPOSE)?.resource_refs;
        let observed =
            (self.composer.observe(references, |_| None, reading).await).during(COMPOSE)?;
        let adoption = self.composer.adoption(xr.object(), &observed);
        let existing = Existing::new(xr.object(), observed, adoption).during(COMPOSE)?;
        let mut details = BTreeMap::new();
        let stores = Publisher::new(ctx, context, COMPOSE);
        for (name, resource) in existing.resources() {
            let mut found = self
                .published(&cluster, xr.object(), resource)
                .await
                .during(COMPOSE)?;
            found.extend(stores.of_resource(resource).await?);
            details.insert(name, found);
        }
        let mut own = Details::new();
        if xr.is_legacy() {
            let former = crate::secret::former_details(ctx, &context.caches.secrets, xr.object());
            own = Box::pin(former).await.during(COMPOSE)?;
            own.extend(
                self.published(&cluster, xr.object(), xr.object())
                    .await
                    .during(COMPOSE)?,
            );
            own.extend(Box::pin(stores.of_composite(xr.object())).await?);
        }

        self.run = Run::new(Some(existing.state(xr.object(), own, details)));
        let caller = Caller::composite(xr.object(), self.composition, budget);
        let steps = context
            .functions
            .client()
            .run(self.steps, &mut self.run, &caller, &cluster);
        (ctx.aside(Box::pin(steps)).await)
            .map_err(|stopped| functions::failure(COMPOSE, &stopped))?;

        let mut plan = Plan::new(xr.object(), existing, &self.run).during(COMPOSE)?;
        plan.ban_deletions(self.composer.ban);
        let mut kinds = Kinds::new();
        for resource in plan.parts.iter().filter_map(Part::resource) {
            if let Entry::Vacant(unknown) = kinds.entry(type_of(resource)) {
                let found = context
                    .caches
                    .composed(resource.api_version(), resource.kind())
                    .await;
                unknown.insert(found.map_err(|error| Stop::setback(&error)));
            }
        }
        let is_namespaced =
            |resource: &Value| Ok(cache_of(&kinds, resource)?.kind().scope() == Scope::Namespaced);
        for warning in plan.place(xr.object(), is_namespaced) {
            ctx.warn(NAMESPACE_OVERRIDDEN, warning);
        }
        Ok((plan, kinds))
    }

    async fn locate_all<'e>(
        &self,
        plan: &mut Plan,
        existing: &'e Existing,
        kinds: &Kinds,
    ) -> Result<Vec<Option<Target<'e>>>, Failure> {
        let known = existing.by_reference();
        let mut targets = Vec::new();
        for part in &mut plan.parts {
            let Some(resource) = part.resource() else {
                targets.push(None);
                continue;
            };
            let locate = async {
                let cache = cache_of(kinds, resource)?.clone();
                let live = if let Some(observed) = known.get(&Reference::to(resource)) {
                    observed.map(Cow::Borrowed)
                } else {
                    // If the cache is wrong about an absence, the creation fails, and that corrects it.
                    let key = Key::of(resource);
                    (self.composer.read(&cache, &key, false).await?).map(Cow::Owned)
                };
                Ok(Target { cache, live })
            };
            targets.push(match locate.await {
                Ok(target) => match target.live.as_deref().map(|it| existing.check(it)) {
                    Some(Err(refusal)) => {
                        part.set_back(refusal.into());
                        None
                    }
                    _ => Some(target),
                },
                Err(Stop::Conflict) => return Err(Failure::Conflict),
                Err(Stop::ResourceError(setback)) => {
                    part.withdraw(setback);
                    None
                }
            });
        }
        Ok(targets)
    }

    fn changes_nested(&self, plan: &Plan, xr: &Value, targets: &[Option<Target<'_>>]) -> bool {
        let changes = |part: &Part, Target { cache, live }: &Target<'_>| {
            let live = live.as_deref().filter(|it| is_nested(it));
            live.zip(part.resource()).is_some_and(|(live, desired)| {
                let writer = self.composer.ctx.writer();
                writer.would_apply(cache, live, &naming::field_manager(xr), desired)
            })
        };
        (plan.parts.iter().zip(targets))
            .any(|(part, target)| target.as_ref().is_some_and(|it| changes(part, it)))
    }

    /// Stores `resourceRefs`, and says whether that took a write.
    async fn refer(
        &self,
        subject: &mut Subject,
        xr: &mut Composite,
        references: Vec<Reference>,
    ) -> Result<bool, Failure> {
        check_count(&references).during(COMPOSE)?;
        let before = xr.references_alone();
        xr.set_references(references);
        let (after, version) = (
            xr.references_alone(),
            subject.object()["metadata"]["resourceVersion"].clone(),
        );
        if after != before {
            let write = subject.apply(self.composer.ctx, field_managers::COMPOSITE, &after);
            write.await.during(COMPOSE)?;
        }
        Ok(subject.object()["metadata"]["resourceVersion"] != version)
    }

    async fn apply_all(
        &self,
        plan: &mut Plan,
        xr: &Value,
        targets: Vec<Option<Target<'_>>>,
    ) -> Result<(), Failure> {
        let manager = &naming::field_manager(xr);
        let mut writes = Vec::new();
        for (part, target) in plan.parts.iter_mut().zip(targets) {
            let Some(target) = target else {
                continue;
            };
            writes.push((target.live.is_some(), async move {
                match self.apply(part, manager, target).await {
                    Ok(Some(stored)) => part.applied(stored),
                    Ok(None) => {}
                    Err(Stop::ResourceError(setback)) => part.set_back(setback),
                    Err(Stop::Conflict) => return Err(Failure::Conflict),
                }
                Ok(())
            }));
        }
        let overlap = &self.composer.context.overlap;
        overlap.write(writes).await.into_iter().collect()
    }

    /// Gives the resource as it is stored, unless that is as the functions saw it.
    async fn apply(
        &self,
        part: &Part,
        manager: &str,
        Target { cache, live }: Target<'_>,
    ) -> Result<Option<Value>, Stop> {
        let (writer, Some(resource)) = (self.composer.ctx.writer(), part.resource()) else {
            return Ok(None);
        };
        let Some(mut live) = live else {
            return Ok(Some(writer.apply(&cache, None, manager, resource).await?));
        };
        if let Some(patch) = part.field_manager_upgrade(&live) {
            live = Cow::Owned(writer.merge(&cache, live.into_owned(), &patch).await?);
        }
        let stored = writer.apply_if_changed(&cache, &live, manager, resource);
        Ok(stored.await?.or(match live {
            Cow::Owned(unseen) => Some(unseen),
            Cow::Borrowed(_) => None,
        }))
    }

    /// The connection details that an object has published.
    async fn published(
        &self,
        cluster: &InCluster<'_>,
        xr: &Value,
        object: &Value,
    ) -> Result<Details, Error> {
        let Some(at) = secret::address(object) else {
            return Ok(Details::new());
        };
        let key = Key::namespaced(at.namespace, at.name);
        let found = cluster.read(&cluster.caches.secrets, &key).await?;
        Ok(self.composer.details(xr, object, found.as_ref()))
    }
}

fn type_of(resource: &Value) -> (String, String) {
    (
        resource.api_version().to_owned(),
        resource.kind().to_owned(),
    )
}

fn cache_of<'a>(kinds: &'a Kinds, resource: &Value) -> Result<&'a Cache, ResourceError> {
    let unknown =
        || ResourceError::invalid(format!("the kind {} was not looked up", resource.kind()));
    kinds
        .get(&type_of(resource))
        .ok_or_else(unknown)?
        .as_ref()
        .map_err(Clone::clone)
}
