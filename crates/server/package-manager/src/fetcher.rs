//! Gets one package from the cache or from its registry, verifies it and reads it.

use std::sync::Arc;

use crossplane_api::pkg::lock::PackageType;
use crossplane_oci::registry::{self, Digest, Session};
use crossplane_packages::contents::{Contents, Rules};
use crossplane_packages::digest::is_named_after;
use crossplane_packages::install::FetchError;
use crossplane_runtime::{describe, off_thread};
use tokio::sync::Semaphore;

use crate::access::ImageAccess;
use crate::disk::Disk;
use crate::settings::Settings;

/// Which content of a repository is meant.
#[derive(Clone, Debug)]
pub enum ImageVersion {
    Digest(Digest),
    /// What the tag meant when the revision of this name was named after it.
    OfRevision(String),
    /// A file that the user has put in the cache under the reference itself.
    Preloaded,
}

/// Which package to fetch, and whether its registry may be asked.
#[derive(Clone)]
pub struct FetchRequest {
    pub package_type: PackageType,
    pub access: Arc<ImageAccess>,
    pub version: ImageVersion,
    pub may_pull: bool,
}

/// A package that has been read.
#[derive(Clone)]
pub struct Fetched {
    /// A file that the user has put in the cache has none.
    pub digest: Option<Digest>,
    pub contents: Arc<Contents>,
}

pub type Outcome = Result<Fetched, FetchError>;

pub struct Fetcher {
    settings: Settings,
    disk: Disk,
    /// Reading keeps a processor busy, and webhooks need their share of the pod's limit.
    reading: Arc<Semaphore>,
}

impl Fetcher {
    pub fn new(settings: Settings) -> Self {
        let disk = Disk {
            folder: settings.cache_dir.clone(),
            size_limit: settings.cache_size,
        };
        Self {
            settings,
            disk,
            reading: Arc::new(Semaphore::new(1)),
        }
    }

    /// The digest that the reference means at present.
    pub async fn current_digest(&self, access: &ImageAccess) -> Result<Digest, FetchError> {
        resolve(access, &self.open(access)).await
    }

    pub async fn tags(&self, access: &ImageAccess) -> Result<Vec<String>, FetchError> {
        let tags = self.open(access).tags().await;
        tags.map_err(unavailable(access, "list the tags of"))
    }

    /// Whether the cache has a file under the reference itself.
    pub async fn is_preloaded(self: &Arc<Self>, access: &ImageAccess) -> bool {
        let name = access.stated.clone();
        self.blocking(move |it| it.disk.read_named(&name).is_some())
            .await
    }

    fn open(&self, access: &ImageAccess) -> Session {
        access.session(&self.settings.registries)
    }

    pub async fn load(self: Arc<Self>, request: FetchRequest) -> Outcome {
        let (access, session) = (&request.access, self.open(&request.access));
        let digest = self.digest(&request, &session).await?;
        self.verify(access, &session, digest.as_ref()).await?;

        let (wanted, of) = (digest.clone(), request.clone());
        let kept = self.blocking(move |it| it.kept(&of, wanted.as_ref())).await;
        let is_new = kept.is_none();
        let compressed = match (kept, &digest) {
            (Some(compressed), _) => compressed,
            (None, Some(digest)) if request.may_pull => {
                let pull = session.package(digest, self.settings.size_limit);
                pull.await.map_err(unavailable(access, "fetch"))?
            }
            (None, _) => {
                return Err(FetchError::Unavailable(access.explain(
                    "fetch",
                    "it is not in the cache, and its pull policy is Never",
                )));
            }
        };
        let permit = Arc::clone(&self.reading).acquire_owned().await;
        self.blocking(move |it| {
            let _guard = permit;
            it.read(&request, digest.as_ref(), &compressed, is_new)
        })
        .await
    }

