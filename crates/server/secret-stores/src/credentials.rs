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

/// The data of some Secrets.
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
        /// Vault's, or the service account's.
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

async fn read(what: &str, from: &Credentials, secrets: &Secrets) -> Result<String, Error> {
    let text = fetch(from, secrets)
        .await
        .and_then(|bytes| String::from_utf8(bytes).map_err(|_| "it is not UTF-8 text".to_owned()))
        .map_err(|cause| Error::Failed(format!("cannot read {what}: {cause}")))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

async fn fetch(from: &Credentials, secrets: &Secrets) -> Result<Vec<u8>, String> {
    let needs = |field| format!("the source {:?} needs {field}", from.source);
    match from.source {
        Source::None => Ok(Vec::new()),
        Source::Secret => {
            let at = from.secret_ref.as_ref().ok_or(needs("secretRef"))?;
            let key = Key::namespaced(&at.namespace, &at.name);
            let data = secrets.get(&key);
            let data = data.ok_or(format!("Secret {key} does not exist"))?;
            let value = data.get(&at.key).cloned();
            value.ok_or(format!("Secret {key} has no key {:?}", at.key))
        }
        Source::Environment => {
            let name = &from.env.as_ref().ok_or(needs("env"))?.name;
            let value = std::env::var_os(name);
            let value = value.ok_or(format!("the variable {name:?} is not set"))?;
            Ok(value.into_encoded_bytes())
        }
        Source::Filesystem => {
            let path = &from.fs.as_ref().ok_or(needs("fs"))?.path;
            let contents = read_file(path).await;
            contents.map_err(|error| format!("{path:?}: {error}"))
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
