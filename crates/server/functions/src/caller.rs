//! On whose behalf a pipeline runs.

use std::time::Duration;

use crossplane_api::protocol::inspector::step_meta::Context;
use crossplane_api::protocol::inspector::{CompositionMeta, OperationMeta};
use crossplane_object::Unstructured;
use serde_json::Value;

/// The XR or Operation for which a pipeline runs, and how long it can wait.
pub struct Caller {
    pub(crate) subject: Context,
    pub(crate) waits: bool,
    /// How long all steps together may take.
    pub(crate) budget: Duration,
}

impl Caller {
    /// An XR is reconciled again and again, so it does better to fail quickly and say why.
    pub fn composite(xr: &Value, composition: &str, budget: Duration) -> Self {
        let subject = Context::CompositionMeta(CompositionMeta {
            composition_name: composition.to_owned(),
            composite_resource_uid: xr.uid().to_owned(),
            composite_resource_name: xr.name().to_owned(),
            composite_resource_namespace: xr.namespace().unwrap_or_default().to_owned(),
            composite_resource_api_version: xr.api_version().to_owned(),
            composite_resource_kind: xr.kind().to_owned(),
        });
        Self {
            subject,
            waits: false,
            budget,
        }
    }

    /// An Operation has few tries, so it [waits](Self::waiting).
    pub fn operation(operation: &Value, budget: Duration) -> Self {
        let subject = Context::OperationMeta(OperationMeta {
            operation_name: operation.name().to_owned(),
            operation_uid: operation.uid().to_owned(),
        });
        Self {
            subject,
            waits: true,
            budget,
        }
    }

    /// Makes the caller wait for a function that is down or slow, for as long as the budget lasts.
    /// No request is then sent twice, since the first may have had an effect.
    #[must_use]
    pub fn waiting(self) -> Self {
        Self {
            waits: true,
            ..self
        }
    }
}
