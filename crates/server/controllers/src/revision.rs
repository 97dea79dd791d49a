//! The controller of Compositions, which keeps their revisions.

use crossplane_api::names::label_value;
use crossplane_composition::revision::{Step, plan};
use crossplane_object::Unstructured;
use crossplane_reconcile::{all_to_json, controller};
use crossplane_runtime::{
    Cache, During, Failure, Next, ReconcileContext, Reconciler, Running, Subject,
};

use crate::context::Context;

const NAME: &str = "revisions/composition.apiextensions.crossplane.io";
const CREATE: &str = "CreateRevision";
const UPDATE: &str = "UpdateRevision";

pub fn start(context: &Context) -> Running {
    let spec = controller(NAME, &context.caches.compositions);
    context.driver.start(
        spec,
        Revisions {
            revisions: context.caches.revisions.clone(),
        },
    )
}

struct Revisions {
    revisions: Cache,
}

impl Reconciler for Revisions {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let composition = subject.object();
        let label = label_value(composition.name());
        let cached = ctx.list_indexed(&self.revisions, &label);
        let cached = all_to_json(cached.await).during(CREATE)?;
        if composition.is_deleting()
            || plan(composition, &cached).is_ok_and(|steps| steps.is_empty())
        {
            return Ok(Next::OnChange);
        }

        // From a late cache, this would make old content the latest, and XRs would delete what is new.
        subject.confirm(ctx).await.during(CREATE)?;
        let live = self.revisions.list_indexed_live(&label);
        let live = all_to_json(live.await).during(CREATE)?;
        for step in plan(composition, &live).during(CREATE)? {
            let (reason, written) = match step {
                Step::Create(revision) => (
                    CREATE,
                    ctx.writer().create(&self.revisions, &revision).await,
                ),
                Step::Update { live, edited } => (
                    UPDATE,
                    ctx.writer().replace(&self.revisions, live, &edited).await,
                ),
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
