//! The controller of Compositions, which keeps their revisions.

use std::sync::Arc;

use crossplane_api::names::label_value;
use crossplane_composition::revision::{Step, plan};
use crossplane_object::Unstructured;
use crossplane_reconcile::{all_to_json, controller};
use crossplane_runtime::{During, Failure, Next, ReconcileContext, Reconciler, Running, Subject};

use crate::context::Context;
use crate::pruning;

const NAME: &str = "revisions/composition.apiextensions.crossplane.io";
const CREATE: &str = "CreateRevision";
const UPDATE: &str = "UpdateRevision";

pub fn start(context: &Arc<Context>) -> Running {
    let spec = controller(NAME, &context.caches.compositions);
    context.driver.start(spec, Revisions(Arc::clone(context)))
}

struct Revisions(Arc<Context>);

impl Reconciler for Revisions {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let (composition, revisions) = (subject.object(), &self.0.caches.revisions);
        let label = label_value(composition.name());
        let cached = ctx.list_indexed(revisions, &label);
        let cached = all_to_json(cached.await).during(CREATE)?;
        if composition.is_deleting() {
            return Ok(Next::OnChange);
        }
        if plan(composition, &cached).is_ok_and(|steps| steps.is_empty()) {
            return pruning::prune(&self.0, ctx, subject, &cached).await;
        }

        // From a late cache, this would make old content the latest, and XRs would delete what is new.
        subject.confirm(ctx).await.during(CREATE)?;
        let live = revisions.list_indexed_live(&label);
        let live = all_to_json(live.await).during(CREATE)?;
        for step in plan(composition, &live).during(CREATE)? {
            let (reason, written) = match step {
                Step::Create(revision) => (CREATE, ctx.writer().create(revisions, &revision).await),
                Step::Update { live, edited } => {
                    (UPDATE, ctx.writer().replace(revisions, live, &edited).await)
                }
            };
            let written = written.during(reason)?;
            ctx.inform(
                reason,
                format!(
                    "Revision {} is {}",
                    written["spec"]["revision"],
                    written.name()
                ),
            );
        }
        Ok(Next::OnChange)
    }

    /// A Composition has no status, so the warning is all.
    fn report_failure(&self, _: &mut Subject, _: &str) {}
}
