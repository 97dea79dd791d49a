//! What a provider's lists would make of a package, in a cluster that has nothing else.

use std::fs::File;
use std::io;
use std::io::Read;
use std::path::{Path, PathBuf};

use crossplane_object::Unstructured;
use crossplane_object::problem::Invalid;
use crossplane_packages::contents::{CRD, Contents, MRD, Meta};
use crossplane_packages::establish::Installer;
use crossplane_packages::filter::{Choice, Lists, Offer};
use serde_json::Value;

use super::Listing;

const LARGEST_FILE: u64 = 32 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}", path.display())]
    File { path: PathBuf, source: FileError },
    #[error(transparent)]
    Lists(#[from] Invalid),
    #[error(transparent)]
    Object(#[from] serde_json::Error),
}

/// Why a file yields no Provider.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error("it is larger than the limit of {LARGEST_FILE} bytes")]
    TooLarge,
    #[error("{0}")]
    Yaml(Box<serde_saphyr::Error>),
    #[error("it has {count} objects with `kind: Provider`, and must have one")]
    NotOneProvider { count: usize },
}

/// A Provider that is not installed.
pub struct Preview {
    provider: Value,
    lists: Lists,
}

impl Preview {
    /// Reads the Provider in `file`. Without a file, the preview is of a Provider that has no lists.
    pub fn read(file: Option<&Path>) -> Result<Self, Error> {
        let provider = match file {
            Some(path) => provider_in(path).map_err(|source| Error::File {
                path: path.to_owned(),
                source,
            })?,
            None => Value::Null,
        };
        let lists = Lists::read(&provider["spec"])?;
        Ok(Self { provider, lists })
    }

    /// The Provider's `spec.package`.
    pub fn package(&self) -> Option<&str> {
        self.provider.text(&["spec", "package"])
    }

    /// The APIs that the Provider would have with a package of these contents.
    pub fn listing(self, contents: &Contents) -> Result<Listing, Error> {
        let Self { provider, lists } = self;
        let choice = Choice {
            provider: provider.name().to_owned(),
            lists,
            starts_safely: Meta::starts_safely(
                contents.meta.capabilities.iter().map(String::as_str),
            ),
            ..Choice::default()
        };
        let mut offers = Vec::new();
        for packaged in &contents.objects {
            let mut object = packaged.abridged()?;
            if matches!(object.kind(), CRD | MRD) {
                Installer(&provider).adapt(&mut object, packaged.is_converted, &contents.meta);
                choice.mark(&mut object, None);
                offers.push(Offer::of(&object));
            }
        }
        Ok(Listing::new(choice.lists, offers))
    }
}

/// The one Provider among a file's documents.
fn provider_in(path: &Path) -> Result<Value, FileError> {
    let mut text = String::new();
    File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_string(&mut text)?;
    if text.len() as u64 > LARGEST_FILE {
        return Err(FileError::TooLarge);
    }
    let options = serde_saphyr::options! { emit_comments: false, with_snippet: false };
    let mut objects: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)
        .map_err(|error| FileError::Yaml(error.into()))?;
    objects.retain(|it| it.kind() == "Provider");
    match <[Value; 1]>::try_from(objects) {
        Ok([provider]) => Ok(provider),
        Err(others) => Err(FileError::NotOneProvider {
            count: others.len(),
        }),
    }
}
