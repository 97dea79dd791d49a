//! Reading and deleting composed resources, whether templates or functions describe them.

use crossplane_cluster::{
    Cache, During, Error, Failure, Key, Pass, Propagation, Scope, Subject, describe,
};
use crossplane_composition::composed::{self, Observed, Report, Setback, Severity, disowned};
use crossplane_composition::composite::Reference;
use crossplane_composition::object::Unstructured;
use serde_json::Value;

use super::COMPOSE;
use crate::context::{COMPOSED, Context, tree};
use crate::functions::Reading;

pub const NAMESPACE_OVERRIDDEN: &str = "NamespaceOverridden";

/// One reconcile's work on an XR's resources.
#[derive(Clone, Copy)]
pub struct Composer<'a> {
    pub pass: &'a Pass,
    pub context: &'a Context,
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
    Setback(Setback),
}

impl From<Setback> for Stop {
    fn from(setback: Setback) -> Self {
        Self::Setback(setback)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        if error.is_conflict() || error.is_fenced() {
            return Self::Conflict;
        }
        Self::Setback(Self::setback(&error))
    }
}

impl Stop {
    pub fn setback(error: &Error) -> Setback {
        let is_invalid = matches!(error, Error::BadName { .. }) || error.has_code(422);
        let severity = if is_invalid {
            Severity::Invalid
        } else {
            Severity::Unreached
        };
        Setback {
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
                        object = tree(cache.read_live(&key).await)?;
                    }
                } else {
                    self.pass.warn(COMPOSE, format!("{reference} is of a kind that is no longer served, and is no longer referred to"));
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
        tree(
            match (self.context.settings.realtime_compositions, surely) {
                (true, true) => self.pass.read_surely(cache, key).await,
                (true, false) => self.pass.read(cache, key).await,
                (false, true) => cache.read_surely(key).await,
                (false, false) => cache.read(key).await,
            },
        )
    }

    pub fn warn_of_abandoned(&self, abandoned: Vec<&Reference>) {
        for reference in abandoned {
            self.pass.warn(COMPOSE, composed::left_behind(reference));
        }
    }

    /// Deletes `garbage`, if the XR is unchanged and its revision is `still_chosen`. What is refused
    /// goes into the report, and is returned.
    pub async fn collect(
        &self,
        subject: &Subject,
        garbage: impl IntoIterator<Item = &Value>,
        still_chosen: impl Future<Output = Result<(), Failure>>,
        report: &mut Report,
    ) -> Result<Vec<Reference>, Failure> {
        let garbage = Vec::from_iter(garbage);
        if !garbage.is_empty() {
            subject.confirm(self.pass).await.during(COMPOSE)?;
            still_chosen.await?;
        }
        // One that is refused may be waiting for a later one, such as its Usage.
        let (mut left, mut refusals) = (Vec::new(), Vec::new());
        for resource in garbage {
            match self.delete(resource).await.map_err(Stop::from) {
                Ok(()) => {}
                Err(Stop::Conflict) => return Err(Failure::Conflict),
                Err(Stop::Setback(setback)) => {
                    left.push(Reference::to(resource));
                    refusals.push(setback.message);
                }
            }
        }
        if !refusals.is_empty() {
            refusals.extend(report.unsynced.take().map(|(_, waits)| waits));
            report.unsynced = Some((Severity::Unreached, refusals.join(". ")));
        }
        Ok(left)
    }

    async fn delete(&self, resource: &Value) -> Result<(), Error> {
        if resource.is_deleting() {
            return Ok(());
        }
        let cache = self
            .context
            .caches
            .composed(resource.api_version(), resource.kind())
            .await?;
        let disowned = self
            .pass
            .writer()
            .replace(&cache, resource.clone(), &disowned(resource))
            .await?;
        self.pass
            .writer()
            .delete(&cache, &disowned, Propagation::Foreground)
            .await?;
        self.pass.inform(
            COMPOSE,
            format!(
                "Deleted {}, which the Composition no longer has",
                Reference::to(resource)
            ),
        );
        Ok(())
    }
}
