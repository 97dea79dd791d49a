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
use crossplane_object::{Unstructured, group_of};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use self::lines::Lines;
use crate::finding::Finding;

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

impl Error {
    pub(crate) fn about(file: &str, problem: &str) -> Self {
        Self {
            place: file.to_owned(),
            problem: problem.to_owned(),
        }
    }
}

impl From<Error> for Finding {
    fn from(Error { place, problem }: Error) -> Self {
        Self::unknown(Path::new(&place), problem)
    }
}

/// One object of a file.
#[derive(Clone, Debug)]
pub struct Document {
    pub(crate) object: Value,
    pub(crate) origin: Origin,
    pub(crate) applier: Applier,
}

/// Who applies an object, which decides what becomes of the fields that its file lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Applier {
    /// Whoever applied it before.
    AsBefore,
    /// kubectl, which records what it has applied.
    Kubectl,
    /// The package manager, which replaces it.
    PackageManager,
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
        match self
            .lines
            .find(self.position, path.replace("..", ".").trim_matches('.'))
        {
            Some(line) => format!("{}:{line}", self.file),
            None => self.file.to_string(),
        }
    }

    /// The origin of what is written in a field.
    pub fn of(&self, field: &str) -> Self {
        Self {
            within: format!("{}.{field}", self.within),
            ..self.clone()
        }
    }

    pub fn fault(&self, field: &str, problem: &str) -> Error {
        Error {
            place: self.locate(field),
            problem: problem.to_owned(),
        }
    }
}

/// How the name of a scenario's file ends, and that of a golden file. Neither holds objects to apply.
pub const SCENARIO: [&str; 2] = [".test.yaml", ".test.yml"];
pub const GOLDEN: &str = ".golden.yaml";

/// Reads files, the YAML and JSON files in folders and their subfolders, and `-` for standard input.
///
/// An empty file is often what a failed export has left, so it gets a warning.
pub fn read(paths: &[PathBuf], mut warn: impl FnMut(String)) -> Result<Vec<Document>, Error> {
    let mut documents = Vec::new();
    let mut take = |name: &str, found: Vec<Document>| {
        let (kustomizations, objects): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|it| is_kustomization(&it.object));
        if kustomizations.iter().any(|it| edits_objects(&it.object)) {
            warn(format!(
                "{name}: what it edits is not followed; pass the output of `kubectl kustomize` instead"
            ));
        } else if kustomizations.is_empty() && objects.is_empty() {
            warn(format!("{name}: it has no objects"));
        }
        documents.extend(objects);
    };
    for path in paths {
        if path == Path::new("-") {
            take("-", parse("standard input", io::stdin().lock())?);
            continue;
        }
        let mut files = files_in(path)?;
        files.retain(|it| {
            it == path
                || !SCENARIO
                    .iter()
                    .chain([&GOLDEN])
                    .any(|end| it.to_string_lossy().ends_with(end))
        });
        if files.is_empty() {
            take(&path.display().to_string(), Vec::new());
        }
        for file in files {
            let name = file.display().to_string();
            take(&name, parse(&name, open(&file)?)?);
        }
    }
    Ok(documents)
}

/// A file itself, or the YAML and JSON files in a folder and its subfolders.
pub fn files_in(path: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut files = Vec::new();
    gather(path, &mut files)?;
    Ok(files)
}

pub(crate) fn open(file: &Path) -> Result<File, Error> {
    File::open(file).map_err(|error| unreadable(file, &error))
}

/// The file of Kustomize's may leave its kind out.
fn is_kustomization(object: &Value) -> bool {
    group_of(object.api_version()) == "kustomize.config.k8s.io"
        || (object["apiVersion"].is_null() && object["resources"].is_array())
}

fn edits_objects(kustomization: &Value) -> bool {
    let mut fields = kustomization
        .as_object()
        .into_iter()
        .flat_map(|it| it.keys());
    fields.any(|it| {
        !matches!(
            it.as_str(),
            "apiVersion" | "kind" | "metadata" | "resources"
        )
    })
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
    let mut documents = Vec::new();
    for (value, origin) in values(file, bytes)? {
        unpack(value, origin, &mut documents)?;
    }
    Ok(documents)
}

/// Reads the documents of one file, whatever they are.
pub(crate) fn values(file: &str, bytes: impl Read) -> Result<Vec<(Value, Origin)>, Error> {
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
    let origin = |position| Origin {
        file: Arc::clone(&file),
        lines: Arc::clone(&lines),
        position,
        within: String::new(),
    };
    Ok(values.into_iter().zip((0..).map(origin)).collect())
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
        problem: format!(
            "it is neither YAML nor JSON: {}",
            error.render_with_formatter(&serde_saphyr::UserMessageFormatter)
        ),
    })
}

pub(crate) fn unpack(
    mut object: Value,
    origin: Origin,
    documents: &mut Vec<Document>,
) -> Result<(), Error> {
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
                if object.text(path).is_none() && !is_kustomization(&object) {
                    let field = path.join(".");
                    return Err(origin.fault(&field, &format!("{field}: must be set, as a string")));
                }
            }
            normalize_numbers(&mut object);
            documents.push(Document {
                object,
                origin,
                applier: Applier::AsBefore,
            });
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
