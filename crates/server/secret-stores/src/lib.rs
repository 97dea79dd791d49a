//! Clients of the stores that connection details are published to: Kubernetes, Vault and plugins.
//!
//! A [`Store`] reads, writes and deletes whole entries. What an entry should hold, and whether it may
//! be touched, is decided in `crossplane_composition::store`.

mod credentials;
mod error;
mod found;
mod gate;
mod kubernetes;
mod outside;
mod plugin;
mod settings;
mod store;
mod stores;
#[cfg(test)]
mod tests;
mod vault;

pub use crate::credentials::{Secrets, secrets_of};
pub use crate::error::Error;
pub use crate::found::Found;
pub use crate::gate::Hold;
pub use crate::outside::Outside;
pub use crate::settings::Settings;
pub use crate::store::Store;
pub use crate::stores::Stores;
