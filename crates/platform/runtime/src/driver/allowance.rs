//! How many Events one object may cause. A plain state machine: the time is an argument.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::Instant;

use super::event::{Class, Event};
use crate::token_bucket::{Rate, TokenBucket};

/// An object that keeps failing repeats itself this often. Events are kept for an hour.
const REPEAT_AFTER: Duration = Duration::from_mins(15);

const fn rate_of(class: Class) -> Rate {
    match class {
        Class::Normal | Class::Warning => Rate {
            burst: 15,
            period: Duration::from_mins(1),
        },
        Class::Deletion => Rate {
            burst: 1000,
            period: Duration::from_secs(1),
        },
    }
}

/// What each object has used, by its UID.
pub(super) struct Allowances {
    objects: HashMap<String, Used>,
    hasher: RandomState,
    swept: Instant,
}

struct Used {
    /// One for each [`Class`].
    buckets: [TokenBucket; 3],
    /// The digests of recent Events, and when each was recorded.
    recent: Vec<(u64, Instant)>,
}

impl Allowances {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            objects: HashMap::new(),
            hasher: RandomState::new(),
            swept: now,
        }
    }

    /// Whether to record this Event about the object with this UID.
    pub(super) fn admit(&mut self, uid: &str, class: Class, event: &Event, now: Instant) -> bool {
        self.sweep(now);
        let used = self.objects.entry(uid.to_owned()).or_insert_with(|| Used {
            buckets: Default::default(),
            recent: Vec::new(),
        });
        used.forget_old(now);
        let digest = self.hasher.hash_one(event);
        if used.recent.iter().any(|(seen, _)| *seen == digest) {
            return false;
        }
        if !used.buckets[class as usize].try_take(rate_of(class), now) {
            return false;
        }
        // A second deletion with the same text is of another object, and so is no repetition.
        if class != Class::Deletion {
            used.recent.push((digest, now));
        }
        true
    }

    fn sweep(&mut self, now: Instant) {
        if now - self.swept > REPEAT_AFTER {
            self.swept = now;
            self.objects.retain(|_, used| {
                used.forget_old(now);
                !used.recent.is_empty() || used.buckets.iter().any(|bucket| !bucket.is_full(now))
            });
        }
    }
}

impl Used {
    fn forget_old(&mut self, now: Instant) {
        self.recent.retain(|(_, when)| now - *when < REPEAT_AFTER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many Events with these numbers as their text are admitted.
    fn admitted(
        all: &mut Allowances,
        (uid, class): (&str, Class),
        texts: impl IntoIterator<Item = u32>,
        now: Instant,
    ) -> usize {
        let events = texts.into_iter().map(|text| Event {
            warning: class == Class::Warning,
            reason: format!("{class:?}"),
            message: text.to_string(),
        });
        events.filter(|it| all.admit(uid, class, it, now)).count()
    }

    #[test]
    fn chatter_is_limited_and_crowds_out_nothing_else() {
        let start = Instant::now();
        let mut all = Allowances::new(start);
        for (about, texts, minutes, expected) in [
            (("a", Class::Normal), 0..500, 0, 15),
            (("a", Class::Warning), 0..500, 0, 15),
            (("a", Class::Deletion), 0..5000, 0, 1000),
            (("b", Class::Normal), 0..1, 0, 1),
            (("a", Class::Normal), 500..1000, 2, 2),
        ] {
            let now = start + Duration::from_mins(minutes);
            let count = admitted(&mut all, about, texts, now);
            assert_eq!(count, expected, "{about:?}");
        }
    }

    #[test]
    fn only_a_deletion_is_repeated_at_once_and_a_quiet_object_is_forgotten() {
        let start = Instant::now();
        let mut all = Allowances::new(start);
        let (warning, deletion) = (("a", Class::Warning), ("b", Class::Deletion));
        assert_eq!(admitted(&mut all, warning, [7; 50], start), 1);
        assert_eq!(admitted(&mut all, deletion, [7; 50], start), 50);
        let later = start + REPEAT_AFTER * 2;
        assert_eq!(admitted(&mut all, warning, [7; 50], later), 1);
        assert_eq!(all.objects.len(), 1);
    }
}
