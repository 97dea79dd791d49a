//! Keeping the TLS Secrets filled.

use std::time::SystemTime;

use crossplane_pki::{Authority, Bundle, Profile};
use crossplane_runtime::{Key, Kind};
use k8s_openapi::api::core::v1::Secret;

use crate::init::secrets::LeafProfiles;
use crate::init::trust::Phase;
use crate::init::{Error, Objects, Settings, secrets};

/// Gives each Secret what it should hold.
pub(crate) async fn fill(
    objects: &Objects,
    settings: &Settings,
    phase: Phase,
) -> Result<(), Error> {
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
        let phase = if signs_for_files {
            secrets::held_for_files(secret, phase, now)
        } else {
            phase
        };
        secrets::with_authority(secret, phase, now).map_err(unusable)
    };
    let stored = create_or_update(objects, &key, phase, fill).await?;
    let own = Signer::of(&stored).map_err(unusable)?;

    let client = Profile::client([format!("{}.{namespace}", settings.service_account)]);
    let key = |name| Key::namespaced(namespace, name);
    own.fill(objects, &key(&names.client), &exactly(client), phase)
        .await?;
    fill_server(objects, settings, &own, phase).await?;
    if let Some(name) = &names.plugins {
        let services = Profile::server([format!("*.{namespace}")]);
        own.fill(objects, &key(name), &exactly(services), phase)
            .await?;
    }
    Ok(())
}

fn exactly(profile: Profile) -> LeafProfiles {
    LeafProfiles {
        required: profile.clone(),
        issued: profile,
    }
}

async fn fill_server(
    objects: &Objects,
    settings: &Settings,
    own: &Signer,
    phase: Phase,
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
        .fill(objects, &key(&settings.secrets.server), &server, phase)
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
        wanted: &LeafProfiles,
        phase: Phase,
    ) -> Result<(), Error> {
        let Self { authority, trusted } = self;
        let fill = |secret: &Secret| {
            secrets::with_leaf(secret, authority, trusted, wanted, phase, SystemTime::now())
                .map_err(|source| Error::Certificate(key.clone(), source))
        };
        create_or_update(objects, key, phase, fill).await.map(drop)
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
async fn create_or_update(
    objects: &Objects,
    key: &Key,
    phase: Phase,
    fill: impl Fn(&Secret) -> Result<Option<Secret>, Error>,
) -> Result<Secret, Error> {
    let kind = Kind::namespaced::<Secret>();
    let decide = |secret: &Secret| match (&secret.metadata.uid, phase) {
        (None, Phase::Repair | Phase::Quiet) => Err(Error::Missing(kind.clone(), key.clone())),
        _ => fill(secret),
    };
    objects.create_or_update(&kind, key, decide).await
}
