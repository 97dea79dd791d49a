//! Lets callers that want the same live list at the same time share one.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use super::Object;
use crate::Error;

/// What tells one list of a kind from another.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Query {
    pub(super) namespace: Option<String>,
    pub(super) selector: String,
    /// The most bytes that its objects may have in all.
    pub(super) size_limit: Option<usize>,
}

/// The last answer and when it was asked for. It stays locked during a request.
type Latest = tokio::sync::Mutex<Option<(Instant, Vec<Arc<Object>>)>>;

/// An answer is kept only for as long as some caller waits for its query.
#[derive(Default)]
pub(super) struct Lists(parking_lot::Mutex<HashMap<Query, Weak<Latest>>>);

impl Lists {
    /// The answer to a request that was sent after this call: `request`, or another caller's.
    pub(super) async fn share(
        &self,
        query: &Query,
        request: impl Future<Output = Result<Vec<Arc<Object>>, Error>>,
    ) -> Result<Vec<Arc<Object>>, Error> {
        let (asked, latest) = (Instant::now(), self.latest(query));
        let mut latest = latest.lock().await;
        if let Some((_, objects)) = latest.as_ref().filter(|(sent, _)| *sent > asked) {
            return Ok(objects.clone());
        }
        *latest = None;
        let sent = Instant::now();
        let objects = request.await?;
        *latest = Some((sent, objects.clone()));
        Ok(objects)
    }

    fn latest(&self, query: &Query) -> Arc<Latest> {
        let mut all = self.0.lock();
        all.retain(|_, latest| latest.strong_count() > 0);
        all.get(query).and_then(Weak::upgrade).unwrap_or_else(|| {
            let latest = Arc::default();
            all.insert(query.clone(), Arc::downgrade(&latest));
            latest
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[tokio::test]
    async fn callers_share_a_list_but_never_one_that_began_before_they_asked() {
        let (lists, query, requests) = (Lists::default(), Query::default(), AtomicUsize::new(0));
        let request = || async {
            requests.fetch_add(1, Ordering::Relaxed);
            tokio::task::yield_now().await;
            Ok(Vec::new())
        };
        let callers = (0..20).map(|_| lists.share(&query, request()));
        futures::future::try_join_all(callers).await.unwrap();
        assert_eq!(requests.load(Ordering::Relaxed), 2);
    }
}
