//! Finds what is wrong with a Composition before anything acts on it.
//!
//! A Composition is checked in two stages: its [`structure`] alone, then its paths and types
//! against the [`schemas`] of the kinds that it names. Admission also checks what it says of its
//! resources' [`lifecycle()`], and its [`consent`] to removals.

mod embedded;
mod lifecycle;
pub mod schemas;
mod structure;
#[cfg(test)]
mod tests;

pub use self::lifecycle::{consent, lifecycle};
pub use self::structure::{structure, transforms};
