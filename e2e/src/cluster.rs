//! A client that does with unstructured objects what a user does with kubectl.

mod waits;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use crossplane_testkit::eventually;
use http::Method;
use http::header::CONTENT_TYPE;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{ObjectExt, Ref};

/// The field manager of every write that a test makes.
pub const FIELD_MANAGER: &str = "e2e";

/// An administrator's access to an API server. It belongs to the runtime that connected it.
#[derive(Clone)]
pub struct Cluster {
    client: kube::Client,
    resources: Arc<Mutex<HashMap<(String, String), Resource>>>,
}

#[derive(Clone)]
struct Resource {
    plural: String,
    namespaced: bool,
}

/// The status code with which the API server refused a request, if that is what went wrong.
pub fn status_code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    }
}

/// Reads the documents of a YAML stream.
pub fn parse_yaml(yaml: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! { strict_booleans: true };
    Ok(serde_saphyr::from_multiple_with_options(yaml, options)?)
}

impl Cluster {
    /// Connects with a kubeconfig file.
    pub async fn connect(kubeconfig: &Path) -> Result<Self> {
        Self::connect_with(kubeconfig, &[]).await
    }

    /// Like [`Self::connect`], with more headers on each request.
    pub async fn connect_with(kubeconfig: &Path, headers: &[(&str, &str)]) -> Result<Self> {
        let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        // kube would send even loopback traffic to the environment's proxy.
        config.proxy_url = None;
        // A retry would hide a failed admission call.
        config.default_retry = false;
        for (name, value) in headers {
            config.headers.push((name.parse()?, value.parse()?));
        }
        Ok(Self {
            client: config.try_into()?,
            resources: Arc::default(),
        })
    }

    pub fn client(&self) -> &kube::Client {
        &self.client
    }

    /// Applies an object, server-side and by force. It waits for the kind to be served.
    pub async fn apply(&self, object: &Value) -> Result<Ref> {
        let target = Ref::of(object)?;
        eventually(&format!("the API of {target}"), || async {
            match self.apply_now(object).await {
                Err(error) if status_code(&error) == Some(404) => Err(error),
                outcome => Ok(outcome),
            }
        })
        .await??;
        Ok(target)
    }

    /// Applies an object with one try, and returns what was stored.
    pub async fn apply_now(&self, object: &Value) -> Result<Value> {
        let path = format!(
            "{}?fieldManager={FIELD_MANAGER}&force=true",
            self.path(&Ref::of(object)?).await?
        );
        self.send(
            Method::PATCH,
            &path,
            Some(("application/apply-patch+yaml", object)),
        )
        .await
    }

    /// Creates an object, with these query parameters.
    pub async fn create(&self, object: &Value, query: &str) -> Result<Value> {
        let path = self.path(&Ref::of(object)?).await?;
        let (collection, _name) = path.rsplit_once('/').unwrap_or_default();
        self.send(
            Method::POST,
            &format!("{collection}?{query}"),
            Some(("application/json", object)),
        )
        .await
    }

    /// Applies each document of a YAML stream, in order.
    pub async fn apply_yaml(&self, yaml: &str) -> Result<Vec<Ref>> {
        let mut applied = Vec::new();
        for object in parse_yaml(yaml)? {
            applied.push(self.apply(&object).await?);
        }
        Ok(applied)
    }

    /// Sends a merge patch, and returns what was stored.
    pub async fn patch(&self, target: &Ref, patch: Value) -> Result<Value> {
        self.patch_as(FIELD_MANAGER, target, patch).await
    }

    /// Sends a merge patch under another field manager.
    pub async fn patch_as(&self, manager: &str, target: &Ref, patch: Value) -> Result<Value> {
        let url = format!("{}?fieldManager={manager}", self.path(target).await?);
        self.send(
            Method::PATCH,
            &url,
            Some(("application/merge-patch+json", &patch)),
        )
        .await
    }

    /// Asks whether a merge patch would be accepted. Nothing is stored.
    pub async fn dry_run(&self, target: &Ref, patch: Value) -> Result<Value> {
        let url = format!("{}?dryRun=All", self.path(target).await?);
        self.send(
            Method::PATCH,
            &url,
            Some(("application/merge-patch+json", &patch)),
        )
        .await
    }

    /// Merges `status` into an object's status, as its controller would.
    pub async fn patch_status(&self, target: &Ref, status: Value) -> Result<Value> {
        let url = format!(
            "{}/status?fieldManager={FIELD_MANAGER}",
            self.path(target).await?
        );
        let patch = json!({ "status": status });
        self.send(
            Method::PATCH,
            &url,
            Some(("application/merge-patch+json", &patch)),
        )
        .await
    }

