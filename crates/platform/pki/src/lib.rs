//! Certificate authorities and the certificates that they issue.
//!
//! Everything goes in and out as PEM, the form in which Secrets and files hold it. Nothing here
//! does I/O.

mod acceptance;
mod authority;
mod bundle;
mod leaf;
#[cfg(test)]
mod tests;

pub use acceptance::{Rejection, covers};
pub use authority::{Authority, Error};
pub use bundle::{Bundle, Untrustworthy};
pub use leaf::{Flaw, Leaf, Profile, RENEW_BEFORE, service_names};
