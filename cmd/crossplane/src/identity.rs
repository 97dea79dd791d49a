//! Where a command finds the certificate with which it calls functions.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossplane_functions::{Cause, Identify, Identity};
use crossplane_runtime::{Key, Kind, Reader};
use k8s_openapi::api::core::v1::Secret;

const FILES: [&str; 3] = ["tls.crt", "tls.key", "ca.crt"];

/// In a pod, the kubelet keeps the Secret in a `folder`. Elsewhere it is read from the cluster.
pub fn source(folder: Option<PathBuf>, reader: Reader, secret: Key) -> Identify {
    Arc::new(move || {
        let (folder, reader, secret) = (folder.clone(), reader.clone(), secret.clone());
        Box::pin(async move {
            let [certificate, key, authorities] = match folder {
                Some(folder) => FILES.map(|name| mounted(&folder.join(name))),
                None => stored(&reader, &secret).await?,
            };
            Ok(Identity {
                certificate: certificate?,
                key: key?,
                authorities: authorities?,
            })
        })
    })
}

/// For rendering, which has no cluster and so no authority.
pub fn none() -> Identify {
    Arc::new(|| Box::pin(async { Err("rendering uses no TLS".into()) }))
}

/// The volume is in memory, so this does not block.
fn mounted(file: &Path) -> Result<Vec<u8>, Cause> {
    std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()).into())
}

async fn stored(reader: &Reader, at: &Key) -> Result<[Result<Vec<u8>, Cause>; 3], Cause> {
    let secret: Option<Secret> = reader.get(&Kind::namespaced::<Secret>(), at).await?;
    let mut data = secret.and_then(|it| it.data).unwrap_or_default();
    Ok(FILES.map(|name| {
        Ok(data
            .remove(name)
            .ok_or_else(|| format!("there is no Secret {at} with {name}"))?
            .0)
    }))
}
