//! The engine's calls of functions in a cluster.

use crossplane_composition::pipeline::Run;
use crossplane_engine::{Call, Functions, StoreError, reasons};
use futures::future::BoxFuture;

use super::errors::ForEngine;
use super::reader::LiveStore;
use crate::functions::{BUDGET, compose, failure};

impl Functions for LiveStore<'_> {
    fn run<'a>(
        &'a self,
        call: Call<'a>,
        run: &'a mut Run,
    ) -> BoxFuture<'a, Result<(), StoreError>> {
        Box::pin(async move {
            let cluster = (&self.context.functions, &self.context.caches);
            let steps = compose(cluster, Some(self.ctx), BUDGET, call, run);
            let outcome = self.ctx.aside(Box::pin(steps)).await;
            outcome
                .map_err(|stopped| failure(reasons::COMPOSE, &stopped))
                .for_engine()
        })
    }
}
