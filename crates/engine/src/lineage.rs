//! Following an XR's owners and claims up to the top of its tree.

use std::sync::Arc;

use crossplane_composition::lineage::{Lineage, Member, Parent};
use crossplane_object::Reference;
use crossplane_schema::definition::Api;
use serde::Deserialize;
use serde_json::Value;

use crate::error::Error;
use crate::store::{Ancestor, Store};

/// What is above an XR.
#[derive(Debug)]
pub struct Tree {
    /// The name of the tree, as its resources' label has it.
    pub root: String,
    /// The XRs above, the nearest first.
    pub ancestors: Vec<Reference>,
}

/// Fails if the XR is nested too deeply, or is new in a tree that is being deleted.
pub async fn climb(store: &impl Store, xr: &Value, deepest: usize) -> Result<Tree, Error> {
    let mut child = Arc::new(Member::deserialize(xr)?);
    let (mut lineage, mut ancestors) = (Lineage::of(&child), Vec::new());
    // Owner references can form a circle, and each level may have a claim beside its XR.
    for _ in 0..=deepest.saturating_mul(2) {
        let (api, reference) = match &child.parent {
            Some(Parent::Controller(reference, _)) => (Api::Composite, reference),
            Some(Parent::Claim(reference)) => (Api::Claim, reference),
            None => break,
        };
        let found = match store.ancestor(api, reference).await? {
            Ancestor::Found(parent) => Some(parent),
            Ancestor::Missing => None,
            Ancestor::Unknown => break,
        };
        let goes_on = lineage.climb(&child, found.as_deref());
        let Some(parent) = found.filter(|_| goes_on) else {
            break;
        };
        ancestors.extend((api == Api::Composite).then(|| parent.reference.clone()));
        child = parent;
    }
    lineage.check(deepest)?;
    Ok(Tree {
        root: lineage.root(),
        ancestors,
    })
}
