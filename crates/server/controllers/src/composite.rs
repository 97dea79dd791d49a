//! The controller of one XRD's composite resources (XRs).

mod cascade;
mod composer;
mod lineage;
mod overlap;
mod pipeline;
mod resources;
mod selection;
mod trail;

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::composition::CompositionRevision;
use crossplane_api::apiextensions::xrd::{CompositeResourceScope, Xrd};
use crossplane_api::condition::types;
use crossplane_api::names::{field_managers, finalizers, labels};
use crossplane_composition::composed::{Report, Severity};
use crossplane_composition::composite::{Composite, check_count};
use crossplane_composition::method::CompiledRevision;
use crossplane_composition::pipeline::{Run, blame};
use crossplane_composition::removal::{Inputs, Reason};
use crossplane_composition::secret::Details;
use crossplane_composition::selection::{SelectionRequest, check_type};
use crossplane_composition::{cause, claim, secret, store};
use crossplane_object::status::OWN_FIELDS;
use crossplane_object::{Unstructured, generation, status};
use crossplane_reconcile::{add_finalizer, honour_pause, role_of, set_condition, to_json};
use crossplane_runtime::{
    Cache, During, Failure, Key, Kind, Next, Object, ReconcileContext, Reconciler, Running, Spec,
    Subject, describe,
};
use crossplane_schema::conversion::crd::{insists_on_type, is_mapped};
use jiff::Timestamp;
use serde_json::Value;

pub use self::cascade::Cascades;
use self::composer::Composer;
pub use self::overlap::Overlap;
use self::pipeline::Pipeline;
use self::selection::{Choice, Selector};
use self::trail::LastWanted;
pub use self::trail::Trail;
use crate::context::Context;
use crate::stores::Publisher;

const COMPOSE: &str = "ComposeResources";
const DELETE: &str = "DeleteCompositeResource";
const PUBLISH: &str = "PublishConnectionSecret";
const SELECT: &str = "SelectComposition";

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How often an XR that is not ready looks at its resources, if it does not follow them.
const UNREADY_POLL_INTERVAL: Duration = Duration::from_secs(5);

pub fn start(context: &Arc<Context>, xrd: &Key, cache: Cache, event_source: &str) -> Running {
    let counted = context.gauges.enrol(cache.clone());
    let spec = Spec {
        name: format!("composite/{xrd}"),
        event_source: event_source.to_owned(),
        cache,
        longest_backoff: LONGEST_BACKOFF,
        role_of: |kind: &Kind, is_own| match kind.group() {
            _ if is_own => "CompositeResource",
            "apiextensions.crossplane.io" => role_of(kind, is_own),
            _ => "ComposedResource",
        },
    };
    let selector = Selector::new(&context.caches);
    context.driver.start(
        spec,
        Composites {
            context: Arc::clone(context),
            xrd: xrd.clone(),
            selector,
            last_wanted: LastWanted::default(),
            _counted: counted,
        },
    )
}

struct Composites {
    context: Arc<Context>,
    xrd: Key,
    selector: Selector,
    last_wanted: LastWanted,
    _counted: Arc<Cache>,
}

impl Reconciler for Composites {
    const TENANT_LABEL: Option<&str> = Some(labels::CLAIM_NAMESPACE);

    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let crds = &self.context.caches.crds;
        let has_generation = crate::generation::begin(ctx, crds, &self.xrd, subject);
        let has_generation = has_generation.await.during(SELECT)?;
        if honour_pause(ctx, subject) {
            return Ok(Next::OnChange);
        }
        if subject.object().is_deleting() {
            // Kubernetes deletes the composed resources, by their owner references.
            let going = cascade::of(&self.context.caches, subject.object()).await;
            self.context.cascades.begin(self.xrd.name(), &going);
            let publisher = Publisher::new(ctx, &self.context, DELETE);
            publisher.release(subject, finalizers::COMPOSITE).await?;
            let (trail, reason) = (&self.context.trail, Reason::composite_deleted());
            trail.record(ctx, subject.object(), &going, &reason);
            set_condition(subject, status::synced());
            set_condition(subject, status::deleting());
            return Ok(Next::OnChange);
        }

        // Some tools judge an object by the first condition that they know, so `Synced` takes its
        // place before the others. A failure overwrites it.
        if status::find(&subject.status, types::SYNCED).is_none() {
            set_condition(subject, status::synced());
        }
        let outcome = self.compose(ctx, subject, has_generation).await;
        set_condition(subject, status::responsive(ctx.slowed_by()));
        outcome
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
    }

    fn forget(&self, key: &Key) {
        self.last_wanted.forget(key);
    }
}

