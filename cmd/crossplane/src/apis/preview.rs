//! What a provider's lists would make of a package, in a cluster that has nothing else.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use crossplane_oci::registry::{Logins, Repository};
use crossplane_packages::contents::{CRD, Contents, MRD, Meta, Rules};
use crossplane_packages::establish::Installer;
use crossplane_packages::filter::{Choice, Lists, Offer};
use crossplane_packages::reference::Reference;
use serde_json::Value;

use super::Listing;
use crate::cli::ApisFlags;

const LARGEST_FILE: u64 = 32 << 20;

pub async fn listing(flags: &ApisFlags) -> Result<Listing> {
    let provider = match &flags.file {
        Some(path) => {
            provider_in(path).with_context(|| format!("cannot use {}", path.display()))?
        }
        None => Value::Null,
    };
    let lists = Lists::read(&provider["spec"])?;
    let stated = (flags
        .package
        .as_deref()
        .or(provider.text(&["spec", "package"])))
    .context("the Provider has no spec.package; name a package with --package")?;
    let contents = fetch(flags, stated)
        .await
        .with_context(|| format!("cannot fetch {stated}"))?;
    let choice = Choice {
        provider: provider.name().to_owned(),
        lists,
        starts_safely: Meta::starts_safely(contents.meta.capabilities.iter().map(String::as_str)),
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
    Ok(Listing {
        lists: choice.lists,
        offers,
    })
}

/// The one Provider among a file's documents.
fn provider_in(path: &Path) -> Result<Value> {
    let mut text = String::new();
    File::open(path)?
        .take(LARGEST_FILE + 1)
        .read_to_string(&mut text)?;
    ensure!(
        text.len() as u64 <= LARGEST_FILE,
        "it is larger than the limit of {LARGEST_FILE} bytes"
    );
    let options = serde_saphyr::options! { emit_comments: false, with_snippet: false };
    let mut objects: Vec<Value> = serde_saphyr::from_multiple_with_options(&text, options)
        .map_err(|error| anyhow!("{error}"))?;
    objects.retain(|it| it.kind() == "Provider");
    match <[Value; 1]>::try_from(objects) {
        Ok([provider]) => Ok(provider),
        Err(others) => bail!(
            "it has {} objects with `kind: Provider`, and must have one",
            others.len()
        ),
    }
}

async fn fetch(flags: &ApisFlags, stated: &str) -> Result<Contents> {
    let image = Reference::parse(stated, &flags.fetching.registry)?;
    let mut logins = Logins::default();
    if let Some(path) = &flags.docker_config {
        let add = |config: Vec<u8>| anyhow::Ok(logins.add(&config)?);
        (std::fs::read(path).map_err(Into::into).and_then(add))
            .with_context(|| format!("cannot use {}", path.display()))?;
    }
    let repository = Repository {
        registry: image.registry,
        path: image.repository,
    };
    let session = flags.fetching.registries()?.open(repository, logins);
    let digest = match image.identifier.parse() {
        Ok(digest) => digest,
        Err(_) => session.resolve(&image.identifier).await?,
    };
    let rules = Rules {
        package_type: PackageType::Provider,
        converts_crds: true,
        size_limit: flags.fetching.max_package_size as u64,
    };
    Ok(Contents::unpack(
        &session.package(&digest, rules.size_limit).await?,
        rules,
    )?)
}
