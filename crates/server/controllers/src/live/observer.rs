//! From the engine's events to Kubernetes events, logs and metrics.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossplane_api::names::label_value;
use crossplane_engine::reasons::{COMPOSE, SELECTION};
use crossplane_engine::select::Choice;
use crossplane_engine::{Event, Observer};
use crossplane_object::Unstructured;
use crossplane_reconcile::tell_of_deletion;
use crossplane_runtime::{Key, Object, ReconcileContext};
use parking_lot::Mutex;
use serde_json::Value;

use crate::context::Context;

/// An event is a seventh of the requests that move a small XR, so of a fleet only the first get one.
const MOVES_TOLD: usize = 100;

/// Kept with a revision: how many XRs have moved to it.
#[derive(Default)]
struct Arrivals(AtomicUsize);

/// Records what happens in one reconcile.
pub struct Recorder<'a> {
    ctx: &'a ReconcileContext,
    context: &'a Context,
    /// The name of the subject's XRD.
    xrd: &'a Key,
    /// The functions' results that the XR's claim is yet to be told.
    for_claim: Mutex<Vec<crossplane_runtime::Event>>,
}

impl<'a> Recorder<'a> {
    pub fn new(ctx: &'a ReconcileContext, context: &'a Context, xrd: &'a Key) -> Self {
        Self {
            ctx,
            context,
            xrd,
            for_claim: Mutex::default(),
        }
    }

    /// Passes on to an XR's claim the results that functions have meant for it too.
    pub async fn tell_claim(&self, xr: &Value) {
        let events = std::mem::take(&mut *self.for_claim.lock());
        if !events.is_empty()
            && let Some(claim) = self.claim_of(xr).await
        {
            for event in events {
                self.ctx.record(Some(Arc::clone(&claim)), event);
            }
        }
    }

    async fn claim_of(&self, xr: &Value) -> Option<Arc<Object>> {
        let field = |name| xr.text(&["spec", "claimRef", name]);
        let claims = self
            .context
            .caches
            .all_of(field("apiVersion")?, field("kind")?);
        let key = Key::namespaced(field("namespace")?, field("name")?);
        Box::pin(claims).await.ok()?.read(&key).await.ok()?
    }

    /// Counts a move to this revision, and says how many came before it.
    fn count_arrival(&self, choice: &Choice) -> usize {
        let revisions = self
            .context
            .caches
            .revisions
            .held_indexed(&label_value(&choice.composition));
        let revision = revisions
            .iter()
            .find(|it| it.key().name() == choice.revision.name);
        revision.map_or(0, |revision| {
            let Ok(arrivals) = revision.shared(|_| Ok::<_, Infallible>(Arrivals::default()));
            arrivals.0.fetch_add(1, Ordering::Relaxed)
        })
    }
}

impl Observer for Recorder<'_> {
    fn observe(&self, event: Event<'_>) {
        let (ctx, context) = (self.ctx, self.context);
        match event {
            Event::Normal { reason, message } => ctx.inform(reason, message),
            Event::Warning { reason, message } => ctx.warn(reason, message),
            Event::Postponed { reason, error } => {
                ctx.poll(context.settings.poll_interval);
                if !error.is_conflict() {
                    ctx.warn(reason, &error.message);
                }
            }
            Event::Selected { choice, previous } => {
                let name = &choice.revision.name;
                if previous.is_some_and(|it| it != name) && self.count_arrival(choice) < MOVES_TOLD
                {
                    ctx.inform(SELECTION, format!("Moved to CompositionRevision {name}"));
                }
            }
            Event::FunctionResult(note) => {
                let event = |message| crossplane_runtime::Event {
                    warning: note.is_warning,
                    reason: note.reason.as_deref().unwrap_or(COMPOSE).to_owned(),
                    message,
                };
                ctx.record(None, event(note.attributed()));
                if note.reaches_claim {
                    self.for_claim.lock().push(event(note.message.clone()));
                }
            }
            Event::Planned(_) | Event::Applied { .. } | Event::ConnectionDetails(_) => {}
            Event::Progressed => ctx.made_progress(),
            Event::TearingDown(resources) => context.cascades.begin(self.xrd.name(), resources),
            Event::DeletedResources {
                xr,
                resources,
                reason,
            } => context.deletion_log.record(ctx, xr, resources, reason),
            Event::Deleted {
                owner,
                object,
                reason,
                cause,
            } => tell_of_deletion(ctx, owner, reason, &object.to_string(), cause),
        }
    }
}