impl Composites {
    async fn compose(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        has_generation: bool,
    ) -> Result<Next, Failure> {
        let (_, xrd) = self.context.caches.xrd(ctx, &self.xrd, SELECT).await?;
        let mut xr = Composite::new(subject.object().clone(), xrd.spec.scope);
        let crossplane_spec = xr.crossplane_spec().during(SELECT)?;

        check_count(&crossplane_spec.resource_refs).during(COMPOSE)?;
        let deepest = self.context.settings.max_composite_depth;
        let root = lineage::trace(&self.context.caches, xr.object(), deepest)
            .await?
            .root();

        let wish = SelectionRequest::of(&crossplane_spec, &xrd.spec);
        let choice = self
            .selector
            .choose(ctx, &wish, &xr, &crossplane_spec)
            .await;
        if let Err(Failure::Error { .. }) = choice {
            // One that waits for its Composition has its finalizer too. Otherwise that goes with a later write.
            add_finalizer(ctx, subject, finalizers::COMPOSITE)
                .await
                .during(SELECT)?;
        }
        let choice = choice?;
        let ban = self.check_version(ctx, &xrd, &xr, &choice).await?;
        let method = method(&choice)?;
        wish.record(&mut xr, &choice.composition, &choice.candidate.name);
        secret::assign(&mut xr, method.secret_namespace());
        if self.context.stores.is_some() {
            let revision = choice.revision.shared(Object::decode::<store::Revision>);
            store::assign(&mut xr, revision.during(COMPOSE)?.as_ref());
        }

        let asked_interval = xr.poll_interval();
        let composer = Composer {
            ctx,
            context: &self.context,
            root: &root,
            ban: ban.as_deref(),
        };
        let revision = choice.candidate.name.as_str();
        let still_chosen = self.selector.confirm(&wish, &choice);
        let steps = match &*method {
            CompiledRevision::Functions { steps, .. } => steps,
            CompiledRevision::Templates(recipe) => {
                let references = crossplane_spec.resource_refs;
                let outcome =
                    composer.compose(subject, xr, (revision, recipe), references, still_chosen);
                let (summary, details) = outcome.await?;
                self.conclude(ctx, subject, &xrd, summary, &details, has_generation)
                    .await??;
                return Ok(self.next(subject, asked_interval, None));
            }
        };

        let (key, before) = (
            Key::of(xr.object()),
            crossplane_spec.composition_revision_ref,
        );
        let recalled =
            || Inputs::recalled(xr.object(), before.as_ref().map_or(revision, |it| &it.name));
        let mut pipeline = Pipeline {
            composer,
            composition: &choice.composition,
            revision,
            last_wanted: self.last_wanted.get(&key, recalled),
            steps,
            run: Run::default(),
        };
        let outcome = pipeline.compose(subject, xr, still_chosen).await;
        pipeline.tell(subject.object()).await;
        self.last_wanted.set(key, pipeline.last_wanted);
        let run = pipeline.run;
        self.conclude_run(ctx, subject, &xrd, &run, outcome, has_generation)
            .await?;
        Ok(self.next(subject, asked_interval, run.ttl()))
    }

    /// As [`Self::conclude`], with the conditions and the status that functions have asked for.
    async fn conclude_run(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        xrd: &Xrd,
        run: &Run,
        outcome: Result<Report, Failure>,
        has_generation: bool,
    ) -> Result<(), Failure> {
        let is_legacy = xrd.spec.scope == CompositeResourceScope::LegacyCluster;
        let mut before = subject.status.clone();
        let concluded = async {
            let details = run.connection_details();
            let verdict = self
                .conclude(ctx, subject, xrd, outcome?, &details, has_generation)
                .await?;
            run.set_conditions(&mut subject.status, is_legacy, true, Timestamp::now());
            // With the conditions in it, this is the only write to the status.
            set_condition(subject, status::responsive(ctx.slowed_by()));
            let (mut fields, mut own) = (run.status_fields(), OWN_FIELDS.to_vec());
            if has_generation {
                fields.remove(generation::FIELD);
                own.push(generation::FIELD);
            }
            let write = subject.apply_status(ctx, field_managers::COMPOSITE, &fields, &own);
            match write.await {
                Err(refusal) if refusal.status().is_some() && !refusal.is_conflict() => {
                    let cause = blame(run.status_author(), &describe(&refusal));
                    Err(Failure::because(COMPOSE, cause))
                }
                outcome => outcome.during(COMPOSE).map(|()| verdict),
            }
        };
        // The inner failure is that of some resources, and the status stands.
        concluded.await.inspect_err(|_| {
            // It must not look ready without the fields that its users then read.
            before.copy_from(&subject.status, &["connectionDetails"]);
            subject.status = before;
            run.set_conditions(&mut subject.status, is_legacy, false, Timestamp::now());
        })?
    }

