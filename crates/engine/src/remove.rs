//! The end of stage 6: a plan's releases and deletions.

use std::sync::Arc;

use crossplane_composition::lifecycle::{cleared_for_deletion, released};
use serde_json::Value;

use crate::applied::{Applied, Deletions};
use crate::engine::Engine;
use crate::error::{During, Failure, StoreError};
use crate::event::Event;
use crate::history;
use crate::plan::{Action, Plan, hold_after_writes};
use crate::reader::{Role, Verb, Write};
use crate::reasons::{COMPOSE, RELEASE, SELECT};
use crate::select::{self, Selection};
use crate::store::{Deletion, Store, Subject};
use crate::warrant::Warrant;

/// Removes what the Composition has dropped, if all of the plan's writes have succeeded, and if live
/// reads show that the XR and its revision are still the ones that it was planned for.
pub async fn dropped<S: Store>(
    engine: &Engine<'_, S>,
    subject: &S::Subject,
    selection: &Selection<S::Shared>,
    applied: &Applied,
) -> Result<Deletions, Failure> {
    let held = hold_after_writes(applied.has_failure());
    if !applied.plan.removes() || held.is_some() {
        return Ok(Deletions {
            held,
            ..Deletions::default()
        });
    }
    let confirmed = engine.store.confirm(subject).await.during(COMPOSE)?;
    let warrant = Warrant::from(
        select::confirm(engine.store, selection)
            .await
            .during(SELECT)?,
    );
    let remover = Remover {
        engine,
        xr: subject.object(),
        confirmed: &confirmed,
    };
    let mut done = remover.release(&applied.plan).await.during(COMPOSE)?;
    remover
        .delete(&applied.plan, &warrant, &mut done)
        .await
        .during(COMPOSE)?;
    Ok(done)
}

/// Removes resources of an XR that a live read has confirmed.
pub struct Remover<'a, 'e, S: Store> {
    pub engine: &'a Engine<'e, S>,
    pub xr: &'a Value,
    pub confirmed: &'a S::Confirmed,
}

impl<S: Store> Remover<'_, '_, S> {
    /// Makes the plan's releases. This fails only with a conflict.
    pub async fn release(&self, plan: &Plan) -> Result<Deletions, StoreError> {
        let mut done = Deletions::default();
        for step in plan.steps() {
            let reference = &step.reference;
            let (Action::Release, Some(live)) = (&step.action, &step.live) else {
                continue;
            };
            match self.replace(live, &released(live, self.xr)).await {
                Ok(_) => {
                    self.engine.inform(
                        RELEASE,
                        &format!("Released {reference}, which is marked to be kept"),
                    );
                    let record = history::release(step, (self.engine.options.clock)());
                    self.engine.note_removal(self.xr, record);
                    done.released.insert(reference.clone());
                }
                Err(conflict) if conflict.is_conflict() => return Err(conflict),
                Err(refusal) => done.refused.push((reference.clone(), refusal.message)),
            }
        }
        Ok(done)
    }

    /// Makes the plan's deletions, unless a release has failed, on which their order counts. This
    /// fails only with a conflict.
    pub async fn delete(
        &self,
        plan: &Plan,
        warrant: &Warrant,
        done: &mut Deletions,
    ) -> Result<(), StoreError> {
        done.held = hold_after_writes(!done.refused.is_empty());
        for step in plan.steps() {
            let reference = &step.reference;
            let (Action::Delete { why }, Some(live), None) = (&step.action, &step.live, &done.held)
            else {
                continue;
            };
            match self.delete_one(live, warrant).await {
                Ok(()) => {
                    self.engine.tell(Event::DeletedResources {
                        xr: self.xr,
                        resources: std::slice::from_ref(reference),
                        reason: why,
                    });
                    let record = history::deletion(step, why, (self.engine.options.clock)());
                    self.engine.note_removal(self.xr, record);
                    done.deleted.insert(reference.clone());
                }
                Err(conflict) if conflict.is_conflict() => return Err(conflict),
                // A refused deletion may be waiting for a later one, such as that of its Usage.
                Err(refusal) => done.refused.push((reference.clone(), refusal.message)),
            }
        }
        Ok(())
    }

    async fn delete_one(&self, live: &Value, warrant: &Warrant) -> Result<(), StoreError> {
        let mut edited = None;
        if let Some(cleared) = &cleared_for_deletion(live, self.xr) {
            edited = self.replace(live, cleared).await?;
        }
        let latest = edited.as_deref().unwrap_or(live);
        self.engine
            .store
            .delete(self.confirmed, Deletion::Resource(latest, warrant))
            .await
    }

    async fn replace(&self, live: &Value, body: &Value) -> Result<Option<Arc<Value>>, StoreError> {
        let write = Write {
            role: Role::Composed,
            live: Some(live),
            verb: Verb::Replace,
            body,
        };
        self.engine.store.write(write).await
    }
}
