//! One lock for each protected object.

use std::hash::{BuildHasher, RandomState};

use tokio::sync::{Mutex, MutexGuard};

/// Makes the Usages of one object take turns. Otherwise one could report that it protects the object
/// while another is deleting it, and two that go together would each leave the label to the other.
#[derive(Default)]
pub struct Locks {
    hasher: RandomState,
    stripes: [Mutex<()>; 32],
}

impl Locks {
    pub async fn lock(&self, name: &str) -> MutexGuard<'_, ()> {
        let [stripe, ..] = self.hasher.hash_one(name).to_le_bytes();
        self.stripes[usize::from(stripe) % self.stripes.len()]
            .lock()
            .await
    }
}
