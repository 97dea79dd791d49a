//! Reading a Composition and its revisions.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::Composition;
use crossplane_composition::composite::Selector;
use crossplane_composition::hash::Hashes;
use crossplane_composition::selection::{self, Candidate};
use serde::Deserialize;

use crate::error::{Error, StoreError};
use crate::reader::{Freshness, Query, Reader, Shared};

/// A Composition or a revision, with as much of it as it takes to choose.
pub type Decoded<O> = (Arc<Candidate>, O);

pub struct Found<O> {
    pub revision: Arc<Candidate>,
    pub object: O,
    pub is_pinned: bool,
}

impl<O: Clone> Found<O> {
    pub fn new((revision, object): &Decoded<O>, is_pinned: bool) -> Self {
        Self {
            revision: Arc::clone(revision),
            object: object.clone(),
            is_pinned,
        }
    }
}

pub async fn read_all<R: Reader>(
    reader: &R,
    query: Query<'_>,
    freshness: Freshness,
) -> Result<Vec<Decoded<R::Shared>>, StoreError> {
    let objects = reader.query(query, freshness).await?.into_iter();
    objects.map(|it| Ok((it.decode()?, it))).collect()
}

pub fn candidates<O>(all: &[Decoded<O>]) -> impl Iterator<Item = &Candidate> + Clone {
    all.iter().map(|(candidate, _)| &**candidate)
}

pub async fn pinned<R: Reader>(
    reader: &R,
    name: &str,
    freshness: Freshness,
) -> Result<Found<R::Shared>, Error> {
    let found = read_all(reader, Query::Revision(name), freshness).await?;
    let missing = || selection::Error::NoPinnedRevision(name.to_owned());
    Ok(Found::new(found.first().ok_or_else(missing)?, true))
}

/// A Composition, if it exists, and the revisions that bear its name.
pub struct History<'a, O> {
    name: &'a str,
    composition: Option<Decoded<O>>,
    pub revisions: Vec<Decoded<O>>,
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
    pub async fn read(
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

    pub fn latest(&self, selector: &Selector) -> Result<Found<O>, selection::Error> {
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

    /// The latest of the revisions that are allowed, if there is one.
    pub fn latest_allowed(
        &self,
        selector: &Selector,
        is_allowed: impl Fn(&Candidate) -> bool,
    ) -> Option<Found<O>> {
        let allowed: Vec<_> = self
            .revisions
            .iter()
            .filter(|(it, _)| is_allowed(it))
            .cloned()
            .collect();
        let (composition, _) = self.composition.as_ref()?;
        let position =
            selection::choose_revision(composition, selector, candidates(&allowed)).ok()?;
        Some(Found::new(&allowed[position], false))
    }

    /// The latest revision, unless moving to it from the `current` one is not safe yet.
    pub fn follow(&self, selector: &Selector, current: Option<&str>) -> Result<Found<O>, Error> {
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
    pub fn check_settled(&self) -> Result<(), Error> {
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
