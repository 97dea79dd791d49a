//! The memory that the large reviews of one kind may hold together.
//!
//! A review holds its bytes as they arrive, and then waits for its turn to be parsed. Reading never
//! waits: a body that is left unread would hold up every other call on an HTTP/2 connection.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct MemoryPool {
    bodies: Arc<Semaphore>,
    trees: Arc<Semaphore>,
    all_trees: u32,
}

/// Memory for a parsed review, which is free again once every clone is dropped.
#[derive(Clone)]
pub(crate) struct Reservation {
    _permit: Arc<OwnedSemaphorePermit>,
}

/// The memory that a body has taken so far.
#[derive(Default)]
pub(crate) struct BodyMemory(Option<OwnedSemaphorePermit>);

impl MemoryPool {
    /// A pool of `bytes` for bodies and as many for trees. The largest body always fits.
    pub(crate) fn new(bytes: usize, largest_body: usize) -> Self {
        let bodies = bytes.max(largest_body);
        let all_trees = permits(bytes);
        Self {
            bodies: Arc::new(Semaphore::new(bodies.min(Semaphore::MAX_PERMITS))),
            trees: Arc::new(Semaphore::new(all_trees as usize)),
            all_trees,
        }
    }

    /// Raises what a body holds to `bytes`. False if the pool has too little left.
    pub(crate) fn try_hold(&self, BodyMemory(held): &mut BodyMemory, bytes: usize) -> bool {
        let more = bytes - held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let Ok(more) = Arc::clone(&self.bodies).try_acquire_many_owned(permits(more)) else {
            return false;
        };
        match held {
            Some(held) => held.merge(more),
            None => *held = Some(more),
        }
        true
    }

    /// Waits in line for `bytes` to parse a body into. A review that needs more than the pool has runs alone.
    pub(crate) async fn reserve(&self, bytes: usize) -> Reservation {
        let turn = Arc::clone(&self.trees).acquire_many_owned(permits(bytes).min(self.all_trees));
        #[expect(clippy::expect_used, reason = "nothing closes the semaphore")]
        let permit = turn.await.expect("the pool is open");
        Reservation {
            _permit: Arc::new(permit),
        }
    }
}

fn permits(bytes: usize) -> u32 {
    u32::try_from(bytes).unwrap_or(u32::MAX)
}
