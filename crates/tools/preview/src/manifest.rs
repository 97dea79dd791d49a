//! Reads objects from files as people save them, and remembers where each came from.

mod lines;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::Unstructured;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use self::lines::Lines;

const LARGEST_FILE: usize = 256 << 20;
const DEEPEST_NESTING: usize = 128;
const MOST_NODES: usize = 20_000_000;

/// A file that cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct Error {
    /// The file, with a line if one is to blame.
    place: String,
    problem: String,
}

/// One object of a file.
#[derive(Clone, Debug)]
pub struct Document {
    pub(crate) object: Value,
    pub(crate) origin: Origin,
}

/// Where an object was read.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    file: Arc<str>,
    lines: Arc<Lines>,
    /// Its place among the documents that are not empty.
    position: usize,
    /// The path to it within that document, if it is an item of a list.
    within: String,
}

impl Origin {
    /// `FILE:LINE` of a field, or of the nearest of its parents that is written down.
    pub fn locate(&self, field: &str) -> String {
        let path = format!("{}.{field}", self.within);
        match self.lines.find(self.position, path.trim_matches('.')) {
            Some(line) => format!("{}:{line}", self.file),
            None => self.file.to_string(),
        }
    }

    fn fault(&self, field: &str, problem: &str) -> Error {
        Error {
            place: self.locate(field),
            problem: problem.to_owned(),
        }
    }
}

/// Reads files, the YAML and JSON files in folders and their subfolders, and `-` for standard input.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    for path in paths {
        if path == Path::new("-") {
            documents.extend(parse("standard input", io::stdin().lock())?);
            continue;
        }
        let mut files = Vec::new();
        gather(path, &mut files)?;
        for file in files {
            let opened = File::open(&file).map_err(|error| unreadable(&file, &error))?;
            documents.extend(parse(&file.display().to_string(), opened)?);
        }
    }
    Ok(documents)
}

/// Hidden entries are left out, and links to folders are not followed, since they can form a circle.
fn gather(path: &Path, files: &mut Vec<PathBuf>) -> Result<(), Error> {
    if !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(|error| unreadable(path, &error))?;
    entries.retain(|it| !it.file_name().to_string_lossy().starts_with('.'));
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if entry.file_type().is_ok_and(|it| it.is_dir()) {
            gather(&path, files)?;
        } else if matches!(extension.to_str(), Some("yaml" | "yml" | "json")) {
            files.push(path);
        }
    }
    Ok(())
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error {
        place: path.display().to_string(),
        problem: format!("cannot read it: {error}"),
    }
}

/// Reads the objects of one file, with those of a `List` in its place.
pub(crate) fn parse(file: &str, bytes: impl Read) -> Result<Vec<Document>, Error> {
    let mut text = String::new();
    let decoded = (DecodeReaderBytesBuilder::new().utf8_passthru(true))
        .strip_bom(true)
        .build(bytes);
    (decoded.take(LARGEST_FILE as u64 + 1))
        .read_to_string(&mut text)
        .map_err(|error| unreadable(file.as_ref(), &error))?;
    if text.len() > LARGEST_FILE {
        return Err(Error {
            place: file.to_owned(),
            problem: format!("it is larger than the limit of {LARGEST_FILE} bytes"),
        });
    }

    let (is_json, mut values) = match json(&text) {
        Some(values) => (true, values),
        None => (false, yaml(file, &text)?),
    };
    values.retain(|it| !it.is_null());
    let (file, lines) = (Arc::<str>::from(file), Arc::new(Lines::new(text, is_json)));
    let mut documents = Vec::new();
    for (position, value) in values.into_iter().enumerate() {
        let origin = Origin {
            file: Arc::clone(&file),
            lines: Arc::clone(&lines),
            position,
            within: String::new(),
        };
        unpack(value, origin, &mut documents)?;
    }
    Ok(documents)
}

/// jq prints one object after another, which is not YAML.
fn json(text: &str) -> Option<Vec<Value>> {
    let values = serde_json::Deserializer::from_str(text).into_iter();
    values.collect::<Result<_, _>>().ok()
}

fn yaml(file: &str, text: &str) -> Result<Vec<Value>, Error> {
    // An error quotes no lines, since they may be a Secret's.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST_NESTING,
            max_documents: MOST_NODES,
            max_nodes: MOST_NODES,
            max_events: 2 * MOST_NODES,
            max_total_scalar_bytes: LARGEST_FILE,
            enforce_alias_anchor_ratio: false,
        },
        // Else a long comment in some places is an error.
        emit_comments: false,
        legacy_octal_numbers: true,
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| Error {
        place: (error.location()).map_or(file.to_owned(), |it| format!("{file}:{}", it.line())),
        problem: format!("it is neither YAML nor JSON: {error}"),
    })
}

fn unpack(mut object: Value, origin: Origin, documents: &mut Vec<Document>) -> Result<(), Error> {
    let is_list = object.kind().ends_with("List") && object.name().is_empty();
    let (items, field) = match &mut object {
        Value::Array(items) => (std::mem::take(items), ""),
        Value::Object(fields) if is_list => match fields.remove("items").unwrap_or_default() {
            Value::Array(items) => (items, ".items"),
            Value::Null => return Ok(()),
            _ => return Err(origin.fault("items", "items: must be a list")),
        },
        Value::Object(_) => {
            for path in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
                if object.text(path).is_none() {
                    let field = path.join(".");
                    return Err(origin.fault(&field, &format!("{field}: must be set, as a string")));
                }
            }
            normalize_numbers(&mut object);
            documents.push(Document { object, origin });
            return Ok(());
        }
        _ => return Err(origin.fault("", "this is not a Kubernetes object")),
    };
    for (index, item) in items.into_iter().enumerate() {
        let within = format!("{}{field}[{index}]", origin.within);
        let origin = Origin {
            within,
            ..origin.clone()
        };
        unpack(item, origin, documents)?;
    }
    Ok(())
}
