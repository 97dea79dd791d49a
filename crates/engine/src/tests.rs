//! Whole reconciles on the store in memory.

mod brake;
mod claims;
mod clock;
mod cluster;
mod fates;
mod fixtures;
mod history;
mod invariants;
mod marks;
mod order;
mod replica;
mod sequence;
mod simulation;
mod statuses;

use std::task::Poll;

pub use futures::executor::block_on;

/// Lets whatever polls this future do something else first.
pub async fn yield_now() {
    let mut has_yielded = false;
    let once = std::future::poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    });
    once.await;
}
