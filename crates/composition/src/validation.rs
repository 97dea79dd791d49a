//! Finds what is wrong with a Composition or an XRD before anything acts on it.

mod problem;
mod structure;

pub use self::{
    problem::{Invalid, Problem, Reason, Report},
    structure::structure,
};
