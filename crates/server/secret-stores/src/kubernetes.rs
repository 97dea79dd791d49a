//! Entries that are Secrets, and the way to those of another cluster.

use crossplane_api::secrets::CredentialsSource;
use crossplane_composition::store::{Entry, Place};
use crossplane_object::Unstructured;
use crossplane_runtime::{Key, Kind, Metrics, Reader, ReplicaWriter, connect, difference};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, DeleteParams, Preconditions};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use crate::{Error, Found};

pub fn key(place: &Place) -> Key {
    Key::namespaced(&place.scope, &place.name)
}

pub fn can_have(place: &Place) -> bool {
    kind().can_have(&key(place))
}

pub fn found(secret: Value) -> Found {
    Found {
        entry: Entry::of_secret(&secret),
        raw: secret,
    }
}

fn kind() -> Kind {
    Kind::namespaced::<Secret>()
}

pub struct Cluster(kube::Client);

impl Cluster {
    pub async fn new(
        kubeconfig: &str,
        source: CredentialsSource,
        metrics: &Metrics,
    ) -> Result<Self, Error> {
        // The parser's error can quote a key.
        let parsed = Kubeconfig::from_yaml(kubeconfig)
            .map_err(|_| Error::because("the kubeconfig is not YAML of a kubeconfig's form"))?;
        if let Some(objection) = objection(&parsed, source) {
            return Err(Error::because(objection));
        }
        let options = KubeConfigOptions::default();
        let config = kube::Config::from_custom_kubeconfig(parsed, &options).await;
        let config =
            config.map_err(|error| Error::Failed(format!("cannot use the kubeconfig: {error}")))?;
        connect(&config, metrics).map(Self).map_err(Error::of)
    }

    pub async fn read(&self, place: &Place) -> Result<Option<Found>, Error> {
        let reader = Reader::new(self.0.clone());
        Ok(reader.get(&kind(), &key(place)).await?.map(found))
    }

    pub async fn write(
        &self,
        place: &Place,
        live: Option<&Found>,
        entry: &Entry,
    ) -> Result<(), Error> {
        let (writer, live) = (ReplicaWriter::new(self.0.clone()), live.map(|it| &it.raw));
        let secret = entry.to_secret(place, live);
        match live {
            Some(live) => (writer.merge(&kind(), live, &difference(live, &secret))).await?,
            None => writer.create(&kind(), &secret).await?,
        };
        Ok(())
    }

    pub async fn delete(&self, place: &Place, live: &Found) -> Result<(), Error> {
        let read = |field| live.raw.text(&["metadata", field]).map(str::to_owned);
        let options = DeleteParams::default().preconditions(Preconditions {
            uid: read("uid"),
            resource_version: read("resourceVersion"),
        });
        let secrets = Api::<Secret>::namespaced(self.0.clone(), &place.scope);
        match secrets.delete(&place.name, &options).await {
            Ok(_) => Ok(()),
            // The next read tells what has become of it.
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {
                Err(Error::Outdated)
            }
            Err(kube::Error::Api(status)) => Err(Error::Failed(status.message)),
            Err(error) => Err(Error::of(error)),
        }
    }
}

/// Whoever can edit the Secret must not get to run programs as core, or to have core's own token sent
/// to a server of their choice.
fn objection(kubeconfig: &Kubeconfig, source: CredentialsSource) -> Option<&'static str> {
    let users = || (kubeconfig.auth_infos.iter()).filter_map(|it| it.auth_info.as_ref());
    let mut clusters = (kubeconfig.clusters.iter()).filter_map(|it| it.cluster.as_ref());
    let names_file = clusters.any(|it| it.certificate_authority.is_some())
        || users().any(|it| {
            it.token_file.is_some() || it.client_certificate.is_some() || it.client_key.is_some()
        });
    if users().any(|it| it.exec.is_some() || it.auth_provider.is_some()) {
        Some(
            "the kubeconfig has exec or auth-provider, which are never run; use a token or a client certificate",
        )
    } else if names_file && source == CredentialsSource::Secret {
        Some(
            "a kubeconfig in a Secret cannot name files; embed them, as `kubectl config view --flatten` does",
        )
    } else {
        None
    }
}
