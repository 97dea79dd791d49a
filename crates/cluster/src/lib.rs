//! The client stack, caches, work queue, reconcile driver and events. Knows nothing of Crossplane.

mod call;
mod connect;
mod error;
mod kind;
mod metrics;
mod reader;
mod replica;
mod unchanged;

pub use connect::{ConnectError, connect};
pub use error::{Error, describe};
pub use kind::{Key, Kind, Scope};
pub use metrics::Metrics;
pub use reader::Reader;
pub use replica::ReplicaWriter;
