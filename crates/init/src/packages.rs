//! The packages that an installation names.

use crossplane_api::pkg::lock::PackageType;
use crossplane_api::pkg::package::{Configuration, Function, Provider};
use crossplane_cluster::{Key, Kind};
use crossplane_packages::reference::Reference;
use serde_json::{Value, json};

use crate::{Error, Objects};

/// Sets the package of the same source to `reference`, whatever its name, or creates one.
pub(crate) async fn install(
    objects: &Objects,
    package_type: PackageType,
    reference: &str,
) -> Result<(), Error> {
    let image = Reference::parse(reference, "")?;
    let kind = match package_type {
        PackageType::Configuration => Kind::cluster::<Configuration>(),
        PackageType::Provider => Kind::cluster::<Provider>(),
        PackageType::Function => Kind::cluster::<Function>(),
    };
    let is_same_source = |package: &&Value| {
        let theirs = Reference::parse(package["spec"]["package"].as_str().unwrap_or_default(), "");
        theirs.is_ok_and(|it| it.source() == image.source())
    };
    let present: Vec<Value> = objects.reader.list(&kind, "").await?;
    let key = present
        .iter()
        .find(is_same_source)
        .map_or_else(|| Key::cluster(&image.package_name()), Key::of);
    let set = |package: &Value| {
        let mut package = package.clone();
        json_patch::merge(&mut package, &json!({"spec": {"package": reference}}));
        Ok(Some(package))
    };
    objects.settle(&kind, &key, set).await.map(drop)
}
