//! Which packages some files call for, and what a preview cannot tell of each.

use std::sync::Arc;

use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{Reference, Unstructured, group_of};
use crossplane_packages::pinned::Pinned;
use crossplane_packages::reference;
use serde_json::Value;

use crate::finding::{Finding, Severity};
use crate::manifest::Document;
use crate::source::Source;

const PACKAGES: &str = "pkg.crossplane.io/v1";

pub struct Wanted {
    pub package_type: PackageType,
    /// What steps call it, and then what `--function-endpoint` may call it too.
    pub names: Vec<String>,
    /// A reference or, with a `constraint`, a source.
    pub package: String,
    pub constraint: Option<String>,
    /// The package as the cluster has it, if this is an upgrade.
    installed: Option<Arc<Value>>,
    location: String,
}

/// Whether an object is a `crossplane.yaml`, which describes a package and is never applied.
pub fn is_meta(object: &Value) -> bool {
    group_of(object.api_version()) == "meta.pkg.crossplane.io"
}

/// The type of a Provider, a Function or a Configuration.
pub fn package_type(object: &Value) -> Option<PackageType> {
    let is_package = group_of(object.api_version()) == group_of(PACKAGES);
    PackageType::ALL
        .into_iter()
        .find(|it| is_package && it.kind() == object.kind())
}

fn reference_to(kind: &str, name: &str) -> Reference {
    Reference {
        api_version: PACKAGES.to_owned(),
        kind: kind.to_owned(),
        name: name.to_owned(),
        namespace: String::new(),
    }
}

/// The packages that the documents install, pin or depend on, and that `source` does not have as they are.
pub async fn of(documents: &[Document], source: &Source) -> Vec<Wanted> {
    let mut all = Vec::new();
    for Document { object, origin, .. } in documents {
        if let Some((package_type, package)) =
            package_type(object).zip(object.text(&["spec", "package"]))
        {
            let installed = source.get(&Reference::to(object)).await.unwrap_or_default();
            if installed
                .as_ref()
                .is_none_or(|it| it["spec"]["package"] != package)
            {
                let location = origin.locate("spec.package");
                all.push(Wanted {
                    installed,
                    ..Wanted::new(package_type, &[object.name()], package, location)
                });
            }
        }
        for (index, step) in object.items(&["spec", "pipeline"]).iter().enumerate() {
            let pinned = step
                .text(&["function"])
                .and_then(|it| Some((it, Pinned::parse(it).ok()?)));
            if let Some((image, pinned)) = pinned
                && !matches!(
                    source
                        .get(&reference_to("FunctionRevision", pinned.revision_name()))
                        .await,
                    Ok(Some(_))
                )
            {
                let location = origin.locate(&format!("spec.pipeline[{index}].function"));
                all.push(Wanted::new(
                    PackageType::Function,
                    &[pinned.revision_name(), pinned.function_name()],
                    image,
                    location,
                ));
            }
        }
    }
    // A package that is among the documents or in the cluster, under whatever name, satisfies a dependency.
    for Document { object, origin, .. } in documents.iter().filter(|it| is_meta(&it.object)) {
        for (index, stated) in object.items(&["spec", "dependsOn"]).iter().enumerate() {
            let Some(wanted) =
                dependency(stated, origin.locate(&format!("spec.dependsOn[{index}]")))
            else {
                continue;
            };
            let installed = source
                .list(PACKAGES, wanted.package_type.kind(), None)
                .await
                .unwrap_or_default();
            let mut present = installed
                .iter()
                .map(|it| &**it)
                .chain(documents.iter().map(|it| &it.object));
            if !present.any(|it| {
                it.text(&["spec", "package"]).and_then(name_of).as_ref() == wanted.names.first()
            }) {
                all.push(wanted);
            }
        }
    }
    all
}

/// The name that the package manager gives a dependency.
fn name_of(package: &str) -> Option<String> {
    Some(
        reference::Reference::parse(package, "")
            .ok()?
            .package_name(),
    )
}

/// Reads a dependency, in either notation.
fn dependency(stated: &Value, location: String) -> Option<Wanted> {
    let (package_type, package) = PackageType::ALL.into_iter().find_map(|it| {
        let package = stated
            .text(&["package"])
            .filter(|_| stated.kind() == it.kind());
        Some((it, package.or(stated.text(&[&it.kind().to_lowercase()]))?))
    })?;
    Some(Wanted {
        constraint: Some(stated.text(&["version"]).unwrap_or("*").to_owned()),
        ..Wanted::new(
            package_type,
            &[&name_of(package).unwrap_or_default()],
            package,
            location,
        )
    })
}

impl Wanted {
    fn new(package_type: PackageType, names: &[&str], package: &str, location: String) -> Self {
        Self {
            package_type,
            names: names.iter().map(|it| (*it).to_owned()).collect(),
            package: package.to_owned(),
            constraint: None,
            installed: None,
            location,
        }
    }

    pub fn finding(&self, severity: Severity, message: String) -> Finding {
        Finding {
            severity,
            location: Some(self.location.clone()),
            subject: format!(
                "{} {}",
                self.package_type.kind(),
                self.names.last().map_or("", String::as_str)
            ),
            message,
        }
    }

    /// What an upgrade to these `contents` does that a preview cannot show.
    pub async fn gaps(&self, contents: &[Document], source: &Source) -> Vec<String> {
        let Some(installed) = &self.installed else {
            return Vec::new();
        };
        match self.package_type {
            PackageType::Function => Vec::new(),
            PackageType::Provider => vec![
                "what another version of a provider does to its resources cannot be previewed"
                    .to_owned(),
            ],
            PackageType::Configuration => {
                let current = installed
                    .text(&["status", "currentRevision"])
                    .unwrap_or_default();
                let revision = match source
                    .get(&reference_to("ConfigurationRevision", current))
                    .await
                {
                    Ok(found) => found.unwrap_or_default(),
                    Err(unreadable) => {
                        return vec![format!(
                            "what the new version lacks is not known: {unreadable}"
                        )];
                    }
                };
                let title = |kind: &str, name: &str| format!("{kind} {name}");
                let kept: Vec<_> = contents
                    .iter()
                    .map(|it| title(it.object.kind(), it.object.name()))
                    .collect();
                let before = revision.items(&["status", "objectRefs"]).iter();
                let dropped = before
                    .map(|it| title(it.kind(), it.text(&["name"]).unwrap_or_default()))
                    .filter(|it| !kept.contains(it));
                dropped.map(|it| format!("the new version lacks {it}, which is deleted with the old revision; what uses it is not previewed")).collect()
            }
        }
    }
}
