//! Fetches a provider's package with a person's own login.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crossplane_api::pkg::lock::PackageType;
use crossplane_oci::registry;
use crossplane_oci::registry::{Logins, Registries, Repository};
use crossplane_packages::contents;
use crossplane_packages::contents::{Contents, Rules};
use crossplane_packages::reference::{Malformed, Reference};

pub struct Request<'a> {
    pub reference: &'a str,
    /// The registry of a reference that names none.
    pub default_registry: &'a str,
    /// A `config.json` of Docker's, with the login for the registry.
    pub docker_config: Option<&'a Path>,
    /// The largest `package.yaml`, in bytes when unpacked.
    pub size_limit: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Reference(#[from] Malformed),
    #[error("cannot use {}", path.display())]
    DockerConfig { path: PathBuf, source: LoginError },
    #[error(transparent)]
    Registry(#[from] registry::Error),
    #[error(transparent)]
    Contents(#[from] contents::Error),
}

/// Why Docker's configuration yields no logins.
#[derive(Debug, thiserror::Error)]
pub enum LoginError {
    #[error(transparent)]
    Read(#[from] io::Error),
    #[error(transparent)]
    Malformed(#[from] registry::Error),
}

pub async fn fetch(registries: &Registries, request: &Request<'_>) -> Result<Contents, Error> {
    let image = Reference::parse(request.reference, request.default_registry)?;
    let logins = match request.docker_config {
        Some(path) => logins_in(path).map_err(|source| Error::DockerConfig {
            path: path.to_owned(),
            source,
        })?,
        None => Logins::default(),
    };
    let repository = Repository {
        registry: image.registry,
        path: image.repository,
    };
    let session = registries.open(repository, logins);
    let digest = match image.identifier.parse() {
        Ok(digest) => digest,
        Err(_) => session.resolve(&image.identifier).await?,
    };
    let rules = Rules {
        package_type: PackageType::Provider,
        converts_crds: true,
        size_limit: request.size_limit,
    };
    let package = session.package(&digest, rules.size_limit).await?;
    Ok(Contents::unpack(&package, rules)?)
}

fn logins_in(path: &Path) -> Result<Logins, LoginError> {
    let mut logins = Logins::default();
    logins.add(&fs::read(path)?)?;
    Ok(logins)
}
