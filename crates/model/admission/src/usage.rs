//! Usages of all three kinds: what a Usage protects, what it writes, and how its protection ends.

pub mod attempt;
mod consent;
pub mod deletion;
mod identity;
mod in_force;
mod parsed;
pub mod reach;
mod refusal;
pub mod release;
mod resource;
#[cfg(test)]
mod tests;

pub use self::identity::Identity;
pub use self::parsed::{Phase, USED_NAME, Usage, set_labelled};
pub use self::refusal::refusal;
pub use self::resource::Resource;
