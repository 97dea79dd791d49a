//! A cluster with a StoreConfig for each sort of store, and a look into each that bypasses core.

use std::ops::Deref;

use anyhow::{Result, ensure};
use crossplane_api::protocol::secret_store::Secret;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Rig, Role, Standalone, merged};
use crossplane_testkit::{Plugin, Vault, eventually};
use serde_json::{Map, Value, json};

use crate::support::{READY, authority, widget};

pub const OWNER: &str = "secret.crossplane.io/owner-uid";

/// The stores are `default`, `remote`, `plugin`, and Vault's `v1` and `v2`. The scope of each is `system`.
pub struct Stand {
    pub rig: Rig,
    pub vault: Vault,
    pub plugin: Plugin,
}

/// A spec that names an entry.
pub fn entry(store: &str, name: &str) -> Value {
    json!({"publishConnectionDetailsTo": {"name": name, "configRef": {"name": store}}})
}

pub async fn ready(cluster: &Cluster, object: &Value) -> Result<Ref> {
    let target = cluster.apply(object).await?;
    cluster.until_condition(&target, "Ready", READY).await?;
    Ok(target)
}

fn credential(key: &str) -> Value {
    json!({"source": "Secret", "secretRef": {"namespace": "system", "name": "credentials", "key": key}})
}

