use anyhow::Context;
use crossplane_leader::Term;
use crossplane_testkit::{Fault, PATIENCE, PeerOptions, Request};
use futures::future::try_join_all;
use prometheus_client::encoding::text::encode;
use tokio::time::timeout;

use super::*;
use crate::ReplicaWriter;

/// How many requests with this method have failed without a response.
fn failures(registry: &Registry, method: &str) -> Result<u64> {
    let mut text = String::new();
    encode(&mut text, registry)?;
    let line = text
        .lines()
        .find(|it| it.contains("<error>") && it.contains(method));
    let count = line.and_then(|it| it.rsplit(' ').next()).unwrap_or("0");
    Ok(count.parse()?)
}

/// A creation that was carried out twice would fail the second time.
#[tokio::test]
#[ignore = "needs an API server"]
async fn no_request_fails_or_is_carried_out_twice_while_the_api_server_sends_goaways() -> Result<()>
{
    let bench = Bench::new().await?;
    let options = PeerOptions {
        args: vec!["--goaway-chance=0.02".into()],
        ..PeerOptions::default()
    };
    let server = ApiServer::shared().await?.peer(options).await?;
    let mut registry = Registry::default();
    let client = connect(server.config(), &Metrics::register(&mut registry))?;
    let writer = ReplicaWriter::new(Term::unelected().fence(client.clone()));
    // A cache's lists and watches are kube's own requests, as this one's are.
    let reader = kube::Api::<ConfigMap>::namespaced(client, &bench.namespace);
    let kind = Kind::namespaced::<ConfigMap>();

    let refused = || anyhow::Ok([failures(&registry, "POST")?, failures(&registry, "GET")?]);
    // The workers keep no step with each other, so some request is on its way when a GOAWAY leaves.
    let work = async |worker| {
        let mut round = 0;
        while refused()?.iter().any(|&count| count < 3) {
            let name = format!("{worker}-{round}");
            writer.create(&kind, &bench.config_map(&name, "1")).await?;
            reader.get(&name).await?;
            round += 1;
        }
        anyhow::Ok(())
    };
    let ended = timeout(PATIENCE, try_join_all((0..16).map(work))).await;
    ended.with_context(|| format!("refused so far: {:?}", refused()))??;
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_write_is_sent_again_after_a_429_but_not_after_its_connection_broke() -> Result<()> {
    let bench = Bench::new().await?;
    let writer = ReplicaWriter::new(bench.client.clone());
    let (kind, object) = (Kind::namespaced::<ConfigMap>(), bench.config_map("a", "1"));
    for (fault, is_sent_again) in [(Fault::Drop, false), (Fault::Refuse(429), true)] {
        bench.proxy.clear();
        let _fault = bench.proxy.inject_once(fault, Request::is_write);
        let outcome = writer.create(&kind, &object).await;
        assert_eq!(outcome.is_ok(), is_sent_again, "{outcome:?}");
        assert_eq!(bench.proxy.writes().len(), 1 + usize::from(is_sent_again));
    }
    Ok(())
}
