//! Getting `package.yaml` out of an image, or all its files.

mod archive;
mod feed;
mod metered;
mod rootfs;

use std::io;
use std::path::Path;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::archive::{Failure, Hidden, MOST_FILES, Search};
use self::feed::Feed;
pub use self::rootfs::ImageConfig;
use crate::registry::{Descriptor, Digest, Error, Manifest, Session};

const LAYER_ANNOTATION: &str = "io.crossplane.xpkg";
const DEEPEST_INDEX: usize = 4;
const LARGEST_CONFIG: u64 = 4 << 20;
const MOST_LAYERS: usize = 256;
const CHUNKS_IN_FLIGHT: usize = 4;

impl Session {
    /// The `package.yaml` of the image or index with this digest, compressed with gzip.
    ///
    /// `limit` bounds its unpacked size. Layers are streamed, and all that led to the result has
    /// been verified against `digest`.
    pub async fn package(&self, digest: &Digest, limit: u64) -> Result<Vec<u8>, Error> {
        self.transfer(format!("image {digest}"), async {
            let image = self.image(digest, "amd64").await?;
            let mut hidden = Hidden::default();
            for layer in layers_to_search(&image)? {
                match self.search(layer, hidden, limit).await? {
                    Search::Found(package) => return Ok(package),
                    Search::Absent(beneath) => hidden = beneath,
                }
            }
            Err(unusable("image", &image.digest, "has no package.yaml"))
        })
        .await
    }

    /// Unpacks the image for this machine into the empty folder `root`, and says how it is run.
    ///
    /// A layer is verified only as it ends, so `root` must be thrown away after an error.
    pub async fn unpack(&self, digest: &Digest, root: &Path) -> Result<ImageConfig, Error> {
        let architecture = if cfg!(target_arch = "aarch64") {
            "arm64"
        } else {
            "amd64"
        };
        let image = self.image(digest, architecture).await?;
        let config = image
            .config
            .as_ref()
            .ok_or_else(|| unusable("image", digest, "has no configuration"))?;
        let config = ImageConfig::parse(&self.blob(config, LARGEST_CONFIG).await?);
        let config =
            config.ok_or_else(|| unusable("image", digest, "has a malformed configuration"))?;
        check_layer_count(&image)?;
        let mut allowance = rootfs::Allowance::default();
        for layer in &image.layers {
            allowance = self
                .transfer(
                    format!("layer {}", layer.digest),
                    self.unpack_layer(layer, root, allowance),
                )
                .await?;
        }
        Ok(config)
    }

    async fn unpack_layer(
        &self,
        layer: &Descriptor,
        root: &Path,
        allowance: rootfs::Allowance,
    ) -> Result<rootfs::Allowance, Error> {
        let mut download = self.download("layer", layer).await?;
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let root = root.to_owned();
        let unpacking =
            spawn_blocking(move || rootfs::apply(Feed::new(chunks).unpacked()?, &root, allowance));
        let verification = async move {
            while let Some(chunk) = download.next().await? {
                sender.send(chunk).await.ok();
            }
            Ok::<_, Error>(())
        };
        let (verified, unpacked) = tokio::join!(verification, unpacking);
        verified?;
        unpacked
            .map_err(io::Error::other)
            .flatten()
            .map_err(|it| unreadable(layer, &it.to_string()))
    }

    async fn image(&self, root: &Digest, architecture: &str) -> Result<Manifest, Error> {
        let mut digest = root.clone();
        for _ in 0..=DEEPEST_INDEX {
            let manifest = self.manifest(&digest.to_string()).await?;
            let manifest = manifest.ok_or_else(|| self.missing(format!("manifest {digest}")))?;
            if manifest.manifests.is_empty() {
                return Ok(manifest);
            }
            let entry = manifest.manifests.into_iter().find(|entry| {
                let platform = entry.platform.as_ref();
                platform.is_none_or(|platform| {
                    platform.os == "linux" && platform.architecture == architecture
                })
            });
            digest = entry
                .ok_or_else(|| {
                    unusable(
                        "index",
                        &digest,
                        &format!("has no image for linux/{architecture}"),
                    )
                })?
                .digest;
        }
        Err(unusable("index", root, "has indexes nested too deeply"))
    }

    async fn search(
        &self,
        layer: &Descriptor,
        hidden: Hidden,
        limit: u64,
    ) -> Result<Search, Error> {
        let mut download = self.download("layer", layer).await?;
        let (sender, chunks) = mpsc::channel(CHUNKS_IN_FLIGHT);
        let abandoned = CancellationToken::new();
        let _abandon_on_drop = abandoned.clone().drop_guard();
        let mut search =
            spawn_blocking(move || archive::search(Feed::new(chunks), hidden, limit, &abandoned));
        let mut verification = Box::pin(async move {
            while let Some(chunk) = download.next().await? {
                // The search may be over, but the digest covers the rest too.
                sender.send(chunk).await.ok();
            }
            Ok::<_, Error>(())
        });
        // A damaged download also breaks the search, and is the better explanation.
        let outcome = tokio::select! {
            verified = &mut verification => {
                verified?;
                search.await
            }
            outcome = &mut search => {
                if !matches!(outcome, Ok(Err(Failure::TooLarge(_) | Failure::TooManyFiles))) {
                    verification.await?;
                }
                outcome
            }
        };
        match outcome {
            Ok(Ok(search)) => Ok(search),
            Ok(Err(Failure::TooLarge(size))) => Err(Error::TooLarge {
                what: "package.yaml".into(),
                size,
                limit,
            }),
            Ok(Err(Failure::TooManyFiles)) => Err(Error::Endless {
                what: "the image".into(),
                limit: MOST_FILES,
                unit: "files",
            }),
            Ok(Err(Failure::Unreadable(error))) => Err(unreadable(layer, &error.to_string())),
            Err(_) => Err(unreadable(layer, "the work was interrupted")),
        }
    }
}

/// The base layer alone if one is marked, or else all of them from the top down.
fn layers_to_search(image: &Manifest) -> Result<Vec<&Descriptor>, Error> {
    let is_base = |layer: &&Descriptor| {
        layer
            .annotations
            .get(LAYER_ANNOTATION)
            .is_some_and(|role| role == "base")
    };
    if let Some(base) = image.layers.iter().find(is_base) {
        return Ok(vec![base]);
    }
    check_layer_count(image)?;
    Ok(image.layers.iter().rev().collect())
}

fn check_layer_count(image: &Manifest) -> Result<(), Error> {
    if image.layers.len() > MOST_LAYERS {
        return Err(Error::Endless {
            what: format!("image {}", image.digest),
            limit: MOST_LAYERS,
            unit: "layers",
        });
    }
    Ok(())
}

fn unreadable(layer: &Descriptor, cause: &str) -> Error {
    // The cause can quote the archive.
    let cause: String = cause
        .chars()
        .filter(|letter| !letter.is_control())
        .take(100)
        .collect();
    unusable(
        "layer",
        &layer.digest,
        &format!("cannot be unpacked: {cause}"),
    )
}

fn unusable(what: &'static str, digest: &Digest, fault: &str) -> Error {
    Error::Content {
        what,
        digest: digest.clone(),
        fault: fault.to_owned(),
    }
}
