//! The crate against a real API server.

mod caches;
mod costs;
mod driver;
mod resending;
mod writes;

use std::time::Duration;

use anyhow::Result;
use crossplane_testkit::{ApiServer, Proxy};
use k8s_openapi::api::core::v1::ConfigMap;
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use crate::cache::Origin;
use crate::{Cache, Caches, Key, Kind, Metrics, Reader, View, Writer, connect};

/// A namespace, a client behind a proxy, and another that goes around it.
struct Bench {
    namespace: String,
    proxy: Proxy,
    client: kube::Client,
    other: kube::Api<ConfigMap>,
    metrics: Metrics,
}

impl Bench {
    async fn new() -> Result<Self> {
        let server = ApiServer::shared().await?;
        let (namespace, proxy) = (
            server.namespace().await?,
            Proxy::start(server.config()).await?,
        );
        let metrics = Metrics::register(&mut Registry::default());
        Ok(Self {
            other: kube::Api::namespaced(server.client()?, &namespace),
            client: connect(proxy.config(), &metrics)?,
            namespace,
            proxy,
            metrics,
        })
    }

    fn cache(&self, kind: &Kind, view: View) -> Cache {
        Caches::new(Reader::new(self.client.clone()), Duration::from_secs(1)).watch(kind, view)
    }

    /// A cache of this bench's own ConfigMaps.
    fn config_maps(&self) -> Cache {
        self.cache(
            &Kind::namespaced::<ConfigMap>(),
            View::Labelled(self.namespace.clone().leak()),
        )
    }

    fn writer(&self) -> Writer {
        Writer::new(
            self.client.clone(),
            Origin {
                controller: u64::MAX,
                key: self.key("writer"),
            },
        )
    }

    fn key(&self, name: &str) -> Key {
        Key::namespaced(&self.namespace, name)
    }

    fn config_map(&self, name: &str, value: &str) -> Value {
        let metadata =
            json!({"namespace": self.namespace, "name": name, "labels": {&self.namespace: value}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}})
    }

    /// Writes a ConfigMap as somebody else.
    async fn put(&self, name: &str, value: &str) -> Result<()> {
        let apply = kube::api::Patch::Apply(self.config_map(name, value));
        self.other
            .patch(
                name,
                &kube::api::PatchParams::apply("other").force(),
                &apply,
            )
            .await?;
        Ok(())
    }

    async fn remove(&self, name: &str) -> Result<()> {
        self.other
            .delete(name, &kube::api::DeleteParams::default())
            .await?;
        Ok(())
    }
}
