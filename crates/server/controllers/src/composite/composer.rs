//! Reading and deleting composed resources, whether templates or functions describe them.

use crossplane_composition::adoption::{Adoption, is_published_by};
use crossplane_composition::composed::{Observed, Report, ResourceError, Severity, disowned};
use crossplane_composition::removal::Reason;
use crossplane_composition::secret::Details;
use crossplane_composition::{composed, secret};
use crossplane_object::{Reference, Unstructured};
use crossplane_reconcile::{COMPOSED, to_json};
use crossplane_runtime::{
    Cache, During, Error, Failure, Key, Propagation, ReconcileContext, Scope, Subject, describe,
};
use serde_json::Value;

use super::COMPOSE;
use crate::context::Context;
use crate::functions::Reading;

pub const NAMESPACE_OVERRIDDEN: &str = "NamespaceOverridden";

/// One reconcile's work on an XR's resources.
#[derive(Clone, Copy)]
pub struct Composer<'a> {
    pub ctx: &'a ReconcileContext,
    pub context: &'a Context,
    /// The name of the XR's tree, as its label should have it.
    pub root: &'a str,
    /// Why nothing may be deleted.
    pub ban: Option<&'a str>,
}

/// Where a resource is to be written, and what is there.
pub struct Target {
    pub cache: Cache,
    pub live: Option<Value>,
}

/// Why one resource was not written.
pub enum Stop {
    /// It changed meanwhile. The others are still written before the reconcile starts over.
    Conflict,
    ResourceError(ResourceError),
}

impl From<ResourceError> for Stop {
    fn from(setback: ResourceError) -> Self {
        Self::ResourceError(setback)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        if error.is_conflict() || error.is_fenced() {
            return Self::Conflict;
        }
        Self::ResourceError(Self::setback(&error))
    }
}

impl Stop {
    pub fn setback(error: &Error) -> ResourceError {
        let is_invalid = matches!(error, Error::BadName { .. }) || error.has_code(422);
        let severity = if is_invalid {
            Severity::Invalid
        } else {
            Severity::Unreached
        };
        ResourceError {
            severity,
            message: describe(error),
        }
    }
}

impl Composer<'_> {
    /// Reads what the XR refers to, in the `apiVersion` that `version_of` gives, if it gives one.
    pub async fn observe<'v>(
        &self,
        references: Vec<Reference>,
        version_of: impl Fn(&Reference) -> Option<&'v str>,
        reading: Reading,
    ) -> Result<Vec<Observed>, Error> {
        let mut observed = Vec::new();
        for mut reference in references {
            let mut object = None;
            if !reference.name.is_empty() {
                let (caches, kind) = (&self.context.caches, &reference.kind);
                let cache = match version_of(&reference) {
                    Some(version) => caches.composed(version, kind).await.map(Some),
                    None => {
                        caches
                            .surviving(&reference.api_version, kind, COMPOSED)
                            .await
                    }
                };
                if let Some(cache) = cache? {
                    let kind = cache.kind();
                    reference.settle(kind.api_version(), kind.scope() == Scope::Namespaced);
                    let key = Key::new(Some(&reference.namespace), &reference.name);
                    object = self.read(&cache, &key, true).await?;
                    if reading == Reading::Live && object.is_some() {
                        object = to_json(cache.read_live(&key).await)?;
                    }
                } else if caches
                    .definition_of(&reference.api_version, kind)
                    .await?
                    .is_some()
                {
                    // The object may well exist, and a function that missed it would make another.
                    caches.composed(&reference.api_version, kind).await?;
                    return Err(Error::Outdated {
                        action: format!("read {reference}"),
                    });
                }
            }
            observed.push(Observed { reference, object });
        }
        Ok(observed)
    }

    /// Reads a composed resource. If it is read `surely`, an absence is confirmed.
    pub async fn read(
        &self,
        cache: &Cache,
        key: &Key,
        surely: bool,
    ) -> Result<Option<Value>, Error> {
        to_json(
            match (self.context.settings.realtime_compositions, surely) {
                (true, true) => self.ctx.get_confirming_absence(cache, key).await,
                (true, false) => self.ctx.read(cache, key).await,
                (false, true) => cache.get_confirming_absence(key).await,
                (false, false) => cache.read(key).await,
            },
        )
    }

    pub fn adoption(&self, xr: &Value, observed: &[Observed]) -> Adoption {
        Adoption::new(xr, self.root, observed)
    }

    /// The connection details in the `secret` that an object names, unless that is somebody else's.
    pub fn details(&self, xr: &Value, object: &Value, secret: Option<&Value>) -> Details {
        match secret {
            Some(secret) if is_published_by(secret, object, xr) => secret::details(secret),
            Some(secret) => {
                let (secret, object) = (Reference::to(secret), Reference::to(object));
                let warning = format!(
                    "{secret} is not read for {object}, since that cannot have published it"
                );
                self.ctx.warn(COMPOSE, warning);
                Details::new()
            }
            None => Details::new(),
        }
    }

    pub fn warn_of_leftovers<'r>(
        &self,
        abandoned: Vec<&Reference>,
        superseded: impl Iterator<Item = &'r Reference>,
    ) {
        let abandoned = abandoned.into_iter().map(composed::left_behind);
        for warning in abandoned.chain(superseded.map(composed::superseded)) {
            self.ctx.warn(COMPOSE, warning);
        }
    }

    /// Deletes `garbage`, if the XR is unchanged and its revision is `still_chosen`. What is refused
    /// goes into the report, and is returned.
    pub async fn collect(
        &self,
        subject: &Subject,
        garbage: impl IntoIterator<Item = &Value>,
        still_chosen: impl Future<Output = Result<(), Failure>>,
        reason: impl Fn(&Value) -> Reason,
        report: &mut Report,
    ) -> Result<Vec<Reference>, Failure> {
        let garbage = Vec::from_iter(garbage);
        if !garbage.is_empty() {
            subject.confirm(self.ctx).await.during(COMPOSE)?;
            still_chosen.await?;
        }
        // One that is refused may be waiting for a later one, such as its Usage.
        let (mut left, mut refusals) = (Vec::new(), Vec::new());
        for resource in garbage.into_iter().filter(|it| !it.is_deleting()) {
            let reference = Reference::to(resource);
            match self.delete(resource).await.map_err(Stop::from) {
                Ok(()) => {
                    let trail = &self.context.trail;
                    trail.record(self.ctx, subject.object(), &[reference], &reason(resource));
                }
                Err(Stop::Conflict) => return Err(Failure::Conflict),
                Err(Stop::ResourceError(setback)) => {
                    left.push(reference);
                    refusals.push(setback.message);
                }
            }
        }
        if !refusals.is_empty() {
            report.add(Severity::Unreached, refusals.join(". "));
        }
        Ok(left)
    }

    async fn delete(&self, resource: &Value) -> Result<(), Error> {
        let (caches, writer) = (&self.context.caches, self.ctx.writer());
        let cache = caches
            .composed(resource.api_version(), resource.kind())
            .await?;
        let disowned = match disowned(resource) {
            Some(edited) => Some(writer.replace(&cache, resource.clone(), &edited).await?),
            None => None,
        };
        let latest = disowned.as_ref().unwrap_or(resource);
        writer.delete(&cache, latest, Propagation::Foreground).await
    }
}