    /// Fails if the XR would be composed from fields that have moved, or that its claim has yet to restore.
    /// Otherwise says why it may delete nothing, if it may not.
    async fn check_version(
        &self,
        ctx: &ReconcileContext,
        xrd: &Xrd,
        xr: &Composite,
        choice: &Choice,
    ) -> Result<Option<String>, Failure> {
        let mismatch = check_type(&choice.candidate, xr).err();
        if let Some(mismatch) = &mismatch {
            if insists_on_type(&xrd.spec, self.crd(ctx, xrd).await?.as_ref()) {
                return Err(Failure::of(SELECT, mismatch));
            }
            ctx.warn(SELECT, mismatch.to_string());
        }
        if xr.is_legacy()
            && let Some(claim) = claim::awaited(xr.object())
            && is_mapped(&xrd.spec, self.crd(ctx, xrd).await?.as_ref())
        {
            let version = xr.object().api_version();
            return Err(Failure::because(
                COMPOSE,
                format!("waiting for its claim, {claim}, to write it as {version}"),
            ));
        }
        Ok(mismatch.map(|it| it.to_string()))
    }

    /// The CRD, if only it can tell whether versions are mapped. Its tree is large, so this is for
    /// XRs whose version is in doubt.
    async fn crd(&self, ctx: &ReconcileContext, xrd: &Xrd) -> Result<Option<Value>, Failure> {
        if is_mapped(&xrd.spec, None) {
            return Ok(None);
        }
        to_json(
            ctx.get_confirming_absence(&self.context.caches.crds, &self.xrd)
                .await,
        )
        .during(SELECT)
    }

    /// Publishes the connection details, and sets `Ready` and `Synced`. The inner failure is that
    /// of some resources, which the status then has already.
    async fn conclude(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        xrd: &Xrd,
        summary: Report,
        details: &Details,
        has_generation: bool,
    ) -> Result<Result<(), Failure>, Failure> {
        if xrd.spec.scope == CompositeResourceScope::LegacyCluster {
            let publisher = Publisher::new(ctx, &self.context, PUBLISH);
            let write =
                crate::secret::publish_composite(publisher, subject, xrd, details, &summary);
            Box::pin(write).await?;
        }
        if has_generation && summary.has_taken_effect() {
            let mut status = subject.status.take();
            generation::reach(&mut status, subject.object());
            subject.status = status;
        }
        if let Some(ready) = summary.ready {
            set_condition(subject, cause::steady(ready, &subject.status));
        }
        let Some((severity, message)) = summary.unsynced else {
            set_condition(subject, status::synced());
            return Ok(Ok(()));
        };
        let failure = Failure::because(COMPOSE, message);
        if let Failure::Error { message, .. } = &failure {
            self.report_failure(subject, message);
        }
        // What is waited for is a change, and trying again sooner would not bring it.
        Ok(if severity == Severity::Waiting {
            Ok(())
        } else {
            Err(failure)
        })
    }

    /// When to look again, given what the XR has `asked` for and how long the functions' answers hold.
    fn next(&self, subject: &Subject, asked: Option<Duration>, ttl: Option<Duration>) -> Next {
        let settings = &self.context.settings;
        let allowed = |interval: Duration| interval.max(settings.min_poll_interval);
        let asked = asked.map(allowed);
        if settings.realtime_compositions {
            let soonest = ttl.map(allowed).into_iter().chain(asked).min();
            return soonest.map_or(Next::OnChange, Next::After);
        }
        let interval = asked.unwrap_or(settings.poll_interval);
        if status::find(&subject.status, types::READY).is_some_and(|it| it.is_true())
            && !generation::is_pending(&subject.status, subject.object())
        {
            Next::After(interval)
        } else {
            Next::After(interval.min(UNREADY_POLL_INTERVAL))
        }
    }
}

fn method(choice: &Choice) -> Result<Arc<CompiledRevision>, Failure> {
    choice.revision.shared(|revision| {
        let typed = revision.decode::<CompositionRevision>().during(COMPOSE)?;
        CompiledRevision::new(&typed.spec.content).map_err(|error| {
            let (name, cause) = (revision.key(), describe(&error));
            Failure::because(
                COMPOSE,
                format!("cannot use CompositionRevision {name}: {cause}"),
            )
        })
    })
}
