//! Real API servers and a faulty network, for tests.

mod api_server;
mod proxy;
mod wait;

pub use api_server::ApiServer;
pub use proxy::{Fault, Injected, Proxy, Request};
pub use wait::{PATIENCE, eventually};
