//! Turns an XRD's mappings into links, or says why they make none.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossplane_api::apiextensions::composition::Transform;
use crossplane_api::apiextensions::xrd::{FieldMapping, VersionMapping};
use crossplane_composition::validation;
use crossplane_object::Unstructured;
use crossplane_object::problem::{Invalid, Problem, did_you_mean, nearest, quote};
use serde_json::Value;

use super::end::{check_ends, resolve};
use super::link::{Link, Rule, Version};
use super::place::show;
use super::shape::{Shape, Type};
use super::steps::Steps;

pub(super) const FIELD: &str = "spec.versionMappings";
pub(super) const PATH_FIELDS: [&str; 2] = ["fromFieldPath", "toFieldPath"];
pub(super) const TRANSFORM_FIELDS: [&str; 2] = ["transforms", "reverseTransforms"];

/// The schemas are the CRD's, since those are what the API server prunes by.
pub(super) fn versions(crd: &Value) -> Vec<Arc<Version>> {
    let version = |version: &Value| {
        Arc::new(Version {
            name: version.text(&["name"]).unwrap_or_default().to_owned(),
            shape: Shape::root(&version["schema"]["openAPIV3Schema"]),
        })
    };
    crd.items(&["spec", "versions"])
        .iter()
        .map(version)
        .collect()
}

pub(super) fn links(
    mappings: &[VersionMapping],
    versions: &[Arc<Version>],
) -> Result<Vec<Link>, Invalid> {
    let (mut links, mut problems) = (Vec::new(), Vec::new());
    for ((index, mapping), ends) in mappings.iter().enumerate().zip(tree(mappings, versions)?) {
        let mut link = Link {
            versions: ends,
            rules: Vec::new(),
        };
        for (entry, field) in mapping.fields.iter().enumerate() {
            if let Err(problem) = add_rules(&mut link, entry, field) {
                problems.push(problem.under(format_args!("{FIELD}[{index}].fields[{entry}]")));
            }
        }
        links.push(link);
    }
    Invalid::check(problems)?;
    Ok(links)
}

/// The ends of each mapping. Two routes between versions could disagree, so there must be just one.
fn tree(
    mappings: &[VersionMapping],
    versions: &[Arc<Version>],
) -> Result<Vec<[Arc<Version>; 2]>, Problem> {
    let mut islands: BTreeMap<_, _> = versions.iter().map(|it| (&it.name, &it.name)).collect();
    let mut ends = Vec::new();
    for (index, mapping) in mappings.iter().enumerate() {
        let find = |field, name: &str| {
            versions.iter().find(|it| it.name == name).ok_or_else(|| {
                let hint = did_you_mean(nearest(name, versions.iter().map(|it| &*it.name)));
                let message = format!("spec.versions has no {}{hint}", quote(name));
                Problem::invalid(format!("{FIELD}[{index}].{field}"), message)
            })
        };
        let (from, to) = (find("from", &mapping.from)?, find("to", &mapping.to)?);
        let (near, far) = (islands[&from.name], islands[&to.name]);
        if near == far {
            let message = format!(
                "{} leads to {} already, and each mapping works in both directions",
                from.name, to.name
            );
            return Err(Problem::invalid(format!("{FIELD}[{index}]"), message));
        }
        for island in islands.values_mut().filter(|island| **island == far) {
            *island = near;
        }
        ends.push([from, to].map(Arc::clone));
    }
    let mut all = islands.into_iter();
    if let Some((first, home)) = all.next()
        && let Some((apart, _)) = all.find(|(_, island)| *island != home)
    {
        let message = format!(
            "nothing joins {first} to {apart}; add a mapping, with no fields if none has moved"
        );
        return Err(Problem::required(FIELD, message));
    }
    Ok(ends)
}

fn add_rules(link: &mut Link, entry: usize, field: &FieldMapping) -> Result<(), Problem> {
    let to = field
        .to_field_path
        .as_ref()
        .unwrap_or(&field.from_field_path);
    let resolved = |side: usize, text| {
        resolve(text, &link.versions[side])
            .map_err(|why| Problem::invalid(PATH_FIELDS[side], why.to_string()))
    };
    let (from, to) = (resolved(0, &field.from_field_path)?, resolved(1, to)?);
    check_ends(&from, &to).map_err(|why| Problem::invalid(PATH_FIELDS[1], why.to_string()))?;
    let steps = steps(field, [from.r#type, to.r#type])?;

    // A wildcard also says that the two lists or maps stand for each other.
    let containers = from.wildcards.iter().zip(&to.wildcards).map(|(a, b)| Rule {
        entry,
        patterns: [from.place[..a.0].to_vec(), to.place[..b.0].to_vec()],
        steps: None,
    });
    let rules: Vec<_> = containers.collect();
    let own = Rule {
        entry,
        patterns: [from.place, to.place],
        steps,
    };
    for rule in rules.into_iter().chain([own]) {
        let is_known = |it: &Rule| it.patterns == rule.patterns && it.steps.is_none();
        if rule.steps.is_some() || !link.rules.iter().any(is_known) {
            for earlier in &link.rules {
                check_apart(earlier, &rule)?;
            }
            link.rules.push(rule);
        }
    }
    Ok(())
}

fn check_apart(earlier: &Rule, rule: &Rule) -> Result<(), Problem> {
    for (side, field) in PATH_FIELDS.into_iter().enumerate() {
        let (a, b) = (&earlier.patterns[side], &rule.patterns[side]);
        let outer = if a.len() < b.len() { earlier } else { rule };
        let why = match a.iter().zip(b).find(|(a, b)| a != b) {
            Some((a, b)) if a.is_wildcard() || b.is_wildcard() => "a wildcard covers both",
            None if a.len() == b.len() => "a field can stand for only one other",
            None if outer.steps.is_some() => "a field with transforms is converted whole",
            _ => continue,
        };
        let message = format!(
            "{} overlaps {} of fields[{}], and {why}",
            show(b),
            show(a),
            earlier.entry
        );
        return Err(Problem::invalid(field, message));
    }
    Ok(())
}

fn steps(field: &FieldMapping, types: [Type; 2]) -> Result<Option<[Steps; 2]>, Problem> {
    let given: [&[Transform]; 2] = [&field.transforms, &field.reverse_transforms];
    if given.iter().all(|transforms| transforms.is_empty()) {
        return Ok(None);
    }
    for (name, transforms) in TRANSFORM_FIELDS.into_iter().zip(given) {
        validation::transforms(name, transforms)?;
    }
    let leaving = |side: usize| match (given[side], 1 - side) {
        ([], other) => Steps::undoing(given[other], types[other]).map_err(|index| {
            let culprit = format!("{}[{index}]", TRANSFORM_FIELDS[other]);
            let message = format!("must be set, since {culprit} cannot be undone");
            Problem::required(TRANSFORM_FIELDS[side], message)
        }),
        (transforms, _) => Ok(Steps::new(transforms)),
    };
    Ok(Some([leaving(0)?, leaving(1)?]))
}
