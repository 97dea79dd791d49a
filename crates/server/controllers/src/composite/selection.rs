//! Finding an XR's revision in caches that may be late.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossplane_api::names::label_value;
use crossplane_composition::composite::{Composite, CrossplaneSpec};
use crossplane_composition::hash::Hashes;
use crossplane_composition::selection::{
    Candidate, CompositionWish, RevisionWish, SelectionRequest,
};
use crossplane_composition::{composite, selection};
use crossplane_reconcile::CoreCaches;
use crossplane_runtime::{Cache, During, Error, Failure, Key, Object, ReconcileContext};
use parking_lot::Mutex;

use super::SELECT;

/// The reason of events about what was chosen, as opposed to failures to choose.
const SELECTION: &str = "CompositionSelection";

/// An event is a seventh of the requests that move a small XR, so of a fleet only the first get one.
const MOVES_TOLD: usize = 100;

/// Kept with a revision: how many XRs have moved to it.
#[derive(Default)]
struct Arrivals(AtomicUsize);

/// What an XR composes with.
pub struct Choice {
    pub composition: String,
    pub revision: Arc<Object>,
    pub candidate: Arc<Candidate>,
}

pub struct Selector {
    compositions: Cache,
    revisions: Cache,
    /// The Compositions whose revisions were listed live in this term. Since then only this process
    /// has written them, and the cache has its writes.
    caught_up: Mutex<HashSet<String>>,
}

impl Selector {
    pub fn new(caches: &CoreCaches) -> Self {
        Self {
            compositions: caches.compositions.clone(),
            revisions: caches.revisions.clone(),
            caught_up: Mutex::default(),
        }
    }

    pub async fn choose(
        &self,
        ctx: &ReconcileContext,
        wish: &SelectionRequest,
        xr: &Composite,
        before: &CrossplaneSpec,
    ) -> Result<Choice, Failure> {
        let current = before.composition_revision_ref.as_ref().map(|it| &it.name);
        let choice = self.find(ctx, wish, xr, current).await?;
        selection::check_choice(&choice.composition, &choice.candidate, xr).during(SELECT)?;
        let name = &choice.candidate.name;
        if current.is_some_and(|it| it != name) && arrive(&choice.revision) < MOVES_TOLD {
            ctx.inform(SELECTION, format!("Moved to CompositionRevision {name}"));
        }
        Ok(choice)
    }

    async fn find(
        &self,
        ctx: &ReconcileContext,
        wish: &SelectionRequest,
        xr: &Composite,
        current: Option<&String>,
    ) -> Result<Choice, Failure> {
        let name = match &wish.composition {
            CompositionWish::Named(name) => name.clone(),
            CompositionWish::Matching(selector) => {
                let all = candidates(&ctx.list(&self.compositions).await.during(SELECT)?)
                    .during(SELECT)?;
                let (name, tie) = selection::choose_composition(
                    &xr.type_reference(),
                    selector,
                    all.iter().map(Arc::as_ref),
                )
                .during(SELECT)?;
                if let Some(warning) = tie {
                    ctx.warn(SELECTION, warning);
                }
                name
            }
        };
        let selector = match &wish.revision {
            RevisionWish::Pinned(revision) => {
                return pinned(
                    name,
                    revision,
                    ctx.read(&self.revisions, &Key::cluster(revision)).await,
                );
            }
            RevisionWish::Latest(selector) => selector,
        };

        let composition = ctx
            .read(&self.compositions, &Key::cluster(&name))
            .await
            .during(SELECT)?;
        let mut revisions = ctx
            .list_indexed(&self.revisions, &label_value(&name))
            .await
            .during(SELECT)?;
        let mut choice = latest(&name, composition.as_deref(), selector, &revisions);
        let stays = |choice: &Choice| Some(&choice.candidate.name) == current;
        // A new leader's cache may lack the revision that its predecessor moved the XR to.
        if !choice.as_ref().is_ok_and(stays) && !self.caught_up.lock().contains(&name) {
            revisions = self
                .revisions
                .list_indexed_live(&label_value(&name))
                .await
                .during(SELECT)?;
            self.caught_up.lock().insert(name.clone());
            choice = latest(&name, composition.as_deref(), selector, &revisions);
        }
        let choice = choice?;
        if let Some(current) = current.filter(|_| !stays(&choice))
            && let Err(unsettled) = check_settled(&name, composition.as_deref(), &revisions)
        {
            let kept = revisions
                .iter()
                .find(|revision| revision.key().name() == current);
            return pinned(name, current, Ok(Some(Arc::clone(kept.ok_or(unsettled)?))));
        }
        Ok(choice)
    }

