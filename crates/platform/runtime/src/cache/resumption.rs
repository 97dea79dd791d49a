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

/// The schema that was found before the first list, or when a watch was cut short.
struct Known {
    schema: Schema,
    since: Instant,
}

impl Known {
    /// Whether a watch that was `opened` then cannot have had an earlier schema.
    fn had_settled_by(&self, opened: Instant) -> bool {
        let (_, generation) = self.schema;
        generation.is_none_or(|it| it == 1) || opened >= self.since + SETTLING_TIME
    }
}

/// What is known about one cache's watches.
pub(super) struct Resumption {
    crd: String,
    full_length: Duration,
    /// Whether a list would cost so much that the schema is read ahead of the first.
    looks_ahead: bool,
    /// When the last watch was opened, unless a list has come since.
    opened: Mutex<Option<Instant>>,
    /// Whether a watch has failed since the last list, as it does in an outage.
    has_failed: AtomicBool,
    known: Mutex<Option<Known>>,
}

impl Resumption {
    pub(super) fn new(kind: &Kind, full_length: Duration, looks_ahead: bool) -> Arc<Self> {
        Arc::new(Self {
            crd: format!("{}.{}", kind.plural(), kind.group()),
            full_length,
            looks_ahead,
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
                if this.looks_ahead && this.known.lock().is_none() {
                    this.is_schema_unchanged(&client, Instant::now()).await;
                }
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
        let may_resume = match opened {
            Some(opened) if opened.elapsed() < self.full_length => {
                sleep_until(opened + SHORTEST_WATCH).await;
                self.is_schema_unchanged(client, opened).await && !has_failed
            }
            Some(_) => !has_failed,
            None => true,
        };
        if !may_resume {
            let status = Status::failure("the watch was cut short", "Expired");
            return Err(kube::Error::Api(status.with_code(410).boxed()));
        }
        // A request that gets no answer counts as a watch that was cut short.
        *self.opened.lock() = Some(Instant::now());
        let answer = client.send(request).await?;
        self.has_failed.store(false, Ordering::Relaxed);
        if !answer.status().is_success() {
            *self.opened.lock() = opened;
        }
        Ok(answer)
    }

    /// Reads the schema and notes it. Returns whether a watch that was `opened` then has had no other.
    async fn is_schema_unchanged(&self, client: &kube::Client, opened: Instant) -> bool {
        let Some(schema) = self.schema(client).await else {
            return false;
        };
        let mut known = self.known.lock();
        if let Some(same) = known.as_ref().filter(|it| it.schema == schema) {
            return same.had_settled_by(opened);
        }
        let since = Instant::now();
        *known = Some(Known { schema, since });
        false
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
