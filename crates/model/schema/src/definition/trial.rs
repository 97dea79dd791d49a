//! The checks of an XRD that are too costly to repeat at each reconcile.

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_object::problem::{Invalid, Problem};
use serde::Deserialize;
use serde_json::Value;

use crate::conversion::hazards;
use crate::{validation, xcrd};

/// What was found wrong with an XRD's mappings and rules. That is costly to find, and follows from
/// the spec alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trial {
    pub(crate) errors: Vec<Problem>,
    /// These are errors too, unless the CRD has them already.
    pub(crate) hazards: Vec<Problem>,
    pub(crate) unworkable_rules: Vec<Problem>,
}

impl Trial {
    /// Checks an XRD's mappings and rules. An XRD that has no CRD for other reasons has no findings.
    pub fn of(xrd: &Value) -> Self {
        let tried = Xrd::deserialize(xrd).map(|xrd| Self {
            errors: validation::mappings(&xrd).errors,
            hazards: validation::hazards(&xrd),
            unworkable_rules: xcrd::unworkable_rules(&xrd.spec),
        });
        tried.unwrap_or_default()
    }

    /// What to change in an XRD that is served all the same.
    pub fn advice(&self) -> Option<String> {
        let flaws = Invalid::check([&self.hazards[..], &self.unworkable_rules].concat()).err()?;
        Some(format!("It is served, but should be changed: {flaws}"))
    }

    pub(super) fn check(&self, live: Option<&Value>) -> Result<(), Invalid> {
        Invalid::check(self.errors.clone())?;
        let mut new = self.hazards.clone();
        if let Some(live) = live.filter(|_| !new.is_empty()) {
            let in_force = hazards::in_force(live);
            new.retain(|it| !in_force.contains(it));
        }
        Invalid::check(new)
    }
}
