//! Decisions about XRDs, Compositions, composite resources (XRs), claims and Usages.
//!
//! Everything here is a synchronous function of plain values. Time and randomness are arguments.

pub mod adoption;
pub mod cause;
pub mod claim;
pub mod composed;
pub mod composite;
pub mod connection;
pub mod conversion;
pub mod definition;
pub mod fieldpath;
pub mod generation;
pub mod hash;
pub mod lineage;
mod managers;
pub mod method;
pub mod naming;
pub mod object;
pub mod patch;
pub mod pipeline;
pub mod readiness;
#[cfg(test)]
mod recorded;
pub mod removal;
pub mod resources;
pub mod revision;
pub mod secret;
pub mod selection;
pub mod status;
pub mod store;
pub mod tracking;
pub mod transform;
pub mod usage;
pub mod validation;
pub mod xcrd;
