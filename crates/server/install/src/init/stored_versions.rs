//! Moving the objects of core kinds out of versions that earlier releases stored them in.

use std::time::Duration;

use crossplane_runtime::{Key, Kind, Scope, describe};
use futures::future::join_all;
use serde_json::{Value, json};
use tracing::{info, warn};

use crate::init::{Error, Objects, crds};

/// How long any API server may go on storing what a CRD said before. Kubernetes allows the same before
/// it calls a CRD established. An object that was written sooner would stay in the old version.
const PROPAGATION: Duration = Duration::from_secs(5);

/// Migrates those of the installed CRDs that need it. A failure stops no start, since the old version
/// stays in the CRD for as long as it is listed.
pub(crate) async fn migrate(objects: &Objects, installed: &[Value]) {
    let migrations = installed.iter().map(|crd| async move {
        let key = Key::of(crd);
        if pending(crd).is_some()
            && let Err(error) = migrate_one(objects, &key).await
        {
            let error = describe(&error);
            warn!(crd = %key, error, "Cannot migrate objects out of an old version. The next start tries again");
        }
    });
    join_all(migrations).await;
}

async fn migrate_one(objects: &Objects, key: &Key) -> Result<(), Error> {
    let crd: Value = objects.require(crds::kind(), key.clone()).await?;
    let Some((kind, version)) = pending(&crd) else {
        return Ok(());
    };
    tokio::time::sleep(PROPAGATION).await;
    for object in objects.reader.list::<Value>(&kind, "").await? {
        let key = Key::of(&object);
        match objects.writer.rewrite(&kind, &key).await {
            Err(error) if error.has_code(404) && is_gone(objects, &kind, &key).await? => {}
            outcome => outcome?,
        }
    }
    // Its status may have changed meanwhile. With another spec, it may have stored another version.
    let crds = crds::kind();
    let now: Value = objects.require(crds.clone(), key.clone()).await?;
    let pinned = if now["metadata"]["generation"] == crd["metadata"]["generation"] {
        &now
    } else {
        &crd
    };
    let status = json!({"storedVersions": [version]});
    match objects.writer.merge_status(&crds, pinned, &status).await {
        Ok(()) => info!(crd = %key, version, "Migrated every object"),
        Err(error) => {
            let by_another = pending(&objects.require(crds, key.clone()).await?).is_none();
            if !by_another {
                return Err(error.into());
            }
        }
    }
    Ok(())
}

/// A version that is not served answers 404 too.
async fn is_gone(objects: &Objects, kind: &Kind, key: &Key) -> Result<bool, Error> {
    Ok(objects.reader.get::<Value>(kind, key).await?.is_none())
}

/// The kind and version that a CRD stores, if objects may be left in another.
fn pending(crd: &Value) -> Option<(Kind, &str)> {
    let (spec, stored) = (&crd["spec"], crd["status"]["storedVersions"].as_array()?);
    let mut versions = spec["versions"].as_array()?.iter();
    let version = versions.find(|it| it["storage"] == true)?["name"].as_str()?;
    let scope = match spec["scope"].as_str()? {
        "Namespaced" => Scope::Namespaced,
        _ => Scope::Cluster,
    };
    let [kind, plural] = ["kind", "plural"].map(|name| spec["names"][name].as_str());
    let kind = Kind::new(spec["group"].as_str()?, version, kind?, plural?, scope);
    let is_pending = stored.iter().any(|it| it != version);
    is_pending.then_some((kind, version))
}
