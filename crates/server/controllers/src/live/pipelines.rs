//! The engine's calls of functions in a cluster.

use crossplane_api::pkg::capability::COMPOSITION;
use crossplane_composition::pipeline::Run;
use crossplane_engine::{Call, Functions, StoreError, reasons};
use crossplane_functions::Caller;
use futures::future::BoxFuture;

use super::errors::ForEngine;
use super::reader::LiveStore;
use crate::functions::{BUDGET, InCluster, failure};

impl Functions for LiveStore<'_> {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            let functions = &self.context.functions;
            let cluster = InCluster {
                functions,
                caches: &self.context.caches,
                follower: Some(self.ctx),
                freshness: call.freshness,
                capability: COMPOSITION,
            };
            let caller = Caller::composite(
                call.composite,
                call.composition,
                BUDGET.saturating_sub(call.elapsed),
            );
            let steps = functions.client().run(call.steps, run, &caller, &cluster);
            let outcome = self.ctx.aside(Box::pin(steps)).await;
            outcome
                .map_err(|stopped| failure(reasons::COMPOSE, &stopped))
                .for_engine()
        })
    }
}
