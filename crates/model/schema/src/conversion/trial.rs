//! Judges an XRD's mappings before any object depends on them.

mod values;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_object::fieldpath::Segment;
use crossplane_object::problem::{Problem, Report};
use serde_json::{Value, json};

use self::values::RoundTrip;
pub(super) use self::values::is_exact;
use super::compile::{FIELD, PATH_FIELDS, TRANSFORM_FIELDS};
use super::converter::Converter;
use super::link::{Link, Way};
use super::place::{Place, show};
use super::shape::{Shape, Type};
use crate::xcrd;

/// Half of what all annotations of the CRD may take.
const MOST_BYTES: usize = 128 << 10;

/// What is wrong with the mappings of an XRD whose composite resource has this CRD.
pub(crate) fn check(xrd: &Xrd, crd: &Value) -> Report {
    let (mappings, mut report) = (&xrd.spec.version_mappings, Report::default());
    if mappings.is_empty() {
        return report;
    }
    if xrd.spec.conversion.is_some() {
        let message = "cannot be combined with spec.conversion; remove one of them";
        report.errors.push(Problem::invalid(FIELD, message));
    }
    let size = json!(mappings).to_string().len();
    if size > MOST_BYTES {
        let message = format!("has {size} bytes, and the limit is {MOST_BYTES}");
        report.errors.push(Problem::invalid(FIELD, message));
        return report;
    }
    let links = match Converter::new(mappings, crd) {
        Ok(converter) => converter.links,
        Err(invalid) => {
            report.errors.extend_from_slice(invalid.problems());
            return report;
        }
    };
    let injected = xcrd::injected_fields(&xrd.spec);
    for (index, link) in links.iter().enumerate() {
        let found = check_link(link, &injected);
        let at = |problem: Problem| problem.under(format_args!("{FIELD}[{index}]"));
        report.errors.extend(found.errors.into_iter().map(at));
        report.warnings.extend(found.warnings.into_iter().map(at));
    }
    report
}

fn check_link(link: &Link, injected: &[Place]) -> Report {
    let mut report = Report::default();
    for rule in &link.rules {
        let field = |name| format!("fields[{}].{name}", rule.entry);
        for way in link.ways() {
            if let Some(why) = misplaced(way, &rule.patterns[way.side], injected) {
                (report.errors).push(Problem::invalid(field(PATH_FIELDS[way.side]), why));
            }
        }
        let shapes = link.ways().map(|way| {
            let root = &way.source().shape;
            root.at(&example(root, &rule.patterns[way.side]))
        });
        if let (Some(steps), [Some(from), Some(to)]) = (&rule.steps, shapes) {
            for (side, name) in TRANSFORM_FIELDS.into_iter().enumerate() {
                let at = |why| Problem::invalid(field(name), why);
                match values::try_out(steps, [from, to], side) {
                    RoundTrip::Works => {}
                    RoundTrip::FailsForSome(why) => report.warnings.push(at(why)),
                    RoundTrip::Fails(why) => report.errors.push(at(why)),
                }
            }
        }
    }
    for way in link.ways() {
        survey(way, &mut Place::new(), &way.source().shape, &mut report);
    }
    report
}

fn misplaced(way: Way<'_>, pattern: &[Segment], injected: &[Place]) -> Option<String> {
    if let Some(own) = injected.iter().find(|own| pattern.starts_with(own)) {
        return Some(format!("{} is Crossplane's own field", show(own)));
    }
    let place = example(&way.source().shape, pattern);
    let mut firsts = (0..pattern.len()).filter(|&depth| pattern[depth] == Segment::Index(0));
    let depth = firsts.find(|&depth| way.counterpart(&place[..depth]).is_some())?;
    Some(format!(
        "{} has {} too, so its first item cannot be mapped apart",
        way.target().name,
        show(&pattern[..depth])
    ))
}

/// A place that a pattern matches.
pub(super) fn example(root: &Shape, pattern: &[Segment]) -> Place {
    let mut place = Place::new();
    for segment in pattern {
        let is_list = root.at(&place).is_some_and(|it| it.r#type == Type::List);
        place.push(if is_list {
            Segment::Index(0)
        } else {
            segment.clone()
        });
    }
    place
}

/// Looks over every field that the source declares.
fn survey(way: Way<'_>, place: &mut Place, shape: &Shape, report: &mut Report) {
    let (source, target) = (&way.source().name, &way.target().name);
    let there = way.counterpart(place);
    if let Some(there) = &there
        && shape.default.is_some()
        && there.shape.default.is_none()
    {
        let message = format!(
            "{} has a default in {source}, and {} has none in {target}, so any write in {source} sets it",
            show(place),
            show(&there.place)
        );
        report.warnings.push(Problem::invalid("fields", message));
    }
    match &there {
        None if !way.has_rules_beneath(place) => return,
        Some(there) if there.steps.is_some() => return,
        Some(there) if differ(shape.r#type, there.shape.r#type) => {
            let mut ends = [
                format!("{} is {} in {source}", show(place), shape.r#type),
                format!(
                    "{} is {} in {target}",
                    show(&there.place),
                    there.shape.r#type
                ),
            ];
            // Unless one of the two is the value of a map, the way back meets the same pair.
            ends.rotate_left(way.side);
            let message = format!("{}; map it with transforms", ends.join(", and "));
            let problem = Problem::required("fields", message);
            if !report.errors.contains(&problem) {
                report.errors.push(problem);
            }
            return;
        }
        _ => {}
    }
    for (segment, child) in shape.children() {
        let is_needed = matches!(&segment, Segment::Field(name) if shape.required.contains(name));
        place.push(segment);
        let is_lacked = way.counterpart(place).is_none() && !way.has_rules_beneath(place);
        if is_lacked && is_needed && child.default.is_none() {
            let message = format!(
                "{source} requires {}, which has no default and which {target} lacks, so what is created in {target} may be invalid in {source}",
                show(place)
            );
            report.warnings.push(Problem::invalid("fields", message));
        }
        survey(way, place, child, report);
        place.pop();
    }
}

fn differ(a: Type, b: Type) -> bool {
    a != b && a != Type::Any && b != Type::Any
}
