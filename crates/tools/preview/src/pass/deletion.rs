//! What a pass deletes, with all that goes with it, and what it leaves behind.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_composition::claim::Binding;
use crossplane_composition::secret::Address;
use crossplane_composition::{claim, composed, secret};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::Pass;
use crate::finding::Gravity;
use crate::source::{ReadError, id};

impl Pass<'_, '_> {
    /// Takes note of what is to be deleted, before anything can hold that up.
    pub(super) async fn condemn(&mut self, references: &[Reference]) -> Result<(), ReadError> {
        for reference in references {
            if let Some(resource) = self.world.get(reference).await? {
                let all = self.with_dependents(&resource).await;
                self.outcome.unwanted.extend(all);
            }
        }
        Ok(())
    }

    pub(super) async fn delete(&mut self, resource: &Value) {
        for reference in self.with_dependents(resource).await {
            self.world.remove(&reference);
        }
    }

    /// A resource and all that would be deleted with it, unless it is going already.
    async fn with_dependents(&mut self, resource: &Value) -> Vec<Reference> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        let mut next = vec![Arc::new(resource.clone())];
        while let Some(object) = next.pop() {
            let own = Reference::to(&object);
            if object.is_deleting() || !seen.insert(id(&own)) {
                continue;
            }
            all.push(own);
            for reference in self.world.dependents(&object) {
                match self.world.get(&reference).await {
                    Ok(found) => next.extend(found.filter(|it| goes_with(it, &object))),
                    Err(unseen) => {
                        let is_details = secret::address(&object).map(Address::reference).as_ref()
                            == Some(&reference);
                        let gravity = if is_details {
                            Gravity::Warning
                        } else {
                            Gravity::Unknown
                        };
                        let message = format!("{reference} may be deleted too, but {unseen}");
                        self.record(gravity, message);
                    }
                }
            }
        }
        all
    }

    pub(super) fn tell_of_leftovers<'r>(
        &mut self,
        abandoned: Vec<&Reference>,
        superseded: impl Iterator<Item = &'r Reference>,
    ) {
        let abandoned = abandoned.into_iter().map(composed::left_behind);
        for warning in abandoned.chain(superseded.map(composed::superseded)) {
            self.record(Gravity::Warning, warning);
        }
    }
}

/// Whether an object is deleted along with `owner`.
fn goes_with(object: &Value, owner: &Value) -> bool {
    object.is_controlled_by(owner) || claim::binding(owner, object) == Binding::Own
}
