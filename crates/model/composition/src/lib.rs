//! Decisions about Compositions, composite resources (XRs), claims and Usages.
//!
//! Everything here is a synchronous function of plain values. Time and randomness are arguments.

pub mod adoption;
pub mod arrange;
pub mod brake;
pub mod cause;
pub mod claim;
pub mod compiled;
pub mod composed;
pub mod composite;
pub mod connection;
pub mod convert;
pub mod hash;
pub mod intent;
pub mod lifecycle;
pub mod lineage;
pub mod order;
pub mod patch;
pub mod pipeline;
pub mod pruning;
pub mod readiness;
pub mod removal;
pub mod rename;
pub mod rendered;
pub mod resources;
pub mod revision;
pub mod secret;
pub mod selection;
pub mod spec_refs;
pub mod state;
pub mod store;
pub mod tracking;
pub mod transform;
pub mod validation;
