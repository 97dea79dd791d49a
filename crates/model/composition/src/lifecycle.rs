//! The annotations that say how a composed resource ends. See `docs/tasks/lifecycle.md`.

mod edits;
mod marks;
mod proofread;

pub use self::edits::{carry_over, cleared_for_deletion, released, stamp_for_first_half};
pub use self::marks::{
    Marked, annotation_path, is_kept, is_protected, marked_below, names, protected_within,
    waits_for_its_resources,
};
pub use self::proofread::{UnknownOnRemoval, check, proofread};
