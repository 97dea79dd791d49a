//! The checks of what a Composition says about the end of its resources.
//!
//! Only admission makes them. A revision that has such a flaw still composes its other resources.

use std::collections::{BTreeSet, HashMap};

use crossplane_api::apiextensions::composition::{
    CompositionMode, CompositionSpec, DeletionPolicy, Patch,
};
use crossplane_api::names::annotations::{ALLOW_REMOVAL, DEPENDS_ON, ON_REMOVAL};
use crossplane_gocompat::glob::Glob;
use crossplane_object::Unstructured;
use crossplane_object::fieldpath::{Path, Segment};
use crossplane_object::problem::{Invalid, Problem, quote};
use serde_json::Value;

use crate::lifecycle::{self, annotation_path, names};
use crate::order::{self, Order};

/// A mistyped name is compared with this many templates at most: each such name costs a pass over them.
const MOST_COMPARED: usize = 200;

/// Checks the `deletionPolicy` and the templates' annotations, in content whose structure is sound.
pub fn lifecycle(spec: &CompositionSpec) -> Result<(), Invalid> {
    if spec.effective_mode() != Ok(CompositionMode::Resources) {
        return Ok(());
    }
    let mut problems = dependencies(spec);
    problems.extend(unpatched(spec, ON_REMOVAL).filter_map(|(index, _)| {
        let error = lifecycle::check(&spec.resources[index].base).err()?;
        Some(in_base(index, ON_REMOVAL, &error))
    }));
    if spec.deletion_policy == Some(DeletionPolicy::Pipeline) {
        let message = "can be Pipeline only when the mode is Pipeline";
        problems.push(Problem::invalid("spec.deletionPolicy", message));
    }
    Invalid::check(problems)
}

/// Checks the patterns in a Composition's `allow-removal`.
pub fn consent(composition: &Value) -> Result<(), Invalid> {
    let patterns = names(composition.annotation(ALLOW_REMOVAL).unwrap_or_default());
    let problems = patterns.filter_map(|pattern| {
        let place = Glob::read(pattern).err()?;
        let message = format!(
            "the pattern {} is malformed from its character {place} on. A backslash makes a character stand for itself",
            quote(pattern)
        );
        Some(Problem::invalid(format!("metadata.annotations[{ALLOW_REMOVAL}]"), message))
    });
    Invalid::check(problems.collect())
}

fn dependencies(spec: &CompositionSpec) -> Vec<Problem> {
    let name_at = |index: usize| spec.resources[index].name.as_deref().unwrap_or_default();
    let all = || (0..spec.resources.len()).map(|index| (name_at(index), index));
    let positions: HashMap<_, _> = all().collect();
    let (mut order, mut found) = (Order::default(), Vec::new());
    for (index, list) in unpatched(spec, DEPENDS_ON) {
        if name_at(index).is_empty() {
            found.extend(
                names(list)
                    .next()
                    .map(|_| (index, order::Problem::Anonymous)),
            );
        } else if let Some(unknown) = names(list).find(|it| !positions.contains_key(it)) {
            let known = all().map(|(name, _)| name).take(MOST_COMPARED);
            found.push((index, order::Problem::unknown(unknown, known)));
        } else {
            order.add(name_at(index), names(list));
        }
    }
    let cycles = order.break_cycles().into_iter();
    found.extend(cycles.filter_map(|(name, cycle)| Some((*positions.get(name.as_str())?, cycle))));
    let located = found
        .iter()
        .map(|(index, it)| in_base(*index, DEPENDS_ON, it));
    located.collect()
}

/// The values that templates' bases have for an annotation, by position, where no patch may change them.
fn unpatched<'a>(
    spec: &'a CompositionSpec,
    key: &'a str,
) -> impl Iterator<Item = (usize, &'a str)> {
    let sets = spec.patch_sets.iter();
    let writing = sets.filter(|set| set.patches.iter().any(|it| may_write(it, key)));
    let writing: BTreeSet<_> = writing.map(|set| &set.name).collect();
    let templates = spec.resources.iter().enumerate();
    templates.filter_map(move |(index, template)| {
        let value = template.base.annotation(key)?;
        let is_patched = template.patches.iter().any(|patch| {
            may_write(patch, key)
                || patch
                    .patch_set_name
                    .as_ref()
                    .is_some_and(|it| writing.contains(it))
        });
        (!is_patched).then_some((index, value))
    })
}

