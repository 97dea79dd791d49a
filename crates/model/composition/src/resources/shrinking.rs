//! The keys that a patched map has lost. A merge patch would leave them in the composed resource.

use crossplane_api::apiextensions::composition::Patch;
use crossplane_api::condition::types;
use crossplane_api::names::field_managers::CROSSPLANE;
use crossplane_api::names::finalizers;
use crossplane_object::fieldpath::{Path, Segment};
use crossplane_object::{Unstructured, fieldpath, is_crossplanes, managers, status};
use serde_json::{Map, Value};

use crate::composed;
use crate::composite::WRITTEN_BY_CORE;

/// Adds to `desired` a null for each key that core once wrote into a map that a patch writes, and
/// that the map now lacks. The keys of other field managers, such as a provider's own tags, stay.
pub(super) fn remove_lost_keys(patches: &[Patch], xr: &Value, desired: &mut Value, live: &Value) {
    if live.has_finalizer(finalizers::USAGE) {
        return;
    }
    let (mut maps, mut spared) = (Vec::new(), Vec::new());
    for patch in patches.iter().filter(|it| it.reads_composite()) {
        let Some((target, is_whole)) = patch.target().and_then(fields_of) else {
            continue;
        };
        match &patch.from_field_path {
            Some(source) if !is_awaited(source, xr) => {
                if is_whole
                    && live.at(&borrowed(&target)).is_object()
                    && may_have_changed(source, xr, live)
                {
                    maps.push(target);
                }
            }
            _ => spared.push(target),
        }
    }
    for map in maps {
        let mut lost = Vec::new();
        let search = Search {
            desired,
            live,
            spared: &spared,
        };
        search.collect(&borrowed(&map), &mut lost);
        for path in lost {
            // A map that another patch has removed whole must stay a null.
            let parents = (1..path.len()).map(|end| {
                path[..end]
                    .iter()
                    .try_fold(&*desired, |it, key| it.get(key))
            });
            if !parents.flatten().any(Value::is_null) {
                desired.put(&path, Value::Null);
            }
        }
    }
}

/// Whether a source is only missing for now.
fn is_awaited(source: &str, xr: &Value) -> bool {
    source.starts_with("status") && !matches!(fieldpath::get(xr, source), Ok(Some(_)))
}

/// Core also manages the defaults of what it creates, and what a nested XR patches into itself.
/// Those come back, so they are not removed more often than the XR is edited.
fn may_have_changed(source: &str, xr: &Value, live: &Value) -> bool {
    if !source.starts_with("spec") && !composed::is_nested(live) {
        return true;
    }
    !status::find(&xr["status"], types::SYNCED).is_some_and(|synced| {
        // A nested XR would put its own keys back after each try, and so cause the next.
        (synced.is_true() || composed::is_nested(live))
            && (synced.observed_generation).is_none_or(|it| Some(it) == xr.generation())
    })
}

/// The keys of a path up to its first list, which a merge replaces whole, and whether that is all of it.
fn fields_of(path: &str) -> Option<(Vec<String>, bool)> {
    let field = |segment: &Segment| match segment {
        Segment::Field(name) if !segment.is_wildcard() => Some(name.clone()),
        _ => None,
    };
    let path = Path::parse(path).ok()?;
    let fields: Vec<_> = path.segments().iter().map_while(field).collect();
    let is_whole = fields.len() == path.segments().len();
    Some((fields, is_whole))
}

fn borrowed(path: &[String]) -> Vec<&str> {
    path.iter().map(String::as_str).collect()
}

struct Search<'a, 'd> {
    desired: &'d Value,
    live: &'a Value,
    spared: &'d [Vec<String>],
}

