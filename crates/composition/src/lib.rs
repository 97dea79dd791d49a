//! Decisions about XRDs, Compositions, composite resources (XRs) and claims.
//!
//! Everything here is a synchronous function of plain values. Time and randomness are arguments.

pub mod connection;
pub mod fieldpath;
pub mod hash;
pub mod patch;
pub mod readiness;
pub mod transform;
pub mod validation;
pub mod xcrd;
