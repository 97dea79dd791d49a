//! The line on which a field is written.

use crossplane_composition::fieldpath::{Path, Segment};
use serde_saphyr::granit_parser::{Event, Parser};

/// A mapping or a list that has begun.
enum Open {
    /// With the key whose value comes next.
    Mapping(Option<String>),
    /// With the position of the item that comes next.
    List(usize),
}

/// The line of `field` in the document at `position`, or of the nearest of its parents that is there.
pub fn find(text: &str, position: usize, field: &str) -> Option<usize> {
    let path = Path::parse(field).ok();
    let wanted = path.as_ref().map_or(&[][..], Path::segments);
    let (mut open, mut documents, mut best) = (Vec::new(), 0, None);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let is_key = matches!(open.last(), Some(Open::Mapping(None)));
        let begun = match &event {
            Event::MappingStart(..) => Some(Open::Mapping(None)),
            Event::SequenceStart(..) => Some(Open::List(0)),
            Event::Scalar(text, ..) if open.is_empty() && is_null(text) => continue,
            Event::Scalar(key, ..) if is_key => {
                open.pop();
                open.push(Open::Mapping(Some(key.to_string())));
                None
            }
            Event::Scalar(..) | Event::Alias(_) => None,
            Event::MappingEnd | Event::SequenceEnd => {
                open.pop();
                advance(&mut open);
                continue;
            }
            _ => continue,
        };
        documents += usize::from(open.is_empty());
        if documents > position + 1 {
            break;
        }
        let is_nearer = best.is_none_or(|(depth, _)| open.len() > depth);
        if documents == position + 1 && is_nearer && leads_to(&open, wanted) {
            best = Some((open.len(), span.start.line()));
        }
        match begun {
            Some(begun) => open.push(begun),
            None if is_key => {}
            None => advance(&mut open),
        }
    }
    best.map(|(_, line)| line)
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}

fn advance(open: &mut [Open]) {
    match open.last_mut() {
        Some(Open::Mapping(key)) => *key = None,
        Some(Open::List(position)) => *position += 1,
        None => {}
    }
}

fn leads_to(open: &[Open], wanted: &[Segment]) -> bool {
    open.len() <= wanted.len()
        && open.iter().zip(wanted).all(|pair| match pair {
            (Open::Mapping(key), Segment::Field(name)) => key.as_ref() == Some(name),
            (Open::List(position), Segment::Index(index)) => position == index,
            _ => false,
        })
}
