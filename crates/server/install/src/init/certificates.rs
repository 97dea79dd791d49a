//! Keeping the TLS Secrets filled.

use std::time::SystemTime;

use crossplane_pki::{Authority, Bundle, Profile};
use crossplane_runtime::{Key, Kind};
use k8s_openapi::api::core::v1::Secret;

use crate::init::secrets::Wanted;
use crate::init::trust::Turn;
use crate::init::{Error, Objects, Settings, secrets};

/// Gives each Secret what it should hold.
pub(crate) async fn fill(objects: &Objects, settings: &Settings, turn: Turn) -> Result<(), Error> {
    let Settings {
        namespace,
        secrets: names,
        ..
    } = settings;
    let signs_for_files = !settings.more_hosts.is_empty()
        && settings.webhook_authority.is_none()
        && !settings.external_certificate;
    let key = Key::namespaced(namespace, &names.authority);
    let unusable = |source| Error::Authority(key.clone(), source);
    let fill = |secret: &Secret| {
        let now = SystemTime::now();
        let turn = if signs_for_files {
            secrets::held_for_files(secret, turn, now)
        } else {
            turn
        };
        secrets::with_authority(secret, turn, now).map_err(unusable)
    };
    let stored = settle(objects, &key, turn, fill).await?;
    let own = Signer::of(&stored).map_err(unusable)?;

    let client = Profile::client([format!("{}.{namespace}", settings.service_account)]);
    let key = |name| Key::namespaced(namespace, name);
    own.fill(objects, &key(&names.client), &exactly(client), turn)
        .await?;
    fill_server(objects, settings, &own, turn).await?;
    if let Some(name) = &names.plugins {
        let services = Profile::server([format!("*.{namespace}")]);
        own.fill(objects, &key(name), &exactly(services), turn)
            .await?;
    }
    Ok(())
}

fn exactly(profile: Profile) -> Wanted {
    Wanted {
        required: profile.clone(),
        issued: profile,
    }
}

async fn fill_server(
    objects: &Objects,
    settings: &Settings,
    own: &Signer,
    turn: Turn,
) -> Result<(), Error> {
    let namespace = &settings.namespace;
    let key = |name| Key::namespaced(namespace, name);
    let server = settings
        .webhooks
        .certificate(namespace, &settings.more_hosts);
    let Some(mut server) = server.filter(|_| !settings.external_certificate) else {
        return Ok(());
    };
    let signer = match &settings.webhook_authority {
        Some(name) => {
            // One name beyond its constraints would spoil the whole certificate.
            if settings.webhooks.host().is_some() {
                server.issued = server.required.clone();
            }
            &supplied(objects, key(name)).await?
        }
        None => own,
    };
    signer
        .fill(objects, &key(&settings.secrets.server), &server, turn)
        .await
}

/// An authority, and those that the holders of its leaves should trust.
struct Signer {
    authority: Authority,
    trusted: Bundle,
}

impl Signer {
    fn of(secret: &Secret) -> Result<Self, crossplane_pki::Error> {
        Ok(Self {
            authority: secrets::load_authority(secret)?,
            trusted: secrets::trusted(secret),
        })
    }

    async fn fill(
        &self,
        objects: &Objects,
        key: &Key,
        wanted: &Wanted,
        turn: Turn,
    ) -> Result<(), Error> {
        let Self { authority, trusted } = self;
        let fill = |secret: &Secret| {
            secrets::with_leaf(secret, authority, trusted, wanted, turn, SystemTime::now())
                .map_err(|source| Error::Certificate(key.clone(), source))
        };
        settle(objects, key, turn, fill).await.map(drop)
    }
}

/// The authority that somebody else keeps. Files that we cannot reach name it, so it is never replaced.
async fn supplied(objects: &Objects, key: Key) -> Result<Signer, Error> {
    let secret = objects
        .require(Kind::namespaced::<Secret>(), key.clone())
        .await?;
    let signer =
        Signer::of(&secret).map_err(|source| Error::SuppliedAuthority(key.clone(), source))?;
    if signer.authority.expires() < SystemTime::now() + secrets::ROTATE_BEFORE {
        tracing::warn!(secret = %key, "The webhooks' authority is ending or has ended, and only you can replace it");
    }
    Ok(signer)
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
