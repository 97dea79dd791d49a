//! The names of the Leases. They are upstream's: holding the same Lease is what keeps the two
//! implementations from writing at once.

pub const CORE: &str = "crossplane-leader-election-core";
pub const RBAC: &str = "crossplane-leader-election-rbac";
