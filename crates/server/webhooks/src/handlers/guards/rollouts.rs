//! Finds the composite resources that a CompositionRollout keeps where they are.

use crossplane_admission::deletion::Dependents;
use crossplane_api::apiextensions::composition::{Composition, CompositionRevision};
use crossplane_api::apiextensions::rollout::CompositionRollout;
use crossplane_composition::hash::Hashes;
use crossplane_composition::selection::Candidate;
use crossplane_rollout::checkpoint;
use crossplane_runtime::{Error, Key, Kind};
use serde::Deserialize;
use serde_json::Value;

use super::Guards;

impl Guards {
    pub(super) async fn held_by_rollout(&self, rollout: &Value) -> Result<Dependents, Error> {
        // The schema lets no rollout in that cannot be read.
        let rollout = CompositionRollout::deserialize(rollout).unwrap_or_default();
        let key = Key::cluster(&rollout.spec.composition_ref.name);
        let Some(composition) = self.compositions.read_live(&key).await? else {
            return Ok(Dependents::default());
        };
        let status = checkpoint::status_of(&rollout);
        if status.phase.is_none() {
            return Ok(Dependents::default());
        }
        if !checkpoint::is_unfinished(&rollout) {
            // A rollout that is paused, or cannot be followed, has not taken note of a later edit.
            let (kind, key) = (
                Kind::cluster::<CompositionRevision>(),
                Key::cluster(&status.stable_revision),
            );
            let stable: Option<Candidate> = self.caches.reader().get(&kind, &key).await?;
            let hashes = Hashes::of(&composition.decode::<Composition>()?);
            if stable.is_none_or(|it| it.holds(&hashes)) {
                return Ok(Dependents::default());
            }
        }
        self.users(&[&composition.value()?]).await
    }
}
