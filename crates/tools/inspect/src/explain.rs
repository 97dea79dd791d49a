//! Decisions about what to tell a person: why a resource is as it is, where its connection details
//! go, and how the control plane stands.
//!
//! Each is a function of [`Facts`], and asks the engine wherever that has the
//! answer. No result has a place for a Secret's value.

pub mod facts;
mod fields;
pub mod history;
pub mod keys;
pub mod overview;
mod reader;
pub mod show;
pub mod status;
#[cfg(test)]
mod tests;
pub mod tree;

pub use facts::Facts;
use fields::{resource_refs, time_at};
