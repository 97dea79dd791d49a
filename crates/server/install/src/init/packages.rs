//! The packages that an installation names.

use crossplane_api::pkg::lock::PackageType;
use crossplane_api::pkg::package::{Configuration, Function, Provider};
use crossplane_packages::reference::Reference;
use crossplane_runtime::{Key, Kind};
use serde_json::{Value, json};

use crate::init::{Error, Objects};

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
    // Versions that are pinned as `TAG@DIGEST` can be installed side by side. The closest is meant.
    let rank = |package: &Value| {
        let theirs = Reference::parse(package["spec"]["package"].as_str()?, "").ok()?;
        let is_named_so = package["metadata"]["name"] == image.package_name();
        let closeness = (theirs.locked_source() == image.locked_source(), is_named_so);
        (theirs.source() == image.source()).then_some(std::cmp::Reverse(closeness))
    };
    let present: Vec<Value> = objects.reader.list(&kind, "").await?;
    let key = present
        .iter()
        .filter(|it| rank(it).is_some())
        .min_by_key(|it| rank(it))
        .map_or_else(|| Key::cluster(&image.package_name()), Key::of);
    let set = |package: &Value| {
        let mut package = package.clone();
        json_patch::merge(&mut package, &json!({"spec": {"package": reference}}));
        Ok(Some(package))
    };
    objects.create_or_update(&kind, &key, set).await.map(drop)
}