    async fn digest(
        self: &Arc<Self>,
        request: &FetchRequest,
        session: &Session,
    ) -> Result<Option<Digest>, FetchError> {
        let revision = match &request.version {
            ImageVersion::Digest(digest) => return Ok(Some(digest.clone())),
            ImageVersion::Preloaded => return Ok(None),
            ImageVersion::OfRevision(revision) => revision,
        };
        let (image, wanted) = (request.access.image.clone(), revision.clone());
        if let Some(digest) = self.blocking(move |it| it.disk.find(&image, &wanted)).await {
            return Ok(Some(digest));
        }
        let digest = resolve(&request.access, session).await?;
        if !is_named_after(revision, digest.hex()) {
            let problem = format!(
                "it has moved to {digest}, which this revision is not of; name that digest in the package to install it"
            );
            return Err(FetchError::Unavailable(
                request.access.explain("fetch", &problem),
            ));
        }
        Ok(Some(digest))
    }

    async fn verify(
        &self,
        access: &ImageAccess,
        session: &Session,
        digest: Option<&Digest>,
    ) -> Result<(), FetchError> {
        let Some((verifier, authorities)) = self
            .settings
            .verifier
            .as_ref()
            .zip(access.authorities.as_ref())
        else {
            return Ok(());
        };
        let explain = |problem: &str| access.explain("verify", problem);
        let digest = digest.ok_or_else(|| {
            FetchError::Unsigned(explain("a file that was put in the cache has no signature"))
        })?;
        verifier
            .verify(session, digest, authorities)
            .await
            .map_err(|error| match &error {
                crossplane_oci::signature::Error::Incomplete { .. } => {
                    FetchError::Unavailable(explain(&describe(&error)))
                }
                _ => FetchError::Unsigned(explain(&describe(&error))),
            })
    }

    fn kept(
        &self,
        FetchRequest {
            access, may_pull, ..
        }: &FetchRequest,
        digest: Option<&Digest>,
    ) -> Option<Vec<u8>> {
        let Some(digest) = digest else {
            return self.disk.read_named(&access.stated);
        };
        let trusts_user = !may_pull && access.authorities.is_none();
        let preloaded = || trusts_user.then(|| self.disk.read_preloaded(&access.image, digest))?;
        self.disk.read(&access.image, digest).or_else(preloaded)
    }

    fn read(
        &self,
        request: &FetchRequest,
        digest: Option<&Digest>,
        compressed: &[u8],
        is_new: bool,
    ) -> Outcome {
        let Settings {
            converts_crds,
            size_limit,
            ..
        } = self.settings;
        let (access, rules) = (
            &request.access,
            Rules {
                package_type: request.package_type,
                converts_crds,
                size_limit,
            },
        );
        let contents = Contents::unpack(compressed, rules).map_err(|error| {
            let message = format!(
                "cannot install {}: {}",
                access.image_settings.image,
                describe(&error)
            );
            if !is_new {
                // The file may be at fault, and not the package.
                digest.inspect(|digest| self.disk.remove(&access.image, digest));
                return FetchError::Unavailable(message);
            }
            FetchError::Invalid(message)
        })?;
        if let Some(digest) = digest.filter(|_| is_new)
            && let Err(error) = self.disk.keep(&access.image, digest, compressed)
        {
            tracing::debug!(%error, "Cannot keep a package in the cache");
        }
        Ok(Fetched {
            digest: digest.cloned(),
            contents: Arc::new(contents),
        })
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let this = Arc::clone(self);
        off_thread(move || work(&this)).await
    }
}

async fn resolve(access: &ImageAccess, session: &Session) -> Result<Digest, FetchError> {
    if let Ok(digest) = access.image.identifier.parse() {
        return Ok(digest);
    }
    let digest = session.resolve(&access.image.identifier).await;
    digest.map_err(unavailable(access, "fetch"))
}

fn unavailable(access: &ImageAccess, verb: &str) -> impl FnOnce(registry::Error) -> FetchError {
    move |error| FetchError::Unavailable(access.explain(verb, &describe(&error)))
}
