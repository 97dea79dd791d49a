//! From `mode: Resources` to a pipeline with one step of function-patch-and-transform.

mod patch;

use std::collections::HashSet;

use crossplane_api::apiextensions::composition::{ConnectionDetail, Patch};
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_object::Unstructured;
use crossplane_object::problem::{Problem, Report};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connection::{declared, type_of};

pub const INPUT_API_VERSION: &str = "pt.fn.crossplane.io/v1beta1";

/// What to apply next, on the way to a pipeline.
#[derive(Debug)]
pub struct Conversion {
    pub composition: Value,
    /// Whether this only names the templates. A pipeline finds a resource by its template's name,
    /// which each resource must learn first.
    pub is_first_stage: bool,
    /// The errors are what no function can do, and the warnings what the function does differently.
    pub report: Report,
}

/// `None` if the Composition has no templates, or is a pipeline already.
pub fn convert(composition: &Value, function: &str) -> Option<Conversion> {
    let templates = composition.items(&["spec", "resources"]);
    if templates.is_empty() || composition["spec"]["mode"] == "Pipeline" {
        return None;
    }
    let mut composition = composition.clone();
    let mut report = Report::default();
    let is_first_stage = templates.iter().any(|it| it["name"].is_null());
    if is_first_stage {
        report.errors = copied_names(&composition["spec"]);
        name(&mut composition["spec"]["resources"]);
    } else {
        report.errors = failing_checks(&composition["spec"]);
        let mut input = json!({"apiVersion": INPUT_API_VERSION, "kind": "Resources"});
        for field in ["patchSets", "resources"] {
            input.copy_from(&composition["spec"], &[field]);
            composition.unset(&["spec", field]);
            for (index, holder) in each(&mut input, field).enumerate() {
                for (position, patch) in each(holder, "patches").enumerate() {
                    let field = format!("spec.{field}[{index}].patches[{position}]");
                    patch::convert(patch, &field, &mut report);
                }
            }
        }
        each(&mut input, "resources").for_each(convert_template);
        let step = json!({"step": "patch-and-transform", "functionRef": {"name": function}, "input": input});
        composition.overlay(&["spec"], &json!({"mode": "Pipeline", "pipeline": [step]}));
    }
    Some(Conversion {
        composition,
        is_first_stage,
        report,
    })
}

fn each<'a>(holder: &'a mut Value, field: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    holder
        .get_mut(field)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

/// Names each template after its kind. They keep their positions, by which their resources are found until then.
fn name(templates: &mut Value) {
    let all = templates.as_array_mut().into_iter().flatten();
    let mut taken = HashSet::new();
    for template in all {
        let kind = template["base"].kind().to_lowercase();
        let mut names =
            std::iter::once(kind.clone()).chain((2..).map(|number| format!("{kind}-{number}")));
        template.put(&["name"], names.find(|it| taken.insert(it.clone())));
    }
}

/// Nothing fills in the defaults of a function's input, so they are spelt out.
fn convert_template(template: &mut Value) {
    // Resources mode ignores these, and a function would not.
    for field in ["name", "generateName", "namespace"] {
        template.unset(&["base", "metadata", field]);
    }
    for written in each(template, "connectionDetails") {
        if let Ok(detail) = ConnectionDetail::deserialize(&*written) {
            written.put(&["type"], json!(type_of(&detail)));
            if let Ok((name, _)) = declared(0, &detail) {
                written.put(&["name"], name);
            }
        }
    }
    for check in each(template, "readinessChecks").filter(|it| it["type"] == "MatchCondition") {
        check.put_default(&["matchCondition", "type"], "Ready");
        check.put_default(&["matchCondition", "status"], "True");
    }
}

/// The readiness checks that the function cannot pass.
fn failing_checks(spec: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, template) in spec.items(&["resources"]).iter().enumerate() {
        for (position, check) in template.items(&["readinessChecks"]).iter().enumerate() {
            if check["type"] == "MatchInteger" {
                let field = format!("spec.resources[{index}].readinessChecks[{position}]");
                let message = "the function has each number as a float, so MatchInteger always fails; use another check";
                problems.push(Problem::invalid(field, message));
            }
        }
    }
    problems
}

