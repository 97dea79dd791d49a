//! Looks up kinds, at a bounded cost however many unknown ones are asked for.
//!
//! Users write the names of kinds, and one object can name hundreds that do not exist. Normally
//! each lookup asks the API server, so that a new kind is found at once. While many lookups fail,
//! all share a snapshot that is a few seconds old.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::kind::group_version_path;
use crate::reader::find_kind;
use crate::token_bucket::{Rate, TokenBucket};
use crate::{Error, Kind, Reader};

/// How many lookups may fail before all lookups use the snapshot.
const MISS_RATE: Rate = Rate {
    burst: 20,
    period: Duration::from_secs(1),
};
const SNAPSHOT_LIFETIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Discovery {
    misses: parking_lot::Mutex<TokenBucket>,
    snapshot: tokio::sync::Mutex<Option<Snapshot>>,
}

struct Snapshot {
    taken: Instant,
    api_versions: HashSet<String>,
    /// The kinds of each `apiVersion` that has been asked about.
    kinds: HashMap<String, Vec<Kind>>,
}

impl Discovery {
    /// As [`Reader::discover`].
    pub(super) async fn look_up(
        &self,
        reader: &Reader,
        api_version: &str,
        kind: &str,
    ) -> Result<Kind, Error> {
        group_version_path(api_version)?;
        let is_flooded = self.misses.lock().is_overdrawn(MISS_RATE, Instant::now());
        let found = if is_flooded {
            self.look_up_shared(reader, api_version, kind).await
        } else {
            reader.discover(api_version, kind).await
        };
        if matches!(found, Err(Error::NotServed { .. })) {
            let mut misses = self.misses.lock();
            misses.overdraw(MISS_RATE, SNAPSHOT_LIFETIME, Instant::now());
        }
        found
    }

    async fn look_up_shared(
        &self,
        reader: &Reader,
        api_version: &str,
        kind: &str,
    ) -> Result<Kind, Error> {
        let mut held = self.snapshot.lock().await;
        let snapshot = match held.take() {
            Some(fresh) if fresh.taken.elapsed() < SNAPSHOT_LIFETIME => fresh,
            _ => Snapshot {
                taken: Instant::now(),
                api_versions: reader.api_versions().await?,
                kinds: HashMap::new(),
            },
        };
        let snapshot = held.insert(snapshot);
        if !snapshot.api_versions.contains(api_version) {
            return find_kind(&[], api_version, kind);
        }
        if let Some(kinds) = snapshot.kinds.get(api_version) {
            return find_kind(kinds, api_version, kind);
        }
        // An aggregated API server may be slow, and must not hold up the lookups of other groups.
        drop(held);
        let kinds = reader.kinds(api_version).await?;
        let found = find_kind(&kinds, api_version, kind);
        if let Some(snapshot) = &mut *self.snapshot.lock().await {
            snapshot.kinds.insert(api_version.to_owned(), kinds);
        }
        found
    }
}
