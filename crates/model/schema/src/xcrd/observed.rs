//! Adds `status.observedGeneration` to a generated CRD, where the user's schema leaves room for it.

use crossplane_api::pkg::package::UNOBSERVED;
use crossplane_object::generation::{DESCRIPTION, FIELD};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinitionVersion as Version, JSON, JSONSchemaProps as Schema,
};
use serde_json::json;

use super::injected;

/// A field of that name in any version is the user's, and then no version gets Crossplane's.
///
/// The default makes a new object read as in progress before its first reconcile. All versions have
/// it or none, since an object that is stored with it can be written in any.
pub(super) fn add(versions: &mut [Version]) {
    let mut roots: Vec<_> = (versions.iter_mut())
        .filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
        .collect();
    let declares = |status: &Schema| status.properties.iter().any(|it| it.contains_key(FIELD));
    if roots.iter().filter_map(|root| status(root)).any(declares) {
        return;
    }
    let has_default = roots.iter().all(|root| allows_a_bare_status(root));
    for status in (roots.iter_mut()).filter_map(|it| it.properties.as_mut()?.get_mut("status")) {
        let fields = status.properties.get_or_insert_default();
        fields.insert(FIELD.into(), injected::generation(DESCRIPTION));
        if has_default {
            status.default = Some(JSON(json!({FIELD: UNOBSERVED})));
        }
    }
}

fn status(root: &Schema) -> Option<&Schema> {
    root.properties.as_ref()?.get("status")
}

/// If not, the API server would refuse the CRD for its default, or edits of the objects that have it.
fn allows_a_bare_status(root: &Schema) -> bool {
    let mut rules = root.x_kubernetes_validations.iter().flatten();
    !rules.any(|it| it.rule.contains("status"))
        && status(root).is_some_and(|it| {
            it.required.is_none() && it.one_of.is_none() && it.x_kubernetes_validations.is_none()
        })
}
