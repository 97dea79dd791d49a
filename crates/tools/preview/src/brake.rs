//! The engine's brake, for all trees of one preview.
//!
//! The clock stands still, so a deletion that nobody has asked for waits until every tree has been
//! reconciled. [`Brake::end_waits`] then judges it as the leader would once the wait was over.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use crossplane_composition::brake::Key;
use crossplane_composition::composite::Composite;
use crossplane_composition::intent;
use crossplane_composition::state::State;
use crossplane_engine::{LeaderState, Options, StatusSchema, StoreError};
use crossplane_object::{Reference, Unstructured, group_of};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::Value;

use crate::finding::{Finding, Severity};
use crate::source::Id;
use crate::world::World;

/// The stopped clock has the real time, since a loss in an XR's status counts only for an hour.
static NOW: LazyLock<Timestamp> = LazyLock::new(Timestamp::now);
/// No deletion waits longer than this.
const AFTER_THE_WAIT: SignedDuration = SignedDuration::from_secs(15);

pub struct Brake {
    threshold: usize,
    /// By the group and the name of a kind of XR, as a leader has them.
    kinds: Mutex<HashMap<[String; 2], Arc<LeaderState>>>,
    /// The XRs of which the ledger knows better than the cluster.
    judged: Mutex<HashSet<Id>>,
}

fn key(xr: &Reference) -> Key {
    [xr.namespace.clone(), xr.name.clone()]
}

/// Whether an XR's status has deletions that its user did not ask for.
pub fn awaits_consent(xr: &Value) -> bool {
    !State::of(&xr["status"]).removals.unrequested.is_empty()
}

impl Brake {
    pub fn new(threshold: usize) -> Self {
        Self {
            threshold,
            kinds: Mutex::default(),
            judged: Mutex::default(),
        }
    }

    pub fn engage<'a>(&self, options: Options<'a>) -> Options<'a> {
        Options {
            brake_threshold: Some(self.threshold),
            clock: || *NOW,
            ..options
        }
    }

    pub fn leader_state(&self, xr: &Reference) -> Arc<LeaderState> {
        let kind = [group_of(&xr.api_version), &xr.kind].map(str::to_owned);
        Arc::clone(self.kinds.lock().entry(kind).or_default())
    }

    /// To be called once the engine has made a plan for the XR.
    pub fn note_judged(&self, xr: &Reference) {
        self.judged.lock().insert(xr.id());
    }

    pub fn is_waiting(&self, xr: &Reference) -> bool {
        self.leader_state(xr)
            .ledger
            .lock()
            .waiting(&key(xr))
            .is_some()
    }

    /// Takes an XR whose status does not say what it was last composed from to have been composed as
    /// the cluster has it. Otherwise an edit in the files would not count as its user's.
    pub async fn recall_last_composed(
        &self,
        world: &World<'_>,
        xr: &mut Value,
        schema: StatusSchema,
    ) -> Result<(), StoreError> {
        let (reference, mut state) = (Reference::to(xr), State::of(&xr["status"]));
        if schema.has_state && state.last_composed.is_some() {
            return Ok(());
        }
        let definition = world.catalogue().composite(xr.api_version(), xr.kind());
        let Some((present, definition)) = world.source.get(&reference).await?.zip(definition)
        else {
            return Ok(());
        };
        let xrd = &definition.xrd.spec;
        let composite = Composite::new(Value::clone(&present), xrd.scope);
        let spec = composite.crossplane_spec().unwrap_or_default();
        let revision = spec.composition_revision_ref.unwrap_or_default().name;
        let fingerprint = intent::fingerprint(&composite, present.generation(), &revision, xrd);
        if schema.has_state {
            state.last_composed = Some(fingerprint);
            state.record(&mut xr["status"]);
        } else {
            let leader_state = self.leader_state(&reference);
            leader_state
                .fingerprints
                .lock()
                .entry(key(&reference))
                .or_insert(fingerprint);
        }
        Ok(())
    }

    /// Lets the deletions of the `waiting` XRs go, or holds them. Their next reconciles carry that out.
    pub async fn end_waits(&self, waiting: &[Reference], world: &World<'_>) -> Vec<Finding> {
        let kinds: BTreeMap<_, _> = waiting
            .iter()
            .map(|it| ((&it.api_version, &it.kind), it))
            .collect();
        let mut findings = Vec::new();
        for xr in kinds.into_values() {
            if let Err(unreadable) = self.recall_others(xr, world).await {
                findings.push(Finding {
                    severity: Severity::Warning,
                    location: None,
                    subject: xr.to_string(),
                    message: format!(
                        "the brake may hold its deletions for what others have lost: {unreadable}"
                    ),
                });
            }
        }
        let later = NOW.checked_add(AFTER_THE_WAIT).unwrap_or(*NOW);
        for xr in waiting {
            let (leader_state, key) = (self.leader_state(xr), key(xr));
            let mut ledger = leader_state.ledger.lock();
            if let Some((composition, request)) = ledger.waiting(&key) {
                let composition = composition.to_owned();
                let mut removals = ledger.removals(&key).cloned().unwrap_or_default();
                ledger.judge(
                    (&key, &composition),
                    &mut removals,
                    request,
                    self.threshold,
                    later,
                );
            }
        }
        findings
    }

    /// Counts the XRs of this one's kind that the files do not reach, and that are held or have lost something.
    async fn recall_others(&self, xr: &Reference, world: &World<'_>) -> Result<(), StoreError> {
        let all = world.source.list(&xr.api_version, &xr.kind, None).await?;
        let (leader_state, judged) = (self.leader_state(xr), self.judged.lock());
        for other in all {
            let (reference, removals) =
                (Reference::to(&other), State::of(&other["status"]).removals);
            if removals.is_empty() || judged.contains(&reference.id()) {
                continue;
            }
            let spec = Composite::as_stored(Value::clone(&other)).crossplane_spec();
            if let Some(composition) = spec.unwrap_or_default().composition_ref {
                leader_state
                    .ledger
                    .lock()
                    .recall(key(&reference), &composition.name, removals);
            }
        }
        Ok(())
    }
}
