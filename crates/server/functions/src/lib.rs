//! Runs pipelines of functions over gRPC.
//!
//! [`Client::run`] takes a pipeline through its steps. What a step needs from a cluster comes from
//! its [`FunctionInputs`], so the controllers and `crossplane internal render` share all of this.

mod bulkhead;
mod cache;
mod caller;
mod channel;
mod client;
mod connection;
mod endpoint;
mod error;
pub mod identity_source;
mod inspector;
mod message;
mod metrics;
mod pipeline;
mod pool;
#[cfg(test)]
mod tests;
mod verifier;

pub use bulkhead::Bulkhead;
pub use cache::CacheSettings;
pub use caller::Caller;
pub use channel::Channel;
pub use client::{Client, Limits, Settings, Target};
pub use connection::{Identify, Identity};
pub use endpoint::{BadAddress, Endpoint};
pub use error::{Cause, Error, StepError};
pub use pipeline::FunctionInputs;