    /// Begins to delete an object.
    pub async fn delete(&self, target: &Ref) -> Result<Value> {
        self.delete_with(target, &json!({})).await
    }

    /// Tells the guards that an object may be deleted though it is in use, or takes that back.
    pub async fn let_go(&self, target: &Ref, is_let_go: bool) -> Result<Value> {
        let annotations = json!({"crossplane.io/allow-deletion": is_let_go.then_some("true")});
        self.patch(target, json!({"metadata": {"annotations": annotations}}))
            .await
    }

    /// Begins to delete an object that a guard would keep.
    pub async fn delete_in_use(&self, target: &Ref) -> Result<Value> {
        self.let_go(target, true).await?;
        self.delete(target).await
    }

    /// Begins to delete an object, with these `DeleteOptions`.
    pub async fn delete_with(&self, target: &Ref, options: &Value) -> Result<Value> {
        self.send(
            Method::DELETE,
            &self.path(target).await?,
            Some(("application/json", options)),
        )
        .await
    }

    /// Reads an object that must exist.
    pub async fn get(&self, target: &Ref) -> Result<Value> {
        self.send(Method::GET, &self.path(target).await?, None)
            .await
    }

    /// Reads an object, if it and its kind exist.
    pub async fn find(&self, target: &Ref) -> Result<Option<Value>> {
        unless_missing(self.get(target).await)
    }

    /// All objects of a kind, in all namespaces. A kind that is not served has none.
    pub async fn list(&self, api_version: &str, kind: &str) -> Result<Vec<Value>> {
        let list = async {
            let resource = self.resource(api_version, kind).await?;
            self.send(
                Method::GET,
                &format!("{}/{}", root(api_version), resource.plural),
                None,
            )
            .await
        };
        let mut objects = unless_missing(list.await)?
            .unwrap_or_default()
            .items("/items")
            .to_vec();
        for object in &mut objects {
            object["apiVersion"] = api_version.into();
            object["kind"] = kind.into();
        }
        Ok(objects)
    }

    /// The identity in the Lease, unless it is free.
    pub async fn lease_holder(&self) -> Result<Option<String>> {
        let lease = self.find(&Ref::lease()).await?.unwrap_or_default();
        let holder = lease.text("/spec/holderIdentity");
        Ok((!holder.is_empty()).then(|| holder.to_owned()))
    }

    /// The process id with which the identity in the Lease ends.
    pub async fn leader_pid(&self) -> Result<u32> {
        let holder = self
            .lease_holder()
            .await?
            .context("nobody holds the Lease")?;
        let pid = holder
            .rsplit_once('_')
            .and_then(|(_, pid)| pid.parse().ok());
        pid.with_context(|| format!("{holder} holds the Lease"))
    }

    pub(crate) async fn path(&self, target: &Ref) -> Result<String> {
        let Resource { plural, namespaced } =
            self.resource(&target.api_version, &target.kind).await?;
        let (root, name) = (root(&target.api_version), &target.name);
        Ok(if namespaced {
            let namespace = target.namespace.as_deref().unwrap_or("default");
            format!("{root}/namespaces/{namespace}/{plural}/{name}")
        } else {
            format!("{root}/{plural}/{name}")
        })
    }

    /// Fails with a 404 until the kind is served.
    async fn resource(&self, api_version: &str, kind: &str) -> Result<Resource> {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(resource) = self.resources.lock().get(&key) {
            return Ok(resource.clone());
        }
        let discovered = self.send(Method::GET, &root(api_version), None).await?;
        let mut served = discovered.items("/resources").iter();
        let Some(entry) =
            served.find(|entry| entry["kind"] == kind && !entry.text("/name").contains('/'))
        else {
            let status =
                kube::core::Status::failure(&format!("{api_version} has no {kind}"), "NotFound");
            bail!(kube::Error::Api(status.with_code(404).boxed()));
        };
        let resource = Resource {
            plural: entry.text("/name").to_owned(),
            namespaced: entry["namespaced"] == true,
        };
        self.resources.lock().insert(key, resource.clone());
        Ok(resource)
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value> {
        let request = http::Request::builder().method(&method).uri(path);
        let request = match body {
            Some((media_type, body)) => request
                .header(CONTENT_TYPE, media_type)
                .body(serde_json::to_vec(body)?),
            None => request.body(Vec::new()),
        };
        self.client
            .request(request?)
            .await
            .with_context(|| format!("{method} {path}"))
    }
}

fn root(api_version: &str) -> String {
    match api_version {
        "v1" => "/api/v1".to_owned(),
        _ => format!("/apis/{api_version}"),
    }
}

fn unless_missing(outcome: Result<Value>) -> Result<Option<Value>> {
    match outcome {
        Err(error) if status_code(&error) == Some(404) => Ok(None),
        outcome => outcome.map(Some),
    }
}
