//! The few writes that need no term.

use serde_json::Value;

use crate::call::Call;
use crate::draft::Draft;
use crate::{Error, Key, Kind};

/// Writes that any replica may make: those of `core init`, dry runs, and the record of a refused deletion.
///
/// Several replicas use it at once, so it has only writes that are safe in a race, and it cannot
/// delete. Everything else goes through a term's [`Writer`](crate::Writer).
#[derive(Clone)]
pub struct ReplicaWriter {
    client: kube::Client,
}

impl ReplicaWriter {
    pub fn new(client: kube::Client) -> Self {
        Self { client }
    }

    /// Creates an object. If it exists, the error [is a conflict](Error::is_conflict).
    pub async fn create(&self, kind: &Kind, object: &Value) -> Result<Value, Error> {
        Call::create(kind, object)?.fetch(&self.client).await
    }

    /// Merges `patch` into the object that was read as `live`, unless that would change nothing.
    /// If the object has changed since, the error [is a conflict](Error::is_conflict).
    pub async fn merge(&self, kind: &Kind, live: &Value, patch: &Value) -> Result<Value, Error> {
        if crate::unchanged::by_merge(live, patch) {
            return Ok(live.clone());
        }
        Call::merge(kind, &Key::of(live), &Draft::pinned(patch, live))?
            .fetch(&self.client)
            .await
    }

    /// Merges `status` into that of the object that was read as `live`. If the object has changed
    /// since, the error [is a conflict](Error::is_conflict).
    pub async fn merge_status(
        &self,
        kind: &Kind,
        live: &Value,
        status: &Value,
    ) -> Result<(), Error> {
        let patch = serde_json::json!({ "status": status });
        Call::merge(kind, &Key::of(live), &Draft::pinned(&patch, live))?
            .of_status()
            .send(&self.client)
            .await
            .map(drop)
    }

    /// Has an object stored again as it is, in the version that its kind stores now.
    pub async fn rewrite(&self, kind: &Kind, key: &Key) -> Result<(), Error> {
        Call::merge(kind, key, &serde_json::json!({}))?
            .send(&self.client)
            .await
            .map(drop)
    }

    /// Asks whether the API server would create this object. Nothing is stored.
    pub async fn dry_run_create(&self, kind: &Kind, object: &Value) -> Result<(), Error> {
        Call::create(kind, object)?
            .with("dryRun", "All")
            .send(&self.client)
            .await
            .map(drop)
    }

    /// Asks whether the API server would replace an object with this one, which carries the
    /// `resourceVersion` that was read. Nothing is stored.
    pub async fn dry_run_replace(&self, kind: &Kind, object: &Value) -> Result<(), Error> {
        Call::replace(kind, &Key::of(object), object)?
            .with("dryRun", "All")
            .send(&self.client)
            .await
            .map(drop)
    }
}
