//! Stage 3: what the revision wants, and later what it carries back from the resources to the XR.
//!
//! Templates are rendered in place. A pipeline is shown the XR, its resources and their connection details.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use crossplane_api::apiextensions::composition::{CompositionRevision, DeletionPolicy};
use crossplane_composition::adoption::Adoption;
use crossplane_composition::compiled::CompiledRevision;
use crossplane_composition::composed::Observed;
use crossplane_composition::composite::Composite;
use crossplane_composition::pipeline::{self, Existing, Run, Step};
use crossplane_composition::removal::Inputs;
use crossplane_composition::rename::Renames;
use crossplane_composition::rendered::Rendered;
use crossplane_composition::secret::{Declared, Details};
use crossplane_composition::{connection as extraction, resources, store};
use serde::Deserialize;
use serde_json::Value;

use crate::applied::{Applied, Outcome};
use crate::connection;
use crate::engine::Engine;
use crate::error::Error;
use crate::functions::Call;
use crate::leader_state::{LeaderState, Runs};
use crate::reader::{Freshness, Shared};
use crate::released::Released;
use crate::select::{Choice, Selection};
use crate::store::{Store, Subject};

/// A revision that has been made ready for use, once for all of its XRs.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Value")]
struct Prepared {
    compiled: Result<Arc<CompiledRevision>, Arc<resources::Error>>,
    declared: Arc<Declared>,
    store: Arc<store::Revision>,
    deletion_policy: Option<DeletionPolicy>,
}

impl TryFrom<Value> for Prepared {
    type Error = serde_json::Error;

    fn try_from(revision: Value) -> Result<Self, Self::Error> {
        let content = CompositionRevision::deserialize(&revision)?.spec.content;
        Ok(Self {
            compiled: CompiledRevision::new(&content)
                .map(Arc::new)
                .map_err(Arc::new),
            declared: Arc::new(Declared::of(&revision)),
            store: Arc::new(store::Revision::deserialize(&revision)?),
            deletion_policy: content.deletion_policy,
        })
    }
}

/// Renders one revision for one XR, and keeps what its functions have said.
pub struct Renderer {
    pub compiled: Arc<CompiledRevision>,
    /// The connection details that the revision names.
    pub declared: Arc<Declared>,
    /// The secret store of the revision's XRs.
    pub store: Arc<store::Revision>,
    pub deletion_policy: Option<DeletionPolicy>,
    choice: Choice,
    earlier: Option<Runs>,
    began: Instant,
    /// The last run of the functions, whole or not. Templates have none.
    pub run: Option<Run>,
    /// The inputs of that run, if it was whole.
    pub inputs: Option<Inputs>,
}

impl Renderer {
    /// `xr` is as it was before this reconcile, when it had the `previous` revision.
    pub fn new(
        selection: &Selection<impl Shared>,
        leader_state: &LeaderState,
        xr: &Value,
        previous: Option<&str>,
    ) -> Result<Self, Error> {
        let prepared = selection.object.decode::<Prepared>()?;
        let name = &selection.choice.revision.name;
        let compiled = prepared.compiled.clone();
        let compiled = compiled.map_err(|error| Error::Revision(name.clone(), error))?;
        let calls_functions = matches!(*compiled, CompiledRevision::Functions { .. });
        let recall = || Inputs::recalled(xr, previous.unwrap_or(name));
        Ok(Self {
            run: calls_functions.then(Run::default),
            compiled,
            declared: Arc::clone(&prepared.declared),
            store: Arc::clone(&prepared.store),
            choice: selection.choice.clone(),
            // Templates would want their resources for ever.
            deletion_policy: prepared.deletion_policy.map(|it| match it {
                DeletionPolicy::Pipeline if !calls_functions => DeletionPolicy::Foreground,
                other => other,
            }),
            earlier: calls_functions.then(|| leader_state.runs(xr, recall)),
            began: Instant::now(),
            inputs: None,
        })
    }

    pub fn calls_functions(&self) -> bool {
        self.run.is_some()
    }

    /// Whether the XR is ready, if a function has said so outright.
    pub fn declared_readiness(&self) -> Option<bool> {
        self.run.as_ref()?.readiness()
    }

    pub fn began(&self) -> Instant {
        self.began
    }

    /// Whether a function, or something that one requires, is known to have changed since the last reconcile.
    pub fn has_outside_change(&self) -> bool {
        let both = self.inputs.as_ref().zip(self.earlier.as_ref());
        both.is_some_and(|(now, earlier)| now.has_outside_change(&earlier.last))
    }

