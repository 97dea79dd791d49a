//! Shows what the controllers would do with some files, and writes nothing.
//!
//! The files are applied to a copy of a cluster, or of other files, that is held in memory. The
//! engine then reconciles each affected composite resource (XR) until nothing
//! changes any more. [`diff`] compares the copy with the cluster, [`render`] prints it, and a [`scenario`] checks it.

mod brake;
mod convert;
mod diff;
mod fields;
mod finding;
mod forward;
mod functions;
pub mod internal;
pub mod manifest;
mod mask;
mod memo;
mod owner_conflicts;
mod packages;
mod presentable;
mod reconcile;
mod render;
pub mod scenario;
mod selector;
mod source;
mod stage;
#[cfg(test)]
mod tests;
mod trace;
mod tree;
mod unwanted;
mod world;

pub use crate::convert::{Converted, convert};
pub use crate::diff::{Detail, Diff, diff};
pub use crate::finding::{Finding, Severity};
pub use crate::forward::Forwarder;
pub use crate::functions::{CALLS_AT_ONCE, Functions};
pub use crate::packages::Packages;
pub use crate::render::{Rendering, render};
pub use crate::source::Source;
pub use crate::world::Settings;
