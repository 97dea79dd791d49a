//! The templates in function-patch-and-transform's input, in the form that `mode: Resources` has.

use crossplane_api::apiextensions::composition::{
    ComposedTemplate, CompositionSpec, Patch, PatchSet, PatchType,
};
use crossplane_object::{Unstructured, group_of};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::convert::INPUT_API_VERSION;

/// Each set of templates in a Composition, with the field that holds it: its own, and those of its steps.
pub fn templates(spec: &CompositionSpec) -> Vec<(String, CompositionSpec)> {
    let own = (!spec.resources.is_empty()).then(|| ("spec".to_owned(), spec.clone()));
    let steps = spec
        .pipeline
        .iter()
        .enumerate()
        .filter_map(|(index, step)| {
            let input = step.input.as_ref()?;
            let is_meant = group_of(input.api_version()) == group_of(INPUT_API_VERSION)
                && input.kind() == "Resources";
            is_meant.then(|| {
                (
                    format!("spec.pipeline[{index}].input"),
                    of_input(spec, input),
                )
            })
        });
    own.into_iter().chain(steps).collect()
}

fn of_input(spec: &CompositionSpec, input: &Value) -> CompositionSpec {
    let set = |it: &Value| PatchSet {
        name: it.text(&["name"]).unwrap_or_default().to_owned(),
        patches: patches(it),
    };
    let template = |it: &Value| ComposedTemplate {
        name: it.text(&["name"]).map(str::to_owned),
        base: it["base"].clone(),
        patches: patches(it),
        connection_details: list(&it["connectionDetails"]),
        readiness_checks: list(&it["readinessChecks"]),
    };
    CompositionSpec {
        composite_type_ref: spec.composite_type_ref.clone(),
        patch_sets: input.items(&["patchSets"]).iter().map(set).collect(),
        resources: input.items(&["resources"]).iter().map(template).collect(),
        ..CompositionSpec::default()
    }
}

/// A patch that only the function has, such as one from the environment, becomes one that includes
/// no set. Nothing is checked of that, and the others keep their positions.
fn patches(holder: &Value) -> Vec<Patch> {
    let unchecked = |_| Patch {
        r#type: PatchType::PatchSet,
        ..Patch::default()
    };
    holder
        .items(&["patches"])
        .iter()
        .map(|it| Patch::deserialize(it).unwrap_or_else(unchecked))
        .collect()
}

fn list<T: DeserializeOwned>(value: &Value) -> Vec<T> {
    Vec::deserialize(value).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::validation::schemas::{Mode, Served, check, kinds};

    #[test]
    fn a_steps_paths_and_types_are_checked_where_they_are_written() {
        let patches = json!([
            {"type": "FromEnvironmentFieldPath", "fromFieldPath": "anything"},
            {"fromFieldPath": "spec.siez", "toFieldPath": "spec.size", "policy": {"toFieldPath": "MergeObjects"}},
            {"fromFieldPath": "metadata.name", "toFieldPath": "spec.size"},
        ]);
        let resources = json!([{"name": "disk"}, {"name": "disk", "base": {"apiVersion": "a.org/v1", "kind": "Disk"}, "patches": patches}]);
        let input =
            json!({"apiVersion": INPUT_API_VERSION, "kind": "Resources", "resources": resources});
        let steps = json!([{"step": "other", "input": {"kind": "Other"}}, {"step": "patch", "input": input}]);
        let spec = json!({"compositeTypeRef": {"apiVersion": "a.org/v1", "kind": "App"}, "pipeline": steps});
        let spec = CompositionSpec::deserialize(spec).unwrap();
        let sized = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
        let schema = json!({"type": "object", "properties": {"spec": sized}});
        let served: Served = kinds(&spec)
            .into_iter()
            .map(|it| (it, Some(schema.clone())))
            .collect();
        assert_eq!(served.len(), 2);

        let errors = check(&spec, Mode::Strict, &served).errors;
        let fields: Vec<_> = errors
            .iter()
            .map(|it| {
                it.field
                    .trim_start_matches("spec.pipeline[1].input.resources[1].")
            })
            .collect();
        assert_eq!(
            fields,
            ["patches[1].fromFieldPath", "patches[2].toFieldPath", "name"]
        );
        assert!(
            errors[0].message.contains(r#""spec.size""#),
            "{}",
            errors[0]
        );
    }
}
