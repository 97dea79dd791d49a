//! Writes that are right even when several processes make them at once.

use std::time::Duration;

use crossplane_net::retry::{self, Retryable};
use crossplane_runtime::{Key, Kind, Reader, ReplicaWriter, difference};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::info;

use crate::init::Error;

/// Every lost race is another's progress, so a few attempts are enough for any number of racers.
const ATTEMPTS: usize = 10;
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(crate) struct Objects {
    pub reader: Reader,
    pub writer: ReplicaWriter,
}

impl Objects {
    pub fn new(client: kube::Client) -> Self {
        Self {
            reader: Reader::new(client.clone()),
            writer: ReplicaWriter::new(client),
        }
    }

    /// Makes an object what `decide` asks for, and returns it as it is stored.
    ///
    /// `decide` is shown a missing object as one with nothing but its name.
    pub async fn create_or_update<K: Serialize + DeserializeOwned>(
        &self,
        kind: &Kind,
        key: &Key,
        decide: impl Fn(&K) -> Result<Option<K>, Error>,
    ) -> Result<K, Error> {
        let attempt = || async {
            let live: Option<Value> = self.reader.get(kind, key).await?;
            let present = K::deserialize(live.as_ref().unwrap_or(&named(kind, key, json!({}))))?;
            let Some(wanted) = decide(&present)? else {
                return Ok(present);
            };
            let wanted = serde_json::to_value(wanted)?;
            let stored = match &live {
                Some(live) => {
                    let patch = difference(&serde_json::to_value(present)?, &wanted);
                    self.writer.merge(kind, live, &patch).await?
                }
                None => self.writer.create(kind, &wanted).await?,
            };
            if live.is_none_or(|live| version(&live) != version(&stored)) {
                info!(%kind, name = %key, "Stored");
            }
            Ok(K::deserialize(stored)?)
        };
        attempt
            .retry(retry::jittered(ATTEMPTS, LONGEST_PAUSE))
            .when(|error| matches!(error, Error::Cluster(error) if error.is_conflict()))
            .await
    }

    /// Reads an object that must exist.
    pub async fn require<K: DeserializeOwned>(&self, kind: Kind, key: Key) -> Result<K, Error> {
        let found = self.reader.get(&kind, &key).await?;
        found.ok_or(Error::Missing(kind, key))
    }

    /// Creates a cluster-scoped object with these fields, unless there is one of its name.
    pub async fn create_if_absent(
        &self,
        kind: &Kind,
        name: &str,
        fields: Value,
    ) -> Result<(), Error> {
        let key = Key::cluster(name);
        let object = named(kind, &key, fields);
        let create = |present: &Value| Ok(version(present).is_null().then(|| object.clone()));
        self.create_or_update(kind, &key, create).await.map(drop)
    }
}

fn named(kind: &Kind, key: &Key, mut fields: Value) -> Value {
    fields["apiVersion"] = kind.api_version().into();
    fields["kind"] = kind.name().into();
    fields["metadata"] = json!({"name": key.name(), "namespace": key.namespace()});
    fields
}

fn version(object: &Value) -> &Value {
    &object["metadata"]["resourceVersion"]
}
