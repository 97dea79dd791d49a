//! The packages that some files name: pulled, opened and, if they are functions, started.

mod wanted;

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::pkg::lock::PackageType;
use crossplane_engine::memory::CRD;
use crossplane_functions::Endpoint;
use crossplane_gocompat::semver::{Range, Version};
use crossplane_local::images::Images;
use crossplane_local::sandbox::{Container, Running, Sandbox};
use crossplane_object::{Unstructured, describe};
use crossplane_oci::registry::Logins;
use crossplane_packages::reference::{is_digest, with_version};
use flate2::read::GzDecoder;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::time::timeout;

use self::wanted::Wanted;
pub(crate) use self::wanted::{is_meta, package_type};
use crate::finding::{Finding, Severity};
use crate::manifest::{self, Applier, Document};
use crate::memo::Memo;
use crate::source::Source;
use crate::world::{Settings, World};

const FUNCTION_PORT: u16 = 9443;
const STARTING: Duration = Duration::from_mins(1);

/// A failure as text, since all who ask for the same package get it.
type Outcome<T> = Result<T, String>;

/// Pulls each package once, and starts each function once. The functions end with this.
pub struct Packages {
    images: Images,
    /// This program, which a sandbox runs again.
    program: PathBuf,
    size_limit: u64,
    /// Whether functions may call other machines. They are sent Secrets, and their images may be anybody's.
    has_internet: bool,
    contents: Memo<String, Outcome<Arc<Vec<Document>>>>,
    endpoints: Memo<String, Outcome<Endpoint>>,
    running: Mutex<Vec<(Running, TempDir)>>,
    sandbox: Memo<(), Outcome<Arc<Sandbox>>>,
}

/// Some files, with all that their packages add.
#[derive(Default)]
pub(crate) struct Opened {
    pub documents: Vec<Document>,
    pub findings: Vec<Finding>,
    crds: Vec<Arc<Value>>,
    started: BTreeMap<String, Endpoint>,
    /// Each with the titles of what it installs.
    configurations: Vec<(Wanted, BTreeSet<String>)>,
}

impl Opened {
    /// Tells of what its Configurations lack of their last versions in `earlier` files.
    pub fn follow(&mut self, earlier: &[Self]) {
        for (wanted, titles) in &self.configurations {
            let mut versions = earlier.iter().rev().flat_map(|it| &it.configurations);
            if let Some((_, before)) = versions.find(|(it, _)| it.name == wanted.name) {
                let losses = wanted::losses(before, titles).into_iter();
                self.findings
                    .extend(losses.map(|it| wanted.finding(Severity::Unknown, it)));
            }
        }
    }

    /// Gives a world the providers' kinds and the functions.
    pub fn equip(&self, world: &mut World) {
        world
            .store
            .edit_catalogue(|catalogue| self.crds.iter().for_each(|it| drop(catalogue.add(it))));
        world.store.forget_shapes();
        Arc::make_mut(&mut world.started).extend(self.started.clone());
    }
}

/// Opens the packages among the `documents`, but for the functions that are `given` an address.
pub(crate) async fn open(
    packages: Option<&Packages>,
    documents: &[Document],
    given: &BTreeMap<String, Endpoint>,
    source: &Source,
    settings: &Settings,
) -> Opened {
    let mut opened = Opened::default();
    let mut next = VecDeque::from(wanted::of(documents, documents, source).await);
    let mut seen = HashSet::new();
    while let Some((packages, wanted)) = packages.zip(next.pop_front()) {
        if let Some((present, needed)) = wanted.conflict.as_ref().zip(wanted.constraint.as_ref()) {
            let message =
                format!("{needed} is needed, and the version that would be used is {present}");
            opened
                .findings
                .push(wanted.finding(Severity::Unknown, message));
            continue;
        }
        let is_needless = match wanted.package_type {
            PackageType::Function => {
                given.contains_key(&wanted.name) || given.contains_key(&wanted.title)
            }
            PackageType::Provider => settings.allows_unknown_kinds && !source.is_cluster(),
            PackageType::Configuration => false,
        };
        if is_needless || !seen.insert((wanted.package_type.kind(), wanted.name.clone())) {
            continue;
        }
        match Box::pin(packages.open(&wanted, &mut opened)).await {
            Ok(contents) => {
                let gaps = wanted.gaps(&contents, source).await;
                opened.findings.extend(
                    gaps.into_iter()
                        .map(|it| wanted.finding(Severity::Unknown, it)),
                );
                next.extend(wanted::of(&contents, documents, source).await);
                if wanted.package_type == PackageType::Configuration {
                    opened
                        .configurations
                        .push((wanted, wanted::titles(&contents)));
                }
                opened
                    .documents
                    .extend(contents.iter().filter(|it| !is_meta(&it.object)).cloned());
            }
            Err(cause) => opened
                .findings
                .push(wanted.finding(Severity::Unknown, cause)),
        }
    }
    // The files have the last word about an object that a package has too.
    opened
        .documents
        .extend(documents.iter().filter(|it| !is_meta(&it.object)).cloned());
    opened
}

