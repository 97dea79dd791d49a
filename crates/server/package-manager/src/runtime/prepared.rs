//! What one reconcile has read and written of a runtime so far.

use crossplane_packages::runtime::{Runtime, certificates, is_covered};
use crossplane_reconcile::to_json;
use crossplane_runtime::{Cache, During, Failure, ReconcileContext};
use serde_json::Value;

use crate::ownership::OwnerConflicts;
use crate::reasons::SYNC;
use crate::shared::Shared;

/// A runtime whose Service and Secrets are in place, as its package's objects need them to be.
pub struct PreparedRuntime<'a> {
    pub(super) shared: &'a Shared,
    pub(super) ctx: &'a ReconcileContext,
    pub(super) conflicts: OwnerConflicts<'a>,
    pub(super) runtime: Runtime<'a>,
    pub(super) deployment: Option<Value>,
    pub(super) service: Value,
    pub(super) server_secret: Value,
    pub(super) client_secret: Value,
}

impl PreparedRuntime<'_> {
    pub(super) fn mark(&self) -> Option<String> {
        certificates::mark([&self.server_secret, &self.client_secret])
    }

    pub(super) async fn read(&self, cache: &Cache, name: &str) -> Result<Option<Value>, Failure> {
        to_json(
            self.ctx
                .read(cache, &self.shared.settings.namespaced_key(name))
                .await,
        )
        .during(SYNC)
    }

    pub(super) async fn merge(
        &self,
        cache: &Cache,
        live: Option<Value>,
        wanted: &Value,
    ) -> Result<Value, Failure> {
        match live {
            Some(live) if is_covered(&live, wanted) => Ok(live),
            Some(live) => self
                .ctx
                .writer()
                .merge(cache, live, wanted)
                .await
                .during(SYNC),
            None => self.ctx.writer().create(cache, wanted).await.during(SYNC),
        }
    }
}
