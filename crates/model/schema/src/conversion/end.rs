//! The two ends of a mapped field: where each is in its schema, and whether they can stand for each other.

use crossplane_object::fieldpath::{Path, Segment, SyntaxError};
use crossplane_object::problem::{did_you_mean, nearest, quote};

use super::link::Version;
use super::place::{Place, show};
use super::shape::{PARTS, Type};

/// One side of a mapped field.
pub(super) struct End {
    pub place: Place,
    pub r#type: Type,
    /// The position of each wildcard, and the type that it ranges over.
    pub wildcards: Vec<(usize, Type)>,
    /// Whether every item that the last wildcard matches has the field.
    is_required: bool,
}

/// Why a mapping's field path names nothing that can be mapped.
#[derive(Debug, thiserror::Error)]
pub(super) enum BadPath {
    #[error("is not a field path: {0}")]
    Syntax(SyntaxError),
    #[error("must name a field inside spec or status")]
    OutsideParts,
    #[error("cannot name an item but the first, which the other version could leave out")]
    LaterItem,
    #[error("{parent} is not a list")]
    NotAList { parent: String },
    #[error("{parent} is neither a list nor a map")]
    NotACollection { parent: String },
    #[error("{parent} has no field {}{hint}", quote(name))]
    NoSuchField {
        parent: String,
        name: String,
        hint: String,
    },
}

/// Why two ends cannot stand for each other.
#[derive(Debug, thiserror::Error)]
pub(super) enum Mismatch {
    #[error("cannot move between spec and status, which are written apart")]
    Parts,
    #[error(
        "must have a wildcard over a list for each over a list in fromFieldPath, and over a map for each over a map"
    )]
    Wildcards,
    #[error("cannot make a whole value of a map out of a part of one")]
    PartOfMapValue,
    #[error("a field that stands for a whole item must be required, or the list would have gaps")]
    OptionalItem,
}

pub(super) fn resolve(text: &str, version: &Version) -> Result<End, BadPath> {
    let path = Path::parse(text).map_err(BadPath::Syntax)?;
    let place = path.segments();
    if !matches!(place, [Segment::Field(part), _, ..] if PARTS.contains(&part.as_str())) {
        return Err(BadPath::OutsideParts);
    }
    let (mut shape, mut wildcards, mut is_required) = (&version.shape, Vec::new(), true);
    for (depth, segment) in place.iter().enumerate() {
        let parent = || format!("{} of {}", show(&place[..depth]), version.name);
        shape = match segment {
            Segment::Index(1..) => return Err(BadPath::LaterItem),
            Segment::Index(0) => {
                is_required = false;
                let item = shape.item();
                item.ok_or_else(|| BadPath::NotAList { parent: parent() })?
            }
            Segment::Field(_) if segment.is_wildcard() => {
                wildcards.push((depth, shape.r#type));
                is_required = true;
                let each = shape.each.as_deref();
                each.ok_or_else(|| BadPath::NotACollection { parent: parent() })?
            }
            Segment::Field(name) => {
                is_required &= shape.required.contains(name);
                shape.field(name).ok_or_else(|| BadPath::NoSuchField {
                    parent: parent(),
                    name: name.clone(),
                    hint: did_you_mean(nearest(name, shape.fields.keys().map(|it| &**it))),
                })?
            }
        };
    }
    Ok(End {
        place: place.to_vec(),
        r#type: shape.r#type,
        wildcards,
        is_required,
    })
}

pub(super) fn check_ends(from: &End, to: &End) -> Result<(), Mismatch> {
    let ranges = |end: &End| end.wildcards.iter().map(|it| it.1).collect::<Vec<_>>();
    let is_item = |end: &End| end.place.last().is_some_and(Segment::is_wildcard);
    let is_one_an_item = is_item(from) != is_item(to);
    if from.place.first() != to.place.first() {
        Err(Mismatch::Parts)
    } else if ranges(from) != ranges(to) {
        Err(Mismatch::Wildcards)
    } else if is_one_an_item && ranges(from).last() == Some(&Type::Object) {
        Err(Mismatch::PartOfMapValue)
    } else if is_one_an_item && !(from.is_required && to.is_required) {
        Err(Mismatch::OptionalItem)
    } else {
        Ok(())
    }
}
