//! Which fields of its resources' statuses an XR in `mode: Resources` depends on. Providers write
//! many others, and those need not compose the XR again.

use std::collections::BTreeSet;
use std::sync::Arc;

use crossplane_api::apiextensions::composition::ComposedTemplate;
use crossplane_object::fieldpath::{Path, Segment};
use crossplane_object::generation;
use crossplane_object::status::OWN_FIELDS;

use crate::state;

/// Paths of keys within a status. Each stands for all that is below it, so the empty one for the whole status.
pub type StatusReads = Arc<[Vec<String>]>;

const WHOLE: Vec<String> = Vec::new();

pub(super) fn of(templates: &[ComposedTemplate]) -> StatusReads {
    // Core reads these of every resource, for its readiness, its failures and its marks.
    let always = OWN_FIELDS.iter().chain(&[generation::FIELD, state::FIELD]);
    let always = always.map(|name| vec![(*name).to_owned()]);
    let all: BTreeSet<_> = always.chain(templates.iter().flat_map(read_by)).collect();
    all.into_iter().collect()
}

fn read_by(template: &ComposedTemplate) -> impl Iterator<Item = Vec<String>> {
    let (checks, patches) = (&template.readiness_checks, template.patches.iter());
    let sources = patches.clone().filter(|it| it.writes_composite());
    let sources = sources.flat_map(|patch| {
        let variables = patch.combine.iter().flat_map(|it| &it.variables);
        (variables.map(|it| &it.from_field_path)).chain(&patch.from_field_path)
    });
    let details = template.connection_details.iter();
    let read = sources
        .chain(details.flat_map(|it| &it.from_field_path))
        .chain(checks.iter().map(|it| &it.field_path));

    // What is written is compared with the live object, and a wildcard may lead anywhere.
    let mut targets = patches
        .filter(|it| it.reads_composite())
        .filter_map(|it| it.target());
    let writes_status = !template.base["status"].is_null()
        || targets.any(|it| {
            keys(it)
                .first()
                .is_some_and(|it| it == "status" || it == "*")
        });
    // A condition is `Unknown` as soon as there is any status.
    let mut conditions = checks.iter().flat_map(|it| &it.match_condition);
    let reads_whole = writes_status || conditions.any(|it| it.status == "Unknown");
    (read.filter_map(|it| within_status(it))).chain(reads_whole.then_some(WHOLE))
}

/// The part of a status on which the value at a path depends, if any.
fn within_status(path: &str) -> Option<Vec<String>> {
    let keys = keys(path);
    let (first, rest) = keys.split_first()?;
    match (first.as_str(), rest.first().map(String::as_str)) {
        ("status", _) => Some(rest.to_vec()),
        // Every write to a status changes these.
        ("metadata", None | Some("resourceVersion" | "managedFields")) => Some(WHOLE),
        _ => None,
    }
}

/// The keys of a path up to its first list. A malformed path has none, and fails whatever the status is.
fn keys(path: &str) -> Vec<String> {
    let key = |segment: &Segment| match segment {
        Segment::Field(name) => Some(name.clone()),
        Segment::Index(_) => None,
    };
    let keys = |path: Path| path.segments().iter().map_while(key).collect();
    Path::parse(path).map(keys).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_in_which_a_template_depends_on_a_status_is_found() {
        let reading = |path| json!({"patches": [{"type": "ToCompositeFieldPath", "fromFieldPath": path, "toFieldPath": "status.own"}]});
        let writing =
            |path| json!({"patches": [{"fromFieldPath": "status.own", "toFieldPath": path}]});
        let combine = json!({"strategy": "string", "variables": [{"fromFieldPath": "status.a"}, {"fromFieldPath": "status.b"}]});
        let waiting_for = |status| json!({"readinessChecks": [{"type": "MatchCondition", "matchCondition": {"type": "Up", "status": status}}]});
        for (mut template, expected) in [
            (json!({}), vec![]),
            (reading("status.atProvider.arn"), vec!["/atProvider/arn"]),
            (reading("status[a.b].hosts[0].name"), vec!["/a.b/hosts"]),
            (reading("status"), vec![""]),
            (reading("spec.status"), vec![]),
            (reading("metadata.name"), vec![]),
            (reading("metadata"), vec![""]),
            (reading("metadata.resourceVersion"), vec![""]),
            (writing("spec.size"), vec![]),
            (writing("status.size"), vec![""]),
            (writing("[*].size"), vec![""]),
            (
                json!({"patches": [{"fromFieldPath": "status.size"}]}),
                vec![""],
            ),
            (json!({"base": {"status": {}}}), vec![""]),
            (
                json!({"patches": [{"type": "CombineToComposite", "combine": combine}]}),
                vec!["/a", "/b"],
            ),
            (
                json!({"connectionDetails": [{"fromFieldPath": "status.host"}]}),
                vec!["/host"],
            ),
            (
                json!({"readinessChecks": [{"type": "NonEmpty", "fieldPath": "status.id"}]}),
                vec!["/id"],
            ),
            (waiting_for("True"), vec![]),
            (waiting_for("Unknown"), vec![""]),
        ] {
            json_patch::merge(&mut template, &json!({"base": {"kind": "Disk"}}));
            let parsed = ComposedTemplate::deserialize(&template).unwrap();
            let pointer = |keys: Vec<String>| keys.iter().flat_map(|it| ["/", it]).collect();
            let found: Vec<String> = read_by(&parsed).map(pointer).collect();
            assert_eq!(found, expected, "{template}");
        }
    }
}
