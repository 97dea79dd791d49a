//! Nothing in a store is lost to another owner, an outage, or a new leader.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Ref, Standalone, shared};
use crossplane_testkit::eventually;
use crossplane_testkit::function::Status;
use serde_json::json;

use super::stand::{OWNER, Stand, entry, ready};
use crate::support::{READY, SYNCED, ready_composite, set_paused, until_failed, until_reconciled};

#[tokio::test]
async fn entries_survive_other_owners_outages_and_restores() -> Result<()> {
    let stand = Stand::start().await?;
    let leader = stand.leader().await?;
    let platform = stand.platform("harm", "default").await?;
    stand
        .put("default", "system/default", "hunter2", "provider")
        .await?;
    Box::pin(what_is_right_is_not_written(&stand, &platform, &leader)).await?;
    Box::pin(the_entries_of_others_stay(&stand, &platform)).await?;
    Box::pin(no_connection_secret_replaces_an_entry(&stand, &platform)).await?;
    Box::pin(an_old_store_that_becomes_the_new_takes_no_key(
        &stand, &platform,
    ))
    .await?;
    Box::pin(orphans_are_adopted(&stand, &platform)).await?;
    tokio::try_join!(
        Box::pin(a_sealed_vault_loses_nothing(&stand)),
        Box::pin(a_plugin_in_trouble_holds_up_no_other(&stand, &platform)),
    )?;
    assert!(!leader.process.stderr().contains("hunter2"));
    Ok(())
}

/// The XR and its entry are there before core first looks, as after a takeover.
async fn what_is_right_is_not_written(
    stand: &Stand,
    platform: &Platform,
    leader: &Standalone,
) -> Result<()> {
    let plugin_writes = stand.plugin.writes();
    for store in ["default", "plugin", "v2"] {
        let mut composite = platform.composite(&format!("old-{store}"), entry(store, "old"));
        composite["metadata"]["annotations"] = json!({"crossplane.io/paused": "true"});
        let composite = stand.apply(&composite).await?;
        let stored = stand.get(&composite).await?;
        stand
            .put(store, "system/old", "hunter2", stored.uid())
            .await?;
        set_paused(stand, &composite, false).await?;
        let taken = stand.until_condition(&composite, "Ready", READY).await?;
        assert!(taken["status"]["connectionDetails"]["lastPublishedTime"].is_null());
    }
    assert!(leader.writes().iter().all(|it| it.resource() != "secrets"));
    assert_eq!(stand.plugin.writes(), plugin_writes);
    assert_eq!(
        stand.vault.read("v2/metadata/system/old").await?["current_version"],
        1
    );

    let until_polled = async || {
        let controller = "composite/xapps.harm.example.org";
        let before = leader.endpoints.metrics().await?.reconciles(controller);
        eventually("the stores to be read again", || async {
            ensure!(leader.endpoints.metrics().await?.reconciles(controller) >= before + 4.0);
            Ok(())
        })
        .await
    };
    until_polled().await?;
    leader.proxy.clear();
    until_polled().await?;
    let writes = leader.writes();
    let written: Vec<_> = writes.iter().map(|it| it.uri.to_string()).collect();
    assert_eq!(written, [""; 0]);
    assert_eq!(stand.plugin.writes(), plugin_writes);
    Ok(())
}

async fn no_connection_secret_replaces_an_entry(stand: &Stand, platform: &Platform) -> Result<()> {
    stand
        .put("default", "harm/taken", "theirs", "elsewhere")
        .await?;
    let secret =
        |name| json!({"writeConnectionSecretToRef": {"namespace": "system", "name": name}});
    let composite = platform.composite("writer", secret("old"));
    let before = stand.entry("default", "system/old").await?;
    let composite = stand.apply(&composite).await?;
    until_failed(
        stand,
        &composite,
        &["system/old is held by XApp old-default"],
    )
    .await?;
    assert_eq!(stand.entry("default", "system/old").await?, before);

    stand
        .patch(&composite, json!({"spec": secret("free")}))
        .await?;
    let spec = json!({
        "resourceRef": {"apiVersion": platform.api_version(), "kind": "XApp", "name": "writer"},
        "writeConnectionSecretToRef": {"name": "taken"},
    });
    let claim = stand.apply(&platform.claim("writer", spec)).await?;
    crate::claims::offer(stand, &composite, &claim).await?;
    until_failed(stand, &claim, &["harm/taken is held by UID"]).await?;
    let kept = stand.entry("default", "harm/taken").await?;
    assert_eq!(kept["data"], json!({"password": "theirs"}));

    let token =
        json!({"name": "token", "metadata": {"type": "kubernetes.io/service-account-token"}});
    let spec = json!({"writeConnectionSecretToRef": null, "publishConnectionDetailsTo": token});
    stand.patch(&claim, json!({ "spec": spec })).await?;
    until_failed(stand, &claim, &["ServiceAccount's token"])
        .await
        .map(drop)
}

/// The old entry cannot be deleted until its StoreConfig is mended, by pointing it at the new store.
async fn an_old_store_that_becomes_the_new_takes_no_key(
    stand: &Stand,
    platform: &Platform,
) -> Result<()> {
    stand.configure("lapsed", stand.vault_config("v1")).await?;
    let mover = ready(
        stand,
        &platform.composite("mover", entry("lapsed", "moved")),
    )
    .await?;
    stand.configure("lapsed", json!({"type": "Plugin"})).await?;
    until_failed(stand, &mover, &["needs spec.plugin"]).await?;
    stand
        .patch(&mover, json!({"spec": entry("v2", "moved")}))
        .await?;
    stand
        .until_password("v2", "system/moved", "hunter2")
        .await?;
    let data = json!({"password": "hunter2", "made-up": "once"});
    (stand.vault)
        .write("v2/data/system/moved", &json!({ "data": data }))
        .await?;

    stand.configure("lapsed", stand.vault_config("v2")).await?;
    let only = json!([{"store": "v2", "scope": "system", "name": "moved"}]);
    let trail = "/status/connectionDetails/publishedTo";
    stand.until_field(&mover, trail, only).await?;
    assert_eq!(stand.entry("v2", "system/moved").await?["data"], data);
    Ok(())
}

