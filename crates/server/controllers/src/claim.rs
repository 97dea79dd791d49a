//! The controller of one XRD's claims. The sequence itself is the engine's.

use std::sync::Arc;

use crossplane_engine::{LeaderState, claim, reasons};
use crossplane_reconcile::{LONGEST_BACKOFF, role_of};
use crossplane_runtime::{
    Cache, During, Failure, Key, Kind, Next, ReconcileContext, Reconciler, Running, Spec, Subject,
};

use crate::context::Context;
use crate::live::{self, LiveSubject, Ports};

pub fn start(context: &Arc<Context>, xrd: &Key, cache: Cache, event_source: &str) -> Running {
    let crd = Key::cluster(&format!(
        "{}.{}",
        cache.kind().plural(),
        cache.kind().group()
    ));
    let spec = Spec {
        name: format!("claim/{xrd}"),
        event_source: event_source.to_owned(),
        cache,
        longest_backoff: LONGEST_BACKOFF,
        role_of: |kind: &Kind, is_own| match kind.group() {
            _ if is_own => "Claim",
            "" | "apiextensions.crossplane.io" => role_of(kind, is_own),
            _ => "CompositeResource",
        },
    };
    context.driver.start(
        spec,
        Claims {
            context: Arc::clone(context),
            xrd: xrd.clone(),
            crd,
            leader_state: LeaderState::default(),
        },
    )
}

struct Claims {
    context: Arc<Context>,
    xrd: Key,
    /// The name of the claims' CRD.
    crd: Key,
    leader_state: LeaderState,
}

impl Reconciler for Claims {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let schema =
            live::status_schema(ctx, &self.context.caches.crds, &self.crd, &subject.status);
        let schema = schema.await.during(reasons::BIND)?;
        let ports = Ports::new(ctx, &self.context, &self.xrd, subject.object());
        let engine = ports.engine(&self.leader_state, schema);
        let outcome =
            claim::reconcile(&engine, &mut LiveSubject(subject), &self.context.withheld).await;
        outcome.map_err(|it| live::driver_failure(&it))?;
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        live::report_failure(subject, message);
    }

    fn forget(&self, key: &Key) {
        self.leader_state.forget(key.namespace(), key.name());
    }
}
