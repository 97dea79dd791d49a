//! `core apis`: a provider's APIs, each with its state and the reason.

pub mod installed;
mod listing;
pub mod package;
pub mod preview;

pub use self::listing::Listing;
