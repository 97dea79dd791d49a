//! Choosing among a provider's APIs.
//!
//! A provider's [`Lists`] are passed on to its revision. The revision makes a [`Choice`], and writes
//! the verdict about each kind into the kind's definition. The definition's controller then serves
//! the CRD or takes the steps of its [`removal`], and the revision reads each [`Offer`] back to report.

mod api;
mod choice;
pub mod enabled;
mod lists;
pub mod needs;
mod offer;
pub mod removal;
pub mod seal;
#[cfg(test)]
mod tests;
mod used;
mod verdict;

pub use self::api::Api;
pub use self::choice::Choice;
pub(crate) use self::lists::unknown_fields;
pub use self::lists::{Lists, Selectors};
pub use self::offer::{Offer, Source, State, count};
pub use self::used::Mentions;
pub use self::verdict::{filter_of, is_unwanted, remedy};
