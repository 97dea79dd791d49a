//! The repository's Markdown files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{Event, Options, Parser};

pub struct Page {
    /// From the repository's root.
    pub path: PathBuf,
    pub text: String,
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

impl Page {
    pub fn read(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let text = fs::read_to_string(repository().join(&path))
            .with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path, text })
    }

    /// The pages in a folder and below it, but for those of builds and tools.
    pub fn all_in(folder: impl AsRef<Path>) -> Result<Vec<Self>> {
        let mut pages = Vec::new();
        for entry in fs::read_dir(repository().join(&folder))? {
            let entry = entry?;
            let (name, path) = (entry.file_name(), folder.as_ref().join(entry.file_name()));
            if name == "target" || name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            if entry.file_type()?.is_dir() {
                pages.extend(Self::all_in(path)?);
            } else if path.extension().is_some_and(|it| it == "md") {
                pages.push(Self::read(path)?);
            }
        }
        pages.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(pages)
    }

    pub(crate) fn events(&self) -> impl Iterator<Item = Event<'_>> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }
}
