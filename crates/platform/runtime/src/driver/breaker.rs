//! Slows down an object whose reconciles keep writing, as they do in a fight over a field.
//!
//! Only reconciles that write are charged: the others cost the API server nothing. Changes are
//! delayed, never dropped, and the delay starts short, so the end of a burst is seen promptly.

use std::time::Duration;

use tokio::time::Instant;

use super::pause::later;

const FIRST_SPACING: Duration = Duration::from_secs(1);
const LONGEST_SPACING: Duration = Duration::from_secs(30);

/// When an object counts as too busy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CircuitBreaker {
    /// How many reconciles that write may follow each other at full speed.
    pub burst: f64,
    /// How many of those are earned back each second.
    pub refill_rate: f64,
    /// How long the object must stay calm to return to full speed.
    pub cooldown: Duration,
}

impl Default for CircuitBreaker {
    fn default() -> Self {
        Self {
            burst: 100.0,
            refill_rate: 1.0,
            cooldown: Duration::from_mins(5),
        }
    }
}

/// One object's token bucket.
#[derive(Debug, Default)]
pub(super) struct Bucket {
    /// Tokens in use, and when that was so.
    spent: Option<(f64, Instant)>,
    open: Option<Open>,
}

#[derive(Debug)]
struct Open {
    until: Instant,
    next_turn: Instant,
    spacing: Duration,
}

impl Bucket {
    fn spent(&self, limits: &CircuitBreaker, now: Instant) -> f64 {
        self.spent.map_or(0.0, |(spent, at)| {
            (spent - (now - at).as_secs_f64() * limits.refill_rate).max(0.0)
        })
    }

    /// A reconcile wrote something.
    pub(super) fn charge(&mut self, limits: &CircuitBreaker, now: Instant) {
        self.spent = Some(((self.spent(limits, now) + 1.0).min(limits.burst), now));
        if let Some(open) = &mut self.open {
            open.spacing = longest(limits).min(open.spacing * 2);
            open.next_turn = now + open.spacing;
        }
    }

    /// Something changed. Returns the time until which the reconcile must wait, if it must.
    pub(super) fn delay(&mut self, limits: &CircuitBreaker, now: Instant) -> Option<Instant> {
        if self.open_until(now).is_none() && self.spent(limits, now) + 1.0 > limits.burst {
            let spacing = longest(limits).min(FIRST_SPACING);
            self.open = Some(Open {
                until: now,
                next_turn: now + spacing,
                spacing,
            });
        }
        let open = self.open.as_mut().filter(|open| now < open.next_turn)?;
        open.until = later(now, limits.cooldown);
        Some(open.next_turn)
    }

    /// If the object is being slowed down, when that ends should it stay calm.
    pub(super) fn open_until(&mut self, now: Instant) -> Option<Instant> {
        self.open.take_if(|open| open.until <= now);
        self.open.as_ref().map(|open| open.until)
    }
}

/// Below the cooldown, so that waiting for a turn is not mistaken for calm.
fn longest(limits: &CircuitBreaker) -> Duration {
    LONGEST_SPACING.min(limits.cooldown / 2)
}
