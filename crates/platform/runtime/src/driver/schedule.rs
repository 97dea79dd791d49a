//! Which object a controller reconciles next. A plain state machine: the time is an argument.
//!
//! An object is never reconciled twice at once, changes to a waiting object are merged, and a
//! change during a reconcile is always followed by another.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::breaker::{Bucket, CircuitBreaker};
use super::fair_queue::{FairQueue, Tenant};
use super::pause::later;
use crate::metrics::Load;
use crate::{Key, Object};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const FIRST_CONFLICT_BACKOFF: Duration = Duration::from_millis(5);

/// Routine work gets one turn in this many while fresh changes keep coming.
const ROUTINE_SHARE: u32 = 10;

/// A tenant's share of the workers is a quarter, but not fewer than this.
const SMALLEST_SHARE: usize = 16;

/// A reconcile takes one place in its tenant's share for each this many bytes of JSON that it holds
/// as trees, so that a share takes about the same memory whatever the size of the objects.
const BYTES_PER_PLACE: usize = 24 << 10;

/// A tenant may have at least this many reconciles at once, however large they are.
const FEWEST_AT_ONCE: usize = 4;

/// A reconcile that takes longer is taken to wait for something slow, such as a webhook, and stops
/// counting against the share, so that it does not hold up its tenant's other objects.
pub(super) const COUNTED_FOR: Duration = Duration::from_secs(3);

/// The same for a wait that is known not to be for the API server. Were it zero, every worker would
/// start at once, and all would come back to write together.
pub(super) const COUNTED_ASIDE: Duration = Duration::from_millis(250);

/// How soon an object should be reconciled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Priority {
    /// A first look, a resync, a poll, a retry after an error, or a settled object's last look at its own writes.
    Routine,
    /// Something has changed.
    Fresh,
}

/// What a reconcile came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// All is done. Look again after this long, if nothing changes before.
    Done(Duration),
    /// The reconcile worked from outdated objects.
    Conflict,
    Failed,
    /// There is no such object.
    Gone,
}

/// An object's turn.
#[derive(Debug)]
pub(super) struct Turn {
    pub(super) key: Key,
    pub(super) waited: Duration,
    /// Set while the breaker is open.
    pub(super) slowed: Option<Slowed>,
    /// Whether the breaker has opened or closed since the last turn.
    pub(super) breaker_moved: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Slowed {
    /// The change that first had to wait.
    pub(super) by: Option<Arc<Object>>,
}

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Idle,
    Queued(Priority, Instant),
    Running {
        /// How soon the next reconcile is due, if something has changed meanwhile.
        again: Option<Priority>,
    },
}

#[derive(Debug, Default)]
struct Entry {
    phase: Phase,
    /// The tenant of an object that is in no namespace.
    works_for: Tenant,
    timer: Option<(Instant, Priority)>,
    /// The places that its last reconcile took.
    places: Option<usize>,
    failures: u32,
    conflicts: u32,
    bucket: Bucket,
    cause: Option<Arc<Object>>,
    slowed: Option<Slowed>,
}

/// A reconcile under way.
#[derive(Debug)]
struct Run {
    since: Instant,
    tenant: Tenant,
    places: usize,
    /// When the reconcile stops counting against its tenant's share.
    counted_until: Instant,
}

#[derive(Debug)]
pub(super) struct Schedule {
    limits: CircuitBreaker,
    longest_backoff: Duration,
    entries: HashMap<Key, Entry>,
    fresh: FairQueue,
    /// May hold keys that have since moved to `fresh`. They are skipped.
    routine: FairQueue,
    timers: BTreeSet<(Instant, Key)>,
    running: HashMap<Key, Run>,
    /// How many of one tenant's objects may be reconciled at once. More would only queue in the
    /// API server, where the other tenants' requests cannot pass them.
    share: usize,
    /// The places of the last reconcile that was weighed. A new object is taken to need as many.
    usual_places: usize,
    waiting: usize,
    turns: u32,
}

