//! Deletes the revisions of a Composition that are past its `unusedRevisionHistoryLimit`.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_api::names::label_value;
use crossplane_composition::pruning::{Interest, surplus};
use crossplane_composition::revision::plan;
use crossplane_engine::Freshness;
use crossplane_object::{Unstructured, group_of};
use crossplane_reconcile::{all_to_json, tell_of_deletion};
use crossplane_rollout::checkpoint;
use crossplane_runtime::{
    Cache, During, Error, Failure, Next, Object, Propagation, ReconcileContext, Subject,
};
use crossplane_schema::definition::Api;
use jiff::Timestamp;
use serde_json::Value;

use crate::context::Context;

const PRUNE: &str = "GarbageCollectRevisions";

/// Prunes a Composition whose latest revision, among the `cached` ones, holds its content.
pub async fn prune(
    context: &Context,
    ctx: &ReconcileContext,
    subject: &Subject,
    cached: &[Value],
) -> Result<Next, Failure> {
    let Some(interval) = context.settings.revision_gc_interval else {
        return Ok(Next::OnChange);
    };
    let (composition, revisions) = (subject.object(), &context.caches.revisions);
    let now = Timestamp::now();
    if surplus(composition, cached, &[], now).is_empty() {
        return Ok(Next::OnChange);
    }
    // XRs change too often to be followed, and one that leaves a revision tells nobody.
    let later = Next::After(interval);
    let seen = interests(context, composition, Freshness::Cached).await;
    if (seen.during(PRUNE)?).is_none_or(|it| surplus(composition, cached, &it, now).is_empty()) {
        return Ok(later);
    }

    let confirmed = subject.confirm(ctx).await.during(PRUNE)?;
    let label = label_value(composition.name());
    let live = all_to_json(revisions.list_indexed_live(&label).await).during(PRUNE)?;
    let interests = interests(context, composition, Freshness::Live).await;
    let is_settled = plan(composition, &live).is_ok_and(|steps| steps.is_empty());
    let Some(interests) = interests.during(PRUNE)?.filter(|_| is_settled) else {
        return Ok(later);
    };
    for revision in surplus(composition, &live, &interests, now) {
        let deleted =
            (ctx.writer()).delete(&confirmed, revisions, revision, Propagation::Background);
        deleted.await.during(PRUNE)?;
        let title = format!("CompositionRevision {}", revision.name());
        let cause = "it is unused, and past the unusedRevisionHistoryLimit";
        tell_of_deletion(ctx, composition, PRUNE, &title, cause);
    }
    Ok(later)
}

/// What the Composition's XRD and rollouts, and all its claims and XRs, want. `None` if they cannot all be listed.
async fn interests(
    context: &Context,
    composition: &Value,
    freshness: Freshness,
) -> Result<Option<Vec<Interest>>, Error> {
    let r#type = &composition["spec"]["compositeTypeRef"];
    let defines = |xrd: &&Value| {
        xrd["spec"]["group"] == group_of(r#type.api_version())
            && xrd["spec"]["names"]["kind"] == r#type.kind()
    };
    let xrds = all_to_json(list(&context.caches.xrds, freshness).await)?;
    let Some(xrd) = xrds.iter().find(defines) else {
        return Ok(None);
    };
    // Thousands of XRs say the same few things.
    let mut interests = HashSet::from([Interest::of_definition(xrd)]);
    for rollout in list(&context.caches.rollouts, freshness).await? {
        let status = checkpoint::status_of(&rollout.decode()?);
        interests.extend(
            [&status.stable_revision, &status.candidate_revision]
                .map(|it| Interest::in_revision(it)),
        );
    }
    // Claims come first, since what one asks for is then on its way to an XR that is yet to be read.
    for api in [Api::Claim, Api::Composite] {
        if api.plural(xrd).is_none() {
            continue;
        }
        let Some(served) = api.reported(xrd) else {
            return Ok(None);
        };
        for object in list(&context.caches.instances(&served), freshness).await? {
            let own = object.shared(|it| it.value().map(|it| Interest::of_instance(&it)))?;
            interests.extend(own.iter().cloned());
        }
    }
    Ok(Some(Vec::from_iter(interests)))
}

async fn list(cache: &Cache, freshness: Freshness) -> Result<Vec<Arc<Object>>, Error> {
    match freshness {
        Freshness::Cached | Freshness::ConfirmingAbsence => cache.list().await,
        Freshness::Live => cache.list_live().await,
    }
}
