//! Stage 1: which Composition an XR uses, and which of its revisions.
//!
//! The rules are the pure functions of [`selection`]. This module reads what they need, and guards
//! against caches that are late.

mod history;
mod staging;

use std::sync::Arc;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_composition::composite::Composite;
use crossplane_composition::selection::{
    self, Candidate, CompositionRequest, RevisionRequest, SelectionRequest,
};

use self::history::{Found, History, candidates, pinned, read_all};
pub use self::staging::Staging;
pub(crate) use self::staging::gate_over;
use crate::error::{Error, StoreError};
use crate::leader_state::LeaderState;
use crate::reader::{Freshness, Query, Reader};

/// What an XR composes with.
#[derive(Clone, Debug)]
pub struct Choice {
    pub composition: String,
    pub revision: Arc<Candidate>,
    /// Whether the XR would not follow an edit of its Composition.
    pub is_pinned: bool,
    /// The warning that several Compositions match.
    pub tie: Option<String>,
    /// What the Composition's rollout means for the XR, if it has one.
    pub staging: Option<Staging>,
}

/// A [`Choice`], with the revision's object.
#[derive(Clone, Debug)]
pub struct Selection<O> {
    pub choice: Choice,
    pub object: O,
    request: RevisionRequest,
    /// The revision that the request leads to when there is no rollout.
    asked: Arc<Candidate>,
}

/// The proof that live reads lead to the revision that was selected. Only [`confirm`] makes one.
#[derive(Debug)]
pub struct StillSelected(());

/// Selects for an XR, within what the Composition's rollout allows.
pub async fn select<R: Reader>(
    reader: &R,
    leader_state: &LeaderState,
    request: &SelectionRequest,
    xr: &Composite,
) -> Result<Selection<R::Shared>, Error> {
    let r#type = xr.type_reference();
    let mut selection = unstaged(reader, leader_state, request, &r#type, xr.revision()).await?;
    let asked = staging::Asked {
        composition: &selection.choice.composition,
        request: &request.revision,
        revision: &selection.asked,
        is_pinned: selection.choice.is_pinned,
    };
    if let Some((staging, instead)) = staging::stage(reader, leader_state, xr, asked).await? {
        selection.choice.staging = Some(staging);
        if let Some(found) = instead {
            (selection.choice.revision, selection.object) = (found.revision, found.object);
        }
    }
    Ok(selection)
}

/// Selects as if there were no rollout, for an XR of this type which refers to the `current` revision.
pub async fn unstaged<R: Reader>(
    reader: &R,
    leader_state: &LeaderState,
    request: &SelectionRequest,
    r#type: &TypeReference,
    current: Option<&str>,
) -> Result<Selection<R::Shared>, Error> {
    let (composition, tie) = composition(reader, &request.composition, r#type).await?;
    let found = match &request.revision {
        RevisionRequest::Pinned(name) => pinned(reader, name, Freshness::Cached).await?,
        RevisionRequest::Latest(selector) => {
            let mut history = History::read(reader, &composition, Freshness::Cached).await?;
            let stays = |latest: Found<_>| Some(&*latest.revision.name) == current;
            // A new leader's cache may lack the revision that its predecessor moved the XR to.
            if !history.latest(selector).is_ok_and(stays)
                && !leader_state.caught_up.lock().contains(&composition)
            {
                history.revisions =
                    read_all(reader, Query::RevisionsOf(&composition), Freshness::Live).await?;
                leader_state.caught_up.lock().insert(composition.clone());
            }
            history.follow(selector, current)?
        }
    };
    Ok(Selection {
        asked: Arc::clone(&found.revision),
        choice: Choice {
            composition,
            revision: found.revision,
            is_pinned: found.is_pinned,
            tie,
            staging: None,
        },
        object: found.object,
        request: request.revision.clone(),
    })
}

/// The name of the Composition that a request leads to, and a warning if several match.
pub async fn composition(
    reader: &impl Reader,
    request: &CompositionRequest,
    r#type: &TypeReference,
) -> Result<(String, Option<String>), Error> {
    match request {
        CompositionRequest::Named(name) => Ok((name.clone(), None)),
        CompositionRequest::Matching(selector) => {
            let all = read_all(reader, Query::Compositions, Freshness::Cached).await?;
            Ok(selection::choose_composition(
                r#type,
                selector,
                candidates(&all),
            )?)
        }
    }
}

/// Fails with a conflict unless the API server's own answers lead to the same revision.
pub(crate) async fn confirm<R: Reader>(
    reader: &R,
    selection: &Selection<R::Shared>,
) -> Result<StillSelected, Error> {
    let composition = &selection.choice.composition;
    let live = match &selection.request {
        RevisionRequest::Pinned(name) => pinned(reader, name, Freshness::Live).await?,
        RevisionRequest::Latest(selector) => {
            let history = History::read(reader, composition, Freshness::Live).await?;
            history.check_settled()?;
            history.latest(selector)?
        }
    };
    if live.revision != selection.asked {
        return Err(StoreError::outdated(format_args!("Composition {composition}")).into());
    }
    Ok(StillSelected(()))
}

/// Fails unless a Composition's latest revision holds its present content.
pub async fn check_settled(reader: &impl Reader, composition: &str) -> Result<(), Error> {
    History::read(reader, composition, Freshness::Cached)
        .await?
        .check_settled()
}
