//! Connection details reach external secret stores, follow a change, and go with their owner.

mod harm;
mod stand;

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Ref, Role};
use crossplane_testkit::eventually;
use crossplane_testkit::function::{RequestExt, ResponseExt};
use futures::future::try_join_all;
use serde_json::json;

use self::stand::{OWNER, Stand, entry, ready};

/// Each part has an API of its own. They share the servers, whose start is what takes time.
#[tokio::test]
async fn every_store_publishes_follows_and_unpublishes() -> Result<()> {
    let stand = Stand::start().await?;
    let _leader = stand.leader().await?;
    let stores = ["default", "remote", "plugin", "v1", "v2"];
    try_join_all(stores.map(|store| Box::pin(life_cycle(&stand, store)))).await?;
    tokio::try_join!(
        Box::pin(functions_see_what_was_published(&stand)),
        Box::pin(one_secret_can_be_both(&stand)),
        Box::pin(an_entry_moves_with_its_name_and_store(&stand)),
    )?;
    Ok(())
}

/// A provider's entry reaches the XR's, and that the claim's.
async fn life_cycle(stand: &Stand, store: &str) -> Result<()> {
    let platform = stand.platform(&format!("life-{store}"), store).await?;
    let (source, copy) = (format!("system/{store}"), format!("life-{store}/access"));
    stand.put(store, &source, "first", "provider").await?;
    let claim = platform.claim("shop", entry(store, "access"));
    let claim = ready(stand, &claim).await?;
    let composite = stand.composite_of(&claim).await?;
    let own = format!("system/{}", stand.get(&composite).await?.uid());

    for (path, owner) in [(&own, &composite), (&copy, &claim)] {
        let found = stand.until_password(store, path, "first").await?;
        assert_eq!(found["labels"][OWNER], stand.get(owner).await?.uid());
        assert_eq!(found["data"], json!({"password": "first"}), "{store}");
    }
    stand.put(store, &source, "second", "provider").await?;
    stand.until_password(store, &copy, "second").await?;

    let xrd = Ref::of(&platform.xrd())?;
    for (keys, data) in [
        (
            json!(["password", "hidden"]),
            json!({"password": "second", "hidden": "1"}),
        ),
        (json!(["password"]), json!({"password": "second"})),
    ] {
        stand
            .patch(&xrd, json!({"spec": {"connectionSecretKeys": keys}}))
            .await?;
        eventually(
            &format!("the entries in {store} to have {keys}"),
            || async {
                for path in [&own, &copy] {
                    ensure!(stand.entry(store, path).await?["data"] == data, "{path}");
                }
                Ok(())
            },
        )
        .await?;
    }

    stand.delete(&claim).await?;
    for (path, owner) in [(&own, &composite), (&copy, &claim)] {
        stand.until_gone(owner).await?;
        assert!(stand.entry(store, path).await?.is_null(), "{store} {path}");
    }
    stand
        .until_password(store, &source, "second")
        .await
        .map(drop)
}

/// The function makes up a password unless it is shown its last.
async fn functions_see_what_was_published(stand: &Stand) -> Result<()> {
    let platform = stand.platform("piped", "v2").await?;
    let role = Role::new("stored-password", |request| {
        let observed = request.observed.clone().unwrap_or_default();
        let mut details = observed.composite.unwrap_or_default().connection_details;
        let made_up = fastrand::u64(..).to_string();
        details.entry("made-up".into()).or_insert(made_up.into());
        let resources = observed.resources.into_values();
        details.extend(resources.flat_map(|it| it.connection_details));
        let server = json!({"apiVersion": "provider.example.org/v1", "kind": "Widget", "spec": entry("v1", "piped")});
        let mut response = request.reply().wanting("server", &server);
        response.composite().connection_details = details;
        Ok(response)
    });
    stand
        .apply(&platform.pipeline("steps", [role.step()]))
        .await?;
    let mut spec = entry("v2", "piped");
    spec["compositionRef"] = json!({"name": "piped-steps"});
    let composite = ready(stand, &platform.composite("shop", spec)).await?;
    stand.put("v1", "system/piped", "first", "provider").await?;
    let before = stand.until_password("v2", "system/piped", "first").await?;

    let moved = json!({"spec": entry("plugin", "piped")});
    stand.patch(&composite, moved).await?;
    let after = stand
        .until_password("plugin", "system/piped", "first")
        .await?;
    assert!(before["data"]["made-up"].is_string());
    assert_eq!(after["data"], before["data"]);
    stand.until_absent("v2", "system/piped").await
}

/// With v1.20's defaults, an XR's entry is the Secret that it writes anyway.
async fn one_secret_can_be_both(stand: &Stand) -> Result<()> {
    let platform = stand.platform("both", "default").await?;
    let mut spec = entry("default", "both");
    spec["writeConnectionSecretToRef"] = json!({"namespace": "system", "name": "both"});
    let composite = ready(stand, &platform.composite("shop", spec)).await?;
    let secret = Ref::new("v1", "Secret", "both").within("system");
    let before = stand.get(&secret).await?;
    assert!(before["metadata"]["labels"].is_null());

    let moved = json!({"spec": entry("default", "apart")});
    stand.patch(&composite, moved).await?;
    let only = json!([{"store": "default", "scope": "system", "name": "apart"}]);
    let trail = "/status/connectionDetails/publishedTo";
    stand.until_field(&composite, trail, only).await?;
    assert_eq!(stand.get(&secret).await?, before);
    Ok(())
}

async fn an_entry_moves_with_its_name_and_store(stand: &Stand) -> Result<()> {
    let platform = stand.platform("moving", "v2").await?;
    stand.put("v2", "system/v2", "second", "provider").await?;
    let claim = ready(stand, &platform.claim("shop", entry("v1", "old"))).await?;
    stand
        .patch(&claim, json!({"spec": entry("v2", "new")}))
        .await?;
    stand.until_password("v2", "moving/new", "second").await?;
    stand.until_absent("v1", "moving/old").await?;

    // A second StoreConfig for the same engine has the same entry, which must stay as it is.
    let before = stand.vault.read("v2/metadata/moving/new").await?;
    stand.configure("alias", stand.vault_config("v2")).await?;
    stand
        .patch(&claim, json!({"spec": entry("alias", "new")}))
        .await?;
    let only = json!([{"store": "alias", "scope": "moving", "name": "new"}]);
    let trail = "/status/connectionDetails/publishedTo";
    stand.until_field(&claim, trail, only).await?;
    assert_eq!(stand.vault.read("v2/metadata/moving/new").await?, before);

    let unnamed = json!({"spec": {"publishConnectionDetailsTo": null}});
    stand.patch(&claim, unnamed).await?;
    stand.until_absent("v2", "moving/new").await
}
