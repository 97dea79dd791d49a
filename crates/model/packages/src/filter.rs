//! Choosing among a provider's APIs.
//!
//! A provider's [`Lists`] are passed on to its revision. That makes a [`Choice`], and writes the
//! verdict about each kind into the kind's definition. The definition's controller carries it out,
//! by way of a [`seal`], and the revision reads each [`Offer`] back to say how things stand.

mod choice;
pub mod enabled;
mod lists;
pub mod needs;
mod offer;
pub mod seal;
#[cfg(test)]
mod tests;
mod used;

pub use self::choice::Choice;
pub(crate) use self::lists::unknown_fields;
pub use self::lists::{Lists, Selectors};
pub use self::offer::{Api, Offer, State, count, filter_of, is_unwanted, remedy};
pub use self::used::Mentions;
