//! XRs that want the same object. Each tree is previewed apart, so none of their passes can tell.

use std::collections::HashMap;

use crossplane_object::{Reference, Unstructured};

use crate::finding::{Finding, Gravity};
use crate::source::{Id, id};
use crate::world::World;

/// An object that was written, and its controller.
pub struct Holding {
    object: Reference,
    holder: String,
    uid: String,
}

impl Holding {
    pub fn all_in(world: &World) -> Vec<Self> {
        let holdings = world.written().filter_map(|written| {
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
pub struct Rivals(HashMap<Id, Holding>);

impl Rivals {
    /// Returns an error for each object that has another holder already.
    pub fn enter(&mut self, holdings: Vec<Holding>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for it in holdings {
            match self.0.get(&id(&it.object)) {
                Some(first) if first.uid != it.uid => findings.push(Finding {
                    gravity: Gravity::Error,
                    location: None,
                    subject: it.holder,
                    message: format!(
                        "{} is composed by {} too, and only one can have it",
                        it.object, first.holder
                    ),
                }),
                Some(_) => {}
                None => drop(self.0.insert(id(&it.object), it)),
            }
        }
        findings
    }
}
