//! Kubernetes objects whose kind is known only at run time: their fields, references, conditions and names.

mod chain;
pub mod fieldpath;
pub mod generation;
pub mod in_use;
pub mod managers;
pub mod naming;
pub mod problem;
mod reference;
pub mod status;
pub mod text;
mod unstructured;

pub use self::chain::describe;
pub use self::reference::Reference;
pub use self::unstructured::{
    ANNOTATIONS, ControlledByAnother, LABELS, OWNERS, Unstructured, group_of, is_crossplanes,
    is_native, owner_reference,
};
