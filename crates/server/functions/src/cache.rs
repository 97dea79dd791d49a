//! Responses that are kept on disk for as long as their functions say that they hold.
//!
//! Each is in the file `<function>/<key>`, after its SHA-256. The file's time of modification is
//! when it expires. A folder that cannot be used is counted in the metrics, and costs only a call.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use crossplane_api::protocol::Message;
use crossplane_api::protocol::function::{RunFunctionResponse, Severity};
use crossplane_runtime::probes::{Labels, labels};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use crate::metrics::{Counters, Histograms, counters, histograms};
use crate::{ResolvedFunction, message};

const SWEEP_INTERVAL: Duration = Duration::from_mins(1);
const KEY_LENGTH: usize = 64;

/// Where responses are kept, and for how long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheSettings {
    pub folder: PathBuf,
    /// The longest that a response is kept, if there is such a limit.
    pub longest_ttl: Option<Duration>,
    /// The most bytes in the folder. A pod whose emptyDir outgrows its limit is evicted.
    pub size_limit: u64,
}

pub struct Cache {
    settings: CacheSettings,
    /// When the folder was last swept, and how many bytes it has now.
    usage: Mutex<(Option<Instant>, u64)>,
    hits: Counters,
    misses: Counters,
    errors: Counters,
    writes: Counters,
    deletes: Counters,
    bytes_written: Counters,
    bytes_deleted: Counters,
    read_seconds: Histograms,
    write_seconds: Histograms,
}

impl Cache {
    pub fn new(settings: CacheSettings, registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("response_cache");
        Self {
            settings,
            usage: Mutex::default(),
            hits: counters(registry, "hits", "Calls that the cache has answered"),
            misses: counters(registry, "misses", "Calls that the cache could not answer"),
            errors: counters(registry, "errors", "Failures to use the cache's folder"),
            writes: counters(registry, "writes", "Responses that were kept"),
            deletes: counters(registry, "deletes", "Responses that were removed"),
            bytes_written: counters(registry, "bytes_written", "The size of those kept"),
            bytes_deleted: counters(registry, "bytes_deleted", "The size of those removed"),
            read_seconds: histograms(registry, "read_seconds", "How long a hit takes"),
            write_seconds: histograms(registry, "write_seconds", "How long a write takes"),
        }
    }

    /// The kept response, with what is left of its TTL.
    pub async fn read(
        self: &Arc<Self>,
        target: &ResolvedFunction,
        tag: &str,
    ) -> Option<RunFunctionResponse> {
        let (path, began) = (self.path(target, tag)?, Instant::now());
        let loaded = spawn_blocking(move || load(&path)).await.ok()?;
        let series = of(&target.function);
        if loaded
            .as_ref()
            .is_err_and(|it| it.kind() != io::ErrorKind::NotFound)
        {
            self.errors.get_or_create(&series).inc();
        }
        let response = loaded.ok().flatten();
        if response.is_some() {
            self.hits.get_or_create(&series).inc();
            let seconds = began.elapsed().as_secs_f64();
            self.read_seconds.get_or_create(&series).observe(seconds);
        } else {
            self.misses.get_or_create(&series).inc();
        }
        response
    }

    /// Keeps a response that has a TTL. A fatal one is not kept, since its cause may be transient.
    pub async fn write(
        self: &Arc<Self>,
        target: &ResolvedFunction,
        tag: &str,
        response: &RunFunctionResponse,
    ) {
        let expiry = (response.ttl())
            .filter(|_| message::severity(response) != Severity::Fatal)
            .map(|ttl| self.settings.longest_ttl.map_or(ttl, |cap| ttl.min(cap)))
            .and_then(|ttl| SystemTime::now().checked_add(ttl));
        let Some((path, expiry)) = self.path(target, tag).zip(expiry) else {
            return;
        };
        let (this, series, bytes) = (
            Arc::clone(self),
            of(&target.function),
            response.encode_to_vec(),
        );
        let keep = move || {
            let (began, size) = (Instant::now(), bytes.len() as u64);
            if !this.reserve(size) {
                return;
            }
            if let Err(error) = store(&path, &bytes, expiry) {
                tracing::debug!(%error, "Cannot keep a function's response");
                this.errors.get_or_create(&series).inc();
                return;
            }
            this.writes.get_or_create(&series).inc();
            this.bytes_written.get_or_create(&series).inc_by(size);
            let seconds = began.elapsed().as_secs_f64();
            this.write_seconds.get_or_create(&series).observe(seconds);
        };
        spawn_blocking(keep).await.ok();
    }

    /// The key has the package in it, so an upgraded function is asked again.
    fn path(&self, target: &ResolvedFunction, tag: &str) -> Option<PathBuf> {
        let name = Path::new(&target.function);
        let key = hex::encode(Sha256::digest([tag, &target.package].concat()));
        (name.file_name() == Some(name.as_os_str()))
            .then(|| self.settings.folder.join(name).join(key))
    }

    /// Whether there is room for this many bytes. They count as used if so.
    fn reserve(&self, size: u64) -> bool {
        let (swept, used) = &mut *self.usage.lock();
        if swept.is_none_or(|at| at.elapsed() > SWEEP_INTERVAL) {
            (*swept, *used) = (Some(Instant::now()), self.sweep());
        }
        let fits = *used + on_disk(size) <= self.settings.size_limit;
        if fits {
            *used += on_disk(size);
        }
        fits
    }

    /// Removes what has expired, and returns the size of the rest.
    fn sweep(&self) -> u64 {
        let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
        let (now, mut used) = (SystemTime::now(), 0);
        for function in entries(&self.settings.folder) {
            let series = of(&function.file_name().to_string_lossy());
            for file in entries(&function.path()) {
                let name = file.file_name().into_encoded_bytes();
                let is_ours = name.len() == KEY_LENGTH && name.iter().all(u8::is_ascii_hexdigit);
                let Some(metadata) = file.metadata().ok().filter(|_| is_ours) else {
                    continue;
                };
                if metadata.modified().is_ok_and(|expiry| expiry > now) {
                    used += on_disk(metadata.len());
                } else if fs::remove_file(file.path()).is_ok() {
                    self.deletes.get_or_create(&series).inc();
                    (self.bytes_deleted.get_or_create(&series)).inc_by(metadata.len());
                }
            }
        }
        used
    }
}

fn of(function: &str) -> Labels {
    labels(&[("function_name", function)])
}

/// The kubelet counts whole blocks.
fn on_disk(size: u64) -> u64 {
    size.next_multiple_of(4096)
}

fn load(path: &Path) -> io::Result<Option<RunFunctionResponse>> {
    let mut file = File::open(path)?;
    let Ok(left) = file
        .metadata()?
        .modified()?
        .duration_since(SystemTime::now())
    else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    // A file that a crash has cut short could still decode, as a response that desires fewer resources.
    let (_, body) = (bytes.split_first_chunk::<32>())
        .filter(|(checksum, body)| Sha256::digest(body) == **checksum)
        .ok_or(io::ErrorKind::InvalidData)?;
    let mut response = RunFunctionResponse::decode(body)?;
    response.meta.get_or_insert_default().ttl = left.try_into().ok();
    Ok(Some(response))
}

fn store(path: &Path, bytes: &[u8], expiry: SystemTime) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&Sha256::digest(bytes))?;
    file.write_all(bytes)?;
    file.as_file().set_modified(expiry)?;
    file.persist(path)?;
    Ok(())
}
