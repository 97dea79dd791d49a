//! Gets one package from the cache or from its registry, verifies it and reads it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::pkg::lock::PackageType;
use crossplane_oci::registry::{Digest, Session};
use crossplane_packages::contents::{Contents, Rules};
use crossplane_runtime::{describe, off_thread};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::Settings;
use super::access::Access;
use super::disk::Disk;

/// A registry is believed up to here when it asks to be left alone.
const LONGEST_SILENCE: Duration = Duration::from_hours(1);

/// Why a package is not at hand.
#[derive(Clone, Debug)]
pub enum Fault {
    /// It is on its way.
    Pending,
    /// It cannot be fetched, which says nothing against it.
    Unavailable(String),
    /// It is not signed as it must be.
    Unsigned(String),
    /// It cannot be read, and never will be.
    Invalid(String),
}

/// Which content of a repository is meant.
#[derive(Clone, Debug)]
pub enum Pin {
    Digest(Digest),
    /// What the tag meant when a revision was named after it.
    Prefix(String),
    /// What its user has put in the cache under the reference itself.
    Placed,
}

/// One package, and how it may be got.
#[derive(Clone)]
pub struct Order {
    pub package_type: PackageType,
    pub access: Arc<Access>,
    pub pin: Pin,
    pub may_pull: bool,
}

pub type Outcome = Result<Arc<Contents>, Fault>;

pub struct Source {
    settings: Settings,
    disk: Disk,
    /// Reading keeps a processor busy, and webhooks need their share of the pod's limit.
    reading: Arc<Semaphore>,
    /// The registries that have asked for a pause: until when, and in which words.
    silenced: Mutex<HashMap<String, (Instant, String)>>,
}

impl Source {
    pub fn new(settings: Settings) -> Self {
        let disk = Disk {
            folder: settings.cache_dir.clone(),
            size_limit: settings.cache_size,
        };
        Self {
            settings,
            disk,
            reading: Arc::new(Semaphore::new(1)),
            silenced: Mutex::default(),
        }
    }

    /// The digest that the reference means at present.
    pub async fn current_digest(&self, access: &Access) -> Result<Digest, String> {
        self.resolve(access, &self.open(access)).await
    }

    pub async fn tags(&self, access: &Access) -> Result<Vec<String>, String> {
        self.ask(access, "list the tags of", self.open(access).tags())
            .await
    }

    /// Whether the cache has a file under the reference itself.
    pub async fn is_placed(self: &Arc<Self>, access: &Access) -> bool {
        let name = access.stated.clone();
        self.blocking(move |it| it.disk.read_named(&name).is_some())
            .await
    }

    fn open(&self, access: &Access) -> Session {
        access.session(&self.settings.registries)
    }

    pub async fn load(self: Arc<Self>, order: Order) -> Outcome {
        let (access, session) = (&order.access, self.open(&order.access));
        let digest = self
            .digest(&order, &session)
            .await
            .map_err(Fault::Unavailable)?;
        self.verify(access, &session, digest.as_ref()).await?;

        let (wanted, of) = (digest.clone(), order.clone());
        let kept = self.blocking(move |it| it.kept(&of, wanted.as_ref())).await;
        let is_new = kept.is_none();
        let compressed = match (kept, &digest) {
            (Some(compressed), _) => compressed,
            (None, Some(digest)) if order.may_pull => {
                let pull = session.package(digest, self.settings.size_limit);
                self.ask(access, "fetch", pull)
                    .await
                    .map_err(Fault::Unavailable)?
            }
            (None, _) => {
                return Err(Fault::Unavailable(access.explain(
                    "fetch",
                    "it is not in the cache, and its pull policy is Never",
                )));
            }
        };
        let turn = Arc::clone(&self.reading).acquire_owned().await;
        self.blocking(move |it| {
            let _turn = turn;
            it.read(&order, digest.as_ref(), &compressed, is_new)
        })
        .await
    }

