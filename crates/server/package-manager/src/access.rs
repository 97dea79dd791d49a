//! Gathers from the cluster all that is needed to pull one image.

use crossplane_api::pkg::image_config::{
    ImageConfig, {self as api},
};
use crossplane_object::Unstructured;
use crossplane_oci::registry::{Logins, Repository, Session};
use crossplane_oci::signature::{Authority, Identity, Signer};
use crossplane_packages::image_config::{ImageSettings, VERIFY};
use crossplane_packages::reference::Reference;
use crossplane_packages::runtime::certificates::bytes;
use crossplane_reconcile::{require, to_json};
use crossplane_runtime::{During, Failure, ReconcileContext};
use serde_json::Value;

use crate::caches::PackageCaches;
use crate::reasons::UNPACK;
use crate::settings::Settings;

/// An image, and the means of pulling it.
pub struct ImageAccess {
    /// The reference as its user wrote it.
    pub stated: String,
    pub image_settings: ImageSettings,
    /// The reference that is pulled.
    pub image: Reference,
    /// Who must have signed the image, if anyone.
    pub authorities: Option<Vec<Authority>>,
    logins: Logins,
    /// Pull Secrets that gave no login. That matters only if the pull fails.
    unusable: Vec<String>,
}

impl ImageAccess {
    /// `spec` is that of the package or the revision, for its pull Secrets.
    pub async fn resolve(
        caches: &PackageCaches,
        settings: &Settings,
        ctx: &ReconcileContext,
        stated: &str,
        spec: &Value,
    ) -> Result<Self, Failure> {
        let configs = ctx.list(&caches.image_configs).await.during(UNPACK)?;
        let configs: Result<Vec<ImageConfig>, _> = configs.iter().map(|it| it.decode()).collect();
        let image_settings =
            ImageSettings::of(stated, &settings.default_registry, &configs.during(UNPACK)?);
        let mut access = Self {
            stated: stated.to_owned(),
            image: Reference::parse(&image_settings.image, &settings.default_registry)
                .during(UNPACK)?,
            image_settings,
            authorities: None,
            logins: Logins::default(),
            unusable: Vec::new(),
        };
        access.log_in(caches, settings, ctx, spec).await?;
        match &access.image_settings.verification {
            Some(verification) if settings.verifier.is_some() => {
                let mut authorities = Vec::new();
                for stated in verification.cosign.iter().flat_map(|it| &it.authorities) {
                    authorities.push(authority(caches, settings, ctx, stated).await?);
                }
                access.authorities = Some(authorities);
            }
            Some(_) => {
                ctx.warn(UNPACK, "An ImageConfig asks for signatures, but none is checked with --enable-signature-verification=false");
                access.image_settings.disregard(VERIFY);
            }
            None => {}
        }
        Ok(access)
    }

    pub fn session(&self, registries: &crossplane_oci::registry::Registries) -> Session {
        let repository = Repository {
            registry: self.image.registry.clone(),
            path: self.image.repository.clone(),
        };
        registries.open(repository, self.logins.clone())
    }

    /// Says which image a problem is about.
    pub fn explain(&self, verb: &str, problem: &str) -> String {
        let parts: Vec<_> = [problem]
            .into_iter()
            .chain(self.unusable.iter().map(String::as_str))
            .collect();
        format!(
            "cannot {verb} {}: {}",
            self.image_settings.image,
            parts.join("; ")
        )
    }

    async fn log_in(
        &mut self,
        caches: &PackageCaches,
        settings: &Settings,
        ctx: &ReconcileContext,
        spec: &Value,
    ) -> Result<(), Failure> {
        let account = settings.namespaced_key(&settings.service_account);
        let account = to_json(ctx.read(&caches.accounts, &account).await)
            .during(UNPACK)?
            .unwrap_or_default();
        let listed = spec
            .items(&["packagePullSecrets"])
            .iter()
            .chain(account.items(&["imagePullSecrets"]));
        for name in listed
            .filter_map(|it| it.text(&["name"]))
            .chain(self.image_settings.pull_secret.as_deref())
        {
            let secret = to_json(
                ctx.read(&caches.core.secrets, &settings.namespaced_key(name))
                    .await,
            )
            .during(UNPACK)?;
            let config = secret
                .map(|it| bytes(&it, ".dockerconfigjson").or_else(|| bytes(&it, ".dockercfg")));
            let flaw = match config {
                Some(Some(config)) => self
                    .logins
                    .add(&config)
                    .err()
                    .map(|error| format!("is {error}")),
                Some(None) => Some("has no .dockerconfigjson".to_owned()),
                None => Some("does not exist".to_owned()),
            };
            self.unusable.extend(
                flaw.map(|flaw| {
                    format!("the pull Secret {} {flaw}", settings.namespaced_key(name))
                }),
            );
        }
        Ok(())
    }
}

async fn authority(
    caches: &PackageCaches,
    settings: &Settings,
    ctx: &ReconcileContext,
    stated: &api::Authority,
) -> Result<Authority, Failure> {
    let refuse = |why: String| {
        Failure::because(
            UNPACK,
            format!("cannot use the authority {:?}: {why}", stated.name),
        )
    };
    let signer = match (&stated.key, &stated.keyless) {
        (Some(key), None) => {
            let (name, entry) = (
                settings.namespaced_key(&key.secret_ref.name),
                &key.secret_ref.key,
            );
            let secret = require(ctx, &caches.core.secrets, &name, UNPACK).await?;
            Signer::Key {
                pem: bytes(&secret, entry)
                    .ok_or_else(|| refuse(format!("Secret {name} has no key {entry:?}")))?,
                hash_algorithm: key.hash_algorithm.clone(),
            }
        }
        (None, Some(keyless)) => Signer::Keyless {
            identities: keyless.identities.iter().cloned().map(identity).collect(),
            ignore_sct: keyless.insecure_ignore_sct == Some(true),
        },
        _ => return Err(refuse("it needs either key or keyless".to_owned())),
    };
    Ok(Authority {
        name: stated.name.clone(),
        signer,
        predicate_types: stated
            .attestations
            .iter()
            .map(|it| it.predicate_type.clone())
            .collect(),
    })
}

fn identity(stated: api::Identity) -> Identity {
    Identity {
        issuer: stated.issuer,
        issuer_pattern: stated.issuer_reg_exp,
        subject: stated.subject,
        subject_pattern: stated.subject_reg_exp,
    }
}
