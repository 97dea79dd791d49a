//! Updating several of an XR's resources at once, so that an edit does not wait for one after another.

use async_lock::Semaphore;
use futures::future::join_all;

/// All XRs share these, so a flood of them adds no more than this to the API server's queue.
const SPARE_WRITES: usize = 16;

/// The writes that may be in flight beyond one for each reconcile.
#[derive(Debug)]
pub struct Overlap(Semaphore);

impl Default for Overlap {
    fn default() -> Self {
        Self(Semaphore::new(SPARE_WRITES))
    }
}

impl Overlap {
    /// Makes the writes, each given with whether it is an update, and returns their outcomes in order.
    ///
    /// Only neighbouring updates overlap. A creation keeps its place, since what follows may need it.
    pub(crate) async fn write<W: Future>(&self, writes: Vec<(bool, W)>) -> Vec<W::Output> {
        let mut outcomes = Vec::with_capacity(writes.len());
        let mut writes = writes.into_iter().peekable();
        while let Some((is_update, first)) = writes.next() {
            let (mut together, mut permits) = (vec![first], Vec::new());
            while is_update
                && let Some(permit) = self.0.try_acquire()
                && let Some((_, next)) = writes.next_if(|(is_update, _)| *is_update)
            {
                permits.push(permit);
                together.push(next);
            }
            outcomes.extend(join_all(together).await);
        }
        outcomes
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn only_neighbouring_updates_overlap_and_only_so_many() {
        let many = [vec![1; SPARE_WRITES + 2], vec![0]].concat();
        let in_a_flood: Vec<_> = (1..=SPARE_WRITES + 1).chain([1, 1]).collect();
        let overlap = Overlap::default();
        for (updates, expected) in [
            (many, in_a_flood),
            (vec![1, 1, 0, 0, 1, 1, 1], vec![1, 2, 1, 1, 1, 2, 3]),
        ] {
            let in_flight = Cell::new(0);
            let write = async || {
                in_flight.set(in_flight.get() + 1);
                let at_its_start = in_flight.get();
                crate::tests::yield_now().await;
                in_flight.set(in_flight.get() - 1);
                at_its_start
            };
            let writes = updates.iter().map(|it| (*it == 1, write())).collect();
            assert_eq!(crate::tests::block_on(overlap.write(writes)), expected);
        }
    }
}
