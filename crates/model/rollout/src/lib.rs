//! Decisions about CompositionRollouts.
//!
//! The leader reads a rollout's spec into a [`Plan`] and its XRs into a [`Fleet`], and makes
//! [`Progress`], which it stores in the rollout's status. Each XR's reconcile reads that status as a
//! [`Gate`], which says which revisions the XR may have. No write to an XR tells it to move.

pub mod checkpoint;
pub mod cohort;
mod fleet;
pub mod gate;
mod health;
pub mod mark;
mod member;
mod plan;
mod position;
pub mod progress;
pub mod report;
#[cfg(test)]
mod testing;

pub use crossplane_api::apiextensions::rollout::{
    CompositionRollout, CompositionRolloutStatus as Status, Phase,
};

pub use self::fleet::Fleet;
pub use self::gate::Gate;
pub use self::member::Member;
pub use self::plan::{Invalid, Plan, Step};
pub use self::position::{Position, key_of};
pub use self::progress::Progress;
