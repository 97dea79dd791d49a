//! The checks that need nothing but a Composition's own content.

use std::collections::{BTreeSet, HashMap};

use crossplane_api::apiextensions::composition::{
    CompositionMode, CompositionSpec, FunctionCredentialsSource, MatchTransform,
    MatchTransformPatternType, MathTransform, MathTransformType, ModeError, Patch, PatchType,
    PipelineStep, ReadinessCheck, ReadinessCheckType, StringTransform, StringTransformType,
    Transform, TransformType,
};
use crossplane_gocompat::regexp;
use crossplane_object::problem::{Invalid, Problem, Reason, did_you_mean, nearest, quote};

/// With more patch sets than this, a mistyped name gets no suggestion: each costs a pass over all.
const MOST_SETS_COMPARED: usize = 100;

/// Checks the content of a Composition or a CompositionRevision, and returns the mode it runs in.
///
/// Content with nothing to compose is an error. Running it would delete every composed resource.
pub fn structure(spec: &CompositionSpec) -> Result<CompositionMode, Invalid> {
    let mode = mode(spec)?;
    let mut problems = resource_names(spec);
    problems.extend(patch_sets(spec));
    problems.extend(resources(spec));
    problems.extend(pipeline(spec));
    Invalid::check(problems).map(|()| mode)
}

fn mode(spec: &CompositionSpec) -> Result<CompositionMode, Problem> {
    let (field, message) = match spec.effective_mode() {
        Ok(CompositionMode::Resources) if spec.resources.is_empty() => (
            "spec.resources",
            "needs at least one resource when the mode is Resources",
        ),
        Ok(CompositionMode::Pipeline) if spec.pipeline.is_empty() => (
            "spec.pipeline",
            "needs at least one step when the mode is Pipeline",
        ),
        Ok(mode) => return Ok(mode),
        Err(ModeError::Empty) => ("spec", "needs either resources or a pipeline"),
        Err(ModeError::Ambiguous) => (
            "spec.mode",
            "must be set to Resources or Pipeline, because there are both resources and a pipeline",
        ),
    };
    Err(Problem::required(field, message))
}

/// Named templates are matched to their resources by name, and anonymous ones by position. A mix
/// could be matched neither way without handing a resource to the wrong template.
fn resource_names(spec: &CompositionSpec) -> Vec<Problem> {
    let given = spec
        .resources
        .iter()
        .map(|template| template.name.as_deref().unwrap_or_default());
    let (anonymous, named): (Vec<_>, Vec<_>) =
        given.enumerate().partition(|(_, name)| name.is_empty());
    let why = match (named.is_empty(), spec.pipeline.is_empty()) {
        (true, true) => return Vec::new(),
        (false, _) => "must be set, because other resources have a name",
        (true, false) => "must be set, because there is also a pipeline",
    };
    anonymous
        .iter()
        .map(|(index, _)| Problem::required(format!("spec.resources[{index}].name"), why))
        .chain(duplicates("spec.resources", "name", named))
        .collect()
}

pub(super) fn duplicates<'a>(
    list: &str,
    key: &str,
    names: impl IntoIterator<Item = (usize, &'a str)>,
) -> Vec<Problem> {
    let mut first_use = HashMap::new();
    let repeats = names.into_iter().filter_map(|(index, name)| {
        let first = *first_use.entry(name).or_insert(index);
        (first != index).then(|| Problem {
            field: format!("{list}[{index}].{key}"),
            reason: Reason::Duplicate,
            message: format!("{} is already used by {list}[{first}]", quote(name)),
        })
    });
    repeats.collect()
}

fn pipeline(spec: &CompositionSpec) -> Vec<Problem> {
    let steps = spec.pipeline.iter().map(|step| step.step.as_str());
    let mut problems = duplicates("spec.pipeline", "step", steps.enumerate());
    problems.extend(each("spec.pipeline", &spec.pipeline, function));
    for (index, step) in spec.pipeline.iter().enumerate() {
        let list = format!("spec.pipeline[{index}].credentials");
        let names = step
            .credentials
            .iter()
            .map(|credentials| credentials.name.as_str());
        problems.extend(duplicates(&list, "name", names.enumerate()));
        problems.extend(each(
            &list,
            &step.credentials,
            |credentials| match credentials.source {
                FunctionCredentialsSource::None => Ok(()),
                FunctionCredentialsSource::Secret => {
                    let message = "must be set when the source is Secret";
                    credentials
                        .secret_ref
                        .as_ref()
                        .map(drop)
                        .ok_or_else(|| Problem::required("secretRef", message))
                }
            },
        ));
    }
    problems
}

