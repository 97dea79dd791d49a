//! The slips that a Composition's author makes in a resource's annotations.

use crossplane_api::names::annotations::{
    ALLOW_REMOVAL, DEPENDED_ON, DEPENDS_ON, ON_REMOVAL, PREVENT_DESTROY, RENAMED_FROM,
};
use crossplane_object::problem::nearest;
use crossplane_object::{ANNOTATIONS, Unstructured};
use serde_json::Value;

use super::marks::annotation_path;

/// A Composition gives `on-removal` a value that it does not have.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{ON_REMOVAL} must be Keep or Delete")]
pub struct UnknownOnRemoval;

/// Fails if a desired resource's marks are misspelt.
pub fn check(object: &Value) -> Result<(), UnknownOnRemoval> {
    match object.annotation(ON_REMOVAL) {
        None | Some("Keep" | "Delete") => Ok(()),
        Some(_) => Err(UnknownOnRemoval),
    }
}

/// Makes a desired resource's marks what their author has meant, and returns a warning for each that
/// is misspelt. The resource is written all the same, or it would go without its other marks.
pub fn proofread(object: &mut Value) -> Vec<String> {
    let path = annotation_path(PREVENT_DESTROY);
    if let Some(unquoted) = object.at(&path).as_bool() {
        object.put(&path, unquoted.to_string());
    }
    let annotations = object.at(ANNOTATIONS).as_object().into_iter().flatten();
    let mut warnings: Vec<_> = annotations
        .filter_map(|(key, _)| misspelling(key))
        .collect();
    warnings.extend(
        check(object)
            .err()
            .map(|it| format!("{it}; until it is, the resource is kept")),
    );
    warnings
}

fn misspelling(key: &str) -> Option<String> {
    const PREFIX: &str = "crossplane.io/";
    let known = [
        PREVENT_DESTROY,
        ON_REMOVAL,
        RENAMED_FROM,
        DEPENDS_ON,
        DEPENDED_ON,
        ALLOW_REMOVAL,
    ];
    let typed = key.strip_prefix(PREFIX).filter(|_| !known.contains(&key))?;
    let meant = nearest(typed, known.iter().filter_map(|it| it.strip_prefix(PREFIX)))?;
    Some(format!(
        "the annotation {PREFIX}{typed} has no effect (did you mean {PREFIX}{meant}?)"
    ))
}

#[cfg(test)]
mod tests {
    use crossplane_api::names::annotations::RELEASED_BY;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_slip_is_mended_or_pointed_out() {
        for (key, value, stored, warning) in [
            (PREVENT_DESTROY, json!(true), "true", None),
            (PREVENT_DESTROY, json!(false), "false", None),
            (
                ON_REMOVAL,
                json!("keep"),
                "keep",
                Some("must be Keep or Delete"),
            ),
            (
                "crossplane.io/prevent-destory",
                json!("true"),
                "true",
                Some("mean crossplane.io/prevent-destroy?"),
            ),
            (
                "crossplane.io/dependsOn",
                json!("a"),
                "a",
                Some("mean crossplane.io/depends-on?"),
            ),
            ("crossplane.io/external-name", json!("a"), "a", None),
            (RELEASED_BY, json!("a"), "a", None),
        ] {
            let mut object = json!({"metadata": {"annotations": {key: value}}});
            let warnings = proofread(&mut object);
            assert_eq!(object.annotation(key), Some(stored));
            assert_eq!(
                warnings.len(),
                usize::from(warning.is_some()),
                "{warnings:?}"
            );
            assert!(
                warnings.concat().contains(warning.unwrap_or_default()),
                "{warnings:?}"
            );
        }
    }
}
