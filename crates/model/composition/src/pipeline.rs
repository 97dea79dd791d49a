//! `mode: Pipeline`: functions say what is wanted. Operations run the same steps.
//!
//! 1. [`Existing`] names what the XR has, and gives the state that functions observe.
//! 2. A [`Run`] makes each [`Step`]'s request and takes in its response. A [`RequirementsLoop`] says
//!    whether a function must be called again.
//! 3. [`render`] turns the last response into resources.

mod existing;
pub mod naming;
mod render;
mod run;
pub mod schema;
mod step;
#[cfg(test)]
mod tests;

pub use self::existing::{Existing, Unobservable};
pub use self::render::render;
pub use self::run::{Blank, Ended, Malformed, Note, Run, Wanted};
pub use self::step::{Function, RequirementsLoop, Step, Unsettled};
