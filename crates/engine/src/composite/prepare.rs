//! What comes before an XR's resources: its place in its tree, its revision, and its own edits.

use std::time::Duration;

use crossplane_api::names::finalizers;
use crossplane_composition::composed::Observed;
use crossplane_composition::composite::{Composite, check_count};
use crossplane_composition::intent::{self, Intent};
use crossplane_composition::selection::{self, RevisionRequest, SelectionRequest};
use crossplane_composition::state::{Fingerprint, State};
use crossplane_composition::{claim, secret, store};
use crossplane_object::Unstructured;
use crossplane_schema::conversion::crd::{insists_on_type, is_mapped};
use serde_json::Value;

use crate::applied::Applied;
use crate::engine::Engine;
use crate::error::{During, Error, Failure};
use crate::event::Event;
use crate::leader_state::key;
use crate::lineage::{self, Tree};
use crate::reasons::{COMPOSE, SELECT, SELECTION};
use crate::render::Renderer;
use crate::select::{self, Choice, Selection};
use crate::store::{Definition, Store, Subject};

/// One XR on its way through the stages.
pub struct Composing<S: Store> {
    pub definition: Definition,
    /// The XR with the edits that are yet to be stored.
    pub xr: Composite,
    pub tree: Tree,
    pub selection: Selection<S::Shared>,
    /// Why the revision is not for this version of the XR, if it is used all the same.
    pub version_mismatch: Option<String>,
    pub renderer: Renderer,
    /// What the XR's user has done since the last reconcile.
    pub intent: Intent,
    /// The resources as they were last read.
    pub observed: Option<Vec<Observed>>,
    /// The last plan whose writes have been tried.
    pub applied: Option<Applied>,
    /// When the brake has to be asked again.
    pub brake_due: Option<Duration>,
}

impl<S: Store> Composing<S> {
    /// Whether what the revision wants differently is the doing of the XR's own user.
    pub fn is_requested(&self) -> bool {
        match self.intent {
            Intent::Moved => true,
            Intent::Edited => !self.renderer.has_outside_change(),
            Intent::None => false,
        }
    }

    /// What the XR is composed from, given how it is `stored` now.
    pub fn fingerprint(&self, stored: &Value) -> Fingerprint {
        let revision = &self.selection.choice.revision.name;
        intent::fingerprint(
            &self.xr,
            stored.generation(),
            revision,
            &self.definition.xrd.spec,
        )
    }
}

pub async fn prepare<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
) -> Result<Composing<S>, Failure> {
    let (store, options) = (engine.store, engine.options);
    let definition = store.definition(subject.object()).await.during(SELECT)?;
    let mut xr = Composite::new(subject.object().clone(), definition.xrd.spec.scope);
    let spec = xr.crossplane_spec().during(SELECT)?;
    check_count(spec.resource_refs.iter()).during(COMPOSE)?;
    let tree = lineage::climb(store, xr.object(), options.max_composite_depth)
        .await
        .during(COMPOSE)?;

    let request = match options.upstream_cli {
        Some(cli) => SelectionRequest::within(
            cli.composition,
            RevisionRequest::Pinned(cli.composition.to_owned()),
        ),
        None => SelectionRequest::of(&spec, &definition.xrd.spec),
    };
    let previous = spec
        .composition_revision_ref
        .as_ref()
        .map(|it| it.name.as_str());
    let selected = select_allowed(engine, &request, &xr, previous)
        .await
        .during(SELECT);
    if selected.as_ref().is_err_and(|it| !it.is_conflict()) {
        // An XR that waits for its Composition has its finalizer too. Otherwise that goes with a later write.
        let mut held = subject.object().clone();
        held.add_finalizer(finalizers::COMPOSITE);
        store.save(subject, &held).await.during(SELECT)?;
    }
    let selection = selected?;
    let Choice {
        composition,
        revision,
        staging,
        ..
    } = &selection.choice;
    // A revision that cannot even be compiled has been given all the same, and the rollout must learn that.
    let record = staging.as_ref().and_then(|it| it.record.clone());
    engine
        .status(subject)
        .edit_state(|state| state.rollout = record);
    let version_mismatch = check_version(engine, &definition, &xr, &selection.choice).await?;
    let renderer =
        Renderer::new(&selection, engine.leader_state, xr.object(), previous).during(COMPOSE)?;

    if options.marks_composite() {
        request.record(&mut xr, composition, &revision.name);
    } else {
        xr.set_composition(composition);
        if !xr.object().is_deleting() {
            xr.remove_finalizer();
        }
    }
    secret::assign(&mut xr, renderer.compiled.secret_namespace());
    if engine.secret_stores.is_enabled() {
        store::assign(&mut xr, &renderer.store);
    }
    if !xr.is_legacy() {
        record_deletion_policy(engine, subject, &renderer, previous != Some(&revision.name));
    }
    let mut composing = Composing {
        definition,
        xr,
        tree,
        selection,
        version_mismatch,
        renderer,
        intent: Intent::None,
        observed: None,
        applied: None,
        brake_due: None,
    };
    let stored = State::of(subject.status())
        .last_composed
        .filter(|_| options.status_schema.has_state);
    let remembered = || {
        engine
            .leader_state
            .fingerprints
            .lock()
            .get(&key(subject.object()))
            .cloned()
    };
    let last = stored.or_else(remembered);
    composing.intent = intent::since(last.as_ref(), &composing.fingerprint(subject.object()));
    Ok(composing)
}

