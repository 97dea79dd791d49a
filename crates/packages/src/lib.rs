//! Decisions about the RBAC roles that new APIs need.
//!
//! Everything here is a synchronous function of plain values.

pub mod roles;
