//! Whether a watch that has ended before its time may be resumed, or calls for a new list.
//!
//! When a CRD changes, its open watches go on pruning objects by the old schema for a second or
//! more, and are then closed. Resuming would keep those pruned copies, and after an outage it could
//! miss a restore of etcd. But an API server that is short of processor time also closes watches,
//! again and again, and listing a large kind each time would add to its load.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{Request, Response};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::client::Body;
use kube::core::Status;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::Kind;

/// A watch that was opened just after a change may still have had the old schema.
const SETTLING_TIME: Duration = Duration::from_secs(3);

/// A proxy may end each watch at once.
const SHORTEST_WATCH: Duration = Duration::from_millis(100);

/// The UID and generation of a kind's CRD. A built-in kind has neither.
type Schema = (Option<String>, Option<i64>);

/// The schema that was found when a watch was last cut short.
struct Known {
    schema: Schema,
    since: Instant,
}

/// Whether a watch that was `opened` then cannot have had an earlier schema than the `present` one.
fn has_had(present: &Schema, known: Option<&Known>, opened: Instant) -> bool {
    let is_first = present.1.is_none_or(|generation| generation == 1);
    known.map_or(is_first, |it| {
        it.schema == *present && (is_first || opened >= it.since + SETTLING_TIME)
    })
}

/// What is known about one cache's watches.
pub(super) struct Resumption {
    crd: String,
    full_length: Duration,
    /// When the last watch was opened, unless a list has come since.
    opened: Mutex<Option<Instant>>,
    /// Whether a watch has failed since the last list, as it does in an outage.
    has_failed: AtomicBool,
    known: Mutex<Option<Known>>,
}

impl Resumption {
    pub(super) fn new(kind: &Kind, full_length: Duration) -> Arc<Self> {
        Arc::new(Self {
            crd: format!("{}.{}", kind.plural(), kind.group()),
            full_length,
            opened: Mutex::default(),
            has_failed: AtomicBool::new(false),
            known: Mutex::default(),
        })
    }

    /// A client that answers "410 Gone" to a watch that may not be resumed, which brings a list.
    pub(super) fn guard(self: &Arc<Self>, client: kube::Client) -> kube::Client {
        let this = Arc::clone(self);
        let service = tower::service_fn(move |request: Request<Body>| {
            let (client, this) = (client.clone(), Arc::clone(&this));
            async move {
                if is_watch(&request) {
                    return this.watch(&client, request).await;
                }
                *this.opened.lock() = None;
                this.has_failed.store(false, Ordering::Relaxed);
                client.send(request).await
            }
        });
        kube::Client::new(service, "")
    }

    /// Says that a watch has broken off, and was not closed by the API server.
    pub(super) fn failed(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    async fn watch(
        &self,
        client: &kube::Client,
        request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        // This is put back only after an answer, so that an outage always leads to a list.
        let has_failed = self.has_failed.swap(true, Ordering::Relaxed);
        let opened = *self.opened.lock();
        if let Some(opened) = opened.filter(|it| it.elapsed() < self.full_length)
            && (!self.is_schema_unchanged(client, opened).await || has_failed)
        {
            let status = Status::failure("the watch was cut short", "Expired");
            return Err(kube::Error::Api(status.with_code(410).boxed()));
        }
        // A request that gets no answer counts as a watch that was cut short.
        *self.opened.lock() = Some(Instant::now());
        let answer = client.send(request).await?;
        if answer.status().is_success() {
            self.has_failed.store(false, Ordering::Relaxed);
        } else {
            *self.opened.lock() = opened;
        }
        Ok(answer)
    }

    async fn is_schema_unchanged(&self, client: &kube::Client, opened: Instant) -> bool {
        sleep_until(opened + SHORTEST_WATCH).await;
        let Some(schema) = self.schema(client).await else {
            return false;
        };
        let mut known = self.known.lock();
        let is_unchanged = has_had(&schema, known.as_ref(), opened);
        if known.as_ref().is_none_or(|it| it.schema != schema) {
            let since = Instant::now();
            *known = Some(Known { schema, since });
        }
        is_unchanged
    }

    async fn schema(&self, client: &kube::Client) -> Option<Schema> {
        let crds = Api::<CustomResourceDefinition>::all(client.clone());
        let found = crds.get_metadata_opt(&self.crd).await.ok()?;
        let metadata = found.unwrap_or_default().metadata;
        Some((metadata.uid, metadata.generation))
    }
}

pub(super) fn is_watch(request: &Request<Body>) -> bool {
    let query = request.uri().query().unwrap_or_default();
    form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name == "watch")
}

#[cfg(test)]
mod tests;