/// The patches by which a resource may bear a name from elsewhere. It would not be found under its new one.
fn copied_names(spec: &Value) -> Vec<Problem> {
    let mut problems = Vec::new();
    for field in ["patchSets", "resources"] {
        for (index, holder) in spec.items(&[field]).iter().enumerate() {
            for (position, patch) in holder.items(&["patches"]).iter().enumerate() {
                let patch = Patch::deserialize(patch).unwrap_or_default();
                let target = patch.target().unwrap_or_default();
                let copies_name = ["metadata", "metadata.annotations"].contains(&target)
                    || target.contains(COMPOSITION_RESOURCE_NAME);
                if patch.reads_composite() && copies_name {
                    let message = format!(
                        "may have copied a nested XR's annotation {COMPOSITION_RESOURCE_NAME} to its resources, which would then be replaced; remove it from any that has it, and check with --verify"
                    );
                    let field = format!("spec.{field}[{index}].patches[{position}]");
                    problems.push(Problem::invalid(field, message));
                }
            }
        }
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(templates: &Value) -> Conversion {
        convert(&json!({"spec": {"resources": templates, "patchSets": [{"name": "s", "patches": [{}]}]}}), "f").unwrap()
    }

    #[test]
    fn anonymous_templates_are_only_named_at_first() {
        let first = converted(
            &["Disk", "Net", "Disk"]
                .map(|it| json!({"base": {"kind": it}}))
                .into_iter()
                .collect(),
        );
        let names: Vec<_> = first
            .composition
            .items(&["spec", "resources"])
            .iter()
            .map(|it| &it["name"])
            .collect();
        assert_eq!(
            (first.is_first_stage, json!(names)),
            (true, json!(["disk", "net", "disk-2"]))
        );
        let second = convert(&first.composition, "f").unwrap();
        assert!(!second.is_first_stage && convert(&second.composition, "f").is_none());
    }

    #[test]
    fn a_template_means_to_the_function_what_it_meant_before() {
        let template = json!({
            "name": "a",
            "base": {"metadata": {"name": "ignored", "namespace": "ignored", "labels": {"a": "b"}}},
            "patches": [{"transforms": [{"type": "string", "string": {"fmt": "%s"}}], "policy": {"mergeOptions": {"appendSlice": true}}}],
            "connectionDetails": [{"fromConnectionSecretKey": "k"}, {"name": "n", "value": "v"}],
            "readinessChecks": [{"type": "MatchCondition", "matchCondition": {"type": "Up"}}],
        });
        let copy = "FromCompositeFieldPath";
        let expected = json!({
            "name": "a",
            "base": {"metadata": {"labels": {"a": "b"}}},
            "patches": [{"type": copy, "transforms": [{"type": "string", "string": {"type": "Format", "fmt": "%s"}}], "policy": {"toFieldPath": "ForceMergeObjectsAppendArrays"}}],
            "connectionDetails": [{"name": "k", "type": "FromConnectionSecretKey", "fromConnectionSecretKey": "k"}, {"name": "n", "type": "FromValue", "value": "v"}],
            "readinessChecks": [{"type": "MatchCondition", "matchCondition": {"type": "Up", "status": "True"}}],
        });
        let input = json!({"apiVersion": INPUT_API_VERSION, "kind": "Resources", "resources": [expected], "patchSets": [{"name": "s", "patches": [{"type": copy}]}]});
        let step =
            json!({"step": "patch-and-transform", "functionRef": {"name": "f"}, "input": input});
        assert_eq!(
            converted(&json!([template])).composition["spec"],
            json!({"mode": "Pipeline", "pipeline": [step]})
        );
    }

    #[test]
    fn what_no_function_can_do_is_an_error() {
        for (target, errors) in [
            ("status.id", 0),
            ("status[id]", 0),
            ("spec.id", 1),
            ("metadata.labels[id]", 1),
            ("statusId", 1),
        ] {
            let patch = json!({"type": "ToCompositeFieldPath", "fromFieldPath": "a", "toFieldPath": target});
            assert_eq!(
                converted(&json!([{"name": "a", "patches": [patch]}]))
                    .report
                    .errors
                    .len(),
                errors,
                "{target}"
            );
        }
    }

    #[test]
    fn a_check_of_an_integer_and_a_copied_name_are_errors() {
        let copying = |path| json!([{"fromFieldPath": path}]);
        for (template, errors) in [
            (
                json!({"name": "a", "readinessChecks": [{"type": "MatchInteger"}]}),
                1,
            ),
            (
                json!({"name": "a", "patches": copying("metadata.annotations")}),
                0,
            ),
            (json!({"patches": copying("metadata.annotations")}), 1),
            (json!({"patches": copying("metadata.annotations[team]")}), 0),
        ] {
            assert_eq!(
                converted(&json!([template])).report.errors.len(),
                errors,
                "{template}"
            );
        }
    }
}
