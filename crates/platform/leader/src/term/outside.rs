//! Writes to servers other than the cluster's own.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use tokio::time::{Instant, sleep_until};

use super::Term;

impl Term {
    /// Begins `write` only during this term, and drops it at the deadline. `None` says that either has
    /// stopped it.
    ///
    /// Like a [fenced](Self::fence) write, it is seen through even if its caller is dropped, so it needs
    /// a time limit of its own. Unlike one, it does not lengthen the Lease by being slow.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub async fn write_outside<F>(&self, write: F) -> Option<F::Output>
    where
        F: Future + Send + 'static,
        F::Output: Send + 'static,
    {
        let term = self.clone();
        let guarded = async move {
            if !term.is_live() {
                term.0.writes_fenced.inc();
                return None;
            }
            let (mut write, mut overdue) = (pin!(write), pin!(term.overdue()));
            poll_fn(|cx| {
                // The clock is asked as well: a process that thaws may run a task before its timers.
                if term.is_overdue() || overdue.as_mut().poll(cx).is_ready() {
                    return Poll::Ready(None);
                }
                write.as_mut().poll(cx).map(Some)
            })
            .await
        };
        self.0.writes.spawn(guarded).await.ok().flatten()
    }

    fn is_overdue(&self) -> bool {
        self.deadline().is_some_and(|it| it <= Instant::now())
    }

    async fn overdue(&self) {
        while !self.is_overdue() {
            match self.deadline() {
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use prometheus_client::metrics::counter::Counter;
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn lasting(seconds: u32) -> Term {
        let deadline = Instant::now() + SECOND * seconds;
        Term::new(Some(deadline), Duration::ZERO, Counter::default())
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_lasts_as_long_as_the_lease_is_renewed() {
        let (term, began) = (lasting(2), Instant::now());
        let renew = async {
            sleep(SECOND).await;
            term.extend(began + SECOND * 4)
        };
        let write = term.write_outside(sleep(SECOND * 3));
        assert_eq!(tokio::join!(write, renew), (Some(()), true));
        assert_eq!(term.write_outside(sleep(SECOND * 3)).await, None);
        assert_eq!(began.elapsed(), SECOND * 4);
    }

    #[tokio::test(start_paused = true)]
    async fn an_ended_term_waits_for_its_write_and_begins_no_other() {
        let (term, began) = (lasting(5), Instant::now());
        let resign = async {
            sleep(SECOND).await;
            term.end();
            term.settled().await;
            began.elapsed()
        };
        let write = term.write_outside(sleep(SECOND * 3));
        assert_eq!(tokio::join!(write, resign), (Some(()), SECOND * 3));
        assert_eq!(term.write_outside(async {}).await, None);
    }
}
