//! Deletions that a Usage refused, which it may have to carry out later.
//!
//! Any replica can refuse a deletion, but only the leader may write to users' objects. So the
//! replica leaves a record in Crossplane's own namespace, where users cannot forge one, and the
//! leader turns that into the annotation that upstream uses. Whoever may edit an object can write
//! that annotation too, so a record that is to be replayed stays as the proof.

use crossplane_api::names::{annotations, labels};
use crossplane_object::{OWNERS, Unstructured};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::parsed::Usage;

/// What was to become of the objects that the protected one owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Policy {
    /// Dependents are deleted after their owner.
    Background,
    /// Dependents are deleted before their owner.
    Foreground,
    /// Dependents stay.
    Orphan,
}

impl Policy {
    /// The policy that these `DeleteOptions` ask for.
    pub fn requested(options: &Value) -> Self {
        match Self::deserialize(&options["propagationPolicy"]) {
            Ok(policy) => policy,
            Err(_) if options["orphanDependents"] == true => Self::Orphan,
            Err(_) => Self::Background,
        }
    }

    /// The policy of the last refused deletion of this very object, as its annotations tell.
    pub fn noted_on(object: &Value) -> Option<Self> {
        let noted_for = object.annotation(annotations::DELETION_ATTEMPT_OF);
        let policy = object.at(&["metadata", "annotations", annotations::DELETION_ATTEMPT]);
        // Upstream notes no UID.
        let is_own = noted_for.is_none_or(|uid| uid == object.uid());
        Self::deserialize(policy).ok().filter(|_| is_own)
    }
}

/// What a record is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// The attempt is to be noted on the object, and no more.
    #[default]
    Refused,
    /// The attempt is to be noted, and then replayed.
    Requested,
    /// The attempt has been noted, and is to be replayed unless somebody removes the note.
    Pending,
}

/// One refused deletion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub api_version: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    pub uid: String,
    /// The request's propagation policy.
    pub policy: Policy,
    #[serde(default)]
    pub state: State,
}

impl Attempt {
    /// The attempt to delete `object` with these `DeleteOptions`, unless there is nothing new to
    /// record. `replays` says whether any Usage that refused it has `replayDeletion`.
    ///
    /// Controllers, such as an XR's and the garbage collector, send preconditions. They try again
    /// for as long as they want the object gone, so a replay could only be stale.
    pub fn new(object: &Value, options: &Value, replays: bool) -> Option<Self> {
        let policy = Policy::requested(options);
        let is_conditional = ["uid", "resourceVersion"]
            .iter()
            .any(|field| options.text(&["preconditions", field]).is_some());
        let state = if replays && !is_conditional {
            State::Requested
        } else {
            State::Refused
        };
        (state == State::Requested || Policy::noted_on(object) != Some(policy)).then(|| Self {
            state,
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: object.namespace().map(str::to_owned),
            name: object.name().to_owned(),
            uid: object.uid().to_owned(),
            policy,
        })
    }

    /// The ConfigMap that records the attempt. A repeat has the same name, so records cannot pile up.
    pub fn record(&self, own_namespace: &str) -> Value {
        let (uid, policy, state) = (&self.uid, self.policy, self.state);
        let name = format!("deletion-attempt-{uid}-{policy:?}-{state:?}").to_lowercase();
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"namespace": own_namespace, "name": name, "labels": {labels::DELETION_ATTEMPT_OF: self.uid}},
            "data": self,
        })
    }

    /// Reads a record. A ConfigMap in any other namespace is none.
    pub fn in_record(record: &Value, own_namespace: &str) -> Option<Self> {
        let attempt = Self::deserialize(&record["data"]).ok();
        attempt.filter(|_| record.namespace() == Some(own_namespace))
    }

    /// `object` with this attempt noted, if it is the one that was to be deleted.
    pub fn note_on(&self, object: &Value) -> Value {
        let mut object = object.clone();
        if object.uid() == self.uid {
            for (key, value) in [
                (annotations::DELETION_ATTEMPT, json!(self.policy)),
                (annotations::DELETION_ATTEMPT_OF, json!(self.uid)),
            ] {
                object.put(&["metadata", "annotations", key], value);
            }
        }
        object
    }
}

/// Of the attempts to delete `object`, oldest first, the position of the one that awaits a replay.
pub fn awaiting_replay(object: &Value, attempts: &[Attempt]) -> Option<usize> {
    let last = |state| {
        let mut all = attempts.iter();
        all.rposition(|it| it.state == state && it.uid == object.uid())
    };
    let is_noted = Policy::noted_on(object).is_some();
    last(State::Requested).or_else(|| last(State::Pending).filter(|_| is_noted))
}

/// What the last Usage of an object does about a refused deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replay {
    /// Nothing: none was refused, or the Usage does not replay.
    Never,
    /// The Usage deletes the object.
    Now(Policy),
    /// Nothing shows that the deletion is still wanted. The object is deleted only if all of
    /// its owners have gone, as the garbage collector would do after its backoff.
    IfOwnersGone(Policy),
}

impl Usage {
    /// What a deleted Usage does, given the recorded attempts to delete `object`, oldest first.
    pub fn replay(&self, object: &Value, attempts: &[Attempt]) -> Replay {
        if !self.replays_deletion || object.is_deleting() || self.grounds_for(object).is_err() {
            return Replay::Never;
        }
        if let Some(attempt) = awaiting_replay(object, attempts).and_then(|at| attempts.get(at)) {
            return Replay::Now(attempt.policy);
        }
        let mut refused = attempts.iter().filter(|it| it.state == State::Refused);
        let recorded = refused.next_back().map(|attempt| attempt.policy);
        // Upstream keeps no record. Its note is believed for the platform's own Usages, unless the
        // object has an owner, whose attempt it may have been.
        let is_upstreams = self.namespace.is_none()
            && object
                .annotation(annotations::DELETION_ATTEMPT_OF)
                .is_none()
            && object.items(OWNERS).is_empty();
        match (recorded, Policy::noted_on(object)) {
            (_, Some(policy)) if is_upstreams => Replay::Now(policy),
            (Some(policy), _) | (None, Some(policy)) => Replay::IfOwnersGone(policy),
            (None, None) => Replay::Never,
        }
    }
}
