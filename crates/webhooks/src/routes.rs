//! Which handler answers which path.

use std::{collections::BTreeMap, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use crate::{Request, Verdict};

/// Judges the writes that are sent to one path.
///
/// Every replica answers, and the API server may ask twice, so a verdict must follow from the
/// request and the cluster alone. The future is dropped if the caller gives up.
pub trait Handler: Send + Sync + 'static {
    /// Decides whether the write may go ahead.
    fn review(&self, request: Request) -> impl Future<Output = Verdict> + Send;
}

pub(crate) type Route = Box<dyn Fn(Request) -> BoxFuture<'static, Verdict> + Send + Sync>;

/// The paths that a server answers.
#[derive(Default)]
pub struct Routes(BTreeMap<&'static str, Route>);

impl Routes {
    /// Has `handler` answer `path`.
    #[must_use]
    pub fn with(mut self, path: &'static str, handler: impl Handler) -> Self {
        let handler = Arc::new(handler);
        let route = move |request| {
            let handler = Arc::clone(&handler);
            async move { handler.review(request).await }.boxed()
        };
        self.0.insert(path, Box::new(route));
        self
    }

    pub(crate) fn find(&self, path: &str) -> Option<(&'static str, &Route)> {
        self.0
            .get_key_value(path)
            .map(|(path, route)| (*path, route))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }
}
