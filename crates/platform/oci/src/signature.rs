//! Verifies what cosign has signed.
//!
//! Both of cosign's layouts are read as Sigstore bundles, and `sigstore-verify` does all the
//! cryptography, offline. This crate finds the signatures and decides whose count, and for what.

mod authority;
mod claim;
mod classic;
mod error;
mod evidence;
mod fetch;
mod identity;
mod json;
mod layer;
mod policy;
mod tally;
#[cfg(test)]
mod tests;
mod verifier;

pub use authority::{Authority, Identity, Signer};
pub use error::Error;
pub use verifier::Verifier;
