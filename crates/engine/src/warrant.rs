//! The proofs without which no composed resource is deleted.

use crossplane_object::Unstructured;
use serde_json::Value;

use crate::select::StillSelected;

/// Shows that a plan's deletions rest on more than a cache, which may be late.
#[derive(Debug)]
pub struct Warrant(());

impl Warrant {
    /// The XR is being deleted, which cannot be taken back.
    pub(crate) fn of_teardown(xr: &Value) -> Option<Self> {
        xr.is_deleting().then_some(Self(()))
    }
}

/// Live reads lead to the revision that has dropped the resources.
impl From<StillSelected> for Warrant {
    fn from(_: StillSelected) -> Self {
        Self(())
    }
}