/// A tag could move, and the same revision would then compose something else.
fn function(step: &PipelineStep) -> Result<(), Problem> {
    let is_pinned = |image: &str| {
        let registry = image.split_once('/').unwrap_or_default().0;
        let digest = image.split_once("@sha256:").unwrap_or_default().1;
        let is_sha256 = |it: Vec<u8>| it.len() == 32 && hex::encode(it) == digest;
        registry.contains(['.', ':']) && hex::decode(digest).is_ok_and(is_sha256)
    };
    match (&step.function, &step.function_ref) {
        (None, None) => Err(Problem::required(
            "functionRef",
            "must be set, unless function is",
        )),
        (Some(_), Some(_)) => Err(Problem::invalid(
            "function",
            "cannot be set together with functionRef",
        )),
        (Some(image), None) if !is_pinned(image) => Err(Problem::invalid(
            "function",
            format!(
                "{} must name a registry and a digest, as in REGISTRY/REPOSITORY@sha256:DIGEST",
                quote(image)
            ),
        )),
        _ => Ok(()),
    }
}

fn patch_sets(spec: &CompositionSpec) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, set) in spec.patch_sets.iter().enumerate() {
        problems.extend(each(
            &format!("spec.patchSets[{index}].patches"),
            &set.patches,
            |member| {
                if member.r#type == PatchType::PatchSet {
                    return Err(Problem::invalid(
                        "type",
                        "a patch set cannot include another patch set",
                    ));
                }
                patch(member, &BTreeSet::new())
            },
        ));
    }
    problems
}

fn resources(spec: &CompositionSpec) -> Vec<Problem> {
    let sets = spec
        .patch_sets
        .iter()
        .map(|set| set.name.as_str())
        .collect();
    let mut problems = Vec::new();
    for (index, template) in spec.resources.iter().enumerate() {
        let at = |list| format!("spec.resources[{index}].{list}");
        problems.extend(each(&at("patches"), &template.patches, |member| {
            patch(member, &sets)
        }));
        problems.extend(each(
            &at("readinessChecks"),
            &template.readiness_checks,
            readiness_check,
        ));
    }
    problems
}

fn patch(patch: &Patch, sets: &BTreeSet<&str>) -> Result<(), Problem> {
    let kind = patch.r#type;
    match kind {
        PatchType::FromCompositeFieldPath | PatchType::ToCompositeFieldPath => {
            needed(patch.from_field_path.as_ref(), "fromFieldPath", kind)?;
        }
        PatchType::CombineFromComposite | PatchType::CombineToComposite => {
            needed(patch.combine.as_ref(), "combine", kind)?;
            needed(patch.to_field_path.as_ref(), "toFieldPath", kind)?;
        }
        PatchType::PatchSet => {
            let name = needed(patch.patch_set_name.as_deref(), "patchSetName", kind)?;
            if !sets.contains(name) {
                let hint =
                    did_you_mean(nearest(name, sets.iter().copied().take(MOST_SETS_COMPARED)));
                let message = format!("spec.patchSets has no set named {}{hint}", quote(name));
                return Err(Problem::invalid("patchSetName", message));
            }
        }
    }
    transforms("transforms", &patch.transforms)
}

/// The first problem in the list of transforms that has this name.
pub fn transforms(name: &str, list: &[Transform]) -> Result<(), Problem> {
    each(name, list, transform).next().map_or(Ok(()), Err)
}

fn transform(transform: &Transform) -> Result<(), Problem> {
    let (field, checked) = match transform.r#type {
        TransformType::Math => ("math", transform.math.as_ref().map(math)),
        TransformType::Match => ("match", transform.r#match.as_ref().map(patterns)),
        TransformType::String => ("string", transform.string.as_ref().map(string)),
        TransformType::Convert => ("convert", transform.convert.as_ref().map(|_| Ok(()))),
        TransformType::Map => (
            "map",
            transform
                .map
                .as_ref()
                .filter(|pairs| !pairs.is_empty())
                .map(|_| Ok(())),
        ),
    };
    checked
        .ok_or_else(|| {
            Problem::required(field, format!("must be filled in when the type is {field}"))
        })?
        .map_err(|problem| problem.under(field))
}

