//! Keeping the TLS Secrets filled.

use std::time::SystemTime;

use crossplane_cluster::{Key, Kind};
use crossplane_pki::Profile;
use k8s_openapi::api::core::v1::Secret;

use crate::secrets::{self, Wanted};
use crate::trust::Turn;
use crate::{Error, Objects, Settings};

/// Gives each Secret what it should hold.
pub(crate) async fn fill(objects: &Objects, settings: &Settings, turn: Turn) -> Result<(), Error> {
    let Settings {
        namespace,
        secrets: names,
        ..
    } = settings;
    let key = Key::namespaced(namespace, &names.authority);
    let unusable = |source| Error::Authority(key.clone(), source);
    let fill = |secret: &Secret| {
        secrets::with_authority(secret, turn, SystemTime::now()).map_err(unusable)
    };
    let stored = settle(objects, &key, turn, fill).await?;
    let authority = secrets::load_authority(&stored).map_err(unusable)?;
    let trusted = secrets::trusted(&stored);

    let client = Profile::client([format!("{}.{namespace}", settings.service_account)]);
    let client = Wanted {
        required: client.clone(),
        issued: client,
    };
    let server = settings
        .webhooks
        .certificate(namespace)
        .filter(|_| !settings.external_certificate);
    for (name, wanted) in [(&names.client, Some(client)), (&names.server, server)] {
        let Some(wanted) = wanted else { continue };
        let key = Key::namespaced(namespace, name);
        let fill = |secret: &Secret| {
            secrets::with_leaf(
                secret,
                &authority,
                &trusted,
                &wanted,
                turn,
                SystemTime::now(),
            )
            .map_err(|source| Error::Certificate(key.clone(), source))
        };
        settle(objects, &key, turn, fill).await?;
    }
    Ok(())
}

/// Only init creates a Secret. One that a leader brought back during an uninstall would keep Helm
/// from installing again.
async fn settle(
    objects: &Objects,
    key: &Key,
    turn: Turn,
    fill: impl Fn(&Secret) -> Result<Option<Secret>, Error>,
) -> Result<Secret, Error> {
    let kind = Kind::namespaced::<Secret>();
    let decide = |secret: &Secret| match (&secret.metadata.uid, turn) {
        (None, Turn::Repair | Turn::Tidy) => Err(Error::Missing(kind.clone(), key.clone())),
        _ => fill(secret),
    };
    objects.settle(&kind, key, decide).await
}
