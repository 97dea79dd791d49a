//! `core rollout`: shows and steers the rollouts of Compositions.

pub mod history;
pub mod status;
pub mod steer;

use std::time::Duration;

use crossplane_api::apiextensions::composition::{Composition, CompositionRevision};
use crossplane_api::names::annotations::PAUSED;
use crossplane_composition::hash::Hashes;
use crossplane_composition::selection::Candidate;
use crossplane_rollout::{CompositionRollout, Gate, Invalid, gate};
use crossplane_runtime::{Key, Kind};
use crossplane_view::{Seen, View};
use serde::Deserialize;

const POLL: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    View(#[from] crossplane_view::Error),
    #[error(transparent)]
    Read(#[from] crossplane_runtime::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cannot change CompositionRollout {name}")]
    Write {
        name: String,
        source: Box<kube::Error>,
    },
    #[error("there is no CompositionRollout {0}, and none for a Composition of that name")]
    NoRollout(String),
    #[error("there is no Composition {0}")]
    NoComposition(String),
    #[error(
        "Composition {composition} has no revision {revision:?}; give a name or a number that `core rollout history` shows"
    )]
    NoRevision {
        composition: String,
        revision: String,
    },
    #[error("cannot read what the cluster has stored")]
    Decode(#[from] serde_json::Error),
    #[error("cannot write a revision as YAML")]
    Encode(#[from] serde_saphyr::ser::Error),
}

/// Why an order would not do what its giver expects.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the rollout has not taken up its latest edit or its Composition's; `core rollout status` says why, if that lasts"
    )]
    Behind,
    #[error("the rollout is paused, and would not act; remove its annotation {PAUSED} first")]
    Paused,
    #[error("the rollout cannot be followed, and would not act")]
    Invalid(#[from] Invalid),
    #[error("the candidate is {candidate}, and not {named}")]
    OtherCandidate { candidate: String, named: String },
    #[error("the rollout is {0}, and no step waits for approval")]
    NothingWaits(&'static str),
    #[error("step {0} is not one that is yet to come and needs approval")]
    OtherStep(i32),
    #[error(
        "the rollout is complete; to go back, revert the edit of Composition {0}, which is then rolled out like any other"
    )]
    Complete(String),
    #[error("the rollout is {0}, and only one that is Halted or RolledBack can be tried again")]
    NotStopped(&'static str),
}

fn name_of(rollout: &CompositionRollout) -> &str {
    rollout.metadata.name.as_deref().unwrap_or_default()
}

async fn all(view: &View) -> Result<Vec<CompositionRollout>, Error> {
    Ok(view
        .reader()
        .list(&Kind::cluster::<CompositionRollout>(), "")
        .await?)
}

/// The rollout that a Composition's XRs go by.
fn of_composition<'a>(
    all: &'a [CompositionRollout],
    composition: &str,
) -> Option<&'a CompositionRollout> {
    let own = all
        .iter()
        .filter(|it| it.spec.composition_ref.name == composition);
    let gate = gate::in_force(own.map(|it| Box::new(Gate::from(it.clone()))))?;
    all.iter().find(|it| name_of(it) == gate.name)
}

/// Reads the rollout of this name, or else that of the Composition of this name.
async fn find(view: &View, name: &str) -> Result<CompositionRollout, Error> {
    let (kind, key) = (Kind::cluster::<CompositionRollout>(), Key::cluster(name));
    if kind.can_have(&key)
        && let Some(rollout) = view.reader().get(&kind, &key).await?
    {
        return Ok(rollout);
    }
    of_composition(&all(view).await?, name)
        .cloned()
        .ok_or_else(|| Error::NoRollout(name.to_owned()))
}

/// Whether a rollout's status speaks of its present spec, and of its Composition's present content.
///
/// Just after an edit of the Composition, the status still says that the edit before is complete.
async fn is_current(view: &View, rollout: &CompositionRollout) -> Result<bool, Error> {
    let status = &rollout.status;
    if status.observed_generation != rollout.metadata.generation {
        return Ok(false);
    }
    let composition = Key::cluster(&rollout.spec.composition_ref.name);
    let candidate = Key::cluster(&status.candidate_revision);
    let composition = view
        .peek(&Kind::cluster::<Composition>(), &composition)
        .await?;
    let candidate = view
        .peek(&Kind::cluster::<CompositionRevision>(), &candidate)
        .await?;
    Ok(match (composition, candidate) {
        (Seen::Found(composition), Seen::Found(candidate)) => Candidate::deserialize(candidate)?
            .holds(&Hashes::of(&Composition::deserialize(composition)?)),
        (Seen::Found(_), Seen::Absent) => false,
        // The status says so if the Composition is missing, and it is all that some approvers may read.
        _ => true,
    })
}
