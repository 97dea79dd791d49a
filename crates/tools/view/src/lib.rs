//! A read-only view of a cluster, with a person's own rights. Knows nothing of Crossplane.
//!
//! A read that those rights forbid is no error. Such a read is told apart from what is absent, and
//! remembered, so that a command can say what it could not see.

mod client;
mod discovery;
mod error;
mod object_argument;
mod selection;
mod user_kubeconfig;
mod view;

pub use crate::client::client;
pub use crate::discovery::{Discovery, Served};
pub use crate::error::Error;
pub use crate::object_argument::{InvalidArgument, ObjectArgument};
pub use crate::selection::Selection;
pub use crate::user_kubeconfig::UserKubeconfig;
pub use crate::view::{Seen, View};
