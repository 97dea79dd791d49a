//! The controller of one XRD's composite resources (XRs). The sequence itself is the engine's.

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::condition::types;
use crossplane_api::names::labels;
use crossplane_composition::state::{self, State};
use crossplane_engine::{LeaderState, Outcome, composite, reasons};
use crossplane_object::{generation, status};
use crossplane_reconcile::role_of;
use crossplane_runtime::{
    Cache, During, Failure, Key, Kind, Next, ReconcileContext, Reconciler, Running, Spec,
    StatusFields, Subject,
};
use serde_json::Value;

use crate::context::Context;
use crate::live::{self, LiveSubject, Ports};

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
        role_of: |kind: &Kind, is_own| {
            if is_own {
                "CompositeResource"
            } else {
                role_of(kind, is_own)
            }
        },
    };
    let composites = Composites {
        context: Arc::clone(context),
        xrd: xrd.clone(),
        leader_state: LeaderState::default(),
        _counted: counted,
    };
    context.driver.start(spec, composites)
}

struct Composites {
    context: Arc<Context>,
    xrd: Key,
    leader_state: LeaderState,
    _counted: Arc<Cache>,
}

impl Reconciler for Composites {
    const TENANT_LABEL: Option<&str> = Some(labels::CLAIM_NAMESPACE);

    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let schema =
            live::status_schema(ctx, &self.context.caches.crds, &self.xrd, &subject.status);
        let schema = schema.await.during(reasons::SELECT)?;
        let ports = Ports::new(ctx, &self.context, &self.xrd, subject.object());
        let status_before = subject.status.clone();
        let mut xr = LiveSubject(subject);
        let outcome =
            composite::reconcile(&ports.engine(&self.leader_state, schema), &mut xr).await;
        let subject = &mut *xr.0;
        ports.recorder.tell_claim(subject.object()).await;

        match outcome.map_err(|it| live::driver_failure(&it))? {
            Outcome::Paused | Outcome::Deleted => Ok(Next::OnChange),
            Outcome::Reconciled {
                unsynced: Some(unsynced),
                ..
            } if !unsynced.is_waiting => {
                subject.explained();
                Err(Failure::because(reasons::COMPOSE, unsynced.message))
            }
            Outcome::Reconciled {
                poll_interval,
                ttl,
                brake_due,
                status_reads,
                ..
            } => {
                match status_reads {
                    Some(paths) => ctx.narrow_to(StatusFields(paths)),
                    None if is_only_a_last_look(subject, &status_before) => {
                        subject.defer_feedback();
                    }
                    None => {}
                }
                Ok(match (self.next(subject, poll_interval, ttl), brake_due) {
                    (Next::After(sooner), Some(due)) if sooner < due => Next::After(sooner),
                    (_, Some(due)) => Next::Punctually(due),
                    (next, None) => next,
                })
            }
        }
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        live::report_failure(subject, message);
    }

    fn forget(&self, key: &Key) {
        self.leader_state.forget(key.namespace(), key.name());
    }
}

impl Composites {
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
        if is_settled(subject) {
            Next::After(interval)
        } else {
            Next::After(interval.min(UNREADY_POLL_INTERVAL))
        }
    }
}

/// Whether an XR is ready at its present spec, and has nothing pending but what a person must let go.
fn is_settled(subject: &Subject) -> bool {
    let pending = || State::of(&subject.status).pending_resources;
    status::find(&subject.status, types::READY).is_some_and(|it| it.is_true())
        && !generation::is_pending(&subject.status, subject.object())
        && pending().iter().all(|it| it.held_by.is_some())
}

/// Whether the functions' next run would be shown nothing new but what they have asked for, and core's
/// own report of that. A rollout takes an XR's health for final, so one that it moves does not wait.
fn is_only_a_last_look(subject: &Subject, status_before: &Value) -> bool {
    fn of_functions(status: &Value) -> impl Iterator<Item = (&String, &Value)> {
        let fields = status.as_object().into_iter().flatten();
        fields.filter(|(name, _)| {
            !["conditions", generation::FIELD, state::FIELD].contains(&name.as_str())
        })
    }
    is_settled(subject)
        && State::of(&subject.status).rollout.is_none()
        && of_functions(&subject.status).eq(of_functions(status_before))
}
