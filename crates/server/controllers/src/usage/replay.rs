//! Carries out a deletion that was refused while its object was in use.

use crossplane_admission::usage::attempt::{Policy, Replay, has_let_go};
use crossplane_admission::usage::{Identity, Usage};
use crossplane_object::{OWNERS, Unstructured};
use crossplane_runtime::{Cache, During, Error, Failure, Propagation, ReconcileContext, describe};
use serde_json::Value;

use super::{Protector, outline};

const REPLAY: &str = "ReplayDeletion";

/// A policy or a lack of rights answers with these. It would do so again, and hold the Usage for ever.
const FINAL_REFUSALS: [u16; 4] = [400, 403, 405, 422];

impl Protector {
    /// Returns whether `used`, which has just lost its label, has been deleted.
    pub(super) async fn replay(
        &self,
        ctx: &ReconcileContext,
        usage: &Usage,
        cache: &Cache,
        used: &Value,
    ) -> Result<bool, Failure> {
        // Without the label no deletion is refused, so these are all that there will be.
        let recorded = self.protection.attempts.about(used.uid()).await;
        let (_, attempts) = recorded.during(REPLAY)?;
        let object = Identity::of(used);
        let (policy, cause) = match usage.replay(used, &attempts) {
            Replay::Never => return Ok(false),
            Replay::Now(policy) => (policy, "its deletion was asked for while it was in use"),
            Replay::IfOwnersGone(policy) if self.have_owners_gone(used).await.during(REPLAY)? => {
                (policy, "its owners were deleted while it was in use")
            }
            Replay::IfOwnersGone(_) => {
                let message = format!(
                    "Did not delete {object}, since nothing shows that its refused deletion is still wanted; delete it again if it is"
                );
                ctx.inform(REPLAY, message);
                return Ok(false);
            }
        };
        let propagation = match policy {
            Policy::Background => Propagation::Background,
            Policy::Foreground => Propagation::Foreground,
            Policy::Orphan => Propagation::Orphan,
        };
        match ctx.writer().delete(cache, used, propagation).await {
            Err(error) if FINAL_REFUSALS.iter().any(|code| error.has_code(*code)) => {
                ctx.warn(REPLAY, describe(&error));
                return Ok(false);
            }
            outcome => outcome.during(REPLAY)?,
        }
        let controller = used.controller().map(|it| {
            let name = it.text(&["name"]).unwrap_or_default();
            format!("{} {name}", it.kind())
        });
        tracing::info!(resource = %object, owner = controller, cause, "Replayed a deletion");
        let of = controller.map(|it| format!(" of {it}")).unwrap_or_default();
        ctx.record_deletion(REPLAY, format!("Deleted {object}{of}: {cause}"));
        Ok(true)
    }

    /// Whether it has owners, and none wants it any more. A namesake counts, since it may adopt it.
    async fn have_owners_gone(&self, used: &Value) -> Result<bool, Error> {
        let owners = used.items(OWNERS);
        for owner in owners {
            let name = owner.text(&["name"]).unwrap_or_default();
            let place = self.locate((owner.api_version(), owner.kind()), used.namespace(), name);
            let Some((cache, key)) = place.await? else {
                return Ok(false);
            };
            match outline(cache.read_live(&key).await) {
                Ok(owner) if has_let_go(owner.as_ref()) => {}
                Err(error) if !error.has_code(403) => return Err(error),
                Ok(_) | Err(_) => return Ok(false),
            }
        }
        Ok(!owners.is_empty())
    }
}
