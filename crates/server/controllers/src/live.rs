//! The engine's ports in a cluster.

mod errors;
mod observer;
mod pipelines;
mod ports;
mod reader;
mod secret_stores;
mod status_schema;
mod store;
mod subject;
mod trees;

pub use self::errors::{ForEngine, driver_failure};
pub use self::ports::Ports;
pub use self::status_schema::status_schema;
pub use self::subject::{LiveSubject, report_failure};
