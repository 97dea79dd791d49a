//! Runs pipelines of functions over gRPC.
//!
//! [`Client::run`] takes a pipeline through its steps. What a step needs from a cluster comes from
//! its [`FunctionInputs`], so the controllers and `crossplane internal render` share all of this.

mod cache;
mod caller;
mod client;
mod error;
pub mod identity_source;
mod inspector;
mod message;
mod metrics;
mod pipeline;
mod resolved;
mod settings;
#[cfg(test)]
mod tests;

pub use cache::CacheSettings;
pub use caller::Caller;
pub use client::Client;
pub use crossplane_net::grpc::{BadAddress, Endpoint, Identify};
pub use crossplane_net::tls::Identity;
pub use error::{Cause, Error, StepError};
pub use pipeline::FunctionInputs;
pub use resolved::ResolvedFunction;
pub use settings::{Limits, Settings};
