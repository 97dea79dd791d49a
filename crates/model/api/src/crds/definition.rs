//! Builds a CRD from a Rust type and the few facts that the type does not carry.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceDefinitionNames,
    CustomResourceDefinitionSpec, CustomResourceDefinitionVersion, CustomResourceSubresourceStatus,
    CustomResourceSubresources, CustomResourceValidation, JSONSchemaProps,
};
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope, Resource};
use kube_core::ObjectMeta;
use schemars::JsonSchema;
use serde_json::json;

use super::structural;

/// A scope, as a CRD spells it.
pub(super) trait Scope {
    const NAME: &str;
}

impl Scope for ClusterResourceScope {
    const NAME: &str = "Cluster";
}

impl Scope for NamespaceResourceScope {
    const NAME: &str = "Namespaced";
}

/// A CRD in the making. What is said of its versions applies to those that it has so far.
pub(super) struct Definition {
    /// Without its versions.
    spec: CustomResourceDefinitionSpec,
    versions: Vec<Version>,
}

#[derive(Clone)]
struct Version {
    outline: CustomResourceDefinitionVersion,
    /// Schemas are nearly all of the work, and not everyone needs them.
    schema: fn() -> JSONSchemaProps,
    requires_spec: bool,
}

impl Definition {
    /// Serves and stores `K`, in the category `crossplane`.
    pub fn of<K: Resource<Scope: Scope> + JsonSchema>() -> Self {
        let spec = CustomResourceDefinitionSpec {
            group: K::GROUP.into(),
            names: CustomResourceDefinitionNames {
                kind: K::KIND.into(),
                list_kind: Some(format!("{}List", K::KIND)),
                plural: K::URL_PATH_SEGMENT.into(),
                singular: Some(K::KIND.to_lowercase()),
                ..CustomResourceDefinitionNames::default()
            },
            scope: K::Scope::NAME.into(),
            ..CustomResourceDefinitionSpec::default()
        };
        let versions = vec![Version::of::<K>()];
        Self { spec, versions }
            .each_version(|version| version.storage = true)
            .categories(&["crossplane"])
    }

    /// Serves another version, which has a type of its own.
    pub fn also<K: Resource + JsonSchema>(mut self) -> Self {
        self.versions.push(Version::of::<K>());
        self
    }

    /// Serves the same fields under another version.
    pub fn also_as(mut self, name: &str) -> Self {
        if let Some(mut copy) = self.versions.first().cloned() {
            copy.outline.name = name.into();
            copy.outline.storage = false;
            self.versions.push(copy);
        }
        self
    }

    /// Serves the same fields under another version, and stores that one.
    pub fn stored_as(self, name: &str) -> Self {
        self.also_as(name)
            .each_version(|version| version.storage = version.name == name)
    }

    pub fn short_names(mut self, names: &[&str]) -> Self {
        self.spec.names.short_names = list(names);
        self
    }

    pub fn categories(mut self, names: &[&str]) -> Self {
        self.spec.names.categories = list(names);
        self
    }

    pub fn deprecated(self, warning: &str) -> Self {
        self.each_version(|version| {
            version.deprecated = Some(true);
            version.deprecation_warning = Some(warning.into());
        })
    }

    pub fn requiring_spec(mut self) -> Self {
        for version in &mut self.versions {
            version.requires_spec = true;
        }
        self
    }

    /// Adds columns to `kubectl get`.
    pub fn columns(self, columns: impl IntoIterator<Item = Column>) -> Self {
        let columns: Vec<_> = columns.into_iter().map(|column| column.0).collect();
        self.each_version(|version| {
            version
                .additional_printer_columns
                .get_or_insert_default()
                .extend_from_slice(&columns);
        })
    }

    pub fn whole(self) -> CustomResourceDefinition {
        self.finish(Version::whole)
    }

    pub fn outline(self) -> CustomResourceDefinition {
        self.finish(|version| version.outline)
    }

    fn finish(
        self,
        version: fn(Version) -> CustomResourceDefinitionVersion,
    ) -> CustomResourceDefinition {
        let Self { mut spec, versions } = self;
        spec.versions = versions.into_iter().map(version).collect();
        // In upstream's order, since a list is compared and replaced whole.
        spec.versions.sort_by(|a, b| a.name.cmp(&b.name));
        CustomResourceDefinition {
            metadata: ObjectMeta {
                name: Some(format!("{}.{}", spec.names.plural, spec.group)),
                ..ObjectMeta::default()
            },
            spec,
            status: None,
        }
    }

    fn each_version(mut self, change: impl Fn(&mut CustomResourceDefinitionVersion)) -> Self {
        for version in &mut self.versions {
            change(&mut version.outline);
        }
        self
    }
}

impl Version {
    fn of<K: Resource + JsonSchema>() -> Self {
        Self {
            outline: CustomResourceDefinitionVersion {
                name: K::VERSION.into(),
                served: true,
                ..CustomResourceDefinitionVersion::default()
            },
            schema: structural::of::<K>,
            requires_spec: false,
        }
    }

    fn whole(self) -> CustomResourceDefinitionVersion {
        let mut schema = (self.schema)();
        if self.requires_spec {
            schema.required = list(&["spec"]);
        }
        let has_status = schema
            .properties
            .as_ref()
            .is_some_and(|fields| fields.contains_key("status"));
        CustomResourceDefinitionVersion {
            schema: Some(CustomResourceValidation {
                open_api_v3_schema: Some(schema),
            }),
            subresources: Some(CustomResourceSubresources {
                status: has_status.then(|| CustomResourceSubresourceStatus(json!({}))),
                scale: None,
            }),
            ..self.outline
        }
    }
}

/// The API server does not store an empty list.
fn list(names: &[&str]) -> Option<Vec<String>> {
    (!names.is_empty()).then(|| names.iter().map(ToString::to_string).collect())
}

/// A column of `kubectl get`.
pub(super) struct Column(CustomResourceColumnDefinition);

impl Column {
    pub fn new(heading: &str, r#type: &str, path: &str) -> Self {
        Self(CustomResourceColumnDefinition {
            name: heading.into(),
            type_: r#type.into(),
            json_path: path.into(),
            ..CustomResourceColumnDefinition::default()
        })
    }

    pub fn text(heading: &str, path: &str) -> Self {
        Self::new(heading, "string", path)
    }

    pub fn age() -> Self {
        Self::new("AGE", "date", ".metadata.creationTimestamp")
    }

    /// The status of a condition, headed by its type.
    pub fn condition(name: &str) -> Self {
        let path = format!(".status.conditions[?(@.type=='{name}')].status");
        Self::text(&name.to_uppercase(), &path)
    }

    pub fn headed(mut self, heading: &str) -> Self {
        self.0.name = heading.into();
        self
    }

    /// Shows the column only with `-o wide`.
    pub fn wide(mut self) -> Self {
        self.0.priority = Some(1);
        self
    }
}
