//! Fetching what a StoreConfig only points to.

use std::collections::BTreeMap;
use std::io;

use crossplane_api::secrets::{
    Credentials, CredentialsSource as Source, File, PluginStore, StoreConfigSpec, StoreType,
    VaultAuthMethod, VaultStore,
};
use crossplane_composition::secret::Details;
use crossplane_runtime::Key;

use crate::Error;

/// Where the kubelet keeps a pod's token up to date.
const POD_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// As much as a Secret can hold.
const LARGEST_FILE: u64 = 1 << 20;

/// The data of the Secrets that hold credentials.
pub type Secrets = BTreeMap<Key, Details>;

/// All that it takes to reach a store outside this cluster.
#[derive(PartialEq)]
pub(crate) enum Access {
    Cluster {
        kubeconfig: String,
        source: Source,
    },
    Plugin(PluginStore),
    Vault {
        config: Box<VaultStore>,
        /// A Vault token, or the service account token to log in with.
        token: String,
        authorities: String,
    },
}

/// The Secrets that hold a store's credentials.
pub fn secrets_of(spec: &StoreConfigSpec) -> Vec<Key> {
    let used = match (spec.r#type, &spec.kubernetes, &spec.vault) {
        (StoreType::Kubernetes, Some(cluster), _) => vec![cluster.auth.clone()],
        (StoreType::Vault, _, Some(vault)) => {
            let login = login(vault).into_iter();
            login.chain(vault.ca_bundle.clone()).collect()
        }
        _ => Vec::new(),
    };
    (used.into_iter())
        .filter(|it| it.source == Source::Secret)
        .filter_map(|it| it.secret_ref)
        .map(|it| Key::namespaced(&it.namespace, &it.name))
        .collect()
}

impl Access {
    /// `None` stands for this cluster.
    pub async fn resolve(spec: &StoreConfigSpec, secrets: &Secrets) -> Result<Option<Self>, Error> {
        Ok(Some(match spec.r#type {
            StoreType::Kubernetes => {
                let Some(cluster) = &spec.kubernetes else {
                    return Ok(None);
                };
                Self::Cluster {
                    kubeconfig: read("the kubeconfig", &cluster.auth, secrets).await?,
                    source: cluster.auth.source,
                }
            }
            StoreType::Plugin => Self::Plugin(spec.plugin.clone().ok_or(lacks("plugin"))?),
            StoreType::Vault => {
                let vault = spec.vault.as_ref().ok_or(lacks("vault"))?;
                let bundle = vault.ca_bundle.clone().unwrap_or_default();
                let token = read("the token", &login(vault)?, secrets).await?;
                Self::Vault {
                    config: Box::new(vault.clone()),
                    token: token.trim().to_owned(),
                    authorities: read("the CA bundle", &bundle, secrets).await?,
                }
            }
        }))
    }
}

pub(crate) fn lacks(field: &str) -> Error {
    Error::Failed(format!("the StoreConfig needs spec.{field}"))
}

fn login(vault: &VaultStore) -> Result<Credentials, Error> {
    if vault.auth.method == VaultAuthMethod::Token {
        return vault.auth.token.clone().ok_or(lacks("vault.auth.token"));
    }
    let settings = vault.auth.kubernetes.as_ref();
    let settings = settings.ok_or(lacks("vault.auth.kubernetes"))?;
    let stated = settings.service_account_token_source.clone();
    Ok(stated
        .filter(|it| it.source != Source::None)
        .unwrap_or_else(|| Credentials {
            source: Source::Filesystem,
            fs: Some(File {
                path: POD_TOKEN.to_owned(),
            }),
            ..Credentials::default()
        }))
}

/// Why credentials cannot be read. No message has their value.
#[derive(Debug, thiserror::Error)]
enum Unreadable {
    #[error("the source {0:?} needs {1}")]
    Incomplete(Source, &'static str),
    #[error("Secret {0} does not exist")]
    NoSecret(Key),
    #[error("Secret {0} has no key {1:?}")]
    NoKey(Key, String),
    #[error("the variable {0:?} is not set")]
    NoVariable(String),
    #[error("{0:?}: {1}")]
    File(String, io::Error),
    #[error("it is not UTF-8 text")]
    NotText,
}

async fn read(what: &str, from: &Credentials, secrets: &Secrets) -> Result<String, Error> {
    let text = fetch(from, secrets)
        .await
        .and_then(|bytes| String::from_utf8(bytes).map_err(|_| Unreadable::NotText))
        .map_err(|cause| Error::Failed(format!("cannot read {what}: {cause}")))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

async fn fetch(from: &Credentials, secrets: &Secrets) -> Result<Vec<u8>, Unreadable> {
    let needs = |field| Unreadable::Incomplete(from.source, field);
    match from.source {
        Source::None => Ok(Vec::new()),
        Source::Secret => {
            let selector = from.secret_ref.as_ref().ok_or(needs("secretRef"))?;
            let secret = Key::namespaced(&selector.namespace, &selector.name);
            let Some(data) = secrets.get(&secret) else {
                return Err(Unreadable::NoSecret(secret));
            };
            let value = data.get(&selector.key).cloned();
            value.ok_or_else(|| Unreadable::NoKey(secret, selector.key.clone()))
        }
        Source::Environment => {
            let name = &from.env.as_ref().ok_or(needs("env"))?.name;
            let value = std::env::var_os(name);
            let value = value.ok_or_else(|| Unreadable::NoVariable(name.clone()))?;
            Ok(value.into_encoded_bytes())
        }
        Source::Filesystem => {
            let path = &from.fs.as_ref().ok_or(needs("fs"))?.path;
            let contents = read_file(path).await;
            contents.map_err(|error| Unreadable::File(path.clone(), error))
        }
    }
}

async fn read_file(path: &str) -> io::Result<Vec<u8>> {
    let found = tokio::fs::metadata(path).await?;
    if !found.is_file() || found.len() > LARGEST_FILE {
        return Err(io::Error::other("it is not a file of at most 1 MiB"));
    }
    tokio::fs::read(path).await
}