impl Schedule {
    pub(super) fn new(limits: CircuitBreaker, longest_backoff: Duration, workers: usize) -> Self {
        Self {
            limits,
            longest_backoff,
            entries: HashMap::new(),
            fresh: FairQueue::default(),
            routine: FairQueue::default(),
            timers: BTreeSet::new(),
            running: HashMap::new(),
            share: (workers / 4).max(SMALLEST_SHARE),
            usual_places: 1,
            waiting: 0,
            turns: 0,
        }
    }

    /// Something that the object depends on has changed. Returns whether the breaker is open.
    pub(super) fn changed(
        &mut self,
        key: &Key,
        cause: Option<Arc<Object>>,
        priority: Priority,
        now: Instant,
    ) -> bool {
        let entry = self.entries.entry(key.clone()).or_default();
        entry.cause = cause.or(entry.cause.take());
        if let Phase::Running { again } = &mut entry.phase {
            *again = Some(priority).max(*again);
            return entry.slowed.is_some();
        }
        let delay = entry.bucket.delay(&self.limits, now);
        match delay {
            Some(turn) => self.wake_by(key, turn, priority),
            None => self.enqueue(key, priority, now),
        }
        delay.is_some()
    }

    /// Has a cluster-scoped object queue with those of a namespace from now on.
    pub(super) fn assign(&mut self, key: &Key, namespace: &str) {
        self.entries.entry(key.clone()).or_default().works_for = Some(namespace.into());
    }

