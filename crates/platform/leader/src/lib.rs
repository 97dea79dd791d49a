//! Leader election on a Kubernetes Lease, with terms and a write fence.
//!
//! An [`Elector`] campaigns for as long as the process lives. Each time it wins, it hands out a
//! [`Term`], which owns the leader's tasks and the only client that can write. Losing the Lease ends
//! the term and nothing else.
//!
//! ```text
//! while let Some(term) = elector.next_term().await {
//!     term.spawn(reconcile(term.fence(client.clone())));
//!     term.ended().await;
//! }
//! ```
//!
//! Terms do not overlap, because of three rules:
//!
//! 1. Every write to the Lease is conditional on the version that the decision to write was based on.
//! 2. A standby takes a held Lease only after watching it stand still, on its own monotonic clock, for
//!    the duration stored in it.
//! 3. Every duration that a holder stores outlasts its term's deadline by a margin.
//!
//! `docs/operating/leadership.md` says what follows from that, and what does not.

mod adaptive_duration;
mod candidate;
mod elector;
mod lease;
mod metrics;
mod observed_lease;
mod predecessor;
mod term;
#[cfg(test)]
mod tests;
mod timings;

pub use candidate::{Candidate, identity};
pub use elector::{Elector, StartError};
pub use metrics::Metrics;
pub use term::{Term, is_fenced};
pub use timings::{Timings, TimingsError};