async fn the_entries_of_others_stay(stand: &Stand, platform: &Platform) -> Result<()> {
    stand
        .put("v1", "system/theirs", "theirs", "elsewhere")
        .await?;
    for (store, name, words) in [
        ("plugin", "old", "is held by XApp old-plugin"),
        ("default", "credentials", "is somebody else's"),
        ("v1", "theirs", "is held by UID \"elsewhere\""),
        ("v2", "../other", "between slashes"),
        ("none", "old", "does not exist"),
    ] {
        let path = format!("system/{}", name.trim_start_matches("../"));
        let before = stand.entry(store, &path).await?;
        let intruder = platform.composite(&format!("intruder-{store}"), entry(store, name));
        let intruder = stand.apply(&intruder).await?;
        until_failed(
            stand,
            &intruder,
            &[words, &format!("StoreConfig {store:?}")],
        )
        .await?;
        stand.delete(&intruder).await?;
        stand.until_gone(&intruder).await?;
        assert_eq!(stand.entry(store, &path).await?, before);
    }
    Ok(())
}

/// Restored objects have new UIDs, and their entries the old.
async fn orphans_are_adopted(stand: &Stand, platform: &Platform) -> Result<()> {
    let restore = async |store: &str| {
        stand
            .put(store, "system/old-uid", "hunter2", "old-uid")
            .await?;
        let restored = platform.composite(&format!("restored-{store}"), entry(store, "old-uid"));
        stand.apply(&restored).await
    };
    let (here, outside) = (restore("default").await?, restore("v2").await?);
    until_failed(stand, &outside, &["adopt-orphans=true"]).await?;
    let config = Ref::new("secrets.crossplane.io/v1alpha1", "StoreConfig", "v2");
    let consent = json!({"annotations": {"secret.crossplane.io/adopt-orphans": "true"}});
    stand.patch(&config, json!({ "metadata": consent })).await?;
    for (store, composite) in [("default", here), ("v2", outside)] {
        let composite = stand.until_condition(&composite, "Ready", READY).await?;
        let adopted = stand
            .until_password(store, "system/old-uid", "hunter2")
            .await?;
        assert_eq!(adopted["labels"][OWNER], composite.uid());
    }
    let rival = stand
        .apply(&platform.composite("rival", entry("v2", "old")))
        .await?;
    until_failed(stand, &rival, &["is held by XApp old-v2"])
        .await
        .map(drop)
}

async fn a_sealed_vault_loses_nothing(stand: &Stand) -> Result<()> {
    let platform = stand.platform("sealed", "v1").await?;
    stand.put("v1", "system/v1", "hunter2", "provider").await?;
    let reader = ready(
        stand,
        &platform.composite("reader", entry("default", "read")),
    )
    .await?;
    let leaver = ready(stand, &platform.composite("leaver", entry("v2", "left"))).await?;

    stand.vault.seal().await?;
    stand.delete(&leaver).await?;
    until_failed(stand, &reader, &["StoreConfig \"v1\"", "Vault is sealed"]).await?;
    let held = until_failed(stand, &leaver, &["StoreConfig \"v2\"", "Vault is sealed"]).await?;
    assert_eq!(held.state("Ready"), "False/Deleting");
    assert_eq!(
        stand.entry("default", "system/read").await?["data"]["password"],
        "hunter2"
    );

    stand.vault.unseal().await?;
    stand.until_gone(&leaver).await?;
    assert!(stand.entry("v2", "system/left").await?.is_null());
    until_reconciled(stand, &reader, SYNCED).await.map(drop)
}

/// The plugin has more XRs than the controller has workers.
async fn a_plugin_in_trouble_holds_up_no_other(stand: &Stand, platform: &Platform) -> Result<()> {
    let create = async |name: &str| {
        stand
            .apply(&platform.composite(name, entry("plugin", name)))
            .await
    };
    stand
        .plugin
        .refuse_writes(Some(Status::permission_denied("not today")));
    let refused = create("refused").await?;
    until_failed(stand, &refused, &["StoreConfig \"plugin\"", "not today"]).await?;
    stand.plugin.refuse_writes(None);

    stand.plugin.hang(true);
    for number in 0..10 {
        create(&format!("waiting-{number}")).await?;
    }
    ready(
        stand,
        &platform.composite("other", entry("default", "other")),
    )
    .await?;
    eventually("an XR to name the silence", || async {
        let all = stand.list(&platform.api_version(), "XApp").await?;
        ensure!(all.iter().any(|it| {
            it.message("Synced")
                .contains("\"plugin\": the store did not answer")
        }));
        Ok(())
    })
    .await
}

#[tokio::test]
async fn without_the_flag_an_entry_is_warned_about() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("stores-off"));
    let composite = ready_composite(&cluster, &platform, &["disk"]).await?;
    cluster
        .patch(&composite, json!({"spec": entry("vault", "access")}))
        .await?;
    let words = ["--enable-external-secret-stores", "\"vault\""];
    cluster.until_warning(&composite, &words).await?;
    cluster.delete(&composite).await?;
    cluster.until_gone(&composite).await
}
