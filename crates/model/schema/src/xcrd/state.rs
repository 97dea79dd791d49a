//! Adds `status.crossplane` to a generated CRD, where the user's schema leaves room for it.

use crossplane_composition::state::{DESCRIPTION, FIELD};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinitionVersion as Version, JSONSchemaProps as Schema,
};

use super::injected::{fields, list, object, string};

/// A field of that name in any version is the user's, and then no version gets Crossplane's.
pub(super) fn add(versions: &mut [Version]) {
    let roots = versions
        .iter_mut()
        .filter_map(|it| it.schema.as_mut()?.open_api_v3_schema.as_mut());
    let statuses = roots.filter_map(|root| root.properties.as_mut()?.get_mut("status"));
    let statuses: Vec<_> = statuses
        .map(|it| it.properties.get_or_insert_default())
        .collect();
    if statuses.iter().any(|fields| fields.contains_key(FIELD)) {
        return;
    }
    for fields in statuses {
        fields.insert(FIELD.into(), schema());
    }
}

fn schema() -> Schema {
    let about_a_resource = |description, own: &[(&str, &str)]| {
        let reference = [
            ("apiVersion", "The resource's group and version."),
            ("kind", "The resource's kind."),
            ("name", "The resource's name, once it has one."),
            (
                "namespace",
                "The resource's namespace, if its kind has them.",
            ),
        ];
        let all = reference.iter().chain(own);
        object(
            description,
            &[],
            all.map(|&(name, text)| (name.to_owned(), string(text)))
                .collect(),
        )
    };
    let pending = about_a_resource(
        "One write or deletion.",
        &[
            ("resourceName", "The resource's name in the Composition."),
            ("operation", "`Create`, `Update` or `Delete`."),
            ("reason", "Why it has not been made."),
        ],
    );
    let failing = about_a_resource(
        "The resource, at any depth, whose failure the `Ready` message names.",
        &[("message", "What the resource reports.")],
    );
    let pending = list(
        "The writes and deletions that the last reconcile could not make.",
        "atomic",
        pending,
    );
    let unready = list(
        "The resources that do not count as ready.",
        "atomic",
        string("A name in the Composition."),
    );
    let own = fields([
        ("pendingResources", pending),
        ("unreadyResources", unready),
        ("failing", failing),
    ]);
    Schema {
        // An apply then replaces all of the field, whichever manager wrote it before.
        x_kubernetes_map_type: Some("atomic".into()),
        ..object(DESCRIPTION, &[], own)
    }
}
