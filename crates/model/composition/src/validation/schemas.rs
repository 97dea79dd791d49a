//! Checks a Composition's paths and types against the schemas of the kinds that it names.

mod path;
mod types;

use std::collections::{HashMap, HashSet};

use crossplane_api::apiextensions::composition::{
    ComposedTemplate, Composition, CompositionSpec, Patch, PatchType, ReadinessCheck,
    ReadinessCheckType, TypeReference,
};
use crossplane_api::names::annotations::SCHEMA_AWARE_VALIDATION_MODE;
use crossplane_object::problem::{Problem, Report, did_you_mean, nearest, quote};
use serde_json::Value;

use self::path::{Access, type_at};
use self::types::Type;
use super::embedded::templates;
use super::structure::duplicates;

/// Checking ends after this many errors: nobody reads more, and each costs a search for a suggestion.
const MOST_ERRORS: usize = 100;

/// What this stage refuses. Its author sets it in an annotation on the Composition.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Mode {
    /// Nothing.
    Warn,
    /// Wrong paths and types.
    Loose,
    /// Those, and kinds that the cluster does not serve.
    Strict,
}

impl Mode {
    /// The mode that a Composition asks for.
    pub fn of(composition: &Composition) -> Result<Self, Problem> {
        let annotations = composition.metadata.annotations.as_ref();
        match annotations
            .and_then(|all| all.get(SCHEMA_AWARE_VALIDATION_MODE))
            .map(String::as_str)
        {
            None | Some("warn") => Ok(Self::Warn),
            Some("loose") => Ok(Self::Loose),
            Some("strict") => Ok(Self::Strict),
            Some(other) => {
                let hint = did_you_mean(nearest(other, ["warn", "loose", "strict"]));
                Err(Problem::invalid(
                    format!("metadata.annotations[{SCHEMA_AWARE_VALIDATION_MODE}]"),
                    format!("must be warn, loose or strict, not {}{hint}", quote(other)),
                ))
            }
        }
    }
}

/// The kinds that the cluster serves, each with its OpenAPI schema if it has a CRD.
pub type Served = HashMap<TypeReference, Option<Value>>;

/// The kinds that [`check`] needs to know about. There is none if there is nothing to check.
pub fn kinds(spec: &CompositionSpec) -> HashSet<TypeReference> {
    mentions(&templates(spec)).map(|(_, kind)| kind).collect()
}

/// Checks content that has passed the [structural stage](super::structure).
pub fn check(spec: &CompositionSpec, mode: Mode, served: &Served) -> Report {
    let (sets, mut report) = (templates(spec), Report::default());
    for (field, set) in &sets {
        let Report { errors, warnings } = check_templates(set, served);
        report
            .errors
            .extend(errors.into_iter().map(|it| it.under(field)));
        report
            .warnings
            .extend(warnings.into_iter().map(|it| it.under(field)));
        // The function lets a later template replace an earlier one of its name, without a word.
        let names = set.resources.iter().enumerate();
        let names = names.filter_map(|(index, it)| Some((index, it.name.as_deref()?)));
        report
            .errors
            .extend(duplicates(&format!("{field}.resources"), "name", names));
    }
    let mut seen = HashSet::new();
    let unserved: Vec<_> = mentions(&sets)
        .filter(|(_, kind)| !served.contains_key(kind) && seen.insert(kind.clone()))
        .map(|(field, kind)| {
            let (version, kind) = (quote(&kind.api_version), quote(&kind.kind));
            Problem::invalid(field, format!("the cluster does not serve the kind {kind} in {version}, so its paths cannot be checked"))
        })
        .collect();
    // Short of a CRD, upstream's loose mode checks nothing. What it would accept only gets a warning.
    let complete = mentions(&sets).all(|(_, kind)| schema(served, &kind).is_some());
    if mode == Mode::Warn || (mode == Mode::Loose && !complete) {
        report = report.lenient();
    }
    match mode {
        Mode::Strict => report.errors.extend(unserved),
        Mode::Warn | Mode::Loose => report.warnings.extend(unserved),
    }
    report
}

/// Each kind that the content names, and the field that names it.
fn mentions(sets: &[(String, CompositionSpec)]) -> impl Iterator<Item = (String, TypeReference)> {
    let composite = sets.first().map(|(_, it)| {
        (
            "spec.compositeTypeRef".to_owned(),
            it.composite_type_ref.clone(),
        )
    });
    let composed = sets.iter().flat_map(|(field, set)| {
        // A step's template with no base patches what an earlier step has made.
        let based = set
            .resources
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.base.is_null());
        based.map(move |(index, it)| (format!("{field}.resources[{index}].base"), kind_of(it)))
    });
    composite.into_iter().chain(composed)
}

fn kind_of(template: &ComposedTemplate) -> TypeReference {
    let text = |field| template.base[field].as_str().unwrap_or_default().to_owned();
    TypeReference {
        api_version: text("apiVersion"),
        kind: text("kind"),
    }
}

fn schema<'a>(served: &'a Served, kind: &TypeReference) -> Option<&'a Value> {
    served.get(kind)?.as_ref()
}

/// An object that a patch reads or writes.
#[derive(Clone, Copy)]
struct Side<'a> {
    kind: &'a str,
    schema: Option<&'a Value>,
}

impl Side<'_> {
    /// The type at `path`, which the Composition gives in `field`.
    fn type_at(self, field: &str, path: &str, access: Access) -> Result<Option<Type>, Problem> {
        type_at(self.schema, path, access).map_err(|error| {
            Problem::invalid(
                field,
                format!(
                    "{} is not a path in {}: {error}",
                    quote(path),
                    quote(self.kind)
                ),
            )
        })
    }
}

