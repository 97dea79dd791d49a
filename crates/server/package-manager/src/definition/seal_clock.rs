//! How long each CRD has been sealed.

use std::collections::HashMap;
use std::time::Duration;

use crossplane_runtime::Key;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

/// When this leader first saw each sealed CRD, with the UID and the generation that it had. Another
/// process's clock says nothing here, so a new leader waits anew.
#[derive(Default)]
pub struct SealClock(Mutex<HashMap<Key, ([Value; 2], Instant)>>);

impl SealClock {
    pub fn age(&self, crd: &Value) -> Duration {
        let identity = ["uid", "generation"].map(|field| crd["metadata"][field].clone());
        let mut seen = self.0.lock();
        let known = seen.remove(&Key::of(crd)).filter(|(it, _)| *it == identity);
        let since = known.map_or_else(Instant::now, |(_, since)| since);
        seen.insert(Key::of(crd), (identity, since));
        since.elapsed()
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}
