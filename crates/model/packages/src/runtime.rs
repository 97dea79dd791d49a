//! The objects that run a provider or a function.
//!
//! They are written by merge, and exactly as upstream writes them: any difference in a pod template,
//! the order of a list included, would restart every package when we take over.

mod account;
pub mod activation;
pub mod certificates;
mod config;
mod deployment;
pub mod health;
pub mod leftovers;
mod paths;
mod ports;
mod same;
mod service;
#[cfg(test)]
mod tests;

pub use self::config::{Runtime, selected_revision};
pub use self::ports::{claimed_host_ports, port_conflict};
pub use self::same::is_covered;
pub use crate::webhooks::SERVICE_PORT;
