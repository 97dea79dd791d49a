//! The long-running processes: a replica of [`core`], and one of the [`rbac`] manager.

mod assembly;
pub mod core;
mod deployment;
mod leadership;
mod lifecycle;
mod listeners;
mod monitoring;
pub mod rbac;

pub use self::lifecycle::run;
