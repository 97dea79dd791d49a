//! From `mode: Resources` to a pipeline with one step of function-patch-and-transform.

use std::collections::HashSet;

use crossplane_api::apiextensions::composition::{ConnectionDetail, Patch};
use crossplane_object::Unstructured;
use crossplane_object::problem::{Problem, Report, quote};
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
    let (mut composition, mut report) = (composition.clone(), Report::default());
    let is_first_stage = templates.iter().any(|it| it["name"].is_null());
    if is_first_stage {
        name(&mut composition["spec"]["resources"]);
    } else {
        let mut input = json!({"apiVersion": INPUT_API_VERSION, "kind": "Resources"});
        for field in ["patchSets", "resources"] {
            input.copy_from(&composition["spec"], &[field]);
            composition.unset(&["spec", field]);
            for (index, holder) in each(&mut input, field).enumerate() {
                for (position, patch) in each(holder, "patches").enumerate() {
                    convert_patch(
                        patch,
                        &format!("spec.{field}[{index}].patches[{position}]"),
                        &mut report,
                    );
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

fn convert_patch(patch: &mut Value, field: &str, report: &mut Report) {
    let typed = Patch::deserialize(&*patch).unwrap_or_default();
    patch.put_default(&["type"], "FromCompositeFieldPath");
    for transform in each(patch, "transforms") {
        for (kind, default) in [("math", "Multiply"), ("string", "Format")] {
            if transform["type"] == kind {
                transform.put_default(&[kind, "type"], default);
            }
        }
    }
    let target = typed.target().unwrap_or_default();
    if typed.writes_composite() && target.split(['.', '[']).next() != Some("status") {
        let message = format!(
            "a function can write only the status of its composite resource, so {} is no longer written; what it holds now stays",
            quote(target)
        );
        report
            .errors
            .push(Problem::invalid(format!("{field}.toFieldPath"), message));
    }
    let policy = typed.policy.clone().unwrap_or_default();
    if let Some(options) = policy.merge_options {
        let merging =
            match [options.keep_map_values, options.append_slice].map(Option::unwrap_or_default) {
                [true, true] => "MergeObjectsAppendArrays",
                [true, false] => "MergeObjects",
                [false, true] => "ForceMergeObjectsAppendArrays",
                [false, false] => "ForceMergeObjects",
            };
        patch.unset(&["policy", "mergeOptions"]);
        patch.put(&["policy", "toFieldPath"], merging);
        let message = "the function merges with the template, and no longer with what the resource has in the cluster";
        report.warnings.push(Problem::invalid(
            format!("{field}.policy.mergeOptions"),
            message,
        ));
    }
    if typed.reads_composite() && patch["policy"]["fromFieldPath"] == "Required" {
        let message = "if its source goes later, the function leaves the field out with a warning, where the resource was left as it is";
        report.warnings.push(Problem::invalid(
            format!("{field}.policy.fromFieldPath"),
            message,
        ));
    }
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
}
