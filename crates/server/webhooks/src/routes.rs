//! Which handler answers which path.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossplane_admission::configuration::CONVERSION_PATH;
use futures::FutureExt;
use futures::future::BoxFuture;
use serde::de::DeserializeOwned;

use crate::conversion::Converters;
use crate::{Request, Verdict, review};

/// Judges the writes that are sent to one path.
///
/// Every replica answers, and the API server may ask twice, so a verdict must follow from the
/// request and the cluster alone. The future is dropped if the caller gives up.
pub trait Handler: Send + Sync + 'static {
    /// As much of an object as the handler reads. Building a whole tree is most of what a review costs.
    type Object: DeserializeOwned + Default + Send;

    /// Decides whether the write may go ahead.
    fn review(&self, request: Request<Self::Object>) -> impl Future<Output = Verdict> + Send;
}

/// A review that has been parsed, and the work of judging it, which has not begun.
pub(crate) struct Case {
    pub uid: String,
    pub verdict: BoxFuture<'static, Verdict>,
}

/// Takes a body and the limit on its nesting.
pub(crate) type Route = Arc<dyn Fn(&[u8], usize) -> Result<Case, review::Error> + Send + Sync>;

/// The paths that a server answers.
#[derive(Default)]
pub struct Routes {
    admission: BTreeMap<&'static str, Route>,
    conversion: Option<Converters>,
}

impl Routes {
    /// Has `handler` answer `path`.
    #[must_use]
    pub fn with(mut self, path: &'static str, handler: impl Handler) -> Self {
        let handler = Arc::new(handler);
        let route = move |body: &[u8], nesting_limit| {
            let (request, handler) = (Request::parse(body, nesting_limit)?, Arc::clone(&handler));
            Ok(Case {
                uid: request.uid.clone(),
                verdict: async move { handler.review(request).await }.boxed(),
            })
        };
        self.admission.insert(path, Arc::new(route));
        self
    }

    pub(crate) fn converting(mut self, converters: Converters) -> Self {
        self.conversion = Some(converters);
        self
    }

    /// What answers [`CONVERSION_PATH`] and the paths beneath it.
    pub(crate) fn find_converters(&self, path: &str) -> Option<&Converters> {
        let rest = path.strip_prefix(CONVERSION_PATH)?;
        (self.conversion.as_ref()).filter(|_| rest.is_empty() || rest.starts_with('/'))
    }

    pub(crate) fn find(&self, path: &str) -> Option<(&'static str, &Route)> {
        self.admission
            .get_key_value(path)
            .map(|(path, route)| (*path, route))
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &'static str> {
        let conversion = self.conversion.as_ref().map(|_| CONVERSION_PATH);
        self.admission.keys().copied().chain(conversion)
    }
}
