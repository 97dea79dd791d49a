//! The way to composition functions.

use std::time::Duration;

use crossplane_composition::pipeline::{Run, Step};
use futures::future::BoxFuture;
use serde_json::Value;

use crate::error::StoreError;
use crate::reader::Freshness;

/// One run of an XR's pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub steps: &'a [Step],
    pub composite: &'a Value,
    pub composition: &'a str,
    /// How current the objects must be that the functions require.
    pub freshness: Freshness,
    /// How much of its time this reconcile has spent already.
    pub elapsed: Duration,
}

/// Calls functions, and fetches what they require.
pub trait Functions: Sync {
    /// Calls the steps in turn. After a failure, `run` has what they said until then.
    fn run<'a>(&'a self, call: Call<'a>, run: &'a mut Run)
    -> BoxFuture<'a, Result<(), StoreError>>;
}
