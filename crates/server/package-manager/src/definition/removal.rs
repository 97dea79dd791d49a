//! Carries out the [steps](crossplane_packages::filter::removal) that take a CRD away.

use std::time::Duration;

use crossplane_api::pkg::apis::ApiFilter;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use crossplane_packages::filter::removal::{Observed, Step, next_step};
use crossplane_packages::filter::seal::{Form, Phase};
use crossplane_packages::filter::{Api, seal};
use crossplane_packages::managed::{STATE, is_active};
use crossplane_reconcile::{delete_and_log, to_json};
use crossplane_runtime::{
    Confirmed, During, Failure, Key, Kind, Next, ReconcileContext, Scope, Subject, View,
};
use serde_json::Value;

use super::crd::{CrdWriter, is_same_version};
use super::seal_clock::SealClock;
use crate::shared::Shared;

const REMOVE: &str = "RemoveAPI";

/// One reconcile of a definition whose kind is left out.
pub struct Removal<'a> {
    pub shared: &'a Shared,
    pub ctx: &'a ReconcileContext,
    pub crds: CrdWriter<'a>,
    pub seal_clock: &'a SealClock,
    pub filter: &'a ApiFilter,
}

/// How far the reconcile has taken the removal.
pub struct Progress {
    pub phase: Phase,
    /// The CRD, unless it has gone, is a stub or is not the provider's.
    pub crd: Option<Value>,
    pub next: Next,
}

impl Progress {
    fn at(phase: Phase, crd: Option<Value>) -> Self {
        Self {
            phase,
            crd,
            next: Next::OnChange,
        }
    }

    fn waiting(crd: Option<Value>, delay: Duration) -> Self {
        Self {
            phase: Phase::Sealed,
            crd,
            next: Next::Punctually(delay),
        }
    }
}

