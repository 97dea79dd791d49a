//! The fields and columns that Crossplane adds to every composite resource and claim.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec, CompositeResourceScope as Scope,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition as Column, JSON, JSONSchemaProps as Schema,
    JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde::Serialize;
use serde_json::json;

pub(super) type Fields = BTreeMap<String, Schema>;

/// What one generated CRD has besides the XRD's own schema and columns.
pub(super) struct Injected {
    pub spec: Fields,
    pub status: Fields,
    pub columns: Vec<Column>,
    /// Whether claims make its objects, and name them after themselves.
    pub is_named_by_claims: bool,
}

impl Injected {
    pub fn composite(xrd: &CompositeResourceDefinitionSpec) -> Self {
        let mut crossplane_spec = composition_choice(xrd.default_composition_update_policy);
        crossplane_spec.extend(fields([("resourceRefs", resource_refs(xrd.scope))]));

        if xrd.scope != Scope::LegacyCluster {
            let crossplane = object(
                "How Crossplane composes this resource.",
                &[],
                crossplane_spec,
            );
            return Self {
                spec: fields([("crossplane", crossplane)]),
                status: fields([("conditions", conditions())]),
                columns: composite_columns(".spec.crossplane"),
                is_named_by_claims: false,
            };
        }
        crossplane_spec.extend(fields([
            (
                "claimRef",
                reference(
                    "The claim that this resource is bound to.",
                    &["apiVersion", "kind", "namespace", "name"],
                ),
            ),
            (
                "writeConnectionSecretToRef",
                reference(
                    "The Secret to write connection details to.",
                    &["name", "namespace"],
                ),
            ),
            (
                "publishConnectionDetailsTo",
                publish_connection_details_to(),
            ),
        ]));
        Self {
            spec: crossplane_spec,
            status: legacy_status(),
            columns: composite_columns(".spec"),
            is_named_by_claims: xrd.claim_names.is_some(),
        }
    }

    pub fn claim(xrd: &CompositeResourceDefinitionSpec) -> Self {
        // A default here would be copied over the composite resource's own update policy.
        let mut spec = composition_choice(None::<()>);
        let delete_policy = choice(
            "Whether deleting the claim waits for all its resources to go (`Foreground`) or not (`Background`).",
            ["Background", "Foreground"],
            xrd.default_composite_delete_policy,
        );
        spec.extend(fields([
            ("compositeDeletePolicy", delete_policy),
            (
                "resourceRef",
                reference(
                    "The composite resource that this claim is bound to.",
                    &["apiVersion", "kind", "name"],
                ),
            ),
            (
                "writeConnectionSecretToRef",
                reference(
                    "The Secret in this namespace to write connection details to.",
                    &["name"],
                ),
            ),
            (
                "publishConnectionDetailsTo",
                publish_connection_details_to(),
            ),
        ]));
        let columns = vec![
            condition_column("SYNCED", "Synced"),
            condition_column("READY", "Ready"),
            column(
                "CONNECTION-SECRET",
                "string",
                ".spec.writeConnectionSecretToRef.name",
            ),
            age_column(),
        ];
        Self {
            spec,
            status: legacy_status(),
            columns,
            is_named_by_claims: false,
        }
    }
}

fn composition_choice(default_update_policy: Option<impl Serialize>) -> Fields {
    let selector = |description| {
        let labels = string_map("The labels that it must have.");
        object(
            description,
            &["matchLabels"],
            fields([("matchLabels", labels)]),
        )
    };
    let update_policy = choice(
        "Whether to follow new revisions of the Composition (`Automatic`) or stay on `compositionRevisionRef` (`Manual`).",
        ["Automatic", "Manual"],
        default_update_policy,
    );
    fields([
        (
            "compositionRef",
            reference(
                "The Composition to use. Crossplane chooses one if unset.",
                &["name"],
            ),
        ),
        (
            "compositionSelector",
            selector("Chooses a Composition while `compositionRef` is unset."),
        ),
        (
            "compositionRevisionRef",
            reference("The CompositionRevision in use.", &["name"]),
        ),
        (
            "compositionRevisionSelector",
            selector("Limits the revisions that the `Automatic` policy follows."),
        ),
        ("compositionUpdatePolicy", update_policy),
    ])
}

fn resource_refs(scope: Scope) -> Schema {
    // A namespaced composite resource cannot reach outside its namespace, so it may not name one.
    let parts: &[_] = match scope {
        Scope::Namespaced => &["apiVersion", "kind", "name"],
        Scope::Cluster | Scope::LegacyCluster => &["apiVersion", "kind", "name", "namespace"],
    };
    let mut properties = reference_fields(parts);
    properties.extend(fields([
        (
            "resourceName",
            string("The resource's name in the Composition, if the resources have an order."),
        ),
        (
            "dependsOn",
            names("The resources that are deleted after this one."),
        ),
    ]));
    let item = object("A composed resource.", &["apiVersion", "kind"], properties);
    list(
        "The resources that are composed. Crossplane maintains this list.",
        "atomic",
        item,
    )
}

/// Only Crossplane 1 has this field. Without it, objects written there would lose its value.
fn publish_connection_details_to() -> Schema {
    let config_ref = Schema {
        default: Some(JSON(json!({"name": "default"}))),
        ..object(
            "The StoreConfig of the store.",
            &[],
            reference_fields(&["name"]),
        )
    };
    let metadata = fields([
        ("labels", string_map("Labels for the entry.")),
        ("annotations", string_map("Annotations for the entry.")),
        ("type", string("The Secret's type, in a Kubernetes store.")),
    ]);
    object(
        "An entry of an external secret store to publish connection details to.",
        &["name"],
        fields([
            ("name", string("The entry's name.")),
            ("configRef", config_ref),
            ("metadata", object("The entry's metadata.", &[], metadata)),
        ]),
    )
}