impl Stand {
    pub async fn start() -> Result<Self> {
        let rig = Rig::start().await?;
        let stand = Self {
            vault: Vault::start().await?,
            plugin: Plugin::start(&authority(&rig).await?).await?,
            rig,
        };
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "system"}});
        stand.apply(&namespace).await?;
        let credentials = json!({
            "token": stand.vault.token(json!({})).await?,
            "ca": stand.vault.authority(),
            // Core cannot tell that the other cluster is this one.
            "kubeconfig": std::fs::read_to_string(stand.rig.server().kubeconfig())?,
        });
        stand
            .store_secret("system/credentials", json!({}), credentials)
            .await?;

        let default = Ref::new("secrets.crossplane.io/v1alpha1", "StoreConfig", "default");
        assert_eq!(
            stand.get(&default).await?["spec"]["defaultScope"],
            "crossplane-system"
        );
        for (name, spec) in [
            ("default", json!({})),
            (
                "remote",
                json!({"kubernetes": {"auth": credential("kubeconfig")}}),
            ),
            ("plugin", stand.plugin.store_config()),
            ("v1", stand.vault_config("v1")),
            ("v2", stand.vault_config("v2")),
        ] {
            stand.configure(name, spec).await?;
        }
        Ok(stand)
    }

    pub async fn leader(&self) -> Result<Standalone> {
        let [roles, _] = Role::flags()?;
        let flags = [
            "--enable-external-secret-stores",
            "--poll-interval=1s",
            "--max-concurrent-reconciles=8",
            &roles,
        ];
        self.rig.leader(&flags).await
    }

    pub fn vault_config(&self, version: &str) -> Value {
        json!({"type": "Vault", "vault": {
            "server": self.vault.url(),
            "mountPath": version,
            "version": version,
            "caBundle": credential("ca"),
            "auth": {"method": "Token", "token": credential("token")},
        }})
    }

    pub async fn configure(&self, name: &str, spec: Value) -> Result<Ref> {
        let spec = merged(spec, &json!({"defaultScope": "system"}));
        let kind = json!({"apiVersion": "secrets.crossplane.io/v1alpha1", "kind": "StoreConfig"});
        self.apply(&merged(
            kind,
            &json!({"metadata": {"name": name}, "spec": spec}),
        ))
        .await
    }

    /// An API whose XRs pass on the password in the entry that `store` has under its own name.
    pub async fn platform(&self, name: &str, store: &str) -> Result<Platform> {
        let platform = Platform::new(name);
        let allowed = json!({"connectionSecretKeys": ["password", "made-up"]});
        platform.install_with(self, &allowed).await?;
        let source = json!({
            "base": {"spec": entry(store, store)},
            "connectionDetails": [{"fromConnectionSecretKey": "password"}, {"fromConnectionSecretKey": "made-up"}, {"name": "hidden", "value": "1"}],
            "readinessChecks": [{"type": "None"}],
        });
        let server = merged(widget(self, "server").await?, &source);
        let named = (store != "default").then(|| json!({ "name": store }));
        let spec = json!({"spec": {"publishConnectionDetailsWithStoreConfigRef": named}});
        self.apply(&merged(platform.composition("main", [server]), &spec))
            .await?;
        Ok(platform)
    }

    /// Publishes a password, as a provider or v1.20 would.
    pub async fn put(&self, store: &str, path: &str, password: &str, owner: &str) -> Result<()> {
        let (data, labels) = (json!({ "password": password }), json!({ OWNER: owner }));
        match store {
            "plugin" => self.plugin.put(Secret {
                scoped_name: path.to_owned(),
                metadata: [(OWNER.to_owned(), owner.to_owned())].into(),
                data: [("password".to_owned(), password.into())].into(),
            }),
            "v1" => {
                let fields = merged(data, &json!({ format!("metadata:{OWNER}"): owner }));
                self.vault.write(&format!("v1/{path}"), &fields).await?;
            }
            "v2" => {
                let (labels, data) = (
                    json!({ "custom_metadata": labels }),
                    json!({ "data": data }),
                );
                self.vault
                    .write(&format!("v2/metadata/{path}"), &labels)
                    .await?;
                self.vault.write(&format!("v2/data/{path}"), &data).await?;
            }
            _ => self.store_secret(path, labels, data).await?,
        }
        Ok(())
    }

    /// The `data` and `labels` of an entry, or null.
    pub async fn entry(&self, store: &str, path: &str) -> Result<Value> {
        let (data, labels) = match store {
            "plugin" => {
                let found = self.plugin.entry(path).unwrap_or_default();
                let text = |(key, value): (String, Vec<u8>)| {
                    (key, String::from_utf8_lossy(&value).into_owned())
                };
                (
                    found.data.into_iter().map(text).collect(),
                    json!(found.metadata),
                )
            }
            "v1" => {
                let found = self.vault.read(&format!("v1/{path}")).await?;
                let key = format!("metadata:{OWNER}");
                let labels = json!({ OWNER: found[&key] });
                (merged(found, &json!({ key: null })), labels)
            }
            "v2" => {
                let found = self.vault.read(&format!("v2/data/{path}")).await?;
                (
                    found["data"].clone(),
                    found["metadata"]["custom_metadata"].clone(),
                )
            }
            _ => {
                let found = self.find(&secret_at(path)).await?.unwrap_or_default();
                let keys = found["data"].as_object().into_iter().flat_map(Map::keys);
                let data = keys.map(|key| (key.clone(), found.secret(key))).collect();
                (data, found["metadata"]["labels"].clone())
            }
        };
        let is_present = labels[OWNER].is_string() || data["password"].is_string();
        Ok(json!(
            is_present.then(|| json!({"data": data, "labels": labels}))
        ))
    }

    pub async fn until_password(&self, store: &str, path: &str, password: &str) -> Result<Value> {
        eventually(&format!("{path} of {store} to have {password}"), || async {
            let found = self.entry(store, path).await?;
            ensure!(found["data"]["password"] == password, "it is {found}");
            Ok(found)
        })
        .await
    }

    pub async fn until_absent(&self, store: &str, path: &str) -> Result<()> {
        eventually(&format!("{path} of {store} to go"), || async {
            ensure!(self.entry(store, path).await?.is_null());
            Ok(())
        })
        .await
    }

    async fn store_secret(&self, path: &str, labels: Value, data: Value) -> Result<()> {
        let at = secret_at(path);
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": at.namespace, "name": at.name}});
        secret["metadata"]["labels"] = labels;
        secret["stringData"] = data;
        self.apply(&secret).await.map(drop)
    }
}

fn secret_at(path: &str) -> Ref {
    let (namespace, name) = path.split_once('/').unwrap_or_default();
    Ref::new("v1", "Secret", name).within(namespace)
}

impl Deref for Stand {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.rig
    }
}
