//! XRs that want the same object. Each tree is previewed apart, so none of their reconciles can tell.

use std::collections::HashMap;

use crossplane_object::{Reference, Unstructured};

use crate::finding::{Finding, Severity};
use crate::source::Id;
use crate::world::World;

/// An object that was written, and its controller.
pub struct Holding {
    object: Reference,
    holder: String,
    uid: String,
}

impl Holding {
    pub fn all_in(world: &World) -> Vec<Self> {
        let holdings = world.store.written().into_iter().filter_map(|written| {
            let owner = written.object.as_ref()?.controller()?;
            Some(Self {
                object: written.reference.clone(),
                holder: format!("{} {}", owner.kind(), owner.text(&["name"])?),
                uid: owner.text(&["uid"])?.to_owned(),
            })
        });
        holdings.collect()
    }
}

/// The first holder of each object.
#[derive(Default)]
pub struct OwnerConflicts(HashMap<Id, Holding>);

impl OwnerConflicts {
    /// Returns an error for each object that has another holder already.
    pub fn enter(&mut self, holdings: Vec<Holding>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for it in holdings {
            match self.0.get(&it.object.id()) {
                Some(first) if first.uid != it.uid => findings.push(Finding {
                    severity: Severity::Error,
                    location: None,
                    subject: it.holder,
                    message: format!(
                        "{} is composed by {} too, and only one can have it",
                        it.object, first.holder
                    ),
                }),
                Some(_) => {}
                None => drop(self.0.insert(it.object.id(), it)),
            }
        }
        findings
    }
}
