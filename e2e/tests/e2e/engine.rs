//! The engine's two stores, held to the same answers. Previews and the engine's own tests run on
//! the one in memory, and are worth only as much as it agrees with an API server.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use crossplane_api::protocol::function::{RunFunctionRequest, RunFunctionResponse};
use crossplane_composition::pipeline::Run;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Role, merged, shared};
use crossplane_engine::memory::{self, Catalogue, Empty, MemoryStore, MemorySubject};
use crossplane_engine::{
    Call, Engine, Event, Functions, LeaderState, NoSecretStores, Observer, Options, Overlap,
    StoreError, composite,
};
use crossplane_object::Reference;
use crossplane_testkit::eventually;
use crossplane_testkit::function::{RequestExt, ResponseExt};
use futures::future::BoxFuture;
use serde_json::{Value, json};

use crate::pipelines::config_maps;

/// The function on both sides. The XR's value says which ConfigMaps it wants.
fn function(request: &RunFunctionRequest) -> RunFunctionResponse {
    let xr = request.composite();
    let mut response = config_maps(
        request,
        &xr.text("/spec/value").split(' ').collect::<Vec<_>>(),
    );
    let note = xr["spec"].get("note");
    let status = note.map_or(json!({}), |note| json!({"note": note}));
    response.composite().resource = Some((&json!({"status": status})).into());
    response
        .composite()
        .connection_details
        .insert("port".into(), "5432".into());
    response
}

struct InMemory {
    store: MemoryStore<Empty>,
    xr: Reference,
}

impl Functions for InMemory {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        let ended = call
            .steps
            .iter()
            .try_for_each(|step| run.take(step, function(&run.request(step))));
        Box::pin(async { ended.map_err(|it| StoreError::unavailable(it.to_string())) })
    }
}

impl Observer for InMemory {
    fn observe(&self, _: Event<'_>) {}
}

impl InMemory {
    async fn patch_composite(&self, patch: &Value) -> Result<()> {
        let live = self
            .store
            .read(&self.xr)
            .await?
            .context("the XR has gone")?;
        self.store
            .put(merged(Value::clone(&live), patch), Some(&live));
        Ok(())
    }

