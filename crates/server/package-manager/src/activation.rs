//! The controller of activation policies, which never deactivates a definition.

use std::sync::Arc;

use crossplane_api::condition::types;
use crossplane_object::{Unstructured, status};
use crossplane_packages::managed::Policy;
use crossplane_packages::{filter, managed};
use crossplane_reconcile::{honour_pause, set_condition};
use crossplane_runtime::{
    During, Error, Failure, Health, Next, Object, ReconcileContext, Reconciler, Subject,
};
use futures::{StreamExt, stream};
use serde_json::json;

use crate::shared::Shared;

const ACTIVATE: &str = "ActivateManagedResourceDefinition";

pub struct PolicyReconciler(pub Arc<Shared>);

/// Cached with each version of a definition, since a change to any definition reconciles all policies.
struct DefinitionState {
    is_active: bool,
    /// Whether the provider's lists leave the kind out, which no policy overrules.
    is_unwanted: bool,
}

impl Reconciler for PolicyReconciler {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let mrds = &self.0.caches.mrds;
        ctx.follow_all(mrds);
        // Until the cache has synced, a list of definitions would bring every schema at once.
        if honour_pause(ctx, subject)
            || subject.object().is_deleting()
            || ctx.health(mrds) == Health::Connecting
        {
            return Ok(Next::OnChange);
        }
        status::remove(&mut subject.status, types::SYNCED);
        let (policy, mut activated, mut inactive) =
            (Policy::read(subject.object()), Vec::new(), Vec::new());
        for mrd in mrds
            .list()
            .await
            .during(ACTIVATE)?
            .into_iter()
            .filter(|it| policy.activates(it.key().name()))
        {
            let state = mrd
                .shared(|it| {
                    it.value().map(|it| DefinitionState {
                        is_active: managed::is_active(&it),
                        is_unwanted: filter::is_unwanted(&it),
                    })
                })
                .during(ACTIVATE)?;
            if state.is_active {
                activated.push(mrd);
            } else if !state.is_unwanted {
                inactive.push(mrd);
            }
        }
        if !inactive.is_empty() {
            subject.confirm(ctx).await.during(ACTIVATE)?;
        }
        let activations: Vec<_> = inactive.iter().map(|it| self.activate(ctx, it)).collect();
        let outcomes: Vec<_> = stream::iter(activations)
            .buffered(self.0.settings.establishers)
            .collect()
            .await;
        let mut failure = None;
        for (mrd, outcome) in inactive.iter().zip(outcomes) {
            match outcome {
                Ok(()) => activated.push(Arc::clone(mrd)),
                // Whoever came first has changed the definition, which reconciles the policy again.
                Err(error) if error.is_conflict() => {}
                Err(error) => failure = failure.or(Some(Failure::of(ACTIVATE, &error))),
            }
        }

        let mut names: Vec<_> = activated.iter().map(|it| it.key().name()).collect();
        names.sort_unstable();
        subject.status.put_unless_empty(&["activated"], names);
        for pattern in &policy.malformed {
            ctx.warn(
                ACTIVATE,
                format!("The pattern {pattern:?} is malformed, and matches nothing"),
            );
        }
        failure.map_or(Ok(()), Err)?;
        set_condition(subject, Policy::health(None));
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, Policy::health(Some(message)));
    }
}

impl PolicyReconciler {
    async fn activate(&self, ctx: &ReconcileContext, mrd: &Object) -> Result<(), Error> {
        let patch = json!({"spec": {"state": "Active"}});
        ctx.writer()
            .merge(&self.0.caches.mrds, mrd.value()?, &patch)
            .await
            .map(drop)
    }
}
