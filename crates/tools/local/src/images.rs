//! Packages' images and their `package.yaml`, pulled once and kept in a folder by their digests.

use std::path::PathBuf;
use std::{fs, io};

use crossplane_oci::registry::{
    self, Digest, ImageConfig, Logins, Registries, Repository, Session,
};
use crossplane_packages::reference::{Malformed, Reference};

use crate::files::{FileError, private_dir, read_if_present, user_dir, write_private};

const ROOT: &str = "root";
const CONFIG: &str = "config.json";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Reference(#[from] Malformed),
    #[error(transparent)]
    Registry(#[from] registry::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error("its tag has moved to {0}, which is not the image that was installed")]
    Moved(Digest),
}

/// An image that has been unpacked.
#[derive(Clone, Debug)]
pub struct Image {
    pub root: PathBuf,
    pub config: ImageConfig,
}

/// The cache, and the way to what it lacks. Several processes may share one.
#[derive(Clone)]
pub struct Images {
    pub dir: PathBuf,
    pub registries: Registries,
    /// The registry of a reference that names none.
    pub default_registry: String,
}

/// The cache of the commands that have no state folder.
pub fn default_dir() -> Option<PathBuf> {
    Some(user_dir("XDG_CACHE_HOME", ".cache")?.join("crossplane/images"))
}

impl Images {
    /// The files of an image, and how it is run. If a `prefix` of its digest is known, no other image
    /// is given, wherever the reference's tag may point by now.
    pub async fn pull(
        &self,
        reference: &str,
        prefix: Option<&str>,
        logins: Logins,
    ) -> Result<Image, Error> {
        let (session, digest) = match prefix.and_then(|it| self.complete(it)) {
            Some(digest) => (self.open(reference, logins)?.0, digest),
            None => self.resolve(reference, logins).await?,
        };
        if !digest.hex().starts_with(prefix.unwrap_or_default()) {
            return Err(Error::Moved(digest));
        }
        let folder = private_dir(&self.dir)?.join(digest.hex());
        if !folder.exists() {
            // The folder appears by a rename: whole and verified, or not at all.
            let draft =
                tempfile::tempdir_in(&self.dir).map_err(FileError::on("write in", &self.dir))?;
            let config = session
                .unpack(&digest, &private_dir(&draft.path().join(ROOT))?)
                .await?;
            write_private(
                &draft.path().join(CONFIG),
                serde_json::json!(config).to_string(),
            )?;
            let renamed = fs::rename(&draft, &folder);
            // Another process may have been quicker.
            renamed
                .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })
                .map_err(FileError::on("create", &folder))?;
        }
        let path = folder.join(CONFIG);
        let config = fs::read(&path).and_then(|it| Ok(serde_json::from_slice(&it)?));
        Ok(Image {
            root: folder.join(ROOT),
            config: config.map_err(FileError::on("read", &path))?,
        })
    }

    /// A package's `package.yaml`, compressed with gzip. `limit` bounds its unpacked size.
    pub async fn package(&self, reference: &str, limit: u64) -> Result<Vec<u8>, Error> {
        let (session, digest) = self.resolve(reference, Logins::default()).await?;
        let path = private_dir(&self.dir)?.join(format!("{}.yaml.gz", digest.hex()));
        if let Ok(kept) = fs::read(&path) {
            return Ok(kept);
        }
        let package = session.package(&digest, limit).await?;
        write_private(&path, &package)?;
        Ok(package)
    }

    /// The tags of a repository.
    pub async fn tags(&self, source: &str) -> Result<Vec<String>, Error> {
        let (session, _) = self.open(source, Logins::default())?;
        let fresh = session.tags().await.map(|it| it.join("\n"));
        let listed = self.or_last(&session.repository().to_string(), fresh)?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// The digest that begins with `prefix`, if that is all of it or its image has been unpacked.
    fn complete(&self, prefix: &str) -> Option<Digest> {
        let entries = fs::read_dir(&self.dir).into_iter().flatten().flatten();
        let unpacked = entries.filter_map(|it| it.file_name().into_string().ok());
        let candidates = unpacked.chain([prefix.to_owned()]);
        candidates
            .filter(|it| it.starts_with(prefix))
            .find_map(|it| format!("sha256:{it}").parse().ok())
    }

    fn open(&self, reference: &str, logins: Logins) -> Result<(Session, String), Error> {
        let Reference {
            registry,
            repository: path,
            identifier,
            ..
        } = Reference::parse(reference, &self.default_registry)?;
        Ok((
            self.registries.open(Repository { registry, path }, logins),
            identifier,
        ))
    }

    async fn resolve(&self, reference: &str, logins: Logins) -> Result<(Session, Digest), Error> {
        let (session, identifier) = self.open(reference, logins)?;
        if let Ok(digest) = identifier.parse() {
            return Ok((session, digest));
        }
        let (question, fresh) = (
            format!("{}:{identifier}", session.repository()),
            session.resolve(&identifier).await,
        );
        let digest = self
            .or_last(&question, fresh.map(|it| it.to_string()))?
            .parse::<Digest>();
        let damaged = |error| FileError::on("read the tags in", &self.dir)(io::Error::other(error));
        Ok((session, digest.map_err(damaged)?))
    }

    /// A tag may move, so the registry is always asked. While it cannot be reached, its last answer stands.
    fn or_last(
        &self,
        question: &str,
        fresh: Result<String, registry::Error>,
    ) -> Result<String, Error> {
        let path =
            private_dir(&self.dir)?.join(format!("{}.tag", Digest::of(question.as_bytes()).hex()));
        match (fresh, read_if_present(&path)?) {
            (Ok(answer), last) => {
                if last.as_ref() != Some(&answer) {
                    write_private(&path, &answer)?;
                }
                Ok(answer)
            }
            (
                Err(registry::Error::Http(_) | registry::Error::PlainHttpNotAllowed(_)),
                Some(last),
            ) => Ok(last),
            (Err(error), _) => Err(error.into()),
        }
    }
}