fn record_deletion_policy<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    renderer: &Renderer,
    is_new_revision: bool,
) {
    let policy = renderer.deletion_policy;
    if engine.options.follows_deletion_policy {
        engine
            .status(subject)
            .edit_state(|state| state.deletion_policy = policy);
    } else if policy.is_some() && is_new_revision {
        engine.warn(SELECTION, "The Composition's deletionPolicy has no effect without --enable-function-controlled-deletion");
    }
}

/// Selects, and fails unless the XR may use the result. A tenant can name any Composition and any revision.
async fn select_allowed<S: Store>(
    engine: &Engine<'_, S>,
    request: &SelectionRequest,
    xr: &Composite,
    previous: Option<&str>,
) -> Result<Selection<S::Shared>, Error> {
    let selection = select::select(engine.store, engine.leader_state, request, xr).await?;
    let choice = &selection.choice;
    if let Some(warning) = &choice.tie {
        engine.warn(SELECTION, warning);
    }
    selection::check_choice(&choice.composition, &choice.revision, xr)?;
    engine.tell(Event::Selected { choice, previous });
    Ok(selection)
}

/// Fails if the XR would be composed from fields that have moved, or that its claim has yet to
/// restore. Otherwise gives the mismatch of versions, if there is one.
async fn check_version(
    engine: &Engine<'_, impl Store>,
    definition: &Definition,
    xr: &Composite,
    choice: &Choice,
) -> Result<Option<String>, Failure> {
    let mismatch = selection::check_type(&choice.revision, xr).err();
    let awaited = claim::awaited(xr.object()).filter(|_| xr.is_legacy());
    let spec = &definition.xrd.spec;
    // A CRD is large, so it is read only if it alone can tell whether versions are mapped.
    let mut crd = None;
    if (mismatch.is_some() || awaited.is_some()) && !is_mapped(spec, None) {
        crd = engine.store.crd(definition.name()).await.during(SELECT)?;
    }
    if let Some(mismatch) = mismatch
        .clone()
        .filter(|_| insists_on_type(spec, crd.as_deref()))
    {
        return Err(Failure::new(SELECT, mismatch));
    }
    let mismatch = mismatch
        .filter(|_| engine.options.minds_other_version())
        .map(|it| it.to_string());
    if let Some(warning) = &mismatch {
        engine.warn(SELECT, warning);
    }
    if let Some(claim) = awaited.filter(|_| is_mapped(spec, crd.as_deref())) {
        let version = xr.object().api_version().to_owned();
        return Err(Failure::new(
            COMPOSE,
            Error::AwaitingClaim { claim, version },
        ));
    }
    Ok(mismatch)
}
