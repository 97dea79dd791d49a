use k8s_openapi::api::core::v1::{ResourceQuota, Secret};
use kube::api::{Patch, PatchParams};

use super::*;
use crate::{Confirmed, Propagation, describe, unchanged};

/// A ConfigMap with a random few of its maps' keys, its set's members and its keyed list's items.
fn variant(bench: &Bench, random: &mut fastrand::Rng) -> Value {
    let mut object = bench.config_map("subject", "1");
    if random.bool() {
        object["data"]["extra"] = random.u8(0..2).to_string().into();
    }
    if random.bool() {
        object["metadata"]["finalizers"] = json!([format!("example.org/{}", random.u8(0..2))]);
    }
    if random.u8(0..4) == 0 {
        object["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "v1", "kind": "X", "name": "x", "uid": "x"}]);
    }
    object
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_write_is_skipped_only_if_a_dry_run_changes_nothing() -> Result<()> {
    let bench = Bench::new().await?;
    let mut random = fastrand::Rng::with_seed(1);
    let mut skipped = [0, 0];
    for _ in 0..150 {
        let (first, manager) = (
            variant(&bench, &mut random),
            ["ours", "ours", "theirs"][random.usize(..3)],
        );
        let live = bench
            .other
            .patch(
                "subject",
                &PatchParams::apply(manager).force(),
                &Patch::Apply(&first),
            )
            .await?;
        let desired = if random.bool() {
            first
        } else {
            variant(&bench, &mut random)
        };

        let verdicts = [
            (
                unchanged::by_apply(&json!(live), "ours", &desired),
                PatchParams::apply("ours").force(),
                Patch::Apply(&desired),
            ),
            (
                unchanged::by_merge(&json!(live), &desired),
                PatchParams::default(),
                Patch::Merge(&desired),
            ),
        ];
        for (count, (is_unchanged, parameters, patch)) in skipped.iter_mut().zip(verdicts) {
            if is_unchanged {
                assert_eq!(
                    bench
                        .other
                        .patch("subject", &parameters.dry_run(), &patch)
                        .await?,
                    live,
                    "{patch:?}"
                );
                *count += 1;
            }
        }
    }
    assert!(skipped.iter().all(|&count| count > 20), "{skipped:?}");
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_value_that_the_server_rewrites_is_sent_once() -> Result<()> {
    let bench = Bench::new().await?;
    let (cache, writer) = (
        bench.cache(&Kind::namespaced::<ResourceQuota>(), View::Whole),
        bench.writer(),
    );
    caches::until_holding(&cache, &[]).await?;
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": bench.namespace, "name": "quota"}, "spec": {"hard": {"cpu": "1000m"}}});
    let stored = writer.create(&cache, &quota).await?;
    assert_eq!(stored["spec"]["hard"]["cpu"], "1");
    writer.merge(&cache, stored, &quota).await?;
    assert_eq!(bench.proxy.writes().len(), 1);
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn no_write_lands_on_an_object_that_has_changed_since_it_was_read() -> Result<()> {
    let bench = Bench::new().await?;
    let (cache, writer, ours) = (
        bench.config_maps(),
        bench.writer(),
        bench.config_map("x", "ours"),
    );
    let read = writer
        .create(&cache, &bench.config_map("x", "first"))
        .await?;
    bench.put("x", "theirs").await?;

    for outcome in [
        writer.create(&cache, &ours).await.map(drop),
        writer.merge(&cache, read.clone(), &ours).await.map(drop),
        writer.replace(&cache, read.clone(), &ours).await.map(drop),
        writer
            .apply(&cache, Some(read.clone()), "ours", &ours)
            .await
            .map(drop),
        writer.apply(&cache, None, "ours", &ours).await.map(drop),
        writer
            .delete(&Confirmed(()), &cache, &read, Propagation::Background)
            .await,
    ] {
        assert!(
            outcome.as_ref().is_err_and(crate::Error::is_conflict),
            "{outcome:?}"
        );
    }
    assert_eq!(
        json!(bench.other.get("x").await?)["data"]["value"],
        "theirs"
    );

    // Nor does an update bring back what has been deleted.
    bench.remove("x").await?;
    assert!(
        writer
            .apply(&cache, Some(read), "ours", &ours)
            .await
            .is_err()
    );
    assert!(bench.other.get_opt("x").await?.is_none());
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_error_about_a_secret_does_not_quote_it() -> Result<()> {
    let bench = Bench::new().await?;
    let (cache, writer) = (
        bench.cache(&Kind::namespaced::<Secret>(), View::OnDemand),
        bench.writer(),
    );
    let secret = json!({"metadata": {"namespace": bench.namespace, "name": "secret"}, "stringData": {"password": "hunter2"}});
    let stored = writer.create(&cache, &secret).await?;
    let refusal = writer
        .merge(&cache, stored, &json!({"data": {"port": 5432}}))
        .await
        .unwrap_err();
    let told = format!("{} {refusal:?}", describe(&refusal));
    assert!(
        !told.contains("hunter2") && !told.contains("aHVudGVyMg"),
        "{told}"
    );
    Ok(())
}
