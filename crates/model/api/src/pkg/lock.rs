//! The record of what is installed, from which dependencies are resolved.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::apis::ApiSelector;
use crate::condition::ConditionedStatus;
use crate::kind::kind;

/// The name of the one Lock.
pub const LOCK_NAME: &str = "lock";

kind! {
    /// The Lock lists the installed packages and what each depends on. Crossplane keeps one, named
    /// `lock`.
    #[api(group = "pkg.crossplane.io", version = "v1beta1")]
    #[resource(plural = "locks", scope = ClusterResourceScope)]
    pub struct Lock {
        /// One entry for each active revision.
        packages: Vec<LockedPackage>,
        status: Option<ConditionedStatus>,
    }
}

/// An installed package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LockedPackage {
    /// The name of its active revision.
    pub name: String,
    /// Its kind.
    #[serde(flatten)]
    pub kind: PackageKind,
    /// Its image, without a tag or a digest.
    pub source: String,
    /// Its tag or digest.
    pub version: String,
    /// The packages that it needs.
    pub dependencies: Vec<Dependency>,
}

/// A package that another needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// Its image, without a tag or a digest.
    pub package: String,
    /// Its kind.
    #[serde(flatten)]
    pub kind: PackageKind,
    /// The versions that fit, such as `>=v1.2.0`, or a digest.
    pub constraints: String,
    /// The APIs that are needed of a provider. If unset, all.
    #[serde(rename = "includedAPIs", skip_serializing_if = "Option::is_none")]
    pub included_apis: Option<Vec<ApiSelector>>,
}

/// The kind of a package, in the newer notation or the older.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PackageKind {
    /// The group and version of the package's kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_version: Option<String>,
    /// The package's kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The package's kind, in entries that have no `apiVersion` and `kind`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<PackageType>,
}

/// A kind of package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum PackageType {
    /// A package of XRDs and Compositions.
    Configuration,
    /// A package of managed resource kinds and their controller.
    Provider,
    /// A package that pipelines call.
    Function,
}

impl PackageType {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Configuration, Self::Provider, Self::Function];

    /// The `kind` of such packages.
    pub fn kind(self) -> &'static str {
        match self {
            Self::Configuration => "Configuration",
            Self::Provider => "Provider",
            Self::Function => "Function",
        }
    }

    /// The same in lower case, as names and labels have it.
    pub fn singular(self) -> String {
        self.kind().to_lowercase()
    }

    /// The `kind` of their revisions.
    pub fn revision_kind(self) -> String {
        format!("{}Revision", self.kind())
    }
}

impl PackageKind {
    /// The type that it names, if that is one of ours.
    pub fn package_type(&self) -> Option<PackageType> {
        match (&self.api_version, &self.kind) {
            (Some(api_version), Some(kind)) => PackageType::ALL
                .into_iter()
                .find(|it| it.kind() == kind && api_version.starts_with("pkg.crossplane.io/")),
            _ => self.r#type,
        }
    }
}
