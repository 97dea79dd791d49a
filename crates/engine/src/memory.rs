//! The store in memory, for previews and tests.
//!
//! It holds writes on top of a [`Backing`] that it never changes, and does what the API server does
//! for the engine's requests: versions and conflicts, generations, defaults, pruning, validation,
//! server-side apply and finalizers. It has no garbage collector, no admission and no conversion.

mod apply;
mod backing;
mod catalogue;
mod driver;
mod object;
mod objects;
mod requests;
mod shape;

pub use self::apply::{LAST_APPLIED, as_before};
pub use self::backing::{Backing, Empty};
pub use self::catalogue::{API_VERSION, COMPOSITION, CRD, Catalogue, REVISION, XRD, XrdEntry};
pub use self::driver::{MemorySubject, finish};
pub use self::object::{SharedObject, normalise, stable_uid};
pub use self::objects::{MemoryStore, Written, not_served};
pub use self::requests::Confirmed;
pub use self::shape::{Shape, doubtful_rules, structural};