    /// Lets the object's next change through at once.
    pub(super) fn reset_breaker(&mut self, key: &Key) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.bucket = Bucket::default();
        }
    }

    pub(super) fn enqueue(&mut self, key: &Key, priority: Priority, now: Instant) {
        let entry = self.entries.entry(key.clone()).or_default();
        entry.phase = match entry.phase {
            Phase::Idle => {
                self.waiting += 1;
                Phase::Queued(priority, now)
            }
            Phase::Queued(Priority::Routine, since) if priority == Priority::Fresh => {
                Phase::Queued(priority, since)
            }
            Phase::Queued(..) | Phase::Running { .. } => return,
        };
        let tenant = (key.namespace().map(Into::into)).or_else(|| entry.works_for.clone());
        match priority {
            Priority::Fresh => self.fresh.push(tenant, key.clone()),
            Priority::Routine => self.routine.push(tenant, key.clone()),
        }
    }

    /// Starts the next reconcile, if any is due.
    pub(super) fn next(&mut self, now: Instant) -> Option<Turn> {
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= now).cloned() {
            let priority = self.clear_timer(&key).unwrap_or(Priority::Routine);
            self.enqueue(&key, priority, now);
        }
        let turns = (self.turns + 1) % ROUTINE_SHARE;
        let order = match turns {
            0 => [Priority::Routine, Priority::Fresh],
            _ => [Priority::Fresh, Priority::Routine],
        };
        let (tenant, key, since) = order
            .into_iter()
            .find_map(|priority| self.pop(priority, now))?;

        self.turns = turns;
        self.clear_timer(&key);
        self.waiting -= 1;
        let entry = self.entries.get_mut(&key)?;
        self.running.insert(
            key.clone(),
            Run {
                since: now,
                tenant,
                places: entry.places.unwrap_or(self.usual_places),
                counted_until: now + COUNTED_FOR,
            },
        );
        entry.phase = Phase::Running { again: None };
        let (before, cause) = (entry.slowed.take(), entry.cause.take());
        let breaker_moved = before.is_some() != entry.bucket.open_until(now).is_some();
        entry.slowed = entry.bucket.open_until(now).map(|_| Slowed {
            by: before.and_then(|slowed| slowed.by).or(cause),
        });
        Some(Turn {
            key,
            waited: now - since,
            slowed: entry.slowed.clone(),
            breaker_moved,
        })
    }

    /// Has a reconcile count against its tenant's share for this much longer. Returns whether that
    /// brings [`Self::next_room`] forward.
    pub(super) fn count_for(&mut self, key: &Key, time: Duration, now: Instant) -> bool {
        let is_sooner = self.next_room(now).is_some_and(|room| now + time < room);
        if let Some(run) = self.running.get_mut(key) {
            run.counted_until = now + time;
        }
        is_sooner
    }

    /// Notes how many bytes of JSON an object's reconcile has held. One that has read nothing tells nothing.
    pub(super) fn weigh(&mut self, key: &Key, bytes: usize) {
        if let Some(entry) = self.entries.get_mut(key).filter(|_| bytes > 0) {
            self.usual_places =
                (bytes.div_ceil(BYTES_PER_PLACE)).clamp(1, self.share / FEWEST_AT_ONCE);
            entry.places = Some(self.usual_places);
        }
    }

    /// Ends a reconcile.
    pub(super) fn finish(&mut self, key: &Key, verdict: Verdict, wrote: bool, now: Instant) {
        self.running.remove(key);
        let Some(entry) = self.entries.get_mut(key) else {
            return;
        };
        let phase = std::mem::take(&mut entry.phase);
        if wrote {
            entry.bucket.charge(&self.limits, now);
        }
        // One more reconcile when the breaker closes lets the object say so.
        let closes = entry
            .slowed
            .is_some()
            .then(|| entry.bucket.open_until(now).unwrap_or(now));

        let backoff = |first: Duration, times: &mut u32| {
            let pause = first
                .saturating_mul(2_u32.saturating_pow(*times))
                .min(self.longest_backoff);
            *times = times.saturating_add(1);
            pause
        };
        let retry = match verdict {
            Verdict::Done(again) => {
                (entry.failures, entry.conflicts) = (0, 0);
                Some((again, Priority::Routine))
            }
            Verdict::Conflict => Some((
                backoff(FIRST_CONFLICT_BACKOFF, &mut entry.conflicts),
                Priority::Fresh,
            )),
            Verdict::Failed => Some((
                backoff(FIRST_BACKOFF, &mut entry.failures),
                Priority::Routine,
            )),
            Verdict::Gone => None,
        };
        if let Some((pause, priority)) = retry {
            self.wake_by(key, later(now, pause), priority);
            if let Some(closes) = closes {
                self.wake_by(key, closes, Priority::Routine);
            }
        } else {
            self.entries.remove(key);
        }
        if let Phase::Running {
            again: Some(priority),
        } = phase
        {
            self.changed(key, None, priority, now);
        }
    }

    /// When the earliest timer is due.
    pub(super) fn next_due(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    /// When a share next gains room without a reconcile having ended, if any object waits for that.
    pub(super) fn next_room(&self, now: Instant) -> Option<Instant> {
        let ends = self.running.values().map(|run| run.counted_until);
        (ends.filter(|end| *end > now).min()).filter(|_| self.waiting > 0)
    }

    pub(super) fn load(&self, now: Instant) -> Load {
        let ages = self.running.values().map(|run| now - run.since);
        Load {
            waiting: self.waiting,
            running: self.running.len(),
            summed_age: ages.clone().sum(),
            oldest: ages.max().unwrap_or_default(),
        }
    }

    fn pop(&mut self, wanted: Priority, now: Instant) -> Option<(Tenant, Key, Instant)> {
        let queue = match wanted {
            Priority::Fresh => &mut self.fresh,
            Priority::Routine => &mut self.routine,
        };
        let has_room = |tenant: &Tenant| {
            let counts = |run: &&Run| now < run.counted_until && run.tenant == *tenant;
            self.running
                .values()
                .filter(counts)
                .map(|run| run.places)
                .sum::<usize>()
                < self.share
        };
        std::iter::from_fn(|| queue.pop(has_room)).find_map(|(tenant, key)| {
            match self.entries.get(&key)?.phase {
                Phase::Queued(priority, since) if priority == wanted => Some((tenant, key, since)),
                _ => None,
            }
        })
    }

    /// Sets the object's one timer, unless it is set for earlier.
    fn wake_by(&mut self, key: &Key, due: Instant, priority: Priority) {
        let timer = self.entries.get(key).and_then(|entry| entry.timer);
        if timer.is_some_and(|(set, held)| set < due || (set == due && held >= priority)) {
            return;
        }
        self.clear_timer(key);
        self.entries.entry(key.clone()).or_default().timer = Some((due, priority));
        self.timers.insert((due, key.clone()));
    }

    fn clear_timer(&mut self, key: &Key) -> Option<Priority> {
        let (due, priority) = self.entries.get_mut(key)?.timer.take()?;
        self.timers.remove(&(due, key.clone()));
        Some(priority)
    }
}

#[cfg(test)]
mod tests;
