//! Golden files: all of a scenario's objects at one moment.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use crossplane_engine::StoreError;
use crossplane_object::Unstructured;
use similar::TextDiff;

use super::cluster::{Cluster, Objects};
use crate::presentable::{document, presentable};

/// The claims, the XRs and what they compose, as `render` prints them.
pub async fn snapshot(objects: &Objects, cluster: &Cluster<'_>) -> Result<String, StoreError> {
    let mut shown = BTreeMap::new();
    for object in objects.subjects().chain(objects.composed()) {
        let shape = cluster
            .world
            .store
            .shape(object.api_version(), object.kind())
            .await?;
        let schema = shape
            .filter(|_| {
                cluster
                    .world
                    .catalogue()
                    .defines(object.api_version(), object.kind())
            })
            .map(|it| it.status_schema);
        let place = (
            object.namespace(),
            objects.name_of(object),
            object.kind(),
            object.name(),
        );
        shown.insert(place, document(&presentable(object, schema)));
    }
    Ok(shown.into_values().collect())
}

/// Compares the file with a snapshot. With `updates`, a file that differs is written anew.
pub fn check(file: &Path, actual: &str, updates: bool) -> Result<(), String> {
    let name = file.display();
    // Git may have checked the file out with other line ends.
    let stored =
        fs::read_to_string(file).map(|it| it.trim_start_matches('\u{feff}').replace("\r\n", "\n"));
    match stored {
        Ok(stored) if stored == actual => Ok(()),
        _ if updates => {
            let written = fs::create_dir_all(file.parent().unwrap_or(file))
                .and_then(|()| fs::write(file, actual));
            written.map_err(|error| format!("cannot write {name}: {error}"))
        }
        Ok(stored) => {
            let diff = TextDiff::from_lines(&*stored, actual)
                .unified_diff()
                .to_string();
            Err(format!(
                "the objects differ from {name}; --update writes it anew\n{}",
                diff.trim_end()
            ))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(format!("{name} does not exist; --update writes it"))
        }
        Err(error) => Err(format!("cannot read {name}: {error}")),
    }
}
