//! The steps that take away the CRD of a kind that its provider's lists leave out.
//!
//! The controller asks for the [`next_step`], carries it out, adds the result to what it has
//! [`Observed`], and asks again. The CRD itself shows how far the removal has come, so a new leader
//! goes on where the last one stopped. [`seal`](super::seal) says why the CRD is sealed first.

#[cfg(test)]
mod tests;

use std::time::Duration;

use super::seal::{Form, Phase};

/// What one reconcile of a definition knows. An `Option` is `None` until a step has read it.
#[derive(Clone, Copy, Debug)]
pub struct Observed {
    /// The form of the CRD in the cache.
    pub form: Form,
    /// Whether a stub must stay, because the provider cannot start without a CRD.
    pub needs_stub: bool,
    /// Whether the definition's `spec.state` is `Active`.
    pub is_active: bool,
    /// How long a create that was validated before the seal may still be on its way to etcd.
    pub remaining_delay: Option<Duration>,
    /// Whether the Provider in the cache still leaves the kind out.
    pub provider_agrees: Option<bool>,
    pub has_objects: Option<bool>,
    /// Whether the live CRD's schemas refuse new objects, whatever its annotation says.
    pub seal_holds: Option<bool>,
    /// Whether the Provider in the API server still leaves the kind out.
    pub live_provider_agrees: Option<bool>,
    pub is_definition_confirmed: bool,
}

impl Observed {
    /// What is known before the first step.
    pub fn new(
        form: Form,
        needs_stub: bool,
        is_active: bool,
        remaining_delay: Option<Duration>,
    ) -> Self {
        Self {
            form,
            needs_stub,
            is_active,
            remaining_delay,
            provider_agrees: None,
            has_objects: None,
            seal_holds: None,
            live_provider_agrees: None,
            is_definition_confirmed: false,
        }
    }
}

/// What the controller does next. [`Self::Report`] and the steps after it end the reconcile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Set `spec.state` to `Active`, which gives core the right to list the kind.
    Activate,
    ReadProvider,
    /// Find out whether the kind has objects. A cache may say that it has.
    LookForObjects,
    /// Read the CRD's schemas from the API server.
    VerifySeal,
    /// Ask the API server whether the kind has objects.
    CountObjects,
    /// Read the Provider from the API server.
    ConfirmProvider,
    /// Check that the API server has this very version of the definition.
    ConfirmDefinition,
    /// Leave the CRD as it is.
    Report(Phase),
    /// Serve the kind, since its Provider is paused or wants it again.
    Hold,
    /// Serve the kind, since it has objects.
    KeepInUse,
    Seal,
    Wait(Duration),
    /// Serve the kind again, since an object got in just before the seal.
    Unseal,
    /// Create or repair the stub, or put it in the place of the sealed CRD.
    WriteStub,
    Delete,
}

pub fn next_step(observed: &Observed) -> Step {
    match (observed.form, observed.provider_agrees) {
        (Form::Absent | Form::Stub, _) if observed.needs_stub => Step::WriteStub,
        (Form::Absent, _) => Step::Report(Phase::Removed),
        (Form::Foreign, _) => Step::Report(Phase::Foreign),
        (Form::Terminating, _) => Step::Report(Phase::Sealed),
        _ if !observed.is_active => Step::Activate,
        (Form::Open | Form::Sealed, None) => Step::ReadProvider,
        (Form::Open | Form::Sealed, Some(false)) => Step::Hold,
        (Form::Open, Some(true)) => match observed.has_objects {
            None => Step::LookForObjects,
            Some(true) => Step::KeepInUse,
            Some(false) => Step::Seal,
        },
        (Form::Sealed, Some(true)) | (Form::Stub, _) => after_seal(observed),
    }
}

/// The order matters: a count is final only if the seal was old enough, and held, before it.
fn after_seal(observed: &Observed) -> Step {
    if let Some(delay) = observed.remaining_delay {
        return Step::Wait(delay);
    }
    match (
        observed.seal_holds,
        observed.has_objects,
        observed.live_provider_agrees,
    ) {
        (None, ..) => Step::VerifySeal,
        (Some(false), ..) => Step::Seal,
        (_, None, _) => Step::CountObjects,
        (_, Some(true), _) => Step::Unseal,
        (.., None) => Step::ConfirmProvider,
        (.., Some(false)) => Step::Hold,
        _ if !observed.is_definition_confirmed => Step::ConfirmDefinition,
        _ if observed.needs_stub => Step::WriteStub,
        _ => Step::Delete,
    }
}
