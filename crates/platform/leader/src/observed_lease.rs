//! Decides when a Lease may be taken, from what was seen of it and when.
//!
//! The timestamps in a Lease come from another machine's clock. They count only as a sign of change.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use tokio::time::Instant;

/// The Lease as it was last seen, and when it runs out if it stays that way.
#[derive(Clone, Debug)]
pub(crate) struct ObservedLease {
    lease: Option<Lease>,
    /// How long whoever holds the Lease, or held it before it vanished, may count on it.
    duration: Duration,
    /// When this process first saw the Lease in this state.
    since: Instant,
}

/// Who is looking at the Lease.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Viewer<'a> {
    pub identity: &'a str,
    /// Whether the viewer's term is live.
    pub leading: bool,
    /// A process that is proven dead.
    pub predecessor: Option<&'a str>,
}

/// What to do about the Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Move {
    /// Create, take or renew the Lease.
    Claim,
    /// Release the Lease on behalf of the dead predecessor.
    Release,
    /// Leave the Lease alone until this instant, or until it changes.
    Wait(Instant),
}

impl ObservedLease {
    /// Records that `lease` was received at `now`. `usual` stands in for a duration that cannot be read.
    pub fn new(
        previous: Option<&Self>,
        lease: Option<Lease>,
        usual: Duration,
        now: Instant,
    ) -> Self {
        if let Some(previous) = previous
            && record(previous.lease.as_ref()) == record(lease.as_ref())
        {
            return Self { lease, ..*previous };
        }
        let duration = match (&lease, previous) {
            (Some(lease), _) => stored_duration(lease).unwrap_or(usual),
            // The Lease may have been renewed or taken just before it vanished, so the wait starts
            // afresh.
            (None, Some(previous)) => previous.duration.max(usual),
            // As far as this process can know, there has never been a leader.
            (None, None) => Duration::ZERO,
        };
        Self {
            lease,
            duration,
            since: now,
        }
    }

    pub fn lease(&self) -> Option<&Lease> {
        self.lease.as_ref()
    }

    pub fn holder(&self) -> Option<&str> {
        self.lease.as_ref().and_then(holder)
    }

    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Whether the Lease shows that a term of `identity` must end. A vanished Lease does not, since
    /// standbys wait it out.
    pub fn deposes(&self, identity: &str) -> bool {
        self.lease.is_some() && self.holder() != Some(identity)
    }

    pub fn decide(&self, viewer: Viewer<'_>, now: Instant) -> Move {
        let expiry = self.since + self.duration;
        match (&self.lease, self.holder()) {
            (Some(_), None) => Move::Claim,
            (None, _) if viewer.leading => Move::Claim,
            (_, Some(holder)) if holder == viewer.identity => Move::Claim,
            _ if now >= expiry => Move::Claim,
            (_, Some(holder)) if Some(holder) == viewer.predecessor => Move::Release,
            _ => Move::Wait(expiry),
        }
    }
}

/// The identity of the holder, unless the Lease is free.
pub(crate) fn holder(lease: &Lease) -> Option<&str> {
    lease
        .spec
        .as_ref()?
        .holder_identity
        .as_deref()
        .filter(|holder| !holder.is_empty())
}

/// The part of a Lease whose change is a sign of life. A tool that keeps relabelling it gives none.
fn record(lease: Option<&Lease>) -> Option<(Option<&String>, Option<&LeaseSpec>)> {
    lease.map(|lease| (lease.metadata.uid.as_ref(), lease.spec.as_ref()))
}

