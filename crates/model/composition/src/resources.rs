//! `mode: Resources`: one composed resource for each template.
//!
//! 1. [`Templates::render`] matches what exists to the templates, and renders each.
//! 2. [`merge_patch`] gives what to write to a resource that exists.
//! 3. [`patch_composite`] carries values from the written resources back to the XR.

mod association;
mod error;
mod feedback;
mod merge;
mod render;
mod shrinking;
mod status_reads;
mod templates;
#[cfg(test)]
mod tests;

pub use self::error::Error;
pub use self::feedback::patch_composite;
pub use self::merge::merge_patch;
pub use self::status_reads::StatusReads;
pub use self::templates::Templates;
