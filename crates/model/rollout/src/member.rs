//! An XR, as the leader of a rollout sees it.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, CompositeResourceScope as Scope,
};
use crossplane_api::names::labels;
use crossplane_composition::composite::{Composite, CrossplaneSpec};
use crossplane_composition::selection::{CompositionRequest, RevisionRequest, SelectionRequest};
use crossplane_object::{LABELS, Reference, Unstructured, generation};
use serde::Deserialize;
use serde_json::Value;

use crate::Position;
use crate::cohort::{Tier, Tiers, lot};

/// An upgrade that changed this would change the order in the middle of a rollout.
const DRAW: &str = "CompositionRollout";

#[derive(Clone, Debug)]
pub struct Member {
    pub reference: Reference,
    pub position: Position,
    pub is_paused: bool,
    pub is_deleting: bool,
    choice: CrossplaneSpec,
    labels: BTreeMap<String, String>,
    /// The lot of its tree, so that nested XRs move together, and its own.
    lots: [[u8; 32]; 2],
    has_caught_up: bool,
}

impl Member {
    pub fn of(object: Value, scope: Scope) -> Self {
        let xr = Composite::new(object, scope);
        let (object, position) = (xr.object(), Position::of(&xr));
        let root = crate::key_of(
            object.namespace(),
            object.label(labels::COMPOSITE).unwrap_or_default(),
        );
        Self {
            reference: Reference::to(object),
            is_paused: object.is_paused(),
            is_deleting: object.is_deleting(),
            choice: CrossplaneSpec {
                resource_refs: Vec::new(),
                ..xr.crossplane_spec().unwrap_or_default()
            },
            labels: BTreeMap::deserialize(object.at(LABELS)).unwrap_or_default(),
            lots: [lot(DRAW, &root), lot(DRAW, &position.key)],
            has_caught_up: generation::has_caught_up(object),
            position,
        }
    }

    /// How the XR chooses a revision of this Composition, if that is the one that it uses.
    pub fn request(&self, composition: &str, definition: &Definition) -> Option<RevisionRequest> {
        let request = SelectionRequest::of(&self.choice, definition);
        let uses =
            matches!(&request.composition, CompositionRequest::Named(it) if it == composition);
        uses.then_some(request.revision)
    }

    pub(crate) fn rank(&self, tiers: &Tiers) -> (Tier, [[u8; 32]; 2]) {
        (tiers.of(&self.labels), self.lots)
    }

    /// Why the XR is not healthy with this revision.
    pub(crate) fn complaint(&self, revision: &str) -> Option<&str> {
        let position = &self.position;
        let has_composed = position.requested.as_deref() == Some(revision)
            && position
                .last_composed
                .as_ref()
                .is_none_or(|it| it == revision);
        match &position.complaint {
            Some(complaint) => Some(complaint),
            None if has_composed && self.has_caught_up => None,
            None => Some("it has not been composed with the new revision"),
        }
    }
}
