//! The memory that the large reviews of one kind may hold together.
//!
//! A review holds its bytes as they arrive, and then waits for its turn to be parsed. Reading never
//! waits: a body that is left unread would hold up every other call on an HTTP/2 connection.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Settings;

pub(super) struct Room {
    bodies: Arc<Semaphore>,
    trees: Arc<Semaphore>,
    all_trees: u32,
}

/// A part of the room, which is free again once every copy is dropped.
#[derive(Clone)]
pub(crate) struct Share {
    _permit: Arc<OwnedSemaphorePermit>,
}

/// The part of the room that a body has taken so far.
#[derive(Default)]
pub(super) struct Held(Option<OwnedSemaphorePermit>);

impl Room {
    pub(super) fn new(settings: &Settings) -> Self {
        let bodies = settings.review_memory.max(settings.limits.review_bytes);
        let all_trees = permits(settings.review_memory);
        Self {
            bodies: Arc::new(Semaphore::new(bodies.min(Semaphore::MAX_PERMITS))),
            trees: Arc::new(Semaphore::new(all_trees as usize)),
            all_trees,
        }
    }

    /// Raises what a body holds to `bytes`. False if there is no room for that now.
    pub(super) fn try_hold(&self, Held(held): &mut Held, bytes: usize) -> bool {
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

    /// Waits in line for `bytes` to parse a body into. One that needs more than there is goes alone.
    pub(super) async fn share(&self, bytes: usize) -> Share {
        let turn = Arc::clone(&self.trees).acquire_many_owned(permits(bytes).min(self.all_trees));
        #[expect(clippy::expect_used, reason = "nothing closes the semaphore")]
        let permit = turn.await.expect("the room is open");
        Share {
            _permit: Arc::new(permit),
        }
    }
}

fn permits(bytes: usize) -> u32 {
    u32::try_from(bytes).unwrap_or(u32::MAX)
}
