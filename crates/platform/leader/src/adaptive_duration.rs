//! Decides how long a Lease to write, from how slow the API server has lately been.
//!
//! Everything follows from the *window*: how long after sending a renewal the leader may write. The
//! Lease lasts for the window plus the margin. A request gets a quarter of the window, so that a
//! renewal can go unanswered and the read and write that make up for it still fit.

use std::time::Duration;

use tokio::time::Instant;

use crate::Timings;

/// The window holds this many requests that each take as long as is allowed.
const REQUESTS_PER_WINDOW: u32 = 4;

/// A request is allowed this many times as long as the slowest recent one took.
const HEADROOM: u32 = 2;

/// A widened window is halved each time this passes with nothing to justify it.
const HALF_LIFE: Duration = Duration::from_secs(15);

/// The widest window that has lately been called for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AdaptiveDuration {
    timings: Timings,
    needed: Duration,
    since: Instant,
}

/// What to put in a claim or renewal, and what its acknowledgement grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bid {
    /// The duration to store, in whole seconds.
    pub duration: Duration,
    /// The term's deadline, once the write is acknowledged.
    pub deadline: Instant,
}

impl AdaptiveDuration {
    pub fn new(timings: Timings, now: Instant) -> Self {
        Self {
            timings,
            needed: Duration::ZERO,
            since: now,
        }
    }

    /// How long to wait for the answer to a Lease request.
    pub fn request_timeout(&self, now: Instant) -> Duration {
        self.window(now) / REQUESTS_PER_WINDOW
    }

    /// Notes that a Lease request was answered, or given up, after `latency`.
    pub fn note_request(&mut self, latency: Duration, now: Instant) {
        self.widen(latency.saturating_mul(HEADROOM * REQUESTS_PER_WINDOW), now);
    }

    /// Notes that one of the term's writes took `latency`. A write gets no more than the window, so
    /// without this one that a slow admission webhook holds up could never succeed.
    pub fn note_write(&mut self, latency: Duration, now: Instant) {
        self.widen(latency.saturating_mul(HEADROOM), now);
    }

    /// Notes that a term was lost, which shows that the window was too narrow, whatever the cause.
    pub fn note_lost_term(&mut self, now: Instant) {
        self.widen(self.window(now) * 2, now);
    }

    /// The bid for a write sent at `now`, by a candidate whose latest term has or had the deadline `granted`.
    ///
    /// The duration covers the old deadline as well as the new. So a Lease shrinks no faster than time
    /// passes, and it is harmless for a write to be stored without being acknowledged: no deadline, nor
    /// any `timeout` that was worked out from one, ever has to be taken back.
    pub fn bid(&self, granted: Option<Instant>, now: Instant) -> Bid {
        let deadline = granted.unwrap_or(now).max(now + self.window(now));
        let exact = deadline.duration_since(now) + self.timings.margin();
        let duration = Duration::from_secs(exact.as_secs() + u64::from(exact.subsec_nanos() > 0));
        Bid { duration, deadline }
    }

    fn window(&self, now: Instant) -> Duration {
        self.still_needed(now).max(
            self.timings
                .lease_duration()
                .saturating_sub(self.timings.margin()),
        )
    }

    fn still_needed(&self, now: Instant) -> Duration {
        let halvings = now.duration_since(self.since).as_secs() / HALF_LIFE.as_secs();
        self.needed / (1 << halvings.min(31))
    }

