//! Choosing the version of a dependency.

use std::fmt;

use crossplane_api::pkg::lock::{Dependency, PackageKind};
use crossplane_gocompat::semver::{self, Range, Version};

use crate::reference::{Reference, is_digest};

/// Which way an installed dependency may be moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Moves {
    /// An installed dependency keeps its version.
    #[default]
    Never,
    /// To a later version.
    Up,
    /// To a later version or, failing that, to an earlier one.
    UpOrDown,
}

/// Why no version of a dependency can be chosen. The message follows the sentence of its [`Need`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoVersion {
    #[error("change it, or pass --enable-dependency-version-upgrades")]
    UpgradesDisabled,
    #[error("change it to {tag}, or pass --enable-dependency-version-downgrades")]
    DowngradesDisabled { tag: String },
    #[error("change one of its packages")]
    InstalledTwice,
    #[error(
        "a digest cannot be combined with another, nor with a range unless you install it as TAG@DIGEST"
    )]
    ConflictingDigest,
    #[error("none of its tags is such a version")]
    NoMatchingTag,
    #[error(transparent)]
    Range(semver::Error),
}

/// A package that others need. It is displayed as a sentence that begins with its source.
#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    /// The source, as the first dependent spells it.
    pub source: String,
    pub kind: PackageKind,
    /// The versions that are in the Lock.
    pub(super) installed: Vec<String>,
    /// The source of each package that needs it, and the versions which that accepts.
    pub(super) constraints: Vec<(String, String)>,
}

/// A dependency's source, and all that it asks of the version. A digest in its `package` is asked for too.
pub(super) fn asked_by(dependency: &Dependency) -> (String, Vec<String>) {
    let stated = dependency.constraints.clone();
    let Ok(image) = Reference::parse(&dependency.package, "") else {
        return (dependency.package.clone(), vec![stated]);
    };
    let constraints = match image.version() {
        Some(pin) if digest_in(pin).is_some() => vec![pin.to_owned(), stated],
        // This is how upstream must be told of a package that is installed as `TAG@DIGEST`.
        Some(tag) if is_digest(&stated) => vec![format!("{tag}@{stated}")],
        _ => vec![stated],
    };
    (image.source().to_owned(), constraints)
}

/// Whether a constraint accepts a version. A digest is compared with its digest, and a range with its tag.
pub(super) fn admits(constraint: &str, version: &str) -> bool {
    if let Some(digest) = digest_in(constraint) {
        return digest_in(version) == Some(digest);
    }
    let parsed = constraint.parse::<Range>().ok().zip(number_in(version));
    parsed.is_some_and(|(range, version)| range.admits(&version))
}

fn digest_in(version: &str) -> Option<&str> {
    version.rsplit('@').next().filter(|it| is_digest(it))
}

fn number_in(version: &str) -> Option<Version> {
    version.split('@').next()?.parse().ok()
}

impl Need {
    /// The `DIGEST` or `TAG@DIGEST` that suits all, or `None` if all ask for ranges, so that tags must be listed.
    pub fn digest(&self, moves: Moves) -> Result<Option<&str>, NoVersion> {
        match (self.installed.len(), moves) {
            (0, _) | (1, Moves::Up | Moves::UpOrDown) => {}
            (1, Moves::Never) => {
                return Err(NoVersion::UpgradesDisabled);
            }
            _ => return Err(NoVersion::InstalledTwice),
        }
        let constraints = || self.constraints.iter().map(|(_, it)| it.as_str());
        let mut pins = constraints()
            .filter(|it| digest_in(it).is_some())
            .peekable();
        if pins.peek().is_none() {
            return self.ranges().map(|_| None);
        }
        let pin = pins.find(|pin| constraints().all(|it| admits(it, pin)));
        pin.map(Some).ok_or(NoVersion::ConflictingDigest)
    }

    /// Whether a package of this image is in the Lock, and not on its way there.
    pub fn is_locked_at(&self, image: &Reference) -> bool {
        let version = image.version().unwrap_or(&image.identifier);
        self.installed.iter().any(|it| it == version)
    }

    /// The tag to install: the highest that all accept or, for an installed package, the nearest.
    pub fn tag<'t>(&self, tags: &'t [String], moves: Moves) -> Result<&'t str, NoVersion> {
        let ranges = self.ranges()?;
        let releases = tags
            .iter()
            .filter_map(|tag| Some((Version::of_release(tag)?, tag.as_str())));
        let fitting =
            releases.filter(|(version, _)| ranges.iter().all(|range| range.admits(version)));
        let installed = self.installed.first().and_then(|it| number_in(it));
        let (later, earlier): (Vec<_>, Vec<_>) =
            fitting.partition(|(it, _)| installed.as_ref().is_some_and(|now| it >= now));
        match (later.into_iter().min(), earlier.into_iter().max()) {
            (Some((_, tag)), _) => Ok(tag),
            (None, Some((_, tag))) if self.installed.is_empty() || moves == Moves::UpOrDown => {
                Ok(tag)
            }
            (None, Some((_, tag))) => Err(NoVersion::DowngradesDisabled {
                tag: tag.to_owned(),
            }),
            (None, None) => Err(NoVersion::NoMatchingTag),
        }
    }

    fn ranges(&self) -> Result<Vec<Range>, NoVersion> {
        let parse = |(_, it): &(String, String)| it.parse::<Range>().map_err(NoVersion::Range);
        self.constraints.iter().map(parse).collect()
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let constraints: Vec<_> = self
            .constraints
            .iter()
            .map(|(by, versions)| format!("{by} needs {versions:?}"))
            .collect();
        match &*self.installed {
            [] => write!(f, "{} is not installed, and ", self.source)?,
            versions => write!(f, "{} is at {}, but ", self.source, versions.join(" and "))?,
        }
        f.write_str(&constraints.join(" and "))
    }
}
