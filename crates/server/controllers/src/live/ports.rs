//! Putting the engine together for one reconcile.

use crossplane_engine::{Engine, LeaderState, Options, StatusSchema};
use crossplane_object::Unstructured;
use crossplane_runtime::{Key, ReconcileContext};
use serde_json::Value;

use super::observer::Recorder;
use super::reader::LiveStore;
use crate::context::Context;

/// What an [`Engine`] borrows.
pub struct Ports<'a> {
    store: LiveStore<'a>,
    pub recorder: Recorder<'a>,
}

impl<'a> Ports<'a> {
    /// The ports for an XR or a claim of the XRD with this name.
    pub fn new(
        ctx: &'a ReconcileContext,
        context: &'a Context,
        xrd: &'a Key,
        subject: &Value,
    ) -> Self {
        Self {
            store: LiveStore::new(ctx, context, xrd, subject.is_deleting()),
            recorder: Recorder::new(ctx, context, xrd),
        }
    }

    pub fn engine<'e>(
        &'e self,
        leader_state: &'e LeaderState,
        status_schema: StatusSchema,
    ) -> Engine<'e, LiveStore<'a>> {
        let LiveStore { ctx, context, .. } = self.store;
        Engine {
            store: &self.store,
            functions: &self.store,
            secret_stores: &self.store,
            observer: &self.recorder,
            leader_state,
            overlap: &context.overlap,
            options: Options {
                max_composite_depth: context.settings.max_composite_depth,
                brake_threshold: Some(context.settings.deletion_brake_threshold),
                follows_deletion_policy: context.settings.function_controlled_deletion,
                status_schema,
                slowed_by: ctx.slowed_by(),
                ..Options::default()
            },
        }
    }
}
