use anyhow::ensure;
use crossplane_testkit::{Fault, Request, eventually};

use super::*;
use crate::Health;

pub async fn until_holding(cache: &Cache, expected: &[&str]) -> Result<()> {
    eventually(&format!("the cache to hold {expected:?}"), || async {
        let mut names: Vec<_> = cache
            .held()
            .iter()
            .map(|object| object.key().name().to_owned())
            .collect();
        names.sort();
        ensure!(
            names == expected && cache.health() == Health::Watching,
            "it holds {names:?}"
        );
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_silent_watch_is_reopened() -> Result<()> {
    let bench = Bench::new().await?;
    let silence = bench.proxy.inject_once(Fault::Silence, Request::is_watch);
    let cache = bench.config_maps();
    silence.struck().await?;
    bench.put("unheard", "1").await?;
    until_holding(&cache, &["unheard"]).await?;

    let silence = bench.proxy.inject(Fault::Silence, Request::is_watch);
    bench.remove("unheard").await?;
    silence.struck().await?;
    silence.lift();
    until_holding(&cache, &[]).await
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_expired_watch_leads_to_a_fresh_list() -> Result<()> {
    let bench = Bench::new().await?;
    bench.put("old", "1").await?;
    let cache = bench.config_maps();
    until_holding(&cache, &["old"]).await?;

    let expired = bench.proxy.inject(Fault::Refuse(410), Request::is_watch);
    expired.struck().await?;
    bench.remove("old").await?;
    bench.put("new", "1").await?;
    eventually("a list to bring the news", || async {
        ensure!(matches!(cache.held().as_slice(), [only] if only.key().name() == "new"));
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_watch_that_is_cut_short_is_resumed_but_not_after_an_outage() -> Result<()> {
    let bench = Bench::new().await?;
    let caches = Caches::new(Reader::new(bench.client.clone()), Duration::from_mins(4));
    let view = View::Labelled(bench.namespace.clone().leak());
    let cache = caches.watch(&Kind::namespaced::<ConfigMap>(), view);
    let is_list = |it: &Request| it.resource() == "configmaps" && !it.is_watch();
    // Ends the open watch, and says whether a list has followed.
    let cut = async || {
        until_holding(&cache, &[]).await?;
        bench.proxy.clear();
        let fault = bench.proxy.inject_once(Fault::Drop, Request::is_watch);
        fault.struck().await?;
        bench.put("news", "1").await?;
        until_holding(&cache, &["news"]).await?;
        bench.remove("news").await?;
        anyhow::Ok(bench.proxy.requests().iter().any(is_list))
    };
    // A cut that meets a watch before it has been answered counts as an outage.
    eventually("a watch to be resumed", || async {
        ensure!(!cut().await?);
        Ok(())
    })
    .await?;

    let _outage = bench.proxy.inject(Fault::Drop, |_| true);
    eventually("a list to be tried", || async {
        ensure!(bench.proxy.requests().iter().any(is_list));
        Ok(())
    })
    .await
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn churn_leaves_nothing_behind() -> Result<()> {
    let bench = Bench::new().await?;
    let cache = bench.config_maps();
    until_holding(&cache, &[]).await?;
    for number in 0..100 {
        let name = format!("churn-{number}");
        bench.put(&name, &name).await?;
        cache.read_live(&bench.key(&name)).await?;
        bench.remove(&name).await?;
        cache.read_live(&bench.key(&name)).await?;
    }
    bench.put("last", "1").await?;
    until_holding(&cache, &["last"]).await?;
    // The object, and its entry in the index.
    assert_eq!(cache.store().size(), 2);
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn requests_get_through_beside_more_watches_than_a_connection_carries() -> Result<()> {
    let client = connect(
        ApiServer::shared().await?.config(),
        &Metrics::register(&mut Registry::default()),
    )?;
    let kind = Kind::namespaced::<k8s_openapi::api::core::v1::LimitRange>();
    let open = |_| {
        Caches::new(Reader::new(client.clone()), Duration::from_mins(4)).watch(&kind, View::Whole)
    };
    let caches: Vec<_> = (0..250).map(open).collect();
    for cache in &caches {
        until_holding(cache, &[]).await?;
    }
    assert!(
        caches[0]
            .read_live(&Key::namespaced("default", "absent"))
            .await?
            .is_none()
    );
    Ok(())
}

/// The API server goes on pruning by the old schema for a second, on the watches that were open.
#[tokio::test]
#[ignore = "needs an API server"]
async fn a_field_that_a_crd_has_just_gained_is_neither_erased_nor_missed() -> Result<()> {
    use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
    use kube::api::{Patch, PatchParams};

    let bench = Bench::new().await?;
    let crds = kube::Api::<CustomResourceDefinition>::all(bench.client.clone());
    let define = async |fields: Value| {
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": fields}});
        let name = "things.growing.example.org";
        let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": {
            "group": "growing.example.org", "scope": "Cluster", "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        }});
        (crds.patch(name, &PatchParams::apply("test"), &Patch::Apply(crd))).await
    };
    define(json!({"old": {"type": "string"}})).await?;
    let kind = Kind::new(
        "growing.example.org",
        "v1",
        "Thing",
        "things",
        crate::Scope::Cluster,
    );
    let caches = Caches::new(Reader::new(bench.client.clone()), Duration::from_mins(4));
    let cache = caches.watch(&kind, View::Whole);
    until_holding(&cache, &[]).await?;

    define(json!({"old": {"type": "string"}, "new": {"type": "string"}})).await?;
    let things =
        kube::Api::<kube::api::DynamicObject>::all_with(bench.client.clone(), kind.resource());
    let thing = Patch::Apply(
        json!({"apiVersion": kind.api_version(), "kind": "Thing", "metadata": {"name": "thing"}, "new": "precious"}),
    );
    let create = || async {
        Ok(things
            .patch("thing", &PatchParams::apply("test"), &thing)
            .await?)
    };
    let mut pruned = json!(eventually("the field to be known", create).await?);
    until_holding(&cache, &["thing"]).await?;
    eventually("the cache to have the field", || async {
        ensure!(cache.held()[0].value()?["new"] == "precious");
        Ok(())
    })
    .await?;

    json_patch::merge(&mut pruned, &json!({"new": null}));
    let mut edited = pruned.clone();
    edited["old"] = "edited".into();
    let stored = bench.writer().replace(&cache, pruned, &edited).await?;
    assert_eq!([&stored["old"], &stored["new"]], ["edited", "precious"]);
    Ok(())
}
