//! The `apiextensions.crossplane.io` group: how users define and compose their own APIs.

pub mod admission;
pub mod composition;
pub mod environment;
pub mod managed;
pub mod rollout;
pub mod selector;
pub mod usage;
pub mod xrd;