fn math(math: &MathTransform) -> Result<(), Problem> {
    let (operand, field) = match math.r#type {
        MathTransformType::Multiply => (math.multiply, "multiply"),
        MathTransformType::ClampMin => (math.clamp_min, "clampMin"),
        MathTransformType::ClampMax => (math.clamp_max, "clampMax"),
    };
    needed(operand, field, math.r#type).map(drop)
}

fn patterns(matcher: &MatchTransform) -> Result<(), Problem> {
    if matcher.patterns.is_empty() {
        return Err(Problem::required("patterns", "needs at least one pattern"));
    }
    let mut problems = each("patterns", &matcher.patterns, |pattern| {
        let unset =
            |field| Problem::required(field, format!("must be set when the type is {field}"));
        match pattern.r#type {
            MatchTransformPatternType::Literal => pattern
                .literal
                .as_ref()
                .map(drop)
                .ok_or_else(|| unset("literal")),
            MatchTransformPatternType::Regexp => compiles(
                pattern.regexp.as_ref().ok_or_else(|| unset("regexp"))?,
                "regexp",
            ),
        }
    });
    problems.next().map_or(Ok(()), Err)
}

fn string(string: &StringTransform) -> Result<(), Problem> {
    let kind = string.r#type;
    match kind {
        StringTransformType::Format => needed(string.format.as_ref(), "fmt", kind).map(drop),
        StringTransformType::Convert => needed(string.convert, "convert", kind).map(drop),
        StringTransformType::Join => needed(string.join.as_ref(), "join", kind).map(drop),
        StringTransformType::TrimPrefix | StringTransformType::TrimSuffix => {
            needed(string.trim.as_ref(), "trim", kind).map(drop)
        }
        StringTransformType::Regexp => {
            let pattern = &needed(string.regexp.as_ref(), "regexp", kind)?.r#match;
            compiles(
                needed(non_empty(pattern), "regexp.match", kind)?,
                "regexp.match",
            )
        }
    }
}

fn compiles(pattern: &str, field: &str) -> Result<(), Problem> {
    regexp::compile(pattern).map(drop).map_err(|error| {
        Problem::invalid(
            field,
            format!("{} is not a regular expression: {error}", quote(pattern)),
        )
    })
}

fn readiness_check(check: &ReadinessCheck) -> Result<(), Problem> {
    let kind = check.r#type;
    match kind {
        ReadinessCheckType::None => return Ok(()),
        ReadinessCheckType::MatchCondition => {
            if let Some(condition) = &check.match_condition {
                needed(non_empty(&condition.r#type), "matchCondition.type", kind)?;
                needed(non_empty(&condition.status), "matchCondition.status", kind)?;
            }
            return Ok(());
        }
        ReadinessCheckType::MatchString if check.match_string.is_empty() => {
            return Err(Problem::required(
                "matchString",
                "must not be empty when the type is MatchString",
            ));
        }
        ReadinessCheckType::MatchInteger if check.match_integer == 0 => {
            return Err(Problem::required(
                "matchInteger",
                "must be set, and not to 0, when the type is MatchInteger",
            ));
        }
        _ => {}
    }
    needed(non_empty(&check.field_path), "fieldPath", kind).map(drop)
}

/// The problems that `check` finds in the members of a list.
fn each<T>(
    list: &str,
    members: &[T],
    check: impl Fn(&T) -> Result<(), Problem>,
) -> impl Iterator<Item = Problem> {
    members
        .iter()
        .enumerate()
        .filter_map(move |(index, member)| {
            check(member)
                .err()
                .map(|problem| problem.under(format_args!("{list}[{index}]")))
        })
}

/// A field that its sibling `type` calls for. `kind` is an enum whose variants are spelled as in YAML.
fn needed<T>(value: Option<T>, field: &str, kind: impl std::fmt::Debug) -> Result<T, Problem> {
    value.ok_or_else(|| Problem::required(field, format!("must be set when the type is {kind:?}")))
}

fn non_empty(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}
