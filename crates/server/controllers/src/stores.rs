//! External secret stores.

mod controller;
mod open;
mod publisher;

pub use self::controller::start;
pub use self::open::{OpenStores, SecretStores};
pub use self::publisher::Publisher;
