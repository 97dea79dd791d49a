//! The one sequence that reconciles a composite resource (XR), and the one for a claim.
//!
//! ```text
//! select → observe → render → place → plan → execute → status
//! ```
//!
//! [`composite::reconcile`] runs these stages, each of which is a module. [`plan`] decides what
//! happens to each resource, and `plan/deletion.rs` is the only place that decides to delete one.
//!
//! The stages reach objects through a [`Store`]. The controller's is the API server behind caches,
//! and that of previews and tests is in [`memory`]. Nothing here needs a runtime or a client.

pub mod applied;
mod brake;
pub mod claim;
pub mod composite;
mod connection;
pub mod draft;
mod engine;
mod error;
mod event;
mod execute;
mod functions;
mod history;
pub mod invariants;
mod leader_state;
mod lineage;
pub mod memory;
pub mod observe;
mod options;
mod outcome;
mod overlap;
pub mod place;
pub mod plan;
mod protection;
mod reader;
pub mod reasons;
mod released;
mod remove;
mod render;
mod secret_stores;
pub mod select;
pub mod status;
mod store;
pub mod teardown;
#[cfg(test)]
mod tests;
mod warrant;

pub use self::engine::Engine;
pub use self::error::{Error, Failure, StoreError, StoreErrorKind};
pub use self::event::{Event, Observer};
pub use self::execute::left_behind;
pub use self::functions::{Call, Functions};
pub use self::leader_state::LeaderState;
pub use self::options::{Options, StatusSchema, UpstreamCli};
pub use self::outcome::Outcome;
pub use self::overlap::Overlap;
pub use self::reader::{Freshness, Query, Reader, Role, ServedKind, Shared, Verb, Write};
pub use self::secret_stores::{NoSecretStores, SecretStores};
pub use self::store::{Ancestor, Definition, Deletion, Propagation, Sibling, Store, Subject};
pub use self::warrant::Warrant;