    /// Fails with a conflict unless the API server's own answers lead to the same revision.
    pub async fn confirm(&self, wish: &SelectionRequest, choice: &Choice) -> Result<(), Failure> {
        let name = &choice.composition;
        let live = match &wish.revision {
            RevisionWish::Pinned(revision) => pinned(
                name.clone(),
                revision,
                self.revisions.read_live(&Key::cluster(revision)).await,
            ),
            RevisionWish::Latest(selector) => {
                let composition = self
                    .compositions
                    .read_live(&Key::cluster(name))
                    .await
                    .during(SELECT)?;
                let revisions = self
                    .revisions
                    .list_indexed_live(&label_value(name))
                    .await
                    .during(SELECT)?;
                check_settled(name, composition.as_deref(), &revisions)?;
                latest(name, composition.as_deref(), selector, &revisions)
            }
        };
        if live?.candidate == choice.candidate {
            Ok(())
        } else {
            Err(Failure::Conflict)
        }
    }
}

/// Counts a move to this revision, and says how many came before it.
fn arrive(revision: &Object) -> usize {
    let Ok(arrivals) = revision.shared(|_| Ok::<_, Infallible>(Arrivals::default()));
    arrivals.0.fetch_add(1, Ordering::Relaxed)
}

fn candidates(objects: &[Arc<Object>]) -> Result<Vec<Arc<Candidate>>, Error> {
    objects
        .iter()
        .map(|object| object.shared(Object::decode))
        .collect()
}

fn pinned(
    composition: String,
    name: &str,
    found: Result<Option<Arc<Object>>, Error>,
) -> Result<Choice, Failure> {
    let revision = found
        .during(SELECT)?
        .ok_or_else(|| selection::Error::NoPinnedRevision(name.to_owned()))
        .during(SELECT)?;
    Ok(Choice {
        composition,
        candidate: revision.shared(Object::decode).during(SELECT)?,
        revision,
    })
}

fn latest(
    name: &str,
    composition: Option<&Object>,
    selector: &composite::Selector,
    revisions: &[Arc<Object>],
) -> Result<Choice, Failure> {
    let composition = composition
        .ok_or_else(|| selection::Error::NoComposition(name.to_owned()))
        .during(SELECT)?;
    let composition = composition.shared(Object::decode).during(SELECT)?;
    let candidates = candidates(revisions).during(SELECT)?;
    let index =
        selection::choose_revision(&composition, selector, candidates.iter().map(Arc::as_ref))
            .during(SELECT)?;
    Ok(Choice {
        composition: name.to_owned(),
        revision: Arc::clone(&revisions[index]),
        candidate: Arc::clone(&candidates[index]),
    })
}

/// The revisions of a Composition that is being deleted go one by one, in any order.
fn check_settled(
    name: &str,
    composition: Option<&Object>,
    revisions: &[Arc<Object>],
) -> Result<(), Failure> {
    if let Some(composition) = composition.filter(|it| !it.is_deleting()) {
        let hashes = composition
            .shared(|it| it.decode().map(|typed| Hashes::of(&typed)))
            .during(SELECT)?;
        let own = composition.shared(Object::decode).during(SELECT)?;
        let revisions = candidates(revisions).during(SELECT)?;
        if selection::is_settled(&own, &hashes, revisions.iter().map(Arc::as_ref)) {
            return Ok(());
        }
    }
    Err(selection::Error::Unsettled(name.to_owned())).during(SELECT)
}
