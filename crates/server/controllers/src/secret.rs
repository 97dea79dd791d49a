//! Reading, writing and deleting connection Secrets.

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_composition::composed::Report;
use crossplane_composition::secret;
use crossplane_composition::secret::{Address, Declared, Details, Publication};
use crossplane_composition::store::Target;
use crossplane_object::Unstructured;
use crossplane_reconcile::{tell_of_deletion, to_json};
use crossplane_runtime::{
    Cache, During, Error, Failure, Key, Propagation, ReconcileContext, Subject,
};
use jiff::Timestamp;
use serde_json::Value;

use crate::context::Context;
use crate::stores::Publisher;

/// Reads a Secret, and follows it.
pub async fn read(
    ctx: &ReconcileContext,
    secrets: &Cache,
    at: Address<'_>,
) -> Result<Option<Value>, Error> {
    to_json(
        ctx.read(secrets, &Key::namespaced(at.namespace, at.name))
            .await,
    )
}

/// The Secret that an object wrote before its `writeConnectionSecretToRef` changed.
async fn read_former(
    ctx: &ReconcileContext,
    secrets: &Cache,
    owner: &Value,
) -> Result<Option<Value>, Error> {
    let Some(at) = secret::former_address(owner) else {
        return Ok(None);
    };
    let key = Key::namespaced(at.namespace, at.name);
    let found = to_json(ctx.get_confirming_absence(secrets, &key).await)?;
    Ok(found.filter(|it| secret::is_connection_secret_of(it, owner)))
}

/// The details in an object's former Secret. A function that missed them might make up a new password.
pub async fn former_details(
    ctx: &ReconcileContext,
    secrets: &Cache,
    owner: &Value,
) -> Result<Details, Error> {
    let former = read_former(ctx, secrets, owner).await?;
    Ok(former.as_ref().map(secret::details).unwrap_or_default())
}

/// Publishes a legacy XR's details to its Secret and its entry.
pub async fn publish_composite(
    publisher: Publisher<'_>,
    subject: &mut Subject,
    xrd: &Xrd,
    details: &Details,
    report: &Report,
) -> Result<(), Failure> {
    let Publisher {
        ctx,
        context,
        reason,
    } = publisher;
    let (xr, secrets) = (subject.object(), &context.caches.secrets);
    let revision = xr.text(&["spec", "compositionRevisionRef", "name"]);
    let revision = Key::cluster(revision.unwrap_or_default());
    let revision = context.caches.revisions.read(&revision).await;
    let revision = revision.during(reason)?.ok_or(Failure::Conflict)?;
    let declared = revision.shared(|it| it.value().map(|it| Declared::of(&it)));
    let declared = declared.during(reason)?;
    let keys = &xrd.spec.connection_secret_keys;
    let publication = Publication::of_composite(details, keys, &declared, (xr, report));
    let has_outlet =
        secret::address(xr).is_some() || (publisher.is_on() && Target::of(xr).is_some());
    let former = former_details(ctx, secrets, xr).await.during(reason)?;

    publisher.check_connection_secret(xr).await?;
    publish(ctx, context, subject, reason, |xr, at, live| {
        let mut publication = publication.clone();
        publication.carry(&former, &live.map(secret::details).unwrap_or_default());
        secret::of_composite(xr, at, live, &publication)
    })
    .await?;
    Box::pin(publisher.publish(subject, publication)).await?;
    if has_outlet {
        declared.record(&mut subject.status, details, report);
    }
    Ok(())
}

/// Stores what `decide` makes of the subject's Secret, and then deletes the one that it had before.
pub async fn publish(
    ctx: &ReconcileContext,
    context: &Context,
    subject: &mut Subject,
    reason: &'static str,
    decide: impl FnOnce(&Value, Address, Option<&Value>) -> Result<Value, secret::Error>,
) -> Result<(), Failure> {
    if let Some(at) = secret::address(subject.object()) {
        let secrets = &context.caches.secrets;
        let live = read(ctx, secrets, at).await.during(reason)?;
        let desired = decide(subject.object(), at, live.as_ref()).during(reason)?;
        write(ctx, secrets, subject, reason, live, &desired).await?;
    }
    retire(ctx, context, subject, reason).await
}

/// Makes the subject's Secret as `desired`. If that is news, the subject's status says when.
pub async fn write(
    ctx: &ReconcileContext,
    secrets: &Cache,
    subject: &mut Subject,
    reason: &'static str,
    live: Option<Value>,
    desired: &Value,
) -> Result<(), Failure> {
    if live.as_ref() == Some(desired) {
        return Ok(());
    }
    (ctx.writer().store(secrets, live, desired).await).during(reason)?;
    let message = format!(
        "Wrote the connection details to Secret {}",
        Key::of(desired)
    );
    ctx.inform(reason, message);
    subject.status.put(
        &["connectionDetails", "lastPublishedTime"],
        format!("{:.0}", Timestamp::now()),
    );
    Ok(())
}

/// Deletes the Secret that the subject no longer names, and records the one that it does.
///
/// A refusal, such as a Usage's, does not keep the subject from using its new Secret.
pub async fn retire(
    ctx: &ReconcileContext,
    context: &Context,
    subject: &mut Subject,
    reason: &'static str,
) -> Result<(), Failure> {
    let (owner, secrets) = (subject.object(), &context.caches.secrets);
    if let Some(former) = read_former(ctx, secrets, owner).await.during(reason)? {
        if secret::is_entry_of(&former, owner) {
            return Ok(());
        }
        subject.confirm(ctx).await.during(reason)?;
        let deletion = (ctx.writer()).delete(secrets, &former, Propagation::Background);
        if let Err(failure) = deletion.await.during(reason) {
            Publisher::new(ctx, context, reason).put_off(failure);
            return Ok(());
        }
        let cause = "spec.writeConnectionSecretToRef no longer names it";
        let object = format!("Secret {}", Key::of(&former));
        tell_of_deletion(ctx, subject, reason, &object, cause);
    }
    let owner = subject.object().clone();
    secret::record_address(&mut subject.status, &owner);
    Ok(())
}
