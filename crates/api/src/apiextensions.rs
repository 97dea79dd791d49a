//! The `apiextensions.crossplane.io` group: how users define and compose their own APIs.

pub mod composition;
pub mod xrd;
