//! Unary gRPC calls with mutual TLS, spread over the addresses of a headless Service.
//!
//! tonic frames the messages. Its own `Channel` is not used: it has no `dns:///` resolver and no
//! wait-for-ready, and it finds a dead server only with pings, which gRPC servers punish.

mod balancer;
mod channel;
mod connection;
mod endpoint;
mod error;
mod network;
mod subchannel;

pub use channel::{CallOptions, Channel, Delivery};
pub use connection::Connection;
pub use endpoint::{BadAddress, Endpoint};
pub use error::{ConnectError, Error};
pub use network::{Identify, Network, Resolve};
