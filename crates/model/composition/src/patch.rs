//! Patches, which copy values between a composite resource (XR) and a resource that it composes.
//!
//! Each function takes all of a template's patches, with sets inlined, and applies those of its own
//! direction in order. After an error, the target holds the work of the patches before it.

mod error;
mod output;
mod sets;
#[cfg(test)]
mod tests;

use crossplane_api::apiextensions::composition::{
    CombineStrategy, FromFieldPathPolicy, Patch, PatchType,
};
use crossplane_gocompat::Any;
use crossplane_gocompat::fmt::sprintf;
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::fieldpath;
use crossplane_object::fieldpath::{Append, Merge};
use serde_json::Value;

pub use self::error::{Error, MAX_WRITTEN, Problem};
use self::output::Output;
pub(crate) use self::output::weight;
pub use self::sets::{MAX_INLINED, PatchSetError, inline_patch_sets};
use crate::transform::{self, Patterns};

#[derive(Clone, Copy)]
enum Direction {
    FromComposite,
    ToComposite,
}

impl Direction {
    fn has(self, patch: &Patch) -> bool {
        match self {
            Self::FromComposite => patch.reads_composite(),
            Self::ToComposite => patch.writes_composite(),
        }
    }

    /// Runs `step` for each patch of this direction.
    fn each(
        self,
        patches: &[Patch],
        object: &mut Value,
        step: impl Fn(&Patch, &mut Output) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        let has_kind =
            |object: &Value| object["kind"].as_str().is_some_and(|kind| !kind.is_empty());
        let started_with_kind = has_kind(object);
        let mut output = Output::new(object);
        for (index, patch) in patches.iter().enumerate() {
            if !self.has(patch) {
                continue;
            }
            let failed = |problem| Error {
                index,
                kind: patch.r#type,
                problem,
            };
            step(patch, &mut output).map_err(failed)?;
            if started_with_kind && !has_kind(output.object()) {
                return Err(failed(Problem::Kind));
            }
        }
        Ok(())
    }
}

/// Applies the patches that read the XR to a resource that starts as its template's base.
pub fn apply_from_composite(
    patches: &[Patch],
    patterns: &Patterns,
    xr: &Value,
    composed: &mut Value,
) -> Result<(), Error> {
    Direction::FromComposite.each(patches, composed, |patch, output| {
        apply(patch, patterns, xr, output, Append::NewItemsAtTop)
    })
}

/// Applies the patches that read a composed resource to the XR.
///
/// The XR holds what earlier reconciles appended, so appending again adds nothing.
pub fn apply_to_composite(
    patches: &[Patch],
    patterns: &Patterns,
    xr: &mut Value,
    composed: &Value,
) -> Result<(), Error> {
    Direction::ToComposite.each(patches, xr, |patch, output| {
        apply(patch, patterns, composed, output, Append::NewItems)
    })
}

/// Repeats the merges of the patches that read the XR, against the composed resource as it is live.
///
/// This is what lets `mergeOptions` keep values that others wrote. It covers patches with both a
/// `policy` and an explicit `toFieldPath`; where such a patch wrote nothing, the live value stays.
pub fn merge_with_live(
    patches: &[Patch],
    xr: &Value,
    desired: &mut Value,
    live: &Value,
) -> Result<(), Error> {
    Direction::FromComposite.each(patches, desired, |patch, output| {
        merge_live(patch, xr, output, live, Append::NewNames)
    })
}

/// [`merge_with_live`] for the patches that write the XR, which read `composed` if it was written.
pub fn merge_with_live_composite(
    patches: &[Patch],
    composed: Option<&Value>,
    desired: &mut Value,
    live: &Value,
) -> Result<(), Error> {
    let source = composed.unwrap_or(&Value::Null);
    Direction::ToComposite.each(patches, desired, |patch, output| {
        merge_live(patch, source, output, live, Append::NewItems)
    })
}

fn combines(patch: &Patch) -> bool {
    matches!(
        patch.r#type,
        PatchType::CombineFromComposite | PatchType::CombineToComposite
    )
}

/// Whether a patch writes nothing, for lack of something that it reads.
fn is_idle(patch: &Patch, source: &Value) -> bool {
    let is_absent = |path: &String| matches!(fieldpath::get(source, path), Ok(None));
    if combines(patch) {
        let mut variables = patch.combine.iter().flat_map(|it| &it.variables);
        variables.any(|it| is_absent(&it.from_field_path))
    } else {
        patch.from_field_path.as_ref().is_some_and(is_absent)
    }
}

