//! The document in which a package describes itself.

use std::collections::BTreeMap;

use crossplane_api::names::annotations::INCLUDED_APIS;
use crossplane_api::pkg::apis::ApiSelector;
use crossplane_api::pkg::capability;
use crossplane_api::pkg::lock::{Dependency, PackageKind, PackageType};
use crossplane_gocompat::semver::{Range, Version};
use crossplane_object::problem::{Invalid, Problem};
use crossplane_object::{ANNOTATIONS, LABELS, Unstructured};
use serde::Deserialize;
use serde_json::Value;

use super::error::ObjectError;
use crate::filter::{Selectors, unknown_fields};

/// Kubernetes' limit. The annotation goes onto the revision.
const LARGEST_ANNOTATION: usize = 256 << 10;

/// What a package says about itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub labels: Value,
    pub annotations: Value,
    pub dependencies: Vec<Dependency>,
    /// What the package can do, such as `safe-start`.
    pub capabilities: Vec<String>,
    /// The RBAC rules that a provider asks for, beyond those for its own kinds.
    pub permission_requests: Vec<Value>,
    /// The image that Crossplane 1 ran in the place of the package's own.
    pub image: Option<String>,
    crossplane: Option<(String, Range)>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    depends_on: Option<Vec<Stated>>,
    capabilities: Option<Vec<String>>,
}

/// A dependency, in either notation.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Stated {
    api_version: Option<String>,
    kind: Option<String>,
    package: Option<String>,
    configuration: Option<String>,
    provider: Option<String>,
    function: Option<String>,
    version: String,
    #[serde(rename = "includedAPIs")]
    included_apis: Value,
}

impl Meta {
    pub(super) fn read(object: &Value, expected: PackageType) -> Result<Self, ObjectError> {
        if object.kind() != expected.kind() {
            return Err(ObjectError::WrongPackageType {
                expected: expected.kind(),
            });
        }
        let spec = Option::<Spec>::deserialize(&object["spec"])
            .map_err(ObjectError::MalformedSpec)?
            .unwrap_or_default();
        let crossplane = object.text(&["spec", "crossplane", "version"]);
        let crossplane = crossplane.map(|text| text.parse().map(|range| (text.to_owned(), range)));
        // Upstream's CLI drops the fields that it does not know when it builds a package, but no annotation.
        let annotation = object.annotation(INCLUDED_APIS).unwrap_or("{}");
        if annotation.len() > LARGEST_ANNOTATION {
            return Err(ObjectError::AnnotationTooLarge {
                size: annotation.len(),
                limit: LARGEST_ANNOTATION,
            });
        }
        let mut by_source: BTreeMap<String, Value> =
            serde_json::from_str(annotation).map_err(ObjectError::MalformedAnnotation)?;
        let mut dependencies = Vec::new();
        for (index, mut stated) in spec.depends_on.into_iter().flatten().enumerate() {
            let inline = stated.included_apis.take();
            let mut dependency = stated
                .dependency()
                .ok_or(ObjectError::IncompleteDependency)?;
            let annotated = by_source.remove(&dependency.package);
            if let Some(list) = Some(inline).filter(|it| !it.is_null()).or(annotated) {
                let declared = declared(
                    &format!("spec.dependsOn[{index}].includedAPIs"),
                    &dependency,
                    list,
                );
                dependency.included_apis = Some(declared.map_err(ObjectError::IncludedApis)?);
            }
            dependencies.push(dependency);
        }
        if let Some(source) = by_source.keys().next() {
            return Err(ObjectError::NotADependency(source.clone()));
        }
        let implied = (expected == PackageType::Function).then(|| vec!["composition".to_owned()]);
        let image = object
            .text(&["spec", "controller", "image"])
            .or(object.text(&["spec", "image"]));
        Ok(Self {
            labels: object.at(LABELS).clone(),
            annotations: object.at(ANNOTATIONS).clone(),
            dependencies,
            capabilities: spec.capabilities.or(implied).unwrap_or_default(),
            permission_requests: object
                .items(&["spec", "controller", "permissionRequests"])
                .to_vec(),
            image: image.map(str::to_owned),
            crossplane: crossplane
                .transpose()
                .map_err(ObjectError::CrossplaneVersion)?,
        })
    }

    /// The range of Crossplane's versions that it asks for, if none of `versions` is in it.
    pub fn unmet_requirement(&self, versions: &[&str]) -> Option<&str> {
        let (text, range) = self.crossplane.as_ref()?;
        let mut versions = versions.iter().filter_map(|it| it.parse::<Version>().ok());
        (!versions.any(|it| range.admits(&it))).then_some(text)
    }

    /// Whether a provider with these capabilities can start before its CRDs exist.
    pub fn starts_safely<'a>(capabilities: impl IntoIterator<Item = &'a str>) -> bool {
        capability::is_among(capability::SAFE_START, capabilities)
    }
}

fn declared(
    field: &str,
    dependency: &Dependency,
    list: Value,
) -> Result<Vec<ApiSelector>, Invalid> {
    if dependency.kind.package_type() != Some(PackageType::Provider) {
        return Err(Problem::invalid(field, "is only for a provider").into());
    }
    Invalid::check(unknown_fields(field, &list))?;
    let selectors: Vec<ApiSelector> = serde_json::from_value(list)
        .map_err(|error| Problem::invalid(field, format!("cannot be read: {error}")))?;
    Selectors::read(field, &selectors).map(|_| selectors)
}

impl Stated {
    fn dependency(self) -> Option<Dependency> {
        let mut kind = PackageKind::default();
        let package = if self.api_version.is_some() && self.kind.is_some() && self.package.is_some()
        {
            (kind.api_version, kind.kind) = (self.api_version, self.kind);
            self.package?
        } else {
            let named = [self.configuration, self.provider, self.function];
            let mut named = named.into_iter().zip(PackageType::ALL);
            let (package, r#type) = named.find_map(|(package, it)| Some((package?, it)))?;
            kind.r#type = Some(r#type);
            package
        };
        Some(Dependency {
            package,
            kind,
            constraints: self.version,
            included_apis: None,
        })
    }
}
