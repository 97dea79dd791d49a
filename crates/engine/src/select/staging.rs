//! Puts the revision that an XR asks for to its Composition's rollout. The rules are those of
//! [`crossplane_rollout::gate`], and this module reads what they need.

use std::sync::Arc;

use crossplane_composition::composite::Composite;
use crossplane_composition::selection::{Candidate, RevisionRequest};
use crossplane_composition::state::RolloutRecord;
use crossplane_rollout::gate::{Holds, in_force};
use crossplane_rollout::{Gate, Position};

use super::history::{Found, History, candidates};
use crate::error::{Error, StoreError};
use crate::leader_state::LeaderState;
use crate::reader::{Freshness, Query, Reader, Shared};

/// What a CompositionRollout means for one XR.
#[derive(Clone, Debug)]
pub struct Staging {
    pub rollout: String,
    /// The revision that the XR would have but for the rollout, if it has another.
    pub withheld: Option<String>,
    pub(crate) holds: Holds,
    pub(crate) record: Option<RolloutRecord>,
}

/// What an XR would get if there were no rollout.
#[derive(Clone, Copy)]
pub struct Asked<'a> {
    pub composition: &'a str,
    pub request: &'a RevisionRequest,
    pub revision: &'a Candidate,
    pub is_pinned: bool,
}

/// `None` if the Composition has no rollout. Otherwise this also gives the revision that the XR gets
/// in the place of the one that it has asked for, if it may not have that.
pub async fn stage<R: Reader>(
    reader: &R,
    leader_state: &LeaderState,
    xr: &Composite,
    asked: Asked<'_>,
) -> Result<Option<(Staging, Option<Found<R::Shared>>)>, Error> {
    let Some(gate) = current_gate(reader, leader_state, xr, asked).await? else {
        leader_state.note_revision(xr.object(), None);
        return Ok(None);
    };
    let history = History::read(reader, asked.composition, Freshness::Cached).await?;
    let mut position = Position::of(xr);
    position.remembered = leader_state.revision(xr.object());
    let passage = gate.passage(&position, asked.request, candidates(&history.revisions));
    let mut instead = None;
    if !passage.allows(asked.revision) {
        if let RevisionRequest::Latest(selector) = asked.request {
            instead = history.latest_allowed(selector, |it| passage.allows(it));
        }
        if instead.is_none() {
            return Err(gate.refusal(&asked.revision.name).into());
        }
    }
    let given = instead
        .as_ref()
        .map_or(&asked.revision.name, |it| &it.revision.name);
    leader_state.note_revision(xr.object(), Some(given));
    let staging = Staging {
        rollout: gate.name.clone(),
        withheld: instead.is_some().then(|| asked.revision.name.clone()),
        holds: gate.holds(given, asked.is_pinned),
        record: passage.record(given),
    };
    Ok(Some((staging, instead)))
}

/// The cache may lack a rollout that was made just before an edit, or a former leader's last word on
/// it. So the API server is asked once for each revision, before any XR moves to it.
async fn current_gate(
    reader: &impl Reader,
    leader_state: &LeaderState,
    xr: &Composite,
    asked: Asked<'_>,
) -> Result<Option<Arc<Gate>>, StoreError> {
    let revision = asked.revision;
    let mut gate = gate_of(reader, asked.composition, Freshness::Cached).await?;
    let identity = (revision.uid.clone(), revision.number);
    let may_move = gate.is_some() || xr.revision() != Some(&revision.name);
    if may_move && !leader_state.staged.lock().contains(&identity) {
        gate = gate_of(reader, asked.composition, Freshness::Live).await?;
        leader_state.staged.lock().insert(identity);
    }
    Ok(gate.or_else(|| Gate::awaited_by(revision).map(Arc::new)))
}

/// The rollout that an XR with this revision goes by, even if a restore has yet to bring it back.
pub async fn gate_over(
    reader: &impl Reader,
    composition: &str,
    revision: &str,
) -> Result<Option<Arc<Gate>>, StoreError> {
    if let Some(gate) = gate_of(reader, composition, Freshness::Cached).await? {
        return Ok(Some(gate));
    }
    let found = reader
        .query(Query::Revision(revision), Freshness::Cached)
        .await?;
    let revision = found.first().map(Shared::decode::<Candidate>).transpose()?;
    Ok(revision.and_then(|it| Gate::awaited_by(&it)).map(Arc::new))
}

/// The rollout that a Composition's XRs go by.
async fn gate_of(
    reader: &impl Reader,
    composition: &str,
    freshness: Freshness,
) -> Result<Option<Arc<Gate>>, StoreError> {
    let rollouts = reader
        .query(Query::RolloutsOf(composition), freshness)
        .await?;
    let gates = rollouts
        .iter()
        .map(Shared::decode)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(in_force(gates))
}
