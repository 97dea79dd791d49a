//! The forms in which most commands can answer.

/// Whether an answer is for a person or for a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}
