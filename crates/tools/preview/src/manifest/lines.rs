//! The line on which a field is written.

use std::collections::HashMap;
use std::sync::OnceLock;

use crossplane_object::fieldpath::{Path, Segment};
use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{Event, Parser};

/// A file's text. It is outlined once, and only if a line is asked for.
#[derive(Debug)]
pub struct Lines {
    text: String,
    is_json: bool,
    documents: OnceLock<Vec<Node>>,
}

#[derive(Debug, Default)]
struct Node {
    line: usize,
    /// By key, or by position in a list.
    children: HashMap<String, Node>,
}

/// A mapping or a list that has begun.
struct Open {
    node: Node,
    is_mapping: bool,
    /// The key whose value comes next, and its line.
    key: Option<(String, usize)>,
}

impl Lines {
    pub fn new(text: String, is_json: bool) -> Self {
        Self {
            text,
            is_json,
            documents: OnceLock::new(),
        }
    }

    /// The line of `field` in the document at `position`, or of the nearest of its parents that is there.
    pub fn find(&self, position: usize, field: &str) -> Option<usize> {
        let documents = self.documents.get_or_init(|| {
            if self.is_json {
                outline_json(&self.text)
            } else {
                outline(&self.text, 0)
            }
        });
        let (mut node, path) = (documents.get(position)?, Path::parse(field).ok());
        for segment in path.iter().flat_map(Path::segments) {
            let child = match segment {
                Segment::Field(name) => node.children.get(name),
                Segment::Index(index) => node.children.get(&index.to_string()),
            };
            let Some(child) = child else { break };
            node = child;
        }
        Some(node.line)
    }
}

/// Each value is YAML, though several in a row are not.
fn outline_json(text: &str) -> Vec<Node> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Option<IgnoredAny>>();
    let (mut documents, mut start, mut above) = (Vec::new(), 0, 0);
    while let Some(Ok(value)) = values.next() {
        let part = &text[start..values.byte_offset()];
        if value.is_some() {
            let whole = Node {
                line: above + 1,
                ..Node::default()
            };
            documents.push(outline(part, above).pop().unwrap_or(whole));
        }
        (start, above) = (values.byte_offset(), above + part.matches('\n').count());
    }
    documents
}

/// The documents that are not empty, in a text that has this many lines `above` it.
fn outline(text: &str, above: usize) -> Vec<Node> {
    let (mut documents, mut open) = (Vec::new(), Vec::<Open>::new());
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let mut node = Node {
            line: above + span.start.line(),
            ..Node::default()
        };
        match (&event, open.last_mut()) {
            (Event::MappingStart(..) | Event::SequenceStart(..), _) => {
                open.push(Open {
                    node,
                    is_mapping: matches!(event, Event::MappingStart(..)),
                    key: None,
                });
                continue;
            }
            (Event::Scalar(text, ..), None) if is_null(text) => continue,
            (Event::Scalar(key, ..), Some(it)) if it.is_mapping && it.key.is_none() => {
                it.key = Some((key.to_string(), node.line));
                continue;
            }
            (Event::Scalar(..) | Event::Alias(_), _) => {}
            (Event::MappingEnd | Event::SequenceEnd, _) => {
                node = open.pop().map_or(node, |it| it.node);
            }
            _ => continue,
        }
        match open.last_mut() {
            None => documents.push(node),
            Some(parent) => {
                let item = || (parent.node.children.len().to_string(), node.line);
                let (key, line) = parent.key.take().unwrap_or_else(item);
                parent.node.children.insert(key, Node { line, ..node });
            }
        }
    }
    documents
}

fn is_null(text: &str) -> bool {
    matches!(text, "" | "~" | "null" | "Null" | "NULL")
}
