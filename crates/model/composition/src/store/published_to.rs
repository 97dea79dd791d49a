//! Where an object has published, so that a new name or store leaves no entry behind.

use crossplane_object::Unstructured;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Place;

const PATH: &[&str] = &["connectionDetails", "publishedTo"];

/// The places in `status.connectionDetails.publishedTo`. The present one is the last.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PublishedTo(Vec<Place>);

impl PublishedTo {
    pub fn of(status: &Value) -> Self {
        Self(
            status
                .items(PATH)
                .iter()
                .flat_map(Place::deserialize)
                .collect(),
        )
    }

    /// Writes the places to a status.
    pub fn record(&self, status: &mut Value) {
        status.put_unless_empty(PATH, json!(self.0));
    }

    /// Oldest first.
    pub fn places(&self) -> &[Place] {
        &self.0
    }

    /// Makes `place` the present one, and returns those that are given up without being deleted.
    ///
    /// Two StoreConfigs can lead to one store, as when a plugin gives way to the built-in Vault. So if
    /// the new place `is_occupied` already, an old one of the same name may be the very same entry.
    pub fn arrive(&mut self, place: &Place, is_occupied: bool) -> Vec<Place> {
        if self.0.last() == Some(place) {
            return Vec::new();
        }
        self.leave(place);
        let may_be_same = |old: &mut Place| is_occupied && old.leaf() == place.leaf();
        let spared = self.0.extract_if(.., may_be_same).collect();
        self.0.push(place.clone());
        spared
    }

    pub fn leave(&mut self, place: &Place) {
        self.0.retain(|it| it != place);
    }
}
