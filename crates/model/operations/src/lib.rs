//! Decisions about Operations, and when to start them.
//!
//! An [`operation`] runs a pipeline once. A [`cron`] schedule or a [`watch`] makes new ones, and
//! both keep their [`Children`] by the same rules.

mod children;
pub mod cron;
pub mod operation;
#[cfg(test)]
mod testing;
pub mod watch;

pub use children::Children;
