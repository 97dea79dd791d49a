//! Arithmetic on the pauses between reconciles.

use std::time::Duration;

use tokio::time::Instant;

/// Pauses come from flags and annotations, and adding a huge one to a time would overflow.
const LONGEST_PAUSE: Duration = Duration::from_hours(24 * 365);

pub(super) fn later(now: Instant, pause: Duration) -> Instant {
    now + pause.min(LONGEST_PAUSE)
}

/// Spreads out objects that were reconciled together.
pub(super) fn jittered(pause: Duration) -> Duration {
    pause
        .min(LONGEST_PAUSE)
        .mul_f64(0.9 + 0.2 * fastrand::f64())
}