fn stored_duration(lease: &Lease) -> Option<Duration> {
    let seconds = u64::try_from(lease.spec.as_ref()?.lease_duration_seconds?).ok()?;
    (seconds > 0).then(|| Duration::from_secs(seconds))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const USUAL: Duration = Duration::from_secs(5);
    const STANDBY: Viewer = Viewer {
        identity: "me",
        leading: false,
        predecessor: Some("dead"),
    };

    fn held(holder: &str, seconds: i32, renewed_in: u16) -> Value {
        let renewed = format!("{renewed_in}-01-01T00:00:00.000000Z");
        json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": renewed}})
    }

    /// Sees each state of the Lease (`null` if absent) one second after the one before.
    fn see(start: Instant, states: &[Value]) -> ObservedLease {
        let mut last = None;
        for (second, state) in (0..).zip(states) {
            let lease = serde_json::from_value(state.clone()).unwrap();
            last = Some(ObservedLease::new(
                last.as_ref(),
                lease,
                USUAL,
                start + Duration::from_secs(second),
            ));
        }
        last.unwrap()
    }

    #[test]
    fn a_standby_waits_for_the_stored_duration_from_the_last_change_that_it_saw() {
        let other = held("other", 7, 2020);
        let with = |metadata: Value| json!({"metadata": metadata, "spec": other["spec"]});
        for (name, states, expiry) in [
            ("renewed long ago", vec![other.clone()], 7),
            ("renewed in the future", vec![held("other", 7, 2999)], 7),
            ("upstream's duration", vec![held("other", 60, 2020)], 60),
            (
                "the longest duration",
                vec![held("other", i32::MAX, 2020)],
                2_147_483_647,
            ),
            (
                "no duration",
                vec![json!({"spec": {"holderIdentity": "other"}})],
                5,
            ),
            ("a negative duration", vec![held("other", -1, 2020)], 5),
            ("unchanged", vec![other.clone(), other.clone()], 7),
            (
                "renewed by a clock going back",
                vec![other.clone(), held("other", 7, 2019)],
                8,
            ),
            ("shortened", vec![other.clone(), held("other", 2, 2021)], 3),
            (
                "relabelled",
                vec![other.clone(), with(json!({"resourceVersion": "2"}))],
                7,
            ),
            (
                "re-created",
                vec![other.clone(), with(json!({"uid": "2"}))],
                8,
            ),
            ("vanished", vec![other.clone(), Value::Null, Value::Null], 8),
            (
                "vanished once free",
                vec![held("", 1, 2020), Value::Null],
                6,
            ),
            (
                "vanished after our term",
                vec![held("me", 7, 2020), Value::Null],
                8,
            ),
            (
                "vanished under the dead",
                vec![held("dead", 7, 2020), Value::Null],
                8,
            ),
        ] {
            let start = Instant::now();
            let (sighting, expiry) = (see(start, &states), start + Duration::from_secs(expiry));
            assert_eq!(
                sighting.decide(STANDBY, expiry - Duration::from_nanos(1)),
                Move::Wait(expiry),
                "{name}"
            );
            assert_eq!(sighting.decide(STANDBY, expiry), Move::Claim, "{name}");
        }
    }

    #[test]
    fn some_leases_need_no_wait() {
        let leader = Viewer {
            leading: true,
            ..STANDBY
        };
        for (name, states, viewer, want, deposes) in [
            ("never seen", vec![Value::Null], STANDBY, Move::Claim, false),
            (
                "released",
                vec![held("", 60, 2999)],
                STANDBY,
                Move::Claim,
                true,
            ),
            ("no spec", vec![json!({})], STANDBY, Move::Claim, true),
            (
                "ours",
                vec![held("me", 60, 2020)],
                STANDBY,
                Move::Claim,
                false,
            ),
            (
                "vanished in our term",
                vec![held("me", 60, 2020), Value::Null],
                leader,
                Move::Claim,
                false,
            ),
            (
                "the predecessor's",
                vec![held("dead", 60, 2020)],
                STANDBY,
                Move::Release,
                true,
            ),
        ] {
            let start = Instant::now();
            let sighting = see(start, &states);
            assert_eq!(
                sighting.decide(viewer, start + Duration::from_secs(1)),
                want,
                "{name}"
            );
            assert_eq!(sighting.deposes("me"), deposes, "{name}");
        }
    }

    /// However few of a holder's renewals a standby sees, and however late, it waits out the last one seen.
    #[test]
    fn a_standby_never_claims_before_the_renewal_that_it_builds_on_has_run_out() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut sent, mut now, mut sighting) = (Instant::now(), Instant::now(), None);
            for renewal in 1000..1050 {
                sent += Duration::from_millis(rng.u64(..3000));
                let seconds = rng.u8(1..=60);
                let lease: Lease =
                    serde_json::from_value(held("other", seconds.into(), renewal)).unwrap();
                for _ in 0..rng.u8(..4) {
                    now = now.max(sent) + Duration::from_millis(rng.u64(..5000));
                    let seen =
                        ObservedLease::new(sighting.as_ref(), Some(lease.clone()), USUAL, now);
                    let earliest = match seen.decide(STANDBY, now) {
                        Move::Wait(expiry) => expiry,
                        Move::Claim | Move::Release => now,
                    };
                    assert!(
                        earliest >= sent + Duration::from_secs(seconds.into()),
                        "seed {seed}"
                    );
                    sighting = Some(seen);
                }
            }
        }
    }
}