/// Whether a patch's target is the annotation, or has it within.
fn may_write(patch: &Patch, key: &str) -> bool {
    let target = patch.target().filter(|_| patch.reads_composite());
    target
        .and_then(|it| Path::parse(it).ok())
        .is_some_and(|path| {
            let mut steps = path.segments().iter().zip(annotation_path(key));
            steps.all(|(step, name)| {
                step.is_wildcard() || matches!(step, Segment::Field(it) if it == name)
            })
        })
}

fn in_base(index: usize, key: &str, problem: &impl ToString) -> Problem {
    let field = format!("spec.resources[{index}].base.metadata.annotations[{key}]");
    Problem::invalid(field, problem.to_string())
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::recorded::typed;
    use serde_json::json;

    use super::*;

    fn template(name: &str, key: &str, value: &str, patch: Option<Value>) -> Value {
        let base = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": {key: value}}});
        json!({"name": name, "base": base, "patches": Vec::from_iter(patch)})
    }

    #[track_caller]
    fn assert_finds(outcome: Result<(), Invalid>, expected: &str) {
        let found = outcome.err().map(|it| it.to_string()).unwrap_or_default();
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{found:?} for {expected:?}"
        );
    }

    #[test]
    fn a_flaw_in_a_base_is_refused_unless_a_patch_may_mend_it() {
        let to = |path: &str| Some(json!({"fromFieldPath": "spec.a", "toFieldPath": path}));
        let back = Some(json!({"type": "ToCompositeFieldPath", "fromFieldPath": "metadata"}));
        let set = Some(json!({"type": "PatchSet", "patchSetName": "all"}));
        let own = "metadata.annotations[crossplane.io/depends-on]";
        for (name, key, value, patch, expected) in [
            ("db", DEPENDS_ON, "network, subnet", None, ""),
            ("db", DEPENDS_ON, "netwrk", None, "did you mean \"network\""),
            ("db", DEPENDS_ON, "db", None, "cycle: db -> db"),
            ("db", DEPENDS_ON, "app", None, "cycle: db -> app -> db"),
            ("", DEPENDS_ON, "network", None, "needs a name"),
            ("db", DEPENDS_ON, "other", to(own), ""),
            ("db", DEPENDS_ON, "app", to("metadata.annotations"), ""),
            ("db", DEPENDS_ON, "other", to("metadata.annotations[*]"), ""),
            ("db", DEPENDS_ON, "other", set, ""),
            (
                "db",
                DEPENDS_ON,
                "other",
                to("metadata.annotations.a"),
                "resources[3].base",
            ),
            ("db", DEPENDS_ON, "other", back, "not composed"),
            ("db", ON_REMOVAL, "Keep", None, ""),
            ("db", ON_REMOVAL, "keep", None, "must be Keep or Delete"),
            ("db", ON_REMOVAL, "keep", to(own), "must be Keep or Delete"),
            ("db", ON_REMOVAL, "keep", to("metadata"), ""),
        ] {
            let spec = typed(&json!({
                "compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "XApp"},
                "patchSets": [{"name": "all", "patches": [{"fromFieldPath": "metadata.annotations"}]}],
                "resources": [
                    template("network", DEPENDS_ON, "", None),
                    template("subnet", DEPENDS_ON, "network", None),
                    template("app", DEPENDS_ON, name, None),
                    template(name, key, value, patch),
                ],
            }));
            assert_finds(lifecycle(&spec), expected);
        }
    }

    #[test]
    fn only_a_pipeline_can_delete_by_pipeline() {
        for (mode, policy, expected) in [
            ("Pipeline", "Pipeline", ""),
            ("Resources", "Foreground", ""),
            ("Resources", "Pipeline", "spec.deletionPolicy"),
        ] {
            let r#type = json!({"apiVersion": "example.org/v1", "kind": "XApp"});
            let spec = json!({"compositeTypeRef": r#type, "mode": mode, "deletionPolicy": policy});
            assert_finds(lifecycle(&typed(&spec)), expected);
        }
    }

    #[test]
    fn a_malformed_pattern_of_consent_is_named() {
        for (list, expected) in [
            ("", ""),
            ("db, job-*,a\\[", ""),
            ("db,job-[", "\"job-[\" is malformed"),
        ] {
            let composition = json!({"metadata": {"annotations": {ALLOW_REMOVAL: list}}});
            assert_finds(consent(&composition), expected);
        }
    }
}
