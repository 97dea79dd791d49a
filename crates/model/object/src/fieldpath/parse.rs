//! The syntax of field paths.

use std::fmt;

use super::error::{MAX_DEPTH, SyntaxError};
use super::path::{Path, Segment};

impl Path {
    /// Parses a path such as `spec.rules[0].ports[*]` or `metadata.labels[example.org/team]`.
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        let position = |rest: &str| text.len() - rest.len();
        let unexpected = |character, rest: &str| SyntaxError::Unexpected {
            character,
            position: position(rest),
        };
        let mut segments = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix('.') {
                if segments.is_empty() || after.is_empty() {
                    return Err(unexpected('.', rest));
                }
                if let Some(next @ ('.' | '[')) = after.chars().next() {
                    return Err(unexpected(next, after));
                }
                rest = after;
            } else if let Some(after) = rest.strip_prefix('[') {
                let end = after
                    .find(['[', ']'])
                    .ok_or(SyntaxError::Unclosed(position(rest)))?;
                let (inside, close) = after.split_at(end);
                rest = close
                    .strip_prefix(']')
                    .ok_or_else(|| unexpected('[', close))?;
                if inside.is_empty() {
                    return Err(unexpected(']', close));
                }
                segments.push(bracketed(inside));
            } else if rest.starts_with(']') {
                return Err(unexpected(']', rest));
            } else {
                let (name, after) = rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()));
                segments.push(field(name));
                rest = after;
            }
            if segments.len() > MAX_DEPTH {
                return Err(SyntaxError::TooDeep);
            }
        }
        Ok(Self { segments })
    }
}

/// Only bare digits that fit 32 bits are an index; `[+1]` and `['1']` are keys.
fn bracketed(inside: &str) -> Segment {
    match inside.parse::<u32>() {
        Ok(index) if !inside.starts_with('+') => Segment::Index(index as usize),
        _ => field(inside),
    }
}

fn field(name: &str) -> Segment {
    Segment::Field(name.trim_matches(['\'', '"']).to_owned())
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, segment) in self.segments.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]"),
                Segment::Field(name) if name.is_empty() => write!(f, "['']"),
                Segment::Field(name) if name.contains('.') || segment.is_wildcard() => {
                    write!(f, "[{name}]")
                }
                Segment::Field(name) if i == 0 => write!(f, "{name}"),
                Segment::Field(name) => write!(f, ".{name}"),
            }?;
        }
        Ok(())
    }
}
