//! Getting `package.yaml` out of an image.

mod archive;
mod feed;

use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use self::archive::{Failure, Hidden, MOST_FILES, Search};
use self::feed::Feed;
use crate::registry::{Descriptor, Digest, Error, Manifest, Session};

const LAYER_ANNOTATION: &str = "io.crossplane.xpkg";
const DEEPEST_INDEX: usize = 4;
const MOST_LAYERS: usize = 256;
const CHUNKS_IN_FLIGHT: usize = 4;

impl Session {
    /// The `package.yaml` of the image or index with this digest, compressed with gzip.
    ///
    /// `limit` bounds its unpacked size. Layers are streamed, and all that led to the result has
    /// been verified against `digest`.
    pub async fn package(&self, digest: &Digest, limit: u64) -> Result<Vec<u8>, Error> {
        self.transfer(format!("image {digest}"), async {
            let image = self.image(digest).await?;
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

    async fn image(&self, root: &Digest) -> Result<Manifest, Error> {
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
                    platform.os == "linux" && platform.architecture == "amd64"
                })
            });
            digest = entry
                .ok_or_else(|| unusable("index", &digest, "has no image for linux/amd64"))?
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
        let unreadable = |cause: &str| {
            unusable(
                "layer",
                &layer.digest,
                &format!("cannot be unpacked: {cause}"),
            )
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
            Ok(Err(Failure::Unreadable(error))) => {
                // The cause can quote the archive.
                let cause = error
                    .to_string()
                    .chars()
                    .filter(|letter| !letter.is_control())
                    .take(100)
                    .collect::<String>();
                Err(unreadable(&cause))
            }
            Err(_) => Err(unreadable("the work was interrupted")),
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
    if image.layers.len() > MOST_LAYERS {
        return Err(Error::Endless {
            what: format!("image {}", image.digest),
            limit: MOST_LAYERS,
            unit: "layers",
        });
    }
    Ok(image.layers.iter().rev().collect())
}

fn unusable(what: &'static str, digest: &Digest, fault: &str) -> Error {
    Error::Content {
        what,
        digest: digest.clone(),
        fault: fault.to_owned(),
    }
}
