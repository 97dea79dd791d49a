//! Carries out the [steps](crossplane_admission::usage::release) that end an object's protection.

use crossplane_admission::usage::attempt::Policy;
use crossplane_admission::usage::release::{Observed, Owner, Step, Trigger, next_step};
use crossplane_admission::usage::{Identity, Resource, Usage};
use crossplane_object::Unstructured;
use crossplane_reconcile::log_deletion;
use crossplane_runtime::{
    Cache, Confirmed, During, Error, Failure, Propagation, ReconcileContext, describe,
};
use serde_json::Value;

use super::reasons::{FIND, GET_USED, REPLAY, UNMARK};
use super::shared::{Shared, to_shallow_json};

/// A policy or a lack of rights answers with these codes. A retry would hold the Usage for ever.
const FINAL_REFUSALS: [u16; 4] = [400, 403, 405, 422];

/// Ends the protection of `resource`, unless another Usage protects it. The caller holds its lock.
pub async fn release(
    shared: &Shared,
    ctx: &ReconcileContext,
    confirmed: &Confirmed,
    usage: &Usage,
    resource: &Resource,
    trigger: Trigger,
) -> Result<(), Failure> {
    let Some((cache, object)) = read_used(shared, usage, resource).await.during(GET_USED)? else {
        return Ok(());
    };
    let writer = ctx.writer();
    let mut observed = Observed {
        object,
        ..Observed::default()
    };
    let forgotten = loop {
        let object = &observed.object;
        match next_step(usage, trigger, &observed) {
            Step::ListUsages => {
                let usages = shared.usages.protecting_live(object).await.during(FIND)?;
                observed.usages = Some(usages.iter().map(|it| it.uid.clone()).collect());
            }
            Step::RemoveLabel(unlabelled) => {
                let stored = writer.replace(&cache, observed.object, &unlabelled).await;
                observed.object = stored.during(UNMARK)?;
                observed.is_label_removed = true;
            }
            Step::ListAttempts => {
                let (_, attempts) = shared.attempts.about(object.uid()).await.during(REPLAY)?;
                observed.attempts = Some(attempts);
            }
            Step::ReadOwner(reference) => {
                let owner = read_owner(shared, &reference, object.namespace()).await;
                observed.owners.push(owner.during(REPLAY)?);
            }
            Step::Delete { policy, cause } => {
                match delete(ctx, confirmed, &cache, object, policy, cause).await {
                    Err(error) if FINAL_REFUSALS.iter().any(|code| error.has_code(*code)) => {
                        ctx.warn(REPLAY, describe(&error));
                        observed.is_deletion_denied = true;
                    }
                    outcome => return outcome.during(REPLAY),
                }
            }
            Step::DeclineReplay(forgotten) => {
                let object = Identity::of(object);
                let message = format!(
                    "Did not delete {object}, since nothing shows that its refused deletion is still wanted; delete it again if it is"
                );
                ctx.inform(REPLAY, message);
                break forgotten;
            }
            Step::ForgetAttempt(forgotten) => break forgotten,
            Step::Done => return Ok(()),
        }
    };
    let stored = writer.replace(&cache, observed.object, &forgotten).await;
    stored.map(drop).during(UNMARK)
}

async fn read_used(
    shared: &Shared,
    usage: &Usage,
    resource: &Resource,
) -> Result<Option<(Cache, Value)>, Error> {
    let Some((cache, key)) = shared.locate_resource(resource).await? else {
        return Ok(None);
    };
    match to_shallow_json(cache.read_live(&key).await) {
        // A Usage cannot have labelled an object that core may not read, and must not wait for one.
        Err(error) if usage.labelled.is_none() && (error.has_code(403) || error.has_code(405)) => {
            Ok(None)
        }
        object => Ok(object?.map(|object| (cache, object))),
    }
}

async fn read_owner(
    shared: &Shared,
    reference: &Value,
    namespace: Option<&str>,
) -> Result<Owner, Error> {
    let kind = (reference.api_version(), reference.kind());
    let name = reference.text(&["name"]).unwrap_or_default();
    let Some((cache, key)) = shared.locate(kind, namespace, name).await? else {
        return Ok(Owner::Unknown);
    };
    match to_shallow_json(cache.read_live(&key).await) {
        Err(error) if error.has_code(403) => Ok(Owner::Unknown),
        owner => Ok(owner?.map_or(Owner::Absent, Owner::Present)),
    }
}

/// Deletes exactly this version of `used`, and leaves a log line and an event.
async fn delete(
    ctx: &ReconcileContext,
    confirmed: &Confirmed,
    cache: &Cache,
    used: &Value,
    policy: Policy,
    cause: &str,
) -> Result<(), Error> {
    let propagation = match policy {
        Policy::Background => Propagation::Background,
        Policy::Foreground => Propagation::Foreground,
        Policy::Orphan => Propagation::Orphan,
    };
    ctx.writer()
        .delete(confirmed, cache, used, propagation)
        .await?;
    let object = Identity::of(used);
    let controller = used.controller().map(|it| {
        let name = it.text(&["name"]).unwrap_or_default();
        format!("{} {name}", it.kind())
    });
    log_deletion(&object.to_string(), controller.as_deref(), cause);
    let of = controller.map(|it| format!(" of {it}")).unwrap_or_default();
    ctx.record_deletion(REPLAY, format!("Deleted {object}{of}: {cause}"));
    Ok(())
}
