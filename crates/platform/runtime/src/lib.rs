//! The client stack, caches, work queue, reconcile driver and events. Knows nothing of Crossplane.
//!
//! Every replica [connects](connect), reads with a [`Reader`] and keeps its [`Caches`] warm. The
//! leader also has a [`Driver`], which runs [`Reconciler`]s and lends each reconcile a [`Writer`].
//! The API server is the bottleneck, so all of them work to ask less of it.

mod blocking;
mod cache;
mod call;
mod confirmed;
mod connect;
mod describe;
mod draft;
mod driver;
mod emptied;
mod error;
mod json;
mod kind;
pub mod kubeconfig;
mod metrics;
pub mod probes;
mod reader;
mod replica;
#[cfg(test)]
mod tests;
mod token_bucket;
mod tree;
mod unchanged;
mod unprocessed;
mod writer;

pub use blocking::off_thread;
pub use cache::{
    Abridge, Cache, Caches, Change, Health, Notice, Object, Selection, Subscription, View,
};
pub use confirmed::Confirmed;
pub use connect::{ConnectError, connect, connect_through};
pub use describe::describe;
pub use driver::{
    CircuitBreaker, Driver, DriverSettings, During, Event, Failure, Next, ReconcileContext,
    Reconciler, Running, Spec, StatusFields, Subject, Topics,
};
pub use error::Error;
pub use json::{nesting, parse};
pub use kind::{Key, Kind, Scope};
pub use metrics::Metrics;
pub use reader::{Reader, selector};
pub use replica::ReplicaWriter;
pub use unchanged::{by_apply as is_applied, difference};
pub use writer::{Propagation, Writer};
