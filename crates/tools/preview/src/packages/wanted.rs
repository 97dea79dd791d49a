//! Which packages some files call for, and what a preview cannot tell of each.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossplane_api::pkg::lock::PackageType;
use crossplane_gocompat::semver::{Range, Version};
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
    /// What steps call it.
    pub name: String,
    /// The Function's name, by which `--function-endpoint` may call it too. It differs for a pinned one.
    pub title: String,
    /// A reference or, with a `constraint`, a source.
    pub package: String,
    pub constraint: Option<String>,
    /// The package as the cluster has it, if this is an upgrade.
    installed: Option<Arc<Value>>,
    /// The version that is there, if this is a dependency that does not allow it.
    pub conflict: Option<String>,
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
/// The documents are among the `files`, or in a package that those name.
pub async fn of(documents: &[Document], files: &[Document], source: &Source) -> Vec<Wanted> {
    let mut all = Vec::new();
    for Document { object, origin, .. } in documents {
        if let Some((package_type, package)) =
            package_type(object).zip(object.text(&["spec", "package"]))
        {
            // Of two files with one package, the later one counts.
            all.retain(|it: &Wanted| (it.package_type, &*it.name) != (package_type, object.name()));
            let installed = source.get(&Reference::to(object)).await.unwrap_or_default();
            if installed
                .as_ref()
                .is_none_or(|it| it["spec"]["package"] != package)
            {
                let location = origin.locate("spec.package");
                all.push(Wanted {
                    installed,
                    ..Wanted::new(package_type, object.name(), package, location)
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
                all.push(Wanted {
                    title: pinned.function_name().to_owned(),
                    ..Wanted::new(
                        PackageType::Function,
                        pinned.revision_name(),
                        image,
                        location,
                    )
                });
            }
        }
    }
    // A package that is among the files or in the cluster, under whatever name, stands for a dependency.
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
            let given = files.iter().rev().map(|it| &it.object);
            let present = given
                .chain(installed.iter().map(|it| &**it))
                .filter_map(|it| it.text(&["spec", "package"]))
                .find(|it| name_of(it).as_ref() == Some(&wanted.name));
            match present {
                None => all.push(wanted),
                Some(package) if is_ruled_out(package, wanted.constraint.as_deref()) => {
                    let conflict = Some(package.to_owned());
                    all.push(Wanted { conflict, ..wanted });
                }
                Some(_) => {}
            }
        }
    }
    all
}

/// Whether a package's tag is a version outside a range.
fn is_ruled_out(package: &str, constraint: Option<&str>) -> bool {
    let reference = reference::Reference::parse(package, "").ok();
    let version = reference.and_then(|it| Version::of_release(&it.identifier));
    let range = constraint.and_then(|it| it.parse::<Range>().ok());
    range
        .zip(version)
        .is_some_and(|(range, it)| !range.admits(&it))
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
            &name_of(package).unwrap_or_default(),
            package,
            location,
        )
    })
}

impl Wanted {
    fn new(package_type: PackageType, name: &str, package: &str, location: String) -> Self {
        Self {
            package_type,
            name: name.to_owned(),
            title: name.to_owned(),
            package: package.to_owned(),
            constraint: None,
            installed: None,
            conflict: None,
            location,
        }
    }

    pub fn finding(&self, severity: Severity, message: String) -> Finding {
        Finding {
            severity,
            location: Some(self.location.clone()),
            subject: format!("{} {}", self.package_type.kind(), self.title),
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
                let before = revision.items(&["status", "objectRefs"]).iter();
                let before =
                    before.map(|it| title(it.kind(), it.text(&["name"]).unwrap_or_default()));
                losses(&before.collect(), &titles(contents))
            }
        }
    }
}

fn title(kind: &str, name: &str) -> String {
    format!("{kind} {name}")
}

/// The kinds and names of what a Configuration installs.
pub fn titles(contents: &[Document]) -> BTreeSet<String> {
    let objects = contents
        .iter()
        .map(|it| &it.object)
        .filter(|it| !is_meta(it));
    objects.map(|it| title(it.kind(), it.name())).collect()
}

/// A message for each object that a Configuration had `before`, and has no longer.
pub fn losses(before: &BTreeSet<String>, after: &BTreeSet<String>) -> Vec<String> {
    let message = |it| {
        format!(
            "the new version lacks {it}, which is deleted with the old revision; what uses it is not previewed"
        )
    };
    before.difference(after).map(message).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tests::documents;

    fn function(version: &str) -> Value {
        let package = format!("r.test/acme/f:{version}");
        json!({"apiVersion": PACKAGES, "kind": "Function", "metadata": {"name": "f"}, "spec": {"package": package}})
    }

    #[tokio::test]
    async fn the_later_of_two_files_says_which_version_runs() {
        let files = documents(&[function("v1.0.0"), function("v2.0.0")]);
        let wanted = of(&files, &files, &Source::files([])).await;
        let packages: Vec<_> = wanted.iter().map(|it| &it.package).collect();
        assert_eq!(packages, ["r.test/acme/f:v2.0.0"]);
    }

    #[tokio::test]
    async fn a_file_stands_for_a_dependency_unless_its_version_is_ruled_out() {
        let needs = json!([{"function": "r.test/acme/f", "version": ">=v2"}]);
        let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": "Configuration", "metadata": {"name": "c"}, "spec": {"dependsOn": needs}});
        let contents = documents(&[meta]);
        for (given, conflicts) in [
            (vec![], vec![false]),
            (vec![function("v2.1.0")], vec![]),
            (vec![function("v1.0.0")], vec![true]),
        ] {
            let wanted = of(&contents, &documents(&given), &Source::files([])).await;
            let found: Vec<_> = wanted.iter().map(|it| it.conflict.is_some()).collect();
            assert_eq!(found, conflicts, "{given:?}");
        }
    }
}