impl<'a> Search<'a, '_> {
    /// Adds to `lost` what is to go at or below `path`, and says whether that is all of it.
    fn collect(&self, path: &[&'a str], lost: &mut Vec<Vec<&'a str>>) -> bool {
        let wanted = self.desired.at(path);
        if self.is_spared(path) || !(wanted.is_null() || wanted.is_object()) {
            return false;
        }
        let before = lost.len();
        let keys = self
            .live
            .at(path)
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        let kept = keys.filter(|key| !self.collect(&[path, &[key]].concat(), lost));
        let is_lost = kept.count() == 0
            && wanted.is_null()
            && managers::has_alone(self.live, CROSSPLANE, managers::atom_of(self.live, path));
        if is_lost {
            lost.truncate(before);
            lost.push(path.to_vec());
        }
        is_lost
    }

    fn is_spared(&self, path: &[&str]) -> bool {
        let is_cores = match path {
            ["metadata", "labels" | "annotations", key] => is_crossplanes(key),
            ["metadata", part, ..] => !matches!(*part, "labels" | "annotations"),
            ["spec", field, ..] => {
                composed::is_nested(self.live) && WRITTEN_BY_CORE.contains(field)
            }
            [first, ..] => *first == "status",
            [] => true,
        };
        is_cores || self.spared.iter().any(|it| it == path)
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_list_that_waits_for_a_status_stays_in_a_patched_map() {
        let patches = json!([
            {"fromFieldPath": "spec.x", "toFieldPath": "spec.all"},
            {"fromFieldPath": "status.id", "toFieldPath": "spec.all.ids[0]"},
        ]);
        let ours = json!({"f:spec": {"f:all": {"f:ids": {}, "f:gone": {}}}});
        let live = json!({
            "metadata": {"managedFields": [{"manager": "crossplane", "fieldsV1": ours}]},
            "spec": {"all": {"ids": ["a"], "gone": 1}},
        });
        let mut desired = json!({"spec": {"all": {}}});
        remove_lost_keys(
            &Vec::deserialize(patches).unwrap(),
            &json!({}),
            &mut desired,
            &live,
        );
        assert_eq!(desired, json!({"spec": {"all": {"gone": null}}}));
    }

    #[test]
    fn a_patched_map_loses_only_what_core_wrote_and_the_composite_has_dropped() {
        let ours = json!({
            "f:metadata": {"f:annotations": {"f:note": {}, "f:crossplane.io/external-name": {}}},
            "f:spec": {"f:tags": {"f:a": {}, "f:b": {}}, "f:backup": {"f:days": {}}, "f:size": {}, "f:atomic": {}},
        });
        let live = json!({
            "metadata": {
                "annotations": {"note": "", "crossplane.io/external-name": "db"},
                "managedFields": [
                    {"manager": "crossplane", "fieldsV1": ours},
                    {"manager": "provider", "fieldsV1": {"f:spec": {"f:tags": {"f:theirs": {}}}}},
                ],
            },
            "spec": {"tags": {"a": "", "b": "", "theirs": ""}, "backup": {"days": 7}, "size": 1, "atomic": {"a": "", "b": ""}},
        });
        let spec = |it| json!({ "spec": it });
        for (from, to, generation, desired, removed) in [
            (
                "spec.x",
                "spec.tags",
                2,
                spec(json!({"tags": {"a": ""}})),
                &["/spec/tags/b"][..],
            ),
            (
                "spec.x",
                "spec.tags",
                2,
                spec(json!({"tags": {}})),
                &["/spec/tags/a", "/spec/tags/b"],
            ),
            ("spec.x", "spec.tags", 1, spec(json!({"tags": {}})), &[]),
            ("spec.x", "spec.backup", 2, json!({}), &["/spec/backup"]),
            ("status.x", "spec.backup", 2, json!({}), &[]),
            (
                "spec.x",
                "spec.atomic",
                2,
                spec(json!({"atomic": {"a": ""}})),
                &["/spec/atomic/b"],
            ),
            ("spec.x", "spec.size", 2, json!({}), &[]),
            (
                "metadata.annotations",
                "metadata.annotations",
                1,
                json!({}),
                &["/metadata/annotations/note"],
            ),
        ] {
            let synced = status::synced().with_observed_generation(Some(1));
            let mut xr = json!({"metadata": {"generation": generation}});
            status::set(&mut xr["status"], synced, jiff::Timestamp::UNIX_EPOCH);
            let patch = Patch::deserialize(json!({"fromFieldPath": from, "toFieldPath": to}));
            let (mut desired, mut expected, mut merged) = (desired, live.clone(), live.clone());
            remove_lost_keys(&[patch.unwrap()], &xr, &mut desired, &live);
            json_patch::merge(&mut merged, &desired);
            for pointer in removed {
                expected.unset(&pointer.split('/').skip(1).collect::<Vec<_>>());
            }
            assert_eq!(
                merged, expected,
                "{from} to {to} at generation {generation}"
            );
        }
    }
}