    /// Reconciles the XR until nothing changes, and gives what a user would then see.
    async fn settle(&self) -> Result<Value> {
        let shape = self
            .store
            .shape(&self.xr.api_version, &self.xr.kind)
            .await?
            .context("it is not served")?;
        let options = Options {
            status_schema: shape.status_schema,
            ..Options::default()
        };
        let engine = Engine {
            store: &self.store,
            functions: self,
            secret_stores: &NoSecretStores,
            observer: self,
            leader_state: &LeaderState::default(),
            overlap: &Overlap::default(),
            options,
        };
        for _ in 0..10 {
            let xr = self
                .store
                .read(&self.xr)
                .await?
                .context("the XR has gone")?;
            let mut subject = MemorySubject::from(Arc::clone(&xr));
            let result = Box::pin(composite::reconcile(&engine, &mut subject)).await;
            if memory::finish(&mut subject, result.as_ref().err(), options) {
                self.store.save_status(&subject).await?;
            }
            if self.store.take_changed().is_empty() {
                let objects = self.store.written().into_iter().filter_map(|it| it.object);
                return Ok(seen(&xr, objects.map(Arc::unwrap_or_clone)));
            }
        }
        anyhow::bail!("the XR in memory does not come to rest")
    }
}

/// An XR and those of the objects that it controls, without times, versions and the API server's own words.
fn seen(xr: &Value, objects: impl IntoIterator<Item = Value>) -> Value {
    let metadata = |object: &Value| {
        [
            "name",
            "namespace",
            "labels",
            "annotations",
            "ownerReferences",
            "finalizers",
        ]
        .map(|it| object["metadata"][it].clone())
    };
    let own = objects
        .into_iter()
        .filter(|it| it["metadata"]["ownerReferences"][0]["uid"] == xr["metadata"]["uid"]);
    let own = own.map(|it| {
        (
            Reference::to(&it).to_string(),
            json!([metadata(&it), it["data"], it["type"]]),
        )
    });
    let (status, state) = (&xr["status"], &xr["status"]["crossplane"]);
    let pending = xr.items("/status/crossplane/pendingResources").iter();
    json!({
        "metadata": metadata(xr),
        "spec": xr["spec"],
        "conditions": (["Synced", "Ready", "Responsive"].map(|it| xr.state(it))),
        "caughtUp": status["observedGeneration"] == xr["metadata"]["generation"],
        "note": status["note"],
        "unready": state["unreadyResources"],
        "pending": pending.map(|it| merged(it.clone(), &json!({"reason": null}))).collect::<Vec<_>>(),
        "resources": own.collect::<BTreeMap<_, _>>(),
    })
}

async fn seen_in(cluster: &Cluster, xr: &Ref) -> Result<Value> {
    let objects = [
        cluster.list("v1", "ConfigMap").await?,
        cluster.list("v1", "Secret").await?,
    ];
    Ok(seen(&cluster.get(xr).await?, objects.concat()))
}

#[tokio::test]
async fn the_store_in_memory_and_an_api_server_come_to_the_same_objects() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("twins"));
    let role = Role::new("twins", |request| Ok(function(request)));
    let map = |name| platform.config_map(name);
    let with_patch = |name, patch: Value| {
        let patches = [map(name).items("/patches"), &[patch]].concat();
        merged(map(name), &json!({"patches": patches}))
    };
    let waiting = with_patch(
        "waiting",
        json!({"fromFieldPath": "spec.note", "toFieldPath": "data.note", "policy": {"fromFieldPath": "Required"}}),
    );
    let reporting = with_patch(
        "a",
        json!({"type": "ToCompositeFieldPath", "fromFieldPath": "data.value", "toFieldPath": "status.note"}),
    );
    let no_label = json!([{"type": "string", "string": {"fmt": "%s is no label"}}]);
    let invalid = with_patch(
        "invalid",
        json!({"fromFieldPath": "kind", "toFieldPath": "metadata.labels.a", "transforms": no_label}),
    );
    let templates = |all: &[Value]| Some(platform.composition("main", all.to_vec()));

    let mut catalogue = Catalogue::default();
    catalogue.add(&Arc::new(
        cluster.get(&platform.install(&cluster).await?).await?,
    ))?;
    let secret = json!({"name": "details", "namespace": "twins"});
    let spec = json!({"value": "a", "compositionRef": {"name": "twins-main"}, "writeConnectionSecretToRef": secret});
    let created = cluster
        .create(&platform.composite("shop", spec), "fieldManager=test")
        .await?;
    let (xr, twin) = (
        Ref::of(&created)?,
        InMemory {
            xr: Reference::to(&created),
            store: MemoryStore::new(Empty, catalogue),
        },
    );
    twin.store.put(created, None);

    for (step, composition, edit) in [
        ("no Composition", None, json!({})),
        (
            "a resource waits",
            templates(&[map("a"), map("b"), waiting.clone()]),
            json!({}),
        ),
        ("its field comes", None, json!({"note": "here"})),
        (
            "an error holds a deletion",
            templates(&[map("a"), waiting, invalid]),
            json!({}),
        ),
        ("two are dropped", templates(&[reporting]), json!({})),
        (
            "a pipeline takes over",
            Some(platform.pipeline("main", [role.step()])),
            json!({}),
        ),
        (
            "it adds a resource, and drops a status field",
            None,
            json!({"value": "a c", "note": null}),
        ),
        (
            "it drops a resource",
            None,
            json!({"value": "c", "note": "again"}),
        ),
        (
            "the Secret moves",
            None,
            json!({"writeConnectionSecretToRef": {"name": "moved"}}),
        ),
    ] {
        if let Some(composition) = composition {
            let stored = Arc::new(cluster.apply_now(&composition).await?);
            twin.store
                .edit_catalogue(|it| anyhow::Ok(it.add(&stored).map(|()| it.revise(&stored))??))?;
        }
        cluster.patch(&xr, json!({"spec": edit})).await?;
        twin.patch_composite(&json!({"spec": edit})).await?;
        let expected = twin.settle().await?;
        eventually(step, async || {
            let found = seen_in(&cluster, &xr).await?;
            ensure!(
                found == expected,
                "in memory: {expected}\nin the cluster: {found}"
            );
            Ok(())
        })
        .await?;
    }
    Ok(())
}
