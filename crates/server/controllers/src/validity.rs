//! The controller of CompositionRevisions, which installs the functions that they pin, and says whether
//! all their functions can compose.

use std::sync::Arc;

use crossplane_api::pkg::capability::COMPOSITION;
use crossplane_composition::pipeline::Step;
use crossplane_engine::Freshness;
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::{controller, set_condition};
use crossplane_runtime::{During, Failure, Next, ReconcileContext, Reconciler, Running, Subject};
use serde::Deserialize;

use crate::context::Context;
use crate::functions::InCluster;
use crate::pinned;

const NAME: &str = "revision/compositionrevision.apiextensions.crossplane.io";
const CHECK: &str = "CheckCapabilities";

pub fn start(context: &Arc<Context>) -> Running {
    let spec = controller(NAME, &context.caches.revisions);
    context.driver.start(spec, Validity(Arc::clone(context)))
}

struct Validity(Arc<Context>);

impl Reconciler for Validity {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let pipeline = subject.object().items(&["spec", "pipeline"]);
        // Upstream v2 would take a valid revision without steps as an instruction to delete everything.
        if pipeline.is_empty() || subject.object().is_deleting() {
            return Ok(Next::OnChange);
        }
        let steps = pipeline
            .iter()
            .map(|step| Deserialize::deserialize(step).map(|it| Step::from(&it)));
        let steps = steps.collect::<Result<Vec<_>, _>>().during(CHECK)?;
        let cluster = InCluster {
            functions: &self.0.functions,
            caches: &self.0.caches,
            follower: Some(ctx),
            freshness: Freshness::Cached,
            capability: COMPOSITION,
        };
        pinned::install(&self.0, ctx, subject.object(), &steps).await?;
        let validity = cluster.validity(&steps).await.during(CHECK)?;
        set_condition(subject, status::synced());
        set_condition(subject, validity);
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
    }
}
