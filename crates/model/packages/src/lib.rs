//! Decisions about packages, their runtimes, and the RBAC roles that new APIs need.
//!
//! Everything here is a synchronous function of plain values.
//!
//! Ownership is what keeps things alive: a package owns its revisions, a revision its definitions,
//! and a CRD that loses its last owner takes every resource of its kind with it. So no decision
//! here ever takes away an object's last owner.

pub mod callee;
pub mod conditions;
pub mod contents;
pub mod dependencies;
pub mod digest;
pub mod establish;
pub mod filter;
pub mod history;
pub mod image_config;
pub mod install;
mod kinds;
pub mod managed;
pub mod names;
pub mod packed;
pub mod pinned;
pub mod reference;
pub mod revision;
pub mod roles;
pub mod runtime;
pub mod webhooks;
