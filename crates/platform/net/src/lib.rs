//! Everything that dials out: one HTTP [`Client`], one [gRPC channel](grpc::Channel) and one
//! [retry]. Knows nothing of Crossplane.
//!
//! The client is hyper-util's, on which reqwest and kube are built too. reqwest itself does not fit.
//! It cannot expect a kubeconfig's `tls-server-name`, or open a second HTTP/2 connection when
//! watches fill the first, and on a redirect it strips only the standard credential headers, which
//! leaves those of Vault and AWS.
//!
//! Errors end up in conditions. So a fault reads the same each time, which spares a status write,
//! and an error shows no more of a URL than its host.

mod bulkhead;
mod client;
mod connector;
mod error;
pub mod grpc;
mod proxy;
mod redirect;
mod request;
mod response;
pub mod retry;
#[cfg(test)]
mod tests;
pub mod tls;
pub mod trace;
pub mod url;

pub use bulkhead::{Bulkhead, Permit, Rejection};
pub use client::{Client, Settings};
pub use error::Error;
pub use proxy::Proxy;
pub use request::{Redirects, Request, sensitive};
pub use response::{Body, BodyError, Response, retry_after};