impl Packages {
    pub fn new(images: Images, program: PathBuf, size_limit: u64, has_internet: bool) -> Self {
        Self {
            images,
            program,
            size_limit,
            has_internet,
            contents: Memo::default(),
            endpoints: Memo::default(),
            running: Mutex::default(),
            sandbox: Memo::default(),
        }
    }

    /// Gives the documents of a Configuration. What the others bring goes into `opened`.
    async fn open(&self, wanted: &Wanted, opened: &mut Opened) -> Outcome<Arc<Vec<Document>>> {
        let reference = &self.reference(wanted).await?;
        if wanted.package_type == PackageType::Function {
            let endpoint = self
                .endpoints
                .get(reference.clone(), || self.start(reference))
                .await?;
            opened.started.insert(wanted.name.clone(), endpoint);
            return Ok(Arc::default());
        }
        let contents = self
            .contents
            .get(reference.clone(), || self.read(reference))
            .await?;
        if !contents
            .iter()
            .any(|it| is_meta(&it.object) && it.object.kind() == wanted.package_type.kind())
        {
            return Err(format!(
                "{reference} is not a {}",
                wanted.package_type.kind()
            ));
        }
        if wanted.package_type == PackageType::Configuration {
            return Ok(contents);
        }
        let crds = contents
            .iter()
            .filter(|it| matches!(it.object.kind(), CRD | "ManagedResourceDefinition"));
        opened
            .crds
            .extend(crds.map(|it| Arc::new(it.object.clone())));
        Ok(Arc::default())
    }

    /// A dependency is taken in the highest version that is allowed, as the package manager would.
    async fn reference(&self, wanted: &Wanted) -> Outcome<String> {
        let Some(constraint) = wanted
            .constraint
            .as_deref()
            .filter(|_| !wanted.package.contains('@'))
        else {
            return Ok(wanted.package.clone());
        };
        if constraint.rsplit('@').next().is_some_and(is_digest) {
            return Ok(with_version(&wanted.package, constraint));
        }
        let range = constraint.parse::<Range>().map_err(|it| describe(&it))?;
        let tags = self.images.tags(&wanted.package).await.map_err(|it| {
            format!(
                "cannot list the tags of {}: {}",
                wanted.package,
                describe(&it)
            )
        })?;
        let releases = tags
            .iter()
            .filter_map(|tag| Some((Version::of_release(tag)?, tag)));
        let highest = releases.filter(|(it, _)| range.admits(it)).max();
        highest
            .map(|(_, tag)| with_version(&wanted.package, tag))
            .ok_or_else(|| format!("{} has no version {constraint}", wanted.package))
    }

    async fn read(&self, reference: &str) -> Outcome<Arc<Vec<Document>>> {
        let package = self.images.package(reference, self.size_limit).await;
        let package =
            package.map_err(|it| format!("cannot pull {reference}: {}", describe(&it)))?;
        let mut documents = manifest::parse(reference, GzDecoder::new(&package[..]))
            .map_err(|it| it.to_string())?;
        for document in &mut documents {
            document.applier = Applier::PackageManager;
        }
        Ok(Arc::new(documents))
    }

    async fn start(&self, reference: &str) -> Outcome<Endpoint> {
        let cannot = |verb: &str, error: &(dyn std::error::Error + 'static)| {
            format!("cannot {verb} {reference}: {}", describe(error))
        };
        let sandbox = self
            .sandbox
            .get((), || async {
                Sandbox::new(&self.program)
                    .await
                    .map(Arc::new)
                    .map_err(|it| describe(&it))
            })
            .await?;
        let image = self
            .images
            .pull(reference, None, Logins::default())
            .await
            .map_err(|it| cannot("pull", &it))?;
        let mut container = Container {
            ports: vec![FUNCTION_PORT],
            has_internet: self.has_internet,
            ..Container::of(&image, &[], &[])
        };
        container.command.push("--insecure".to_owned());
        let dir = TempDir::with_prefix("crossplane-").map_err(|it| cannot("start", &it))?;
        let mut running = sandbox
            .start(&container, dir.path(), &dir.path().join("log"))
            .await
            .map_err(|it| cannot("start", &it))?;
        match timeout(STARTING, running.until_listening(FUNCTION_PORT)).await {
            Ok(Ok(())) => {}
            // The function has been sent nothing yet, so its output holds no secret.
            Ok(Err(exit)) => {
                return Err(format!(
                    "{reference} has ended while starting: {}",
                    exit.last_words()
                ));
            }
            Err(_) => {
                return Err(format!(
                    "{reference} does not listen on port {FUNCTION_PORT} within {STARTING:?}"
                ));
            }
        }
        let address = running
            .address(FUNCTION_PORT)
            .map(|it| it.to_string())
            .unwrap_or_default();
        self.running.lock().push((running, dir));
        Ok(Endpoint::parse(&address)
            .map_err(|it| cannot("reach", &it))?
            .without_tls())
    }
}
