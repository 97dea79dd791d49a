//! Where a process finds the certificate with which it calls functions.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossplane_runtime::{Key, Kind, Reader};
use k8s_openapi::api::core::v1::Secret;

use crate::{Identify, Identity};

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot read {}: {error}", path.display())]
    File { path: PathBuf, error: io::Error },
    #[error("there is no Secret {secret} with {entry}")]
    Missing { secret: Key, entry: &'static str },
    #[error("rendering uses no TLS")]
    NoTls,
}

/// Reads the `folder` in which a kubelet mounts the Secret or, without one, the Secret itself.
pub fn folder_or_secret(folder: Option<PathBuf>, reader: Reader, secret: Key) -> Identify {
    Arc::new(move || {
        let (folder, reader, secret) = (folder.clone(), reader.clone(), secret.clone());
        Box::pin(async move {
            let identity = if let Some(folder) = folder {
                from_folder(&folder)
            } else {
                let stored = reader.get(&Kind::namespaced::<Secret>(), &secret).await?;
                from_secret(&secret, stored)
            };
            Ok(identity?)
        })
    })
}

/// For rendering, which has no cluster and so no authority.
pub fn none() -> Identify {
    Arc::new(|| Box::pin(async { Err(Error::NoTls.into()) }))
}

/// A Secret's volume is in memory, so these reads do not block.
fn from_folder(folder: &Path) -> Result<Identity, Error> {
    from_entries(|entry| {
        let path = folder.join(entry);
        std::fs::read(&path).map_err(|error| Error::File { path, error })
    })
}

fn from_secret(key: &Key, stored: Option<Secret>) -> Result<Identity, Error> {
    let mut data = stored.and_then(|it| it.data).unwrap_or_default();
    from_entries(|entry| {
        let value = data.remove(entry).map(|it| it.0);
        value.ok_or_else(|| Error::Missing {
            secret: key.clone(),
            entry,
        })
    })
}

fn from_entries(
    mut read: impl FnMut(&'static str) -> Result<Vec<u8>, Error>,
) -> Result<Identity, Error> {
    Ok(Identity {
        certificate: read("tls.crt")?,
        key: read("tls.key")?,
        authorities: read("ca.crt")?,
    })
}