fn apply(
    patch: &Patch,
    patterns: &Patterns,
    source: &Value,
    output: &mut Output,
    append: Append,
) -> Result<(), Problem> {
    if combines(patch) {
        return combine(patch, patterns, source, output, append);
    }
    let from = patch
        .from_field_path
        .as_deref()
        .ok_or(Problem::Missing("fromFieldPath"))?;
    let to = patch.to_field_path.as_deref().unwrap_or(from);
    let Some(input) = read(patch, source, from)? else {
        return Ok(());
    };
    let value = transformed(patch, patterns, Any::from_object(input), to, append)?;
    if to.contains("[*]") {
        output.write_each(to, &value, merge_of(patch, append))
    } else {
        output.write(to, value, merge_of(patch, append))
    }
}

/// Wildcards have no effect here, and merge options only on a map or a list that a transform has made.
fn combine(
    patch: &Patch,
    patterns: &Patterns,
    source: &Value,
    output: &mut Output,
    append: Append,
) -> Result<(), Problem> {
    let combine = patch.combine.as_ref().ok_or(Problem::Missing("combine"))?;
    let to = patch
        .to_field_path
        .as_deref()
        .ok_or(Problem::Missing("toFieldPath"))?;
    if combine.variables.is_empty() {
        return Err(Problem::Missing("combine.variables"));
    }
    let mut variables = Vec::new();
    for variable in &combine.variables {
        let Some(value) = read(patch, source, &variable.from_field_path)? else {
            return Ok(());
        };
        output.account_for(value)?;
        variables.push(Any::from_object(value));
    }
    let text = match combine.strategy {
        CombineStrategy::String => {
            let string = combine
                .string
                .as_ref()
                .ok_or(Problem::Missing("combine.string"))?;
            Any::String(sprintf(&string.format, &variables)?)
        }
    };
    let value = transformed(patch, patterns, text, to, append)?;
    let merge = merge_of(patch, append).filter(|_| value.is_object() || value.is_array());
    output.write(to, value, merge)
}

/// `None` if the source is absent and may be.
fn read<'a>(patch: &Patch, source: &'a Value, from: &str) -> Result<Option<&'a Value>, Problem> {
    let policy = patch
        .policy
        .as_ref()
        .and_then(|policy| policy.from_field_path);
    match fieldpath::get(source, from) {
        Ok(None) if policy == Some(FromFieldPathPolicy::Required) => {
            Err(Problem::Required(from.to_owned()))
        }
        found => found.map_err(|source| Problem::Read {
            path: from.to_owned(),
            source,
        }),
    }
}

fn transformed(
    patch: &Patch,
    patterns: &Patterns,
    input: Any,
    to: &str,
    append: Append,
) -> Result<Value, Problem> {
    let transformed = transform::apply(&patch.transforms, input, patterns).map_err(|source| {
        Problem::Transform {
            path: to.to_owned(),
            source,
        }
    })?;
    let mut value = transformed.into_json()?;
    if append == Append::NewItems {
        // A transform's 1.0 must be recognised in the 1 that was stored for it last time.
        normalize_numbers(&mut value);
    }
    Ok(value)
}

fn merge_of(patch: &Patch, append: Append) -> Option<Merge> {
    let options = patch.policy.as_ref()?.merge_options.as_ref()?;
    Some(Merge {
        keep_existing: options.keep_map_values == Some(true),
        append: if options.append_slice == Some(true) {
            append
        } else {
            Append::Never
        },
    })
}

fn merge_live(
    patch: &Patch,
    source: &Value,
    output: &mut Output,
    live: &Value,
    append: Append,
) -> Result<(), Problem> {
    let (Some(_), Some(to)) = (&patch.policy, &patch.to_field_path) else {
        return Ok(());
    };
    // A path that cannot be followed, such as a wildcard over a list, holds nothing to merge.
    let at = |object| {
        fieldpath::get(object, to)
            .ok()
            .flatten()
            .filter(|value| !value.is_null())
            .cloned()
    };
    let merged = match (at(live), at(output.object()), merge_of(patch, append)) {
        // A map that has been removed from the spec is to go.
        (Some(Value::Object(_)), None, None)
            if (patch.from_field_path.as_ref()).is_some_and(|it| it.starts_with("spec")) =>
        {
            return Ok(());
        }
        (Some(existing), None, _) => existing,
        // What is wanted comes from the base and other patches, and must not be added to its own past.
        (_, Some(wanted), Some(merge))
            if merge.append != Append::Never
                && (wanted.is_array() || !merge.keep_existing)
                && !wanted.as_array().is_some_and(Vec::is_empty)
                && is_idle(patch, source) =>
        {
            return Ok(());
        }
        (Some(existing), Some(wanted), Some(merge)) => merge
            .values(existing, wanted)
            .map_err(|error| Problem::write(to, error.into()))?,
        _ => return Ok(()),
    };
    output.write(to, merged, None)
}
