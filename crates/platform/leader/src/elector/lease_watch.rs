//! Wakes the campaign when somebody else changes the Lease.
//!
//! The campaign takes an event only as a hint, and reads the Lease itself. So a watch that is
//! late or silent can slow a hand-over by a poll interval, and can do nothing worse.

use std::pin::pin;

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube_runtime::WatchStreamExt;
use kube_runtime::watcher::{Config, Event, watcher};
use tokio::sync::Notify;

use crate::Candidate;
use crate::observed_lease::holder;

/// Watches for ever.
pub(super) async fn notify_on_change(api: Api<Lease>, candidate: &Candidate, changed: &Notify) {
    // The server closes each watch after this long, and the watcher reopens one that stays silent for longer.
    let seconds = u32::try_from(candidate.timings.lease_duration().as_secs()).unwrap_or(u32::MAX);
    let lifetime = seconds.saturating_mul(4).min(120);
    let config = Config::default()
        .fields(&format!("metadata.name={}", candidate.lease))
        .timeout(lifetime);
    let mut events = pin!(watcher(api, config).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Apply(lease) | Event::InitApply(lease))
                if holder(&lease) == Some(&candidate.identity) => {}
            Ok(Event::Apply(_) | Event::InitApply(_) | Event::Delete(_)) => changed.notify_one(),
            Ok(Event::Init | Event::InitDone) => {}
            Err(error) => tracing::debug!(%error, "Cannot watch the Lease; polling it meanwhile"),
        }
    }
}