    fn widen(&mut self, needed: Duration, now: Instant) {
        let needed = needed.min(
            self.timings
                .max_lease_duration()
                .saturating_sub(self.timings.margin()),
        );
        if needed >= self.still_needed(now) {
            (self.needed, self.since) = (needed, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn fresh() -> (AdaptiveDuration, Instant) {
        let now = Instant::now();
        (AdaptiveDuration::new(Timings::default(), now), now)
    }

    #[test]
    fn slow_requests_lengthen_the_lease_up_to_the_maximum() {
        for (latency, seconds, request_timeout) in [
            (0, 5, 1000),
            (500, 5, 1000),
            (600, 6, 1200),
            (1000, 9, 2000),
            (4000, 33, 8000),
            (8000, 60, 14_750),
            (u64::MAX, 60, 14_750),
        ] {
            let (mut adaptive, now) = fresh();
            adaptive.note_request(ms(latency), now);
            let got = (
                adaptive.bid(None, now).duration.as_secs(),
                adaptive.request_timeout(now),
            );
            assert_eq!(got, (seconds, ms(request_timeout)), "latency {latency} ms");
        }
    }

    #[test]
    fn only_writes_that_use_half_of_their_time_lengthen_the_lease() {
        for (latency, seconds) in [(2000, 5), (3000, 7), (4000, 9)] {
            let (mut adaptive, now) = fresh();
            adaptive.note_write(ms(latency), now);
            assert_eq!(
                adaptive.bid(None, now).duration.as_secs(),
                seconds,
                "latency {latency} ms"
            );
        }
    }

    #[test]
    fn each_lost_term_doubles_the_window() {
        let (mut adaptive, now) = fresh();
        for seconds in [9, 17, 33, 60, 60] {
            adaptive.note_lost_term(now);
            assert_eq!(adaptive.bid(None, now).duration.as_secs(), seconds);
        }
    }

    #[test]
    fn a_lengthened_lease_comes_back_while_requests_are_quick() {
        let (mut adaptive, start) = fresh();
        adaptive.note_request(ms(4000), start);
        for (after, seconds) in [(14, 33), (15, 17), (30, 9), (45, 5), (1_000_000, 5)] {
            let now = start + Duration::from_secs(after);
            adaptive.note_request(ms(3), now);
            assert_eq!(
                adaptive.bid(None, now).duration.as_secs(),
                seconds,
                "after {after} s"
            );
        }
    }

    #[test]
    fn a_lease_shrinks_as_time_passes_even_with_renewals_less_than_a_second_apart() {
        let (adaptive, start) = fresh();
        let mut granted = start + ms(32_000);
        for tick in 0..300 {
            let bid = adaptive.bid(Some(granted), start + ms(tick * 100));
            assert_eq!(bid.duration.as_secs(), (33 - tick / 10).max(5));
            granted = bid.deadline;
        }
    }

    /// Whichever of its writes a standby is timing, it cannot take over within the margin of any deadline.
    #[test]
    fn every_duration_sent_outlasts_every_deadline_granted() {
        for seed in 0..300 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let lease = rng.u64(1..20) * 1000;
            let (max, margin) = (lease + rng.u64(0..60) * 1000, rng.u64(10..lease / 2));
            let timings =
                Timings::new(ms(lease), ms(max), ms(rng.u64(10..lease / 4)), ms(margin)).unwrap();
            let mut now = Instant::now();
            let (mut adaptive, mut granted) = (AdaptiveDuration::new(timings, now), None);
            for _ in 0..200 {
                let scale = [10, 1000, 20_000][rng.usize(..3)];
                now += ms(rng.u64(..scale));
                match rng.u8(..12) {
                    0 => adaptive.note_lost_term(now),
                    1 => adaptive.note_write(ms(rng.u64(..scale)), now),
                    2 => adaptive.note_request(ms(rng.u64(..scale)), now),
                    _ => {}
                }
                let bid = adaptive.bid(granted, now);
                assert!(
                    granted <= Some(bid.deadline),
                    "seed {seed}: a deadline was taken back"
                );
                assert!(
                    bid.deadline + ms(margin) <= now + bid.duration,
                    "seed {seed}: {bid:?}"
                );
                assert!(
                    (ms(lease)..=ms(max)).contains(&bid.duration),
                    "seed {seed}: {bid:?}"
                );
                assert_eq!(bid.duration.subsec_nanos(), 0, "seed {seed}");
                if rng.bool() {
                    granted = Some(bid.deadline);
                }
            }
        }
    }
}