    async fn digest(
        self: &Arc<Self>,
        order: &Order,
        session: &Session,
    ) -> Result<Option<Digest>, String> {
        let prefix = match &order.pin {
            Pin::Digest(digest) => return Ok(Some(digest.clone())),
            Pin::Placed => return Ok(None),
            Pin::Prefix(prefix) => prefix,
        };
        let (image, wanted) = (order.access.image.clone(), prefix.clone());
        if let Some(digest) = self.blocking(move |it| it.disk.find(&image, &wanted)).await {
            return Ok(Some(digest));
        }
        let digest = self.resolve(&order.access, session).await?;
        if !digest.hex().starts_with(prefix) {
            let problem = format!(
                "it has moved to {digest}, which this revision is not of; name that digest in the package to install it"
            );
            return Err(order.access.explain("fetch", &problem));
        }
        Ok(Some(digest))
    }

    async fn resolve(&self, access: &Access, session: &Session) -> Result<Digest, String> {
        match access.image.identifier.parse() {
            Ok(digest) => Ok(digest),
            Err(_) => {
                self.ask(access, "fetch", session.resolve(&access.image.identifier))
                    .await
            }
        }
    }

    async fn verify(
        &self,
        access: &Access,
        session: &Session,
        digest: Option<&Digest>,
    ) -> Result<(), Fault> {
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
            Fault::Unsigned(explain("a file that was put in the cache has no signature"))
        })?;
        self.check_silence(access).map_err(Fault::Unavailable)?;
        verifier
            .verify(session, digest, authorities)
            .await
            .map_err(|error| match &error {
                crossplane_oci::signature::Error::Incomplete { retry_after, .. } => {
                    self.note_silence(access, *retry_after, &error);
                    Fault::Unavailable(explain(&describe(&error)))
                }
                _ => Fault::Unsigned(explain(&describe(&error))),
            })
    }

    fn kept(
        &self,
        Order {
            access, may_pull, ..
        }: &Order,
        digest: Option<&Digest>,
    ) -> Option<Vec<u8>> {
        let Some(digest) = digest else {
            return self.disk.read_named(&access.stated);
        };
        let trusts_user = !may_pull && access.authorities.is_none();
        let placed = || trusts_user.then(|| self.disk.read_placed(&access.image, digest))?;
        self.disk.read(&access.image, digest).or_else(placed)
    }

    fn read(
        &self,
        order: &Order,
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
            &order.access,
            Rules {
                package_type: order.package_type,
                converts_crds,
                size_limit,
            },
        );
        let contents = Contents::unpack(compressed, rules).map_err(|error| {
            let message = format!(
                "cannot install {}: {}",
                access.treatment.image,
                describe(&error)
            );
            if !is_new {
                // The file may be at fault, and not the package.
                digest.inspect(|digest| self.disk.remove(&access.image, digest));
                return Fault::Unavailable(message);
            }
            Fault::Invalid(message)
        })?;
        if let Some(digest) = digest.filter(|_| is_new)
            && let Err(error) = self.disk.keep(&access.image, digest, compressed)
        {
            tracing::debug!(%error, "Cannot keep a package in the cache");
        }
        Ok(Arc::new(contents))
    }

    /// Makes a request, unless the registry has asked not to be asked.
    async fn ask<T>(
        &self,
        access: &Access,
        verb: &str,
        request: impl Future<Output = Result<T, crossplane_oci::registry::Error>>,
    ) -> Result<T, String> {
        self.check_silence(access)?;
        request.await.map_err(|error| {
            self.note_silence(access, error.retry_after(), &error);
            access.explain(verb, &describe(&error))
        })
    }

    fn check_silence(&self, access: &Access) -> Result<(), String> {
        let mut silenced = self.silenced.lock();
        silenced.retain(|_, (until, _)| *until > Instant::now());
        silenced
            .get(&access.image.registry)
            .map_or(Ok(()), |(_, why)| Err(access.explain("fetch", why)))
    }

    fn note_silence(&self, access: &Access, pause: Option<Duration>, why: &impl ToString) {
        if let Some(pause) = pause {
            let until = Instant::now() + pause.min(LONGEST_SILENCE);
            self.silenced
                .lock()
                .insert(access.image.registry.clone(), (until, why.to_string()));
        }
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let this = Arc::clone(self);
        off_thread(move || work(&this)).await
    }
}
