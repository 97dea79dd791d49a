//! Trying again. [`Retryable`] is backon's loop, and each function here is a schedule for it.
//!
//! ```ignore
//! let update = || api.replace(name, &params, &object);
//! update.retry(retry::fixed(3, PAUSE)).when(Error::is_conflict).await
//! ```
//!
//! `attempts` counts the first attempt too. When a schedule ends, the last error is returned.

use std::iter;
use std::time::Duration;

use backon::Backoff;
pub use backon::Retryable;
use tokio::time::Instant;

/// The same pause each time.
pub fn fixed(attempts: usize, pause: Duration) -> impl Backoff {
    limited(attempts, iter::repeat(pause))
}

/// Each pause is twice the one before.
pub fn doubling(attempts: usize, first: Duration) -> impl Backoff {
    let pauses = iter::successors(Some(first), |pause| pause.checked_mul(2));
    limited(attempts, pauses)
}

/// Random pauses, so that writers who have just collided do not collide again.
pub fn jittered(attempts: usize, longest: Duration) -> impl Backoff {
    let pauses = iter::repeat_with(move || longest.mul_f64(fastrand::f64()));
    limited(attempts, pauses)
}

/// Ends with the first failure at or after `deadline`. An attempt under way is not cut short.
pub fn until(deadline: Instant, pause: Duration) -> impl Backoff {
    iter::repeat(pause).take_while(move |_| Instant::now() < deadline)
}

/// For a caller that has a timeout of its own.
pub fn forever(pause: Duration) -> impl Backoff {
    iter::repeat(pause)
}

fn limited(attempts: usize, pauses: impl Backoff) -> impl Backoff {
    pauses.take(attempts.saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The seconds at which an operation that always fails is attempted.
    async fn attempts(schedule: impl Backoff) -> Vec<u64> {
        let (began, mut times) = (Instant::now(), Vec::new());
        let fail = || {
            times.push(began.elapsed().as_secs());
            ready(Err::<(), _>(times.len()))
        };
        let outcome = fail.retry(schedule).await;
        assert_eq!(outcome, Err(times.len()), "the last error is returned");
        times
    }

    #[tokio::test(start_paused = true)]
    async fn each_schedule_makes_the_attempts_that_it_states() {
        assert_eq!(attempts(fixed(0, SECOND)).await, [0]);
        assert_eq!(attempts(fixed(3, SECOND)).await, [0, 1, 2]);
        assert_eq!(attempts(doubling(4, SECOND)).await, [0, 1, 3, 7]);
        assert_eq!(attempts(jittered(5, SECOND / 10)).await, [0; 5]);
        let deadline = Instant::now() + SECOND * 5;
        assert_eq!(attempts(until(deadline, SECOND * 2)).await, [0, 2, 4, 6]);
    }
}