    /// Renders again whenever the result lays claim to an object: by a rename, or by wanting again what
    /// the XR has released. Functions then see that object, and do not describe a new one.
    pub async fn render(
        &mut self,
        engine: &Engine<'_, impl Store>,
        xr: &Composite,
        (observed, adoption): (&[Observed], &Adoption),
        freshness: Freshness,
    ) -> Result<Rendered, Error> {
        let (mut renames, mut released) = (Renames::new(observed), Released::of(xr.object()));
        loop {
            let mut rendered = self
                .render_once(engine, xr, (renames.view(), adoption), freshness)
                .await?;
            let wanted_again = released
                .wanted_again(engine.store, xr.object(), &rendered.desired)
                .await?;
            if !renames.find(&rendered.desired, xr.object()) && wanted_again.is_empty() {
                renames.finish(&mut rendered);
                rendered.proofread();
                return Ok(rendered);
            }
            for entry in wanted_again {
                renames.add(entry);
            }
        }
    }

    async fn render_once(
        &mut self,
        engine: &Engine<'_, impl Store>,
        xr: &Composite,
        (observed, adoption): (&[Observed], &Adoption),
        freshness: Freshness,
    ) -> Result<Rendered, Error> {
        match &*Arc::clone(&self.compiled) {
            CompiledRevision::Templates(templates) => {
                Ok(templates.render(xr.object(), observed, &self.choice.revision.name)?)
            }
            CompiledRevision::Functions { steps, .. } => {
                let existing = Existing::new(xr.object(), observed, adoption)?;
                self.call(engine, xr, steps, &existing, freshness).await
            }
        }
    }

    async fn call(
        &mut self,
        engine: &Engine<'_, impl Store>,
        xr: &Composite,
        steps: &[Step],
        existing: &Existing<'_>,
        freshness: Freshness,
    ) -> Result<Rendered, Error> {
        let (composite, mut details) = (xr.object(), BTreeMap::new());
        for (name, resource) in existing.resources().collect::<Vec<_>>() {
            details.insert(
                name,
                connection::of_resource(engine, composite, resource, freshness).await?,
            );
        }
        let own = connection::of_composite(engine, xr, freshness).await?;

        let run = self
            .run
            .insert(Run::new(Some(existing.state(composite, own, details))));
        let call = Call {
            steps,
            composite,
            composition: &self.choice.composition,
            freshness,
            elapsed: self.began.elapsed(),
        };
        engine.functions.run(call, run).await?;
        let inputs = Inputs::of(composite, &self.choice.revision.name, run.provenance());
        let inputs = &*self.inputs.insert(inputs);
        let last_wanted = self.earlier.as_ref().map_or(inputs, |it| &it.last_wanted);
        Ok(pipeline::render(
            composite,
            existing,
            run,
            inputs,
            last_wanted,
        )?)
    }

    /// Lets templates patch the XR and its status from the written resources, and gives the XR's
    /// connection details. Functions have done both already, from what they observed.
    pub async fn feed_back<S: Store>(
        &self,
        engine: &Engine<'_, S>,
        subject: &mut S::Subject,
        xr: &mut Composite,
        applied: &Applied,
    ) -> Result<Details, Error> {
        let CompiledRevision::Templates(templates) = &*self.compiled else {
            let details = self.run.as_ref().map(Run::connection_details);
            return Ok(details.unwrap_or_default());
        };
        let written: Vec<_> = applied
            .resources()
            .map(|it| (it.origin, Outcome::stored(it.outcome)))
            .collect();
        xr.reload(subject.object());
        if resources::patch_composite(templates, &written, xr, subject.status_mut())? {
            subject.feeds_back();
        }

        let mut details = Details::new();
        if !xr.is_legacy() || !connection::has_destination(engine, xr.object()) {
            return Ok(details);
        }
        for (origin, stored) in written {
            if let (Some(template), Some(resource)) = (origin.template(), stored)
                && !template.connection_details.is_empty()
            {
                let published =
                    connection::of_resource(engine, xr.object(), resource, Freshness::Cached)
                        .await?;
                let own = extraction::extract(resource, &published, &template.connection_details);
                details.extend(
                    own.map_err(|error| resources::Error::Connection(origin.label.clone(), error))?,
                );
            }
        }
        Ok(details)
    }
}
