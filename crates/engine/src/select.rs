//! Stage 1: which Composition an XR uses, and which of its revisions.
//!
//! The rules are the pure functions of [`selection`]. This module reads what they need, and guards
//! against caches that are late.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::{Composition, TypeReference};
use crossplane_composition::composite::Selector;
use crossplane_composition::hash::Hashes;
use crossplane_composition::selection::{
    self, Candidate, CompositionRequest, RevisionRequest, SelectionRequest,
};
use serde::Deserialize;

use crate::error::{Error, StoreError};
use crate::leader_state::LeaderState;
use crate::reader::{Freshness, Query, Reader, Shared};

/// What an XR composes with.
#[derive(Clone, Debug)]
pub struct Choice {
    pub composition: String,
    pub revision: Arc<Candidate>,
    /// Whether the XR would not follow an edit of its Composition.
    pub is_pinned: bool,
    /// The warning that several Compositions match.
    pub tie: Option<String>,
}

/// A [`Choice`], with the revision's object.
#[derive(Clone, Debug)]
pub struct Selection<O> {
    pub choice: Choice,
    pub object: O,
    request: RevisionRequest,
}

/// The proof that live reads lead to the revision that was selected. Only [`confirm`] makes one.
#[derive(Debug)]
pub struct StillSelected(());

/// Selects for an XR of this type, which refers to the `current` revision.
pub async fn select<R: Reader>(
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
        choice: Choice {
            composition,
            revision: found.revision,
            is_pinned: found.is_pinned,
            tie,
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
    let Choice {
        composition,
        revision,
        ..
    } = &selection.choice;
    let live = match &selection.request {
        RevisionRequest::Pinned(name) => pinned(reader, name, Freshness::Live).await?,
        RevisionRequest::Latest(selector) => {
            let history = History::read(reader, composition, Freshness::Live).await?;
            history.check_settled()?;
            history.latest(selector)?
        }
    };
    if live.revision != *revision {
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

/// A Composition or a revision, with as much of it as it takes to choose.
type Decoded<O> = (Arc<Candidate>, O);

struct Found<O> {
    revision: Arc<Candidate>,
    object: O,
    is_pinned: bool,
}

impl<O: Clone> Found<O> {
    fn new((revision, object): &Decoded<O>, is_pinned: bool) -> Self {
        Self {
            revision: Arc::clone(revision),
            object: object.clone(),
            is_pinned,
        }
    }
}

async fn read_all<R: Reader>(
    reader: &R,
    query: Query<'_>,
    freshness: Freshness,
) -> Result<Vec<Decoded<R::Shared>>, StoreError> {
    let objects = reader.query(query, freshness).await?.into_iter();
    objects.map(|it| Ok((it.decode()?, it))).collect()
}

fn candidates<O>(all: &[Decoded<O>]) -> impl Iterator<Item = &Candidate> + Clone {
    all.iter().map(|(candidate, _)| &**candidate)
}

async fn pinned<R: Reader>(
    reader: &R,
    name: &str,
    freshness: Freshness,
) -> Result<Found<R::Shared>, Error> {
    let found = read_all(reader, Query::Revision(name), freshness).await?;
    let missing = || selection::Error::NoPinnedRevision(name.to_owned());
    Ok(Found::new(found.first().ok_or_else(missing)?, true))
}

/// A Composition, if it exists, and the revisions that bear its name.
struct History<'a, O> {
    name: &'a str,
    composition: Option<Decoded<O>>,
    revisions: Vec<Decoded<O>>,
}

/// The hashes of a Composition's present content.
#[derive(Deserialize)]
#[serde(from = "Composition")]
struct Content(Hashes);

impl From<Composition> for Content {
    fn from(composition: Composition) -> Self {
        Self(Hashes::of(&composition))
    }
}

impl<'a, O: Shared> History<'a, O> {
    async fn read(
        reader: &impl Reader<Shared = O>,
        name: &'a str,
        freshness: Freshness,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            name,
            composition: read_all(reader, Query::Composition(name), freshness)
                .await?
                .pop(),
            revisions: read_all(reader, Query::RevisionsOf(name), freshness).await?,
        })
    }

    fn latest(&self, selector: &Selector) -> Result<Found<O>, selection::Error> {
        let missing = || selection::Error::NoComposition(self.name.to_owned());
        let (composition, _) = self.composition.as_ref().ok_or_else(missing)?;
        let choose = |selector| {
            selection::choose_revision(composition, selector, candidates(&self.revisions))
        };
        let (position, any) = (choose(selector)?, Selector::default());
        Ok(Found::new(
            &self.revisions[position],
            choose(&any)? != position,
        ))
    }

    /// The latest revision, unless moving to it from the `current` one is not safe yet.
    fn follow(&self, selector: &Selector, current: Option<&str>) -> Result<Found<O>, Error> {
        let latest = self.latest(selector)?;
        let Some(current) = current.filter(|it| *it != latest.revision.name) else {
            return Ok(latest);
        };
        let Err(unsettled) = self.check_settled() else {
            return Ok(latest);
        };
        let kept = self.revisions.iter().find(|(it, _)| it.name == current);
        Ok(Found::new(kept.ok_or(unsettled)?, false))
    }

    /// Fails unless the latest revision holds the Composition's present content. The revisions of a
    /// Composition that is being deleted go one by one, in any order.
    fn check_settled(&self) -> Result<(), Error> {
        if let Some((composition, object)) = &self.composition
            && !composition.is_deleting
            && selection::is_settled(
                composition,
                &object.decode::<Content>()?.0,
                candidates(&self.revisions),
            )
        {
            return Ok(());
        }
        Err(selection::Error::Unsettled(self.name.to_owned()).into())
    }
}
