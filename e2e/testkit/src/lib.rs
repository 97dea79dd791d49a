//! Real API servers, a registry, functions, secret stores and a faulty network, for tests.

mod api_server;
pub mod function;
mod grpc;
mod image;
mod plugin;
mod proxy;
mod registry;
pub mod sigstore;
mod vault;
mod wait;

pub use api_server::ApiServer;
pub use crossplane_local::{Peer, PeerOptions};
pub use image::Image;
pub use plugin::Plugin;
pub use proxy::{Fault, Injected, Proxy, Request};
pub use registry::{BlobFault, Registry};
pub use vault::Vault;
pub use wait::{PATIENCE, eventually};