fn check_templates(spec: &CompositionSpec, served: &Served) -> Report {
    let composite = Side {
        kind: &spec.composite_type_ref.kind,
        schema: schema(served, &spec.composite_type_ref),
    };
    let sets: HashMap<_, _> = spec
        .patch_sets
        .iter()
        .enumerate()
        .map(|(index, set)| (&set.name, (index, set)))
        .collect();
    // A set is checked once for each schema that it meets, however many templates include it.
    let mut checked_sets = HashSet::new();
    let mut report = Report::default();

    for (index, template) in spec.resources.iter().enumerate() {
        let kind = kind_of(template);
        let composed = Side {
            kind: &kind.kind,
            schema: schema(served, &kind),
        };
        let at = format!("resources[{index}]");
        let included = template
            .patches
            .iter()
            .filter(|patch| patch.r#type == PatchType::PatchSet)
            .filter_map(|patch| sets.get(patch.patch_set_name.as_ref()?))
            .filter(|(index, _)| {
                checked_sets.insert((*index, composed.schema.map(|_| kind.clone())))
            })
            .map(|(index, set)| (format!("patchSets[{index}]"), &set.patches));
        for (list, patches) in std::iter::once((at.clone(), &template.patches)).chain(included) {
            for (index, patch) in patches.iter().enumerate() {
                if report.errors.len() >= MOST_ERRORS {
                    return report;
                }
                if let Err(problem) = check_patch(patch, composite, composed) {
                    // Upstream never looks at an implied target, so that only gets a warning.
                    let implied = patch.to_field_path.is_none() && problem.field == "toFieldPath";
                    let found = if implied {
                        &mut report.warnings
                    } else {
                        &mut report.errors
                    };
                    found.push(problem.under(format_args!("{list}.patches[{index}]")));
                }
            }
        }
        let problems = check_observations(template, composed).take(MOST_ERRORS);
        report
            .errors
            .extend(problems.map(|problem| problem.under(&at)));
    }
    report
}

fn check_patch(patch: &Patch, composite: Side, composed: Side) -> Result<(), Problem> {
    let (source, target, combines) = match patch.r#type {
        PatchType::FromCompositeFieldPath => (composite, composed, false),
        PatchType::ToCompositeFieldPath => (composed, composite, false),
        PatchType::CombineFromComposite => (composite, composed, true),
        PatchType::CombineToComposite => (composed, composite, true),
        PatchType::PatchSet => return Ok(()),
    };
    let from = patch.from_field_path.as_deref().unwrap_or_default();
    let to = patch.to_field_path.as_deref().unwrap_or(from);
    let (input, access) = match patch.combine.as_ref().filter(|_| combines) {
        None => (
            source.type_at("fromFieldPath", from, Access::One)?,
            Access::Each,
        ),
        Some(combine) => {
            for (index, variable) in combine.variables.iter().enumerate() {
                let field = format!("combine.variables[{index}].fromFieldPath");
                source.type_at(&field, &variable.from_field_path, Access::One)?;
            }
            if combine.string.is_none() {
                return Err(Problem::required(
                    "combine.string",
                    "must be set when the strategy is string",
                ));
            }
            (Some(Type::String), Access::One)
        }
    };
    let output = types::after(&patch.transforms, input)?;
    match (output, target.type_at("toFieldPath", to, access)?) {
        (Some(output), Some(wanted)) if !output.fits(wanted) => Err(Problem::invalid(
            "toFieldPath",
            format!(
                "{} in {} takes {wanted}, but the patch gives it {output}; add a transform that converts it",
                quote(to),
                quote(target.kind)
            ),
        )),
        _ => Ok(()),
    }
}

/// The problems in what a template reads back from its resource.
fn check_observations(
    template: &ComposedTemplate,
    composed: Side,
) -> impl Iterator<Item = Problem> {
    let readiness =
        template
            .readiness_checks
            .iter()
            .enumerate()
            .filter_map(move |(index, check)| {
                check_readiness(
                    check,
                    &format!("readinessChecks[{index}].fieldPath"),
                    composed,
                )
                .err()
            });
    let details =
        template
            .connection_details
            .iter()
            .enumerate()
            .filter_map(move |(index, detail)| {
                let field = format!("connectionDetails[{index}].fromFieldPath");
                composed
                    .type_at(&field, detail.from_field_path.as_ref()?, Access::One)
                    .err()
            });
    readiness.chain(details)
}

fn check_readiness(check: &ReadinessCheck, field: &str, composed: Side) -> Result<(), Problem> {
    let found = composed.type_at(field, &check.field_path, Access::One)?;
    let wanted = match check.r#type {
        ReadinessCheckType::MatchString => Type::String,
        ReadinessCheckType::MatchInteger => Type::Integer,
        ReadinessCheckType::MatchTrue | ReadinessCheckType::MatchFalse => Type::Boolean,
        ReadinessCheckType::NonEmpty
        | ReadinessCheckType::MatchCondition
        | ReadinessCheckType::None => return Ok(()),
    };
    match found {
        Some(found) if found != wanted => {
            let (path, kind) = (quote(&check.field_path), quote(composed.kind));
            Err(Problem::invalid(
                field,
                format!(
                    "{path} in {kind} is {found}, but {:?} needs {wanted}",
                    check.r#type
                ),
            ))
        }
        _ => Ok(()),
    }
}
