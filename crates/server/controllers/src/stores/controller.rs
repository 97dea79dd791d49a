//! The controller of StoreConfigs.

use std::sync::Arc;

use crossplane_reconcile::controller;
use crossplane_runtime::{Failure, Key, Next, ReconcileContext, Reconciler, Running, Subject};

use super::open::OpenStores;
use crate::context::Context;

const OPEN: &str = "OpenSecretStore";

/// Keeps every store open, so that the token of one that nobody uses yet is renewed too.
pub fn start(context: &Arc<Context>, stores: &Arc<OpenStores>) -> Running {
    let opener = Opener {
        context: Arc::clone(context),
        stores: Arc::clone(stores),
    };
    let spec = controller("secrets/storeconfig", &stores.configs);
    context.driver.start(spec, opener)
}

struct Opener {
    context: Arc<Context>,
    stores: Arc<OpenStores>,
}

impl Reconciler for Opener {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let key = Key::of(subject.object());
        match self
            .stores
            .open(ctx, &self.context.caches, key.name())
            .await
        {
            Ok(_) => Ok(Next::OnChange),
            Err(error) => Err(Failure::of(OPEN, &error)),
        }
    }

    /// A StoreConfig has no status, so the warning is all.
    fn report_failure(&self, _subject: &mut Subject, _message: &str) {}

    fn forget(&self, key: &Key) {
        self.stores.stores.close(key.name());
    }
}
