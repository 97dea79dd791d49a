//! The files that a pod is given: its volumes, and the credentials of its ServiceAccount.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crossplane_object::Unstructured;
use k8s_openapi::api::authentication::v1::TokenRequest;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::api::{Api, PostParams};
use serde_json::json;

use super::host::{Error, Host};
use super::template::{self, Files, Plan, Source, Template, data_of};
use crate::files::{FileError, private_dir, write_private};
use crate::sandbox::Mount;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Brings the pod's files in `dir` up to date.
pub async fn write(
    host: &Host,
    template: &Template,
    dir: &Path,
) -> Result<(Plan, Vec<Mount>), Error> {
    let plan = template.plan(&fetch(host, template.sources()).await?)?;
    let mut mounts = vec![Mount {
        source: write_folder(&dir.join("account"), &credentials(host, template).await?)?,
        target: ACCOUNT.into(),
        is_writable: false,
    }];
    for volume in &plan.volumes {
        let folder = dir.join("volumes").join(&volume.name);
        let source = match (&volume.files, &*volume.sub_path) {
            (Some(files), "") => write_folder(&folder, files)?,
            (Some(files), sub_path) => write_folder(&folder, files)?.join(sub_path),
            (None, "") => private_dir(&folder)?,
            // A package could turn a path within its own folder into a link to any of this machine's.
            (None, _) => {
                let what = "a subPath of an emptyDir".to_owned();
                return Err(template::Error::Unsupported(what).into());
            }
        };
        mounts.push(Mount {
            source,
            target: volume.mount_path.clone().into(),
            is_writable: volume.files.is_none(),
        });
    }
    Ok((plan, mounts))
}

/// The contents of those `sources` that exist.
pub async fn fetch(host: &Host, sources: Vec<Source>) -> Result<BTreeMap<Source, Files>, Error> {
    let secrets = Api::<Secret>::namespaced(host.client.clone(), &host.namespace);
    let config_maps = Api::<ConfigMap>::namespaced(host.client.clone(), &host.namespace);
    let mut found = BTreeMap::new();
    for source in sources {
        let object = match &source {
            Source::Secret(name) => secrets.get_opt(name).await.map(|it| json!(it)),
            Source::ConfigMap(name) => config_maps.get_opt(name).await.map(|it| json!(it)),
        };
        let object = object.map_err(Box::new)?;
        found.extend(object.is_object().then(|| (source, data_of(&object))));
    }
    Ok(found)
}

async fn credentials(host: &Host, template: &Template) -> Result<Files, Error> {
    let account = template.0.text(&["spec", "serviceAccountName"]);
    let issued = Api::<ServiceAccount>::namespaced(host.client.clone(), &host.namespace)
        .create_token_request(
            account.unwrap_or("default"),
            &PostParams::default(),
            &TokenRequest::default(),
        )
        .await
        .map_err(Box::new)?;
    let issued = json!(issued);
    let token = issued.text(&["status", "token"]).unwrap_or_default();
    let authority = fs::read(&host.authority).map_err(FileError::on("read", &host.authority))?;
    Ok(Files::from([
        ("token".to_owned(), token.into()),
        ("namespace".to_owned(), host.namespace.clone().into()),
        ("ca.crt".to_owned(), authority),
    ]))
}

/// Gives a folder just these files. The API server has checked that no name leads out of it.
fn write_folder(folder: &Path, files: &Files) -> Result<PathBuf, FileError> {
    let absolute = private_dir(folder)?;
    for (name, contents) in files {
        let path = folder.join(name);
        private_dir(path.parent().unwrap_or(folder))?;
        if fs::read(&path).ok().as_ref() != Some(contents) {
            write_private(&path, contents)?;
        }
    }
    let prune = || {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let is_listed = files.keys().any(|it| entry.file_name() == **it);
            if !is_listed && entry.file_type()?.is_file() {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(absolute)
    };
    prune().map_err(FileError::on("clean", folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_has_left_its_secret_leaves_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let files = |names: &[&str]| names.iter().map(|it| ((*it).to_owned(), vec![1])).collect();
        write_folder(folder.path(), &files(&["kept", "revoked", "sub/item"])).unwrap();
        write_folder(folder.path(), &files(&["kept", "sub/item"])).unwrap();
        let exists = ["kept", "revoked", "sub/item"].map(|it| folder.path().join(it).exists());
        assert_eq!(exists, [true, false, true]);
    }
}
