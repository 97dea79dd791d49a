//! Go behaviour that stored data depends on.
//!
//! Names, hashes and field values in a live control plane were computed by Go's standard library.
//! Taking over must not change them, so this crate gives Go's answers, odd ones included.

mod any;
pub mod cron;
pub mod duration;
pub mod fmt;
pub mod glob;
pub mod json;
pub mod quantity;
pub mod regexp;
mod scan;
pub mod semver;
pub mod strconv;
pub mod strings;
pub mod yaml;

pub use any::{Any, NotFinite};
