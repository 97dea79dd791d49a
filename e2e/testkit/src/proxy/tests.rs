use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, Stream, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams, WatchEvent, WatchParams};
use kube::{Api, ResourceExt};

use crate::{ApiServer, Fault, Proxy, Request, eventually};

struct Bench {
    proxy: Proxy,
    direct: Api<ConfigMap>,
    proxied: Api<ConfigMap>,
}

async fn bench() -> Result<Bench> {
    let server = ApiServer::shared().await?;
    let (proxy, namespace) = (
        Proxy::start(server.config()).await?,
        server.namespace().await?,
    );
    Ok(Bench {
        direct: Api::namespaced(server.client()?, &namespace),
        proxied: Api::namespaced(proxy.client()?, &namespace),
        proxy,
    })
}

async fn create(api: &Api<ConfigMap>, name: &str) -> kube::Result<ConfigMap> {
    let metadata = ObjectMeta {
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    };
    api.create(
        &PostParams::default(),
        &ConfigMap {
            metadata,
            ..ConfigMap::default()
        },
    )
    .await
}

async fn next(
    events: &mut (impl Stream<Item = kube::Result<WatchEvent<ConfigMap>>> + Unpin),
) -> Result<String> {
    loop {
        match events.try_next().await?.context("the watch has ended")? {
            WatchEvent::Added(object) => return Ok(object.name_any()),
            WatchEvent::Error(status) => return Ok(status.code.to_string()),
            _ => {}
        }
    }
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_held_request_arrives_after_its_sender_has_gone_and_a_held_answer_after_its_effect()
-> Result<()> {
    let Bench {
        proxy,
        direct,
        proxied,
    } = bench().await?;
    for (fault, name) in [(Fault::Hold, "request"), (Fault::HoldAnswer, "answer")] {
        let held = proxy.inject(fault, Request::is_write);
        let request = tokio::select! {
            answer = create(&proxied, name) => panic!("{answer:?}"),
            request = held.struck() => request?,
        };
        assert_eq!(request.resource(), "configmaps");
        assert_eq!(request.json()["metadata"]["name"], name);
        assert_eq!(
            direct.get_opt(name).await?.is_some(),
            fault == Fault::HoldAnswer
        );
        held.lift();
        eventually("the write", || async {
            ensure!(request.status() == Some(201));
            Ok(direct.get(name).await?)
        })
        .await?;
    }
    assert_eq!(proxy.writes().len(), 2);
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_dropped_or_refused_request_has_no_effect() -> Result<()> {
    let Bench { proxy, proxied, .. } = bench().await?;
    let _dropped = proxy.inject_once(Fault::Drop, Request::is_write);
    let _refused = proxy.inject_once(Fault::Refuse(403), Request::is_write);
    assert!(
        matches!(create(&proxied, "a").await, Err(kube::Error::Api(status)) if status.code == 403)
    );
    assert!(matches!(
        create(&proxied, "a").await,
        Err(kube::Error::Service(_) | kube::Error::HyperError(_))
    ));
    create(&proxied, "a").await?;
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn faults_reach_a_watch_that_is_already_open() -> Result<()> {
    let Bench {
        proxy,
        direct,
        proxied,
    } = bench().await?;
    let params = WatchParams::default();
    let mut silenced = pin!(proxied.watch(&params, "0").await?);
    create(&direct, "first").await?;
    assert_eq!(next(&mut silenced).await?, "first");
    let silence = proxy.inject_once(Fault::Silence, Request::is_watch);
    silence.struck().await?;
    silence.lift();
    let mut events = pin!(proxied.watch(&params, "0").await?);

    assert_eq!(next(&mut events).await?, "first");
    let (delay, started) = (Duration::from_millis(300), Instant::now());
    let _late = proxy.inject(Fault::DelayAnswer(delay), Request::is_watch);
    create(&direct, "late").await?;
    assert_eq!(next(&mut events).await?, "late");
    assert!(started.elapsed() >= delay);

    let _expired = proxy.inject(Fault::Refuse(410), Request::is_watch);
    assert_eq!(next(&mut events).await?, "410");
    assert!(next(&mut silenced).now_or_never().is_none());
    Ok(())
}
