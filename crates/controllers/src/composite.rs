//! The controller of one XRD's composite resources (XRs).

mod resources;
mod selection;

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::composition::CompositionRevision;
use crossplane_api::condition::types;
use crossplane_api::names::finalizers;
use crossplane_cluster::{
    Cache, During, Failure, Key, Kind, Next, Pass, Reconciler, Running, Spec, Subject, describe,
};
use crossplane_composition::composite::Composite;
use crossplane_composition::object::Unstructured;
use crossplane_composition::resources::{Recipe, Severity};
use crossplane_composition::selection::{Wish, check_type};
use crossplane_composition::{secret, status};

use self::resources::Composer;
use self::selection::Selector;
use crate::context::{Context, honour_pause, release, report, role_of};

const COMPOSE: &str = "ComposeResources";
const DELETE: &str = "DeleteCompositeResource";
const PUBLISH: &str = "PublishConnectionSecret";
const SELECT: &str = "SelectComposition";

const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

/// How often an XR that is not ready looks at its resources, if it does not follow them.
const UNREADY_POLL_INTERVAL: Duration = Duration::from_secs(5);

pub fn start(context: &Arc<Context>, xrd: &Key, cache: Cache, event_source: &str) -> Running {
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
        },
    )
}

struct Composites {
    context: Arc<Context>,
    xrd: Key,
    selector: Selector,
}

impl Reconciler for Composites {
    async fn reconcile(&self, pass: &Pass, subject: &mut Subject) -> Result<Next, Failure> {
        if honour_pause(pass, subject) {
            return Ok(Next::OnChange);
        }
        if subject.object().is_deleting() {
            // Kubernetes deletes the composed resources, by their owner references.
            release(pass, subject, finalizers::COMPOSITE)
                .await
                .during(DELETE)?;
            report(subject, status::synced());
            report(subject, status::deleting());
            return Ok(Next::OnChange);
        }

        // Some tools judge an object by the first condition that they know, so `Synced` takes its
        // place before the others. A failure overwrites it.
        if status::find(&subject.status, types::SYNCED).is_none() {
            report(subject, status::synced());
        }
        let outcome = self.compose(pass, subject).await;
        report(subject, status::responsive(pass.slowed_by()));
        outcome
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        report(subject, status::unsynced(message));
    }
}

impl Composites {
    async fn compose(&self, pass: &Pass, subject: &mut Subject) -> Result<Next, Failure> {
        let Context {
            caches, settings, ..
        } = &*self.context;
        let (_, xrd) = caches.xrd(pass, &self.xrd, SELECT).await?;
        let mut xr = Composite::new(subject.object().clone(), xrd.spec.scope);
        let machinery = xr.machinery().during(SELECT)?;

        let wish = Wish::of(&machinery, &xrd.spec);
        let choice = self.selector.choose(pass, &wish, &xr, &machinery).await?;
        match check_type(&choice.candidate, &xr) {
            Err(mismatch) if xr.is_legacy() => return Err(Failure::of(SELECT, &mismatch)),
            // Upstream lets the other scopes get away with it.
            Err(mismatch) => pass.warn(SELECT, mismatch.to_string()),
            Ok(()) => {}
        }
        let recipe = choice.revision.shared(|revision| {
            let unusable = |error| {
                Failure::because(
                    COMPOSE,
                    format!(
                        "cannot use CompositionRevision {}: {}",
                        revision.key(),
                        describe(&error)
                    ),
                )
            };
            Recipe::new(
                &revision
                    .decode::<CompositionRevision>()
                    .during(COMPOSE)?
                    .spec
                    .content,
            )
            .map_err(unusable)
        })?;
        wish.record(&mut xr, &choice.composition, &choice.candidate.name);
        secret::assign(&mut xr, recipe.secret_namespace());

        let composer = Composer {
            pass,
            context: &self.context,
        };
        let still_chosen = self.selector.confirm(&wish, &choice);
        let (summary, details) = composer
            .compose(
                subject,
                xr.clone(),
                &recipe,
                machinery.resource_refs,
                still_chosen,
            )
            .await?;
        if xr.is_legacy() {
            let keys = &xrd.spec.connection_secret_keys;
            crate::secret::publish(pass, &caches.secrets, subject, PUBLISH, |xr, at, live| {
                secret::of_composite(xr, at, live, &details, keys)
            })
            .await?;
        }

        let is_ready = summary
            .ready
            .as_ref()
            .is_some_and(crossplane_api::condition::Condition::is_true);
        if let Some(ready) = summary.ready {
            report(subject, ready);
        }
        match summary.unsynced {
            None => report(subject, status::synced()),
            // What is waited for is a change, and trying again sooner would not bring it.
            Some((Severity::Waiting, message)) => report(subject, status::unsynced(&message)),
            Some((_, message)) => return Err(Failure::because(COMPOSE, message)),
        }

        let asked = xr
            .poll_interval()
            .map(|interval| interval.max(settings.min_poll_interval));
        Ok(
            match (
                settings.realtime_compositions,
                asked.unwrap_or(settings.poll_interval),
            ) {
                (true, _) => asked.map_or(Next::OnChange, Next::After),
                (false, interval) if is_ready => Next::After(interval),
                (false, interval) => Next::After(interval.min(UNREADY_POLL_INTERVAL)),
            },
        )
    }
}
