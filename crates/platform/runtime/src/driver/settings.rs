//! How controllers are configured.

use std::time::Duration;

use super::breaker::CircuitBreaker;
use crate::{Cache, Kind};

/// What all controllers of a term have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DriverSettings {
    /// How many objects each controller reconciles at once.
    pub workers: usize,
    /// How often an object is reconciled when nothing changes.
    pub sync_interval: Duration,
    /// When an object is slowed down.
    pub circuit_breaker: CircuitBreaker,
    /// Whether to record no events about cluster-scoped objects, which go to namespace `default`.
    pub namespaced_events_only: bool,
}

/// What is particular to one controller.
pub struct Spec {
    /// The controller's name in metrics and logs.
    pub name: String,
    /// The `source.component` of the controller's Events.
    pub event_source: String,
    /// The objects to reconcile.
    pub cache: Cache,
    /// The longest pause after repeated failures.
    pub longest_backoff: Duration,
    /// The label `type` in the metrics of watches, given a kind and whether it is the controller's own.
    pub role_of: fn(&Kind, bool) -> &'static str,
}
