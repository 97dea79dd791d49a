//! A gRPC server that speaks for a store.

use std::time::Duration;

use crossplane_api::protocol::Message;
use crossplane_api::protocol::secret_store::{
    Applied, ConfigReference, Deleted, Secret, {self as wire},
};
use crossplane_api::secrets::PluginStore;
use crossplane_composition::store::Entry;
use crossplane_net::grpc::{
    CallOptions, Channel, Delivery, Endpoint, Error as CallError, Identify, Network,
};
use serde_json::Value;
use tonic::Code;

use crate::credentials::lacks;
use crate::error::LIMIT;
use crate::{Error, Found};

const GET: &str = "/ess.proto.v1alpha1.ExternalSecretStorePluginService/GetSecret";
const APPLY: &str = "/ess.proto.v1alpha1.ExternalSecretStorePluginService/ApplySecret";
const DELETE: &str = "/ess.proto.v1alpha1.ExternalSecretStorePluginService/DeleteKeys";

const OPTIONS: CallOptions = CallOptions {
    delivery: Delivery::Once,
    // The channel must be the first to give up, since it then drops the connection.
    timeout: LIMIT.saturating_sub(Duration::from_millis(250)),
    // gRPC's usual limit.
    largest_response: 4 << 20,
};

pub struct Plugin {
    channel: Channel,
    config: ConfigReference,
}

impl Plugin {
    pub fn new(store: &PluginStore, identify: &Identify) -> Result<Self, Error> {
        let endpoint = store.endpoint.as_ref().ok_or(lacks("plugin.endpoint"))?;
        let endpoint = Endpoint::parse(endpoint).map_err(Error::of)?;
        let config = store.config_ref.clone().unwrap_or_default();
        Ok(Self {
            channel: Channel::new(endpoint, Network::new(identify.clone())),
            config: ConfigReference {
                api_version: config.api_version,
                kind: config.kind,
                name: config.name,
            },
        })
    }

    pub async fn read(&self, path: String) -> Result<Option<Found>, Error> {
        let answer: wire::Found = match self.call(GET, named(path)).await {
            Err(CallError::Status(Code::NotFound, _)) => return Ok(None),
            outcome => outcome.map_err(explained)?,
        };
        let secret = answer.secret;
        let secret = secret.filter(|it| !it.data.is_empty() || !it.metadata.is_empty());
        Ok(secret.map(|it| Found {
            entry: Entry::new(it.data, it.metadata),
            raw: Value::Null,
        }))
    }

    pub async fn write(
        &self,
        path: String,
        live: Option<&Found>,
        entry: &Entry,
    ) -> Result<(), Error> {
        let secret = Secret {
            scoped_name: path.clone(),
            metadata: entry.labels.clone(),
            data: entry.data.clone(),
        };
        self.call::<Applied>(APPLY, secret)
            .await
            .map_err(explained)?;
        if live.is_none_or(|it| it.dropped_by(entry).next().is_none()) {
            return Ok(());
        }
        // Some plugins replace an entry, and others add to it.
        let stored = self.read(path.clone()).await?;
        let left = stored.iter().flat_map(|it| it.dropped_by(entry));
        let secret = Secret {
            data: left.map(|key| (key.clone(), Vec::new())).collect(),
            ..named(path)
        };
        // A request without keys would delete the whole entry.
        if !secret.data.is_empty() {
            self.call::<Deleted>(DELETE, secret)
                .await
                .map_err(explained)?;
        }
        Ok(())
    }

    pub async fn delete(&self, path: String) -> Result<(), Error> {
        let outcome = self.call::<Deleted>(DELETE, named(path)).await;
        outcome.map(drop).map_err(explained)
    }

    async fn call<A: Message + Default + 'static>(
        &self,
        method: &'static str,
        secret: Secret,
    ) -> Result<A, CallError> {
        let request = wire::Request {
            config: Some(self.config.clone()),
            secret: Some(secret),
        };
        self.channel.call(method, &request, OPTIONS).await
    }
}

fn named(scoped_name: String) -> Secret {
    Secret {
        scoped_name,
        ..Secret::default()
    }
}

fn explained(error: CallError) -> Error {
    match error {
        CallError::Timeout(_) => Error::Silent,
        CallError::Unreachable { endpoint, cause } => {
            Error::Failed(format!("the plugin at {endpoint} is unreachable: {cause}"))
        }
        CallError::Status(code, message) => {
            Error::Failed(format!("the plugin answered {code:?}: {message}"))
        }
        CallError::TooLarge { .. } => Error::of(error),
    }
}
