//! `mode: Pipeline`: functions say what is wanted. Operations run the same steps.
//!
//! A reconcile goes through these stages, with requests between them:
//!
//! 1. [`Existing`] names what the XR has, and gives the state that functions observe.
//! 2. A [`Run`] makes each [`Step`]'s request and takes in its response. A [`Dialogue`] says
//!    whether a function must be called again.
//! 3. A [`Plan`] is made of the last response. Its [references](Plan::references) are stored, and
//!    its parts are applied.
//! 4. [`Plan::report`] draws the conclusions, and [`Plan::garbage`] gives what to delete.

mod existing;
pub mod function;
pub mod naming;
mod plan;
mod run;
pub mod schema;
mod step;
#[cfg(test)]
mod tests;

pub use self::existing::{Existing, Unobservable};
pub use self::plan::{Part, Plan};
pub use self::run::{Blank, Ended, Note, Run, Wanted, blame};
pub use self::step::{Dialogue, Step, Unsettled};