fn legacy_status() -> Fields {
    let entries = list(
        "The entries of external secret stores that hold them. All but the last are yet to be deleted.",
        "atomic",
        reference("An entry.", &["store", "scope", "name"]),
    );
    let returned = object(
        "The keys that functions returned when it was last ready.",
        &[],
        fields([
            (
                "revision",
                string("The CompositionRevision that called them."),
            ),
            ("keys", list("Their names.", "atomic", string("A key."))),
        ]),
    );
    let published = fields([
        ("lastPublishedTime", time("When they last changed.")),
        ("publishedTo", entries),
        (
            "writtenTo",
            reference("The Secret that holds them.", &["namespace", "name"]),
        ),
        ("returned", returned),
    ]);
    let claim_types = list(
        "The types of the conditions that are copied to the claim.",
        "set",
        string("A type of condition."),
    );
    fields([
        ("conditions", conditions()),
        (
            "connectionDetails",
            object("The state of the connection details.", &[], published),
        ),
        ("claimConditionTypes", claim_types),
    ])
}

pub(super) fn generation(description: &str) -> Schema {
    Schema {
        format: Some("int64".into()),
        ..typed("integer", description)
    }
}

fn conditions() -> Schema {
    let generation = generation("The `metadata.generation` that the condition describes.");
    let condition = object(
        "One aspect of the object's state.",
        &["lastTransitionTime", "reason", "status", "type"],
        fields([
            ("type", string("The aspect, such as `Ready`.")),
            (
                "status",
                string("Whether it holds: `True`, `False` or `Unknown`."),
            ),
            ("reason", string("Why, as one word for programs to match.")),
            ("message", string("Why, in words for people.")),
            (
                "lastTransitionTime",
                time("When the condition last changed."),
            ),
            ("observedGeneration", generation),
        ]),
    );
    let description = "`Synced` says whether the last reconcile succeeded, and `Ready` whether the resources are fit for use.";
    Schema {
        x_kubernetes_list_map_keys: Some(vec!["type".into()]),
        ..list(description, "map", condition)
    }
}

fn composite_columns(crossplane_spec: &str) -> Vec<Column> {
    let revision = format!("{crossplane_spec}.compositionRevisionRef.name");
    vec![
        condition_column("SYNCED", "Synced"),
        condition_column("READY", "Ready"),
        column(
            "COMPOSITION",
            "string",
            &format!("{crossplane_spec}.compositionRef.name"),
        ),
        Column {
            priority: Some(1),
            ..column("COMPOSITIONREVISION", "string", &revision)
        },
        age_column(),
    ]
}

fn condition_column(name: &str, condition: &str) -> Column {
    column(
        name,
        "string",
        &format!(".status.conditions[?(@.type=='{condition}')].status"),
    )
}

fn age_column() -> Column {
    column("AGE", "date", ".metadata.creationTimestamp")
}

fn column(name: &str, type_: &str, json_path: &str) -> Column {
    Column {
        name: name.into(),
        type_: type_.into(),
        json_path: json_path.into(),
        ..Column::default()
    }
}

pub(super) fn fields<const N: usize>(fields: [(&str, Schema); N]) -> Fields {
    fields
        .into_iter()
        .map(|(name, schema)| (name.into(), schema))
        .collect()
}

/// A reference of which every part is required.
fn reference(description: &str, parts: &[&str]) -> Schema {
    object(description, parts, reference_fields(parts))
}

fn reference_fields(parts: &[&str]) -> Fields {
    parts
        .iter()
        .map(|&part| (part.into(), string(&format!("Its `{part}`."))))
        .collect()
}

pub(super) fn object(description: &str, required: &[&str], properties: Fields) -> Schema {
    Schema {
        required: (!required.is_empty())
            .then(|| required.iter().map(|&name| name.into()).collect()),
        properties: Some(properties),
        ..typed("object", description)
    }
}

pub(super) fn list(description: &str, list_type: &str, item: Schema) -> Schema {
    Schema {
        items: Some(JSONSchemaPropsOrArray::Schema(Box::new(item))),
        x_kubernetes_list_type: Some(list_type.into()),
        ..typed("array", description)
    }
}

/// A list of resources, by their names in the Composition.
pub(super) fn names(description: &str) -> Schema {
    list(description, "atomic", string("A name in the Composition."))
}

fn string_map(description: &str) -> Schema {
    let value = Box::new(string("The key's value."));
    Schema {
        additional_properties: Some(JSONSchemaPropsOrBool::Schema(value)),
        ..typed("object", description)
    }
}

fn choice(description: &str, values: [&str; 2], default: Option<impl Serialize>) -> Schema {
    Schema {
        enum_: Some(values.map(|value| JSON(value.into())).into()),
        default: default.map(|value| JSON(json!(value))),
        ..string(description)
    }
}

pub(super) fn time(description: &str) -> Schema {
    Schema {
        format: Some("date-time".into()),
        ..string(description)
    }
}

pub(super) fn string(description: &str) -> Schema {
    typed("string", description)
}

pub(super) fn typed(type_: &str, description: &str) -> Schema {
    Schema {
        type_: Some(type_.into()),
        description: Some(description.into()),
        ..Schema::default()
    }
}
