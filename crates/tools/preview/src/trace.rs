//! What each patch and each step did.
//!
//! Patches are applied once more for this, one at a time, by the functions that apply them in earnest.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{CompositionSpec, Patch, PatchType};
use crossplane_composition::patch::{apply_from_composite, apply_to_composite};
use crossplane_composition::pipeline::Run;
use crossplane_composition::transform::Patterns;
use crossplane_object::{Unstructured, fieldpath};
use crossplane_runtime::describe;
use serde::Serialize;
use serde_json::{Value, json};

use crate::fields::Field;
use crate::mask::Secrets;
use crate::{fields, mask};

/// What one patch or step did.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// The template or the step.
    pub within: String,
    /// Where it is in the Composition.
    pub field: String,
    /// What it was to do.
    pub action: String,
    /// What it wrote.
    pub changes: Vec<Field>,
    /// Why it wrote nothing, or what it said.
    pub remarks: Vec<String>,
    #[serde(skip)]
    pub has_failed: bool,
}

impl Entry {
    pub fn mask(&mut self, secrets: &Secrets) {
        self.changes.iter_mut().for_each(|it| secrets.field(it));
        (self.remarks.iter_mut()).for_each(|it| *it = secrets.text(it));
    }
}

/// A template's patches with its sets written out, each with its place in the Composition.
fn patches(spec: &CompositionSpec, template: usize) -> Vec<(String, &Patch)> {
    let mut all = Vec::new();
    for (index, patch) in spec.resources[template].patches.iter().enumerate() {
        let mut sets = spec.patch_sets.iter().enumerate();
        match sets.rfind(|(_, it)| Some(&it.name) == patch.patch_set_name.as_ref()) {
            Some((number, set)) if patch.r#type == PatchType::PatchSet => all.extend(
                (set.patches.iter().enumerate())
                    .map(|(index, it)| (format!("spec.patchSets[{number}].patches[{index}]"), it)),
            ),
            _ => all.push((
                format!("spec.resources[{template}].patches[{index}]"),
                patch,
            )),
        }
    }
    all
}

/// Traces one template's patches, and takes note of the values that they carry to or from secrets.
/// Those that write the XR run only if the resource has been `written`.
pub fn template(
    spec: &CompositionSpec,
    (position, label): (usize, &str),
    xr: &Value,
    written: Option<&Value>,
    secrets: &mut Secrets,
) -> Vec<Entry> {
    let (mut resource, mut patched) = (spec.resources[position].base.clone(), xr.clone());
    let mut entries = Vec::new();
    for (field, patch) in patches(spec, position) {
        let writes_xr = patch.writes_composite();
        let (source, target) = match written {
            _ if !writes_xr => (xr, &mut resource),
            Some(written) => (written, &mut patched),
            None => continue,
        };
        let (before, one) = (target.clone(), std::slice::from_ref(patch));
        let apply = |target: &mut Value| {
            if writes_xr {
                apply_to_composite(one, &Patterns::default(), target, source)
            } else {
                apply_from_composite(one, &Patterns::default(), source, target)
            }
        };
        let outcome = apply(target);
        let mut changes = fields::between(&before, target);
        // The XR still has what earlier reconciles wrote, which would hide what this patch carries.
        let mut blank = json!({});
        if writes_xr && changes.is_empty() && apply(&mut blank).is_ok() {
            changes = fields::between(&json!({}), &blank);
        }

        let paths = sources(patch);
        let read = |path: &&str| fieldpath::get(source, path).ok().flatten().cloned();
        let inputs: Value = paths.iter().filter_map(read).collect();
        let outputs: Value = changes.iter().map(|it| it.after.clone()).collect();
        if secrets.are_in(&inputs) {
            secrets.add_leaves(&outputs);
        }
        if !writes_xr && fills_secret(&before, target) {
            // A name that is one variable among several is not what makes the result secret.
            let of_spec = paths.iter().filter(|it| !it.starts_with("metadata."));
            secrets.add_inputs(&of_spec.filter_map(read).collect());
            secrets.learn(target);
        }

        // The patches after a failure do not run yet, but still say which values are secret.
        if entries.last().is_some_and(|it: &Entry| it.has_failed) {
            continue;
        }
        let has_failed = outcome.is_err();
        let remark = match outcome {
            Err(error) => Some(describe(&error.problem)),
            Ok(()) if !changes.is_empty() => None,
            Ok(()) if inputs.items(&[]).len() < paths.len() => {
                Some("skipped: the source is not set".to_owned())
            }
            Ok(()) => Some("the target has this value already".to_owned()),
        };
        entries.push(Entry {
            within: label.to_owned(),
            field,
            action: action(patch, &paths, writes_xr),
            changes,
            remarks: Vec::from_iter(remark),
            has_failed,
        });
    }
    entries
}

fn sources(patch: &Patch) -> Vec<&str> {
    match (patch.r#type, &patch.combine) {
        (PatchType::CombineFromComposite | PatchType::CombineToComposite, Some(combine)) => {
            let variables = combine.variables.iter();
            variables.map(|it| &*it.from_field_path).collect()
        }
        _ => Vec::from_iter(patch.from_field_path.as_deref()),
    }
}

fn fills_secret(before: &Value, after: &Value) -> bool {
    let values = |object| {
        let mut secrets = Secrets::default();
        secrets.learn(object);
        secrets
    };
    mask::has_secret(after) && values(before) != values(after)
}

fn action(patch: &Patch, sources: &[&str], writes_xr: bool) -> String {
    let (from, to) = if writes_xr { ("", "XR ") } else { ("XR ", "") };
    let mut stations = vec![format!("{from}{}", sources.join(", "))];
    let transforms = patch.transforms.iter().map(|it| json!(it));
    stations.extend(transforms.map(|it| it.text(&["type"]).unwrap_or_default().to_owned()));
    stations.push(format!("{to}{}", patch.target().unwrap_or_default()));
    stations.join(" -> ")
}

/// What the steps want so far, as one object in which to look for a step's changes.
pub fn desired(run: &Run) -> Value {
    let mut wanted = BTreeMap::new();
    for it in run.wanted() {
        let mut object = it.object.unwrap_or_default();
        if it.ready == Some(true) {
            object.put(&["(ready)"], true);
        }
        wanted.insert(it.name, object);
    }
    let details: Value = (run.connection_details().into_iter())
        .map(|(key, value)| (key, String::from_utf8_lossy(&value).into_owned()))
        .collect();
    let mut state = json!({"resources": wanted, "XR": {}});
    state.overlay(&["XR", "status"], &run.status_fields().into());
    state.overlay(&["XR", "connectionDetails"], &details);
    state
}
