//! Builds a CRD from a Rust type and the few facts that the type does not carry.

use k8s_openapi::{
    ClusterResourceScope, NamespaceResourceScope, Resource,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::{
        CustomResourceColumnDefinition, CustomResourceDefinition, CustomResourceDefinitionNames,
        CustomResourceDefinitionSpec, CustomResourceDefinitionVersion,
        CustomResourceSubresourceStatus, CustomResourceSubresources, CustomResourceValidation,
    },
};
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
pub(super) struct Definition(CustomResourceDefinitionSpec);

impl Definition {
    /// Serves and stores `K`, in the category `crossplane`.
    pub fn of<K: Resource<Scope: Scope> + JsonSchema>() -> Self {
        let definition = Self(CustomResourceDefinitionSpec {
            group: K::GROUP.into(),
            names: CustomResourceDefinitionNames {
                kind: K::KIND.into(),
                list_kind: Some(format!("{}List", K::KIND)),
                plural: K::URL_PATH_SEGMENT.into(),
                singular: Some(K::KIND.to_lowercase()),
                ..CustomResourceDefinitionNames::default()
            },
            scope: K::Scope::NAME.into(),
            versions: vec![CustomResourceDefinitionVersion {
                storage: true,
                ..version::<K>()
            }],
            ..CustomResourceDefinitionSpec::default()
        });
        definition.categories(&["crossplane"])
    }

    /// Serves another version, which has a type of its own.
    pub fn also<K: Resource + JsonSchema>(mut self) -> Self {
        self.0.versions.push(version::<K>());
        self
    }

    /// Serves the same fields under another version.
    pub fn also_as(mut self, name: &str) -> Self {
        let copy = self
            .0
            .versions
            .first()
            .map(|version| CustomResourceDefinitionVersion {
                name: name.into(),
                storage: false,
                ..version.clone()
            });
        self.0.versions.extend(copy);
        self
    }

    /// Serves the same fields under another version, and stores that one.
    pub fn stored_as(self, name: &str) -> Self {
        self.also_as(name)
            .each_version(|version| version.storage = version.name == name)
    }

    pub fn short_names(mut self, names: &[&str]) -> Self {
        self.0.names.short_names = list(names);
        self
    }

    pub fn categories(mut self, names: &[&str]) -> Self {
        self.0.names.categories = list(names);
        self
    }

    pub fn deprecated(self, warning: &str) -> Self {
        self.each_version(|version| {
            version.deprecated = Some(true);
            version.deprecation_warning = Some(warning.into());
        })
    }

    pub fn requiring_spec(self) -> Self {
        self.each_version(|version| {
            for root in version
                .schema
                .iter_mut()
                .flat_map(|schema| &mut schema.open_api_v3_schema)
            {
                root.required = list(&["spec"]);
            }
        })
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

    pub fn finish(mut self) -> CustomResourceDefinition {
        // In upstream's order, since a list is compared and replaced whole.
        self.0.versions.sort_by(|a, b| a.name.cmp(&b.name));
        CustomResourceDefinition {
            metadata: ObjectMeta {
                name: Some(format!("{}.{}", self.0.names.plural, self.0.group)),
                ..ObjectMeta::default()
            },
            spec: self.0,
            status: None,
        }
    }

    fn each_version(mut self, change: impl FnMut(&mut CustomResourceDefinitionVersion)) -> Self {
        self.0.versions.iter_mut().for_each(change);
        self
    }
}

fn version<K: Resource + JsonSchema>() -> CustomResourceDefinitionVersion {
    let schema = structural::of::<K>();
    let has_status = schema
        .properties
        .as_ref()
        .is_some_and(|fields| fields.contains_key("status"));
    CustomResourceDefinitionVersion {
        name: K::VERSION.into(),
        served: true,
        schema: Some(CustomResourceValidation {
            open_api_v3_schema: Some(schema),
        }),
        subresources: Some(CustomResourceSubresources {
            status: has_status.then(|| CustomResourceSubresourceStatus(json!({}))),
            scale: None,
        }),
        ..CustomResourceDefinitionVersion::default()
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
