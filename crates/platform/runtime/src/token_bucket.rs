//! A token bucket that stores one instant and reads no clock: the time is an argument.

use std::time::Duration;

use tokio::time::Instant;

/// The size of a bucket and how fast it refills.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rate {
    /// How many tokens a full bucket holds.
    pub(crate) burst: u32,
    /// How long one token takes to come back.
    pub(crate) period: Duration,
}

/// A bucket that starts full.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TokenBucket {
    full_at: Option<Instant>,
}

impl TokenBucket {
    /// Takes a token, if there is one.
    pub(crate) fn try_take(&mut self, rate: Rate, now: Instant) -> bool {
        let refill = self.time_to_refill(now) + rate.period;
        let has_token = refill <= rate.period * rate.burst;
        if has_token {
            self.full_at = Some(now + refill);
        }
        has_token
    }

    /// Takes a token even if there is none. The bucket is then overdrawn, for `longest` at most.
    pub(crate) fn overdraw(&mut self, rate: Rate, longest: Duration, now: Instant) {
        let refill = self.time_to_refill(now) + rate.period;
        self.full_at = Some(now + refill.min(rate.period * rate.burst + longest));
    }

    pub(crate) fn is_overdrawn(&self, rate: Rate, now: Instant) -> bool {
        self.time_to_refill(now) > rate.period * rate.burst
    }

    pub(crate) fn is_full(&self, now: Instant) -> bool {
        self.time_to_refill(now).is_zero()
    }

    fn time_to_refill(&self, now: Instant) -> Duration {
        let full_at = self.full_at.unwrap_or(now);
        full_at.saturating_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const RATE: Rate = Rate {
        burst: 3,
        period: SECOND,
    };

    #[test]
    fn tokens_come_back_one_a_period_and_never_exceed_the_burst() {
        let (mut bucket, start) = (TokenBucket::default(), Instant::now());
        for (second, was_full, tokens) in
            [(0, true, 3), (0, false, 0), (2, false, 2), (60, true, 3)]
        {
            let now = start + SECOND * second;
            assert_eq!(bucket.is_full(now), was_full, "at {second}");
            let taken = (0..10).filter(|_| bucket.try_take(RATE, now)).count();
            assert_eq!(taken, tokens, "at {second}");
            assert!(!bucket.is_overdrawn(RATE, now), "at {second}");
        }
    }

    #[test]
    fn an_overdraft_begins_after_the_burst_and_is_bounded() {
        for (taken, second, is_overdrawn) in [
            (3, 0, false),
            (4, 0, true),
            (4, 1, false),
            (99, 4, true),
            (99, 5, false),
        ] {
            let (mut bucket, start) = (TokenBucket::default(), Instant::now());
            for _ in 0..taken {
                bucket.overdraw(RATE, SECOND * 5, start);
            }
            let found = bucket.is_overdrawn(RATE, start + SECOND * second);
            assert_eq!(found, is_overdrawn, "{taken} taken, at {second}");
        }
    }
}
