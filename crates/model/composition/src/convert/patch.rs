//! A patch, as function-patch-and-transform needs it to do the same.

use std::sync::LazyLock;

use crossplane_api::apiextensions::composition::Patch;
use crossplane_object::Unstructured;
use crossplane_object::problem::{Problem, Report, quote};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

/// A directive of Go's `fmt`: its flags and width, an argument's index, and its verb.
static DIRECTIVE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"%([-+# 0-9]*)(\[\d+\])?([%dv])").ok());

pub fn convert(patch: &mut Value, field: &str, report: &mut Report) {
    let typed = Patch::deserialize(&*patch).unwrap_or_default();
    let problem =
        |below: &str, message: &str| Problem::invalid(format!("{field}.{below}"), message);
    patch.put_default(&["type"], "FromCompositeFieldPath");
    convert_transforms(patch, field, report);
    if let Some(format) = patch.text(&["combine", "string", "fmt"]) {
        report
            .warnings
            .extend(doubt_of(format).map(|it| problem("combine.string.fmt", it)));
        let format = for_floats(format);
        patch.put(&["combine", "string", "fmt"], format);
    }
    let target = typed.target().unwrap_or_default();
    if typed.writes_composite() && target.split(['.', '[']).next() != Some("status") {
        let message = format!(
            "a function can write only the status of its composite resource, so {} is no longer written; what it holds now stays",
            quote(target)
        );
        report.errors.push(problem("toFieldPath", &message));
    }
    if let Some(options) = typed.policy.clone().unwrap_or_default().merge_options {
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
        report
            .warnings
            .push(problem("policy.mergeOptions", message));
    }
    if typed.reads_composite() && patch["policy"]["fromFieldPath"] == "Required" {
        let message = "if its source goes later, the function leaves the field out with a warning, where the resource was left as it is";
        report
            .warnings
            .push(problem("policy.fromFieldPath", message));
    }
}

/// Protobuf gives a function each number as a float, so one that is formatted as an integer is made one first.
fn convert_transforms(patch: &mut Value, field: &str, report: &mut Report) {
    let Some(Value::Array(transforms)) = patch.get_mut("transforms") else {
        return;
    };
    for (index, mut transform) in std::mem::take(transforms).into_iter().enumerate() {
        let problem = |below: &str, message: &str| {
            Problem::invalid(
                format!("{field}.transforms[{index}].string.{below}"),
                message,
            )
        };
        for (kind, default) in [("math", "Multiply"), ("string", "Format")] {
            if transform["type"] == kind {
                transform.put_default(&[kind, "type"], default);
            }
        }
        let string = &transform["string"];
        match string.text(&["type"]) {
            Some("Format") => {
                let format = string.text(&["fmt"]).unwrap_or_default();
                report
                    .warnings
                    .extend(doubt_of(format).map(|it| problem("fmt", it)));
                if has_verb(format, "d") {
                    transforms.push(json!({"type": "convert", "convert": {"toType": "int64"}}));
                }
            }
            Some("Join")
                if string
                    .text(&["join", "separator"])
                    .is_some_and(|it| it.len() > 1) =>
            {
                let message =
                    "the function leaves a part of a separator of more than one byte at the end";
                report.errors.push(problem("join.separator", message));
            }
            _ => {}
        }
        transforms.push(transform);
    }
}

fn has_verb(format: &str, verb: &str) -> bool {
    let mut directives = DIRECTIVE.iter().flat_map(|it| it.captures_iter(format));
    directives.any(|it| &it[3] == verb)
}

fn doubt_of(format: &str) -> Option<&'static str> {
    has_verb(format, "v")
        .then_some("the function has each number as a float, so %v prints 1000000 as 1e+06")
}

/// A format that prints whole floats as this one prints integers. A combine's variables cannot be converted.
fn for_floats(format: &str) -> String {
    let rewrite = |it: &Captures| match &it[3] {
        "d" => format!("%{}.0{}f", &it[1], it.get(2).map_or("", |it| it.as_str())),
        _ => it[0].to_owned(),
    };
    match &*DIRECTIVE {
        Some(directive) => directive.replace_all(format, rewrite).into_owned(),
        None => format.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use crossplane_gocompat::{Any, fmt::sprintf};

    use super::*;

    #[test]
    fn a_rewritten_format_prints_a_float_as_the_original_printed_an_integer() {
        for format in ["%d", "n-%03d", "%-6d|", "%+d", "%[1]d:%4[1]d", "100%%d %d"] {
            for number in [0, 7, -42, 1_000_000] {
                let float = Any::from_object(&json!(f64::from(number) + 0.25));
                assert_eq!(
                    sprintf(&for_floats(format), &[float]),
                    sprintf(format, &[Any::from_object(&json!(number))]),
                    "{format} of {number}"
                );
            }
        }
    }

    #[test]
    fn each_difference_of_the_function_is_mended_or_reported() {
        let joining = |separator| json!({"type": "Join", "join": {"separator": separator}});
        for (string, types, errors, warnings) in [
            (json!({"fmt": "%s"}), "string", 0, 0),
            (json!({"fmt": "%dGi"}), "convert string", 0, 0),
            (json!({"fmt": "%v"}), "string", 0, 1),
            (joining(","), "string", 0, 0),
            (joining(", "), "string", 1, 0),
        ] {
            let mut patch = json!({"transforms": [{"type": "string", "string": string}]});
            let mut report = Report::default();
            convert(&mut patch, "p", &mut report);
            let found = patch
                .items(&["transforms"])
                .iter()
                .filter_map(|it| it.text(&["type"]));
            assert_eq!(
                (
                    &*found.collect::<Vec<_>>().join(" "),
                    report.errors.len(),
                    report.warnings.len()
                ),
                (types, errors, warnings),
                "{string}"
            );
        }
    }
}
