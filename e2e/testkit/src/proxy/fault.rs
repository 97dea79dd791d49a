//! What can go wrong, and which requests it goes wrong for.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Request;
use crate::eventually;

/// What happens to a request. If several faults match, the one injected last applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The request reaches the API server this much later.
    Delay(Duration),
    /// The request reaches the API server when the fault is lifted, even if its sender has given up.
    Hold,
    /// The API server acts at once, but its answer, or each event of a watch, comes this much later.
    DelayAnswer(Duration),
    /// The API server acts at once, but its answer, or a watch's events, come when the fault is lifted.
    HoldAnswer,
    /// The request is not passed on, and its connection is closed. So is that of an open watch.
    Drop,
    /// The request is neither passed on nor ever answered. An open watch stays open, and says no more.
    Silence,
    /// The request is not passed on, and is answered with this status code. An open watch ends with an error
    /// event of that code: 410 tells the client to list again.
    Refuse(u16),
}

pub(super) struct Rule {
    pub fault: Fault,
    pub lifted: CancellationToken,
    matches: Box<dyn Fn(&Request) -> bool + Send + Sync>,
    limit: usize,
    victims: Mutex<Vec<Request>>,
}

impl Rule {
    fn strikes(&self, request: &Request) -> bool {
        if self.lifted.is_cancelled() || !(self.matches)(request) {
            return false;
        }
        let mut victims = self.victims.lock();
        if victims.iter().any(|victim| victim.is(request)) {
            return true;
        }
        let has_room = victims.len() < self.limit;
        if has_room {
            victims.push(request.clone());
        }
        has_room
    }
}

#[derive(Default)]
pub(super) struct Faults(watch::Sender<Vec<Arc<Rule>>>);

impl Faults {
    pub fn add(
        &self,
        fault: Fault,
        limit: usize,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
    ) -> Injected {
        let rule = Arc::new(Rule {
            fault,
            lifted: CancellationToken::new(),
            matches: Box::new(matches),
            limit,
            victims: Mutex::default(),
        });
        self.0.send_modify(|rules| rules.push(Arc::clone(&rule)));
        Injected(rule)
    }

    /// The rule for `request` among those whose fault is `relevant` to where it is now.
    pub fn find(&self, request: &Request, relevant: fn(Fault) -> bool) -> Option<Arc<Rule>> {
        let rules = self.0.borrow();
        let mut newest_first = rules.iter().rev();
        let found = newest_first.find(|rule| relevant(rule.fault) && rule.strikes(request));
        found.cloned()
    }

    /// Waits until [`Self::find`] finds one.
    pub async fn wait_for(&self, request: &Request, relevant: fn(Fault) -> bool) -> Fault {
        let mut rules = self.0.subscribe();
        loop {
            if let Some(rule) = self.find(request, relevant) {
                return rule.fault;
            }
            // The sender is `self`, so it cannot be gone.
            let _ = rules.changed().await;
        }
    }
}

/// A fault that lasts until this is dropped.
#[must_use = "dropping it lifts the fault"]
pub struct Injected(Arc<Rule>);

impl Injected {
    /// The requests that have suffered it.
    pub fn victims(&self) -> Vec<Request> {
        self.0.victims.lock().clone()
    }

    /// Waits until a request has suffered it, and returns the first.
    pub async fn struck(&self) -> Result<Request> {
        let first = || async {
            self.victims()
                .into_iter()
                .next()
                .context("none has matched")
        };
        eventually(&format!("a request to suffer {:?}", self.0.fault), first).await
    }

    /// Ends the fault, and lets go of whatever it holds.
    pub fn lift(self) {
        drop(self);
    }
}

impl Drop for Injected {
    fn drop(&mut self) {
        self.0.lifted.cancel();
    }
}
