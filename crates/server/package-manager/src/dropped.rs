//! Deletes the webhooks and the parents of Operations that a package's new version no longer has.

use crossplane_object::Unstructured;
use crossplane_packages::establish::{Installer, withdrawn};
use crossplane_reconcile::{CoreCaches, delete_and_log, to_json};
use crossplane_runtime::{During, Failure, Key, ReconcileContext, Subject};
use serde_json::Value;

use crate::reasons::SYNC;

/// The subject is an active revision, whose status lists all that its package has now.
pub async fn delete(
    caches: &CoreCaches,
    ctx: &ReconcileContext,
    subject: &Subject,
    revisions: &[Value],
) -> Result<(), Failure> {
    let installer = Installer(subject.object());
    let present = subject.status.items(&["objectRefs"]);
    for entry in withdrawn(subject.object(), revisions, present) {
        let cache = (caches.all_of(entry.api_version(), entry.kind()).await).during(SYNC)?;
        let key = Key::cluster(entry.text(&["name"]).unwrap_or_default());
        let live = to_json(ctx.read(&cache, &key).await).during(SYNC)?;
        if let Some(live) = live.filter(|it| installer.is_abandoned(it, revisions)) {
            let confirmed = subject.confirm(ctx).await.during(SYNC)?;
            let (kind, name) = (subject.object().kind(), subject.object().name());
            let cause = format!("the package of {kind} {name} no longer has it");
            match delete_and_log(ctx, &confirmed, &cache, &live, &cause)
                .await
                .during(SYNC)
            {
                // A Usage may refuse it, which is no reason to keep the new version from running.
                Err(Failure::Error { reason, message }) => ctx.warn(reason, message),
                outcome => outcome?,
            }
        }
    }
    Ok(())
}
