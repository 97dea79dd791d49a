//! Decisions about admission: whom a rule applies to, how it is rolled out, and what the guards object to.
//!
//! An AdmissionRollout is read into a [`plan`] for each of its rules. Every replica finds the stage
//! in force with [`staging`], asks the object's [`cohort`], and [reports](report) what it saw. The
//! leader adds the reports up and makes [`progress`].

pub mod ambiguity;
pub mod cascade;
pub mod cohort;
pub mod configuration;
pub mod definition;
pub mod deletion;
pub mod namespace;
pub mod owners;
pub mod plan;
pub mod prevent_destroy;
pub mod progress;
pub mod report;
pub mod rule;
pub mod staging;
pub mod tally;
#[cfg(test)]
mod testing;
pub mod usage;

pub use crossplane_api::apiextensions::admission::{Mode, Rule};
