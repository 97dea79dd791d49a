//! The proof that every deletion needs.

/// The proof that the API server had a reconcile's subject exactly as that reconcile saw it.
///
/// A precondition pins the object that is deleted, but not the cached subject from which the deletion
/// was decided. Outside this crate, only [`Subject::confirm`](crate::Subject::confirm) gives the proof.
#[derive(Debug)]
pub struct Confirmed(pub(crate) ());