impl Removal<'_> {
    /// Takes every step that is possible now. `spec.state` is `Active` for as long as the kind has
    /// its own CRD.
    pub async fn advance(&self, subject: &mut Subject) -> Result<Progress, Failure> {
        let key = Key::of(subject.object());
        let live = to_json(self.ctx.read(&self.shared.caches.crds, &key).await).during(REMOVE)?;
        let progress = self.take_steps(subject, live).await?;
        if progress.phase.is_over() {
            set_state(self.ctx, subject, "Inactive").await?;
        }
        Ok(progress)
    }

    async fn take_steps(
        &self,
        subject: &mut Subject,
        live: Option<Value>,
    ) -> Result<Progress, Failure> {
        let form = Form::of(subject.object(), live.as_ref());
        // No step looks at an absent CRD.
        let crd = live.as_ref().unwrap_or(&Value::Null);
        let delay = match form {
            Form::Sealed | Form::Stub => self.remaining_delay(crd),
            _ => None,
        };
        let mut observed =
            Observed::new(form, self.filter.stub, is_active(subject.object()), delay);
        let mut confirmed = None;
        loop {
            let mrd = subject.object();
            match next_step(&observed) {
                Step::Activate => {
                    set_state(self.ctx, subject, "Active").await?;
                    observed.is_active = true;
                }
                Step::ReadProvider => {
                    observed.provider_agrees = Some(self.provider_agrees(mrd).await?);
                }
                Step::LookForObjects => {
                    observed.has_objects = Some(self.has_objects(subject, crd).await?);
                }
                Step::VerifySeal => observed.seal_holds = Some(self.seal_holds(crd).await?),
                Step::CountObjects => {
                    observed.has_objects = Some(self.has_objects_live(crd).await?);
                }
                Step::ConfirmProvider => {
                    observed.live_provider_agrees = Some(self.provider_agrees_live(mrd).await?);
                }
                Step::ConfirmDefinition => {
                    confirmed = Some(subject.confirm(self.ctx).await.during(REMOVE)?);
                    observed.is_definition_confirmed = true;
                }
                Step::Report(Phase::Foreign) => return Ok(Progress::at(Phase::Foreign, None)),
                Step::Report(phase) => return Ok(Progress::at(phase, live)),
                Step::Hold => {
                    return Ok(Progress::at(Phase::Held, Some(self.crds.serve(mrd).await?)));
                }
                Step::KeepInUse => return self.keep_in_use(mrd).await,
                Step::Seal => {
                    let sealed = self.crds.seal(mrd, live).await?;
                    let delay = self.remaining_delay(&sealed).ok_or(Failure::Conflict)?;
                    return Ok(Progress::waiting(Some(sealed), delay));
                }
                Step::Wait(delay) => return Ok(Progress::waiting(live, delay)),
                Step::Unseal => {
                    let message = "An object was created as the kind was being sealed, so it stays";
                    self.ctx.warn(REMOVE, message);
                    return self.keep_in_use(mrd).await;
                }
                // Both writes name this version of the CRD, so they fail if a new leader has broken the seal.
                Step::WriteStub => {
                    self.crds.stub(mrd, live).await?;
                    return Ok(Progress::at(Phase::Stubbed, None));
                }
                Step::Delete => {
                    // `next_step` asks for the confirmation before it asks for this step.
                    let confirmed = confirmed.ok_or(Failure::Conflict)?;
                    self.delete(&confirmed, mrd, crd).await?;
                    return Ok(Progress::at(Phase::Sealed, live));
                }
            }
        }
    }

    fn remaining_delay(&self, sealed: &Value) -> Option<Duration> {
        let age = self.seal_clock.age(sealed);
        self.shared.settings.removal_delay.checked_sub(age)
    }

    /// A Provider's status changes with every kind that goes, so only the definitions that the
    /// Provider holds up follow it.
    async fn provider_agrees(&self, mrd: &Value) -> Result<bool, Failure> {
        let providers = self.shared.caches.packages(PackageType::Provider);
        let key = Key::cluster(&self.filter.provider);
        let agrees = |provider| {
            let provider = to_json(provider).during(REMOVE)?;
            Ok(provider.is_none_or(|provider| seal::provider_agrees(&provider, mrd)))
        };
        if agrees(providers.read(&key).await)? {
            return Ok(true);
        }
        agrees(self.ctx.read(providers, &key).await)
    }

    async fn provider_agrees_live(&self, mrd: &Value) -> Result<bool, Failure> {
        let providers = self.shared.caches.packages(PackageType::Provider);
        let key = Key::cluster(&self.filter.provider);
        // The live read brings the cache up to date.
        providers.read_live(&key).await.during(REMOVE)?;
        self.provider_agrees(mrd).await
    }

    /// Most kinds are empty, and are not worth a watch. Those in use change too often for a list each time.
    async fn has_objects(&self, subject: &Subject, crd: &Value) -> Result<bool, Failure> {
        if Phase::reported(&subject.status) == Some(Phase::InUse) {
            let objects = self.shared.caches.core.watch(&kind_of(crd), View::OnDemand);
            self.ctx.follow_all(&objects);
            if !objects.held().is_empty() {
                return Ok(true);
            }
        }
        self.has_objects_live(crd).await
    }

    async fn has_objects_live(&self, crd: &Value) -> Result<bool, Failure> {
        let reader = self.shared.caches.core.reader();
        Ok(reader.count(&kind_of(crd)).await.during(REMOVE)? > 0)
    }

    /// Fails with a conflict unless the API server has this very version of the CRD.
    async fn seal_holds(&self, crd: &Value) -> Result<bool, Failure> {
        let (crds, reader) = (&self.shared.caches.crds, self.shared.caches.core.reader());
        let key = Key::of(crd);
        let whole: Option<Value> = reader.get(crds.kind(), &key).await.during(REMOVE)?;
        let Some(whole) = whole.filter(|whole| is_same_version(whole, crd)) else {
            crds.read_live(&key).await.during(REMOVE)?;
            return Err(Failure::Conflict);
        };
        Ok(seal::holds(&whole))
    }

    async fn keep_in_use(&self, mrd: &Value) -> Result<Progress, Failure> {
        let crd = self.crds.serve(mrd).await?;
        let objects = self
            .shared
            .caches
            .core
            .watch(&kind_of(&crd), View::OnDemand);
        self.ctx.follow_all(&objects);
        // The watch's first list may be empty, which is no change to any object and would wake nobody.
        self.ctx.health(&objects);
        Ok(Progress::at(Phase::InUse, Some(crd)))
    }

    async fn delete(&self, confirmed: &Confirmed, mrd: &Value, crd: &Value) -> Result<(), Failure> {
        self.crds.check_controller(mrd, crd).await?;
        let provider = &self.filter.provider;
        let cause = format!("the lists of Provider {provider} leave it out, and it has no objects");
        let crds = &self.shared.caches.crds;
        let deleted = delete_and_log(self.ctx, confirmed, crds, crd, &cause).await;
        deleted.during(REMOVE)?;
        self.ctx
            .record_deletion(REMOVE, "Deleted its CRD, which had no objects");
        Ok(())
    }
}

async fn set_state(
    ctx: &ReconcileContext,
    subject: &mut Subject,
    state: &str,
) -> Result<(), Failure> {
    let mut edited = subject.object().clone();
    edited.put(STATE, state);
    subject.save(ctx, &edited).await.during(REMOVE)
}

/// The kind in all namespaces, in a version that its CRD serves.
fn kind_of(crd: &Value) -> Kind {
    let api = Api::of(crd);
    let scope = if crd["spec"]["scope"] == "Namespaced" {
        Scope::Namespaced
    } else {
        Scope::Cluster
    };
    Kind::new(
        &api.group,
        api.readable_version(),
        &api.kind,
        &api.plural,
        scope,
    )
}
