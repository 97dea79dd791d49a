//! Carries out the [steps](crossplane_admission::usage::deletion) of a deleted Usage.

use crossplane_admission::usage::deletion::{Observed, Step, next_step};
use crossplane_admission::usage::release::Trigger;
use crossplane_admission::usage::{Resource, Usage, reach};
use crossplane_api::names::finalizers;
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::{remove_finalizer, set_condition};
use crossplane_runtime::{During, Error, Failure, Key, ReconcileContext, Subject};

use super::reasons::{FINISH, GET_USER, RESOLVE};
use super::release::release;
use super::shared::{Shared, to_shallow_json};

pub async fn finalize(
    shared: &Shared,
    ctx: &ReconcileContext,
    subject: &mut Subject,
) -> Result<(), Failure> {
    if !subject.object().has_finalizer(finalizers::USAGE) {
        return Ok(());
    }
    let usage = Usage::read(subject.object()).during(RESOLVE)?;
    let (mut observed, mut user) = (Observed::default(), None);
    loop {
        match next_step(&usage, observed) {
            Step::ReadUser(by) => {
                user = find_user(shared, ctx, subject, by).await.during(GET_USER)?;
                observed.user_exists = Some(user.is_some());
            }
            Step::WaitForUser(by) => {
                let key = user.map(|key| key.to_string()).unwrap_or_default();
                let message = format!("Waiting for {} {key} to go", by.kind);
                set_condition(subject, status::deleting().with_message(message));
                return Ok(());
            }
            Step::ReleaseFormer(former) => {
                let _lock = shared.locks.lock(former.identity().name).await;
                let confirmed = subject.confirm(ctx).await.during(FINISH)?;
                release(
                    shared,
                    ctx,
                    &confirmed,
                    &usage,
                    former,
                    Trigger::NoLongerProtected,
                )
                .await?;
                observed.is_former_released = true;
            }
            Step::Finish => {
                let _lock = shared.locks.lock(usage.of.identity().name).await;
                let confirmed = subject.confirm(ctx).await.during(FINISH)?;
                release(
                    shared,
                    ctx,
                    &confirmed,
                    &usage,
                    &usage.of,
                    Trigger::UsageDeleted,
                )
                .await?;
                let removed = remove_finalizer(ctx, subject, finalizers::USAGE).await;
                return removed.during(FINISH);
            }
        }
    }
}

/// The key of the Usage's user, if that exists and the Usage may know of it.
async fn find_user(
    shared: &Shared,
    ctx: &ReconcileContext,
    subject: &Subject,
    by: &Resource,
) -> Result<Option<Key>, Error> {
    let Some((cache, key)) = shared.locate_resource(by).await? else {
        return Ok(None);
    };
    let user = to_shallow_json(ctx.get_confirming_absence(&cache, &key).await)?;
    let user = user.filter(|user| reach::may_be_user(subject.object(), user));
    Ok(user.map(|_| key))
}
