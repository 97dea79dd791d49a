//! The ConfigMaps in which replicas record the deletions that their webhooks refused.

use crossplane_admission::usage::attempt::Attempt;
use crossplane_api::names::labels;
use crossplane_runtime::{Cache, Caches, Error, Kind, View};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::Value;

#[derive(Clone)]
pub struct AttemptRecords {
    pub cache: Cache,
    pub namespace: String,
}

impl AttemptRecords {
    pub fn watch(caches: &Caches, namespace: String) -> Self {
        let kind = Kind::namespaced::<ConfigMap>().within(&namespace);
        Self {
            cache: caches.watch(&kind, View::Labelled(labels::DELETION_ATTEMPT_OF)),
            namespace,
        }
    }

    /// The records about the object with this UID and what each says, read live and oldest first.
    pub async fn about(&self, uid: &str) -> Result<(Vec<Value>, Vec<Attempt>), Error> {
        let mut listed = self.cache.list_indexed_live(uid).await?;
        listed.sort_by_key(|record| record.version());
        let mut found = Vec::new();
        for record in listed {
            let record = record.value()?;
            found.extend(Attempt::in_record(&record, &self.namespace).map(|it| (record, it)));
        }
        Ok(found.into_iter().unzip())
    }
}
