//! Whether a watch that has ended before its time may be resumed, or calls for a new list.
//!
//! When a CRD changes, its open watches go on pruning objects by the old schema for a second or
//! more, and are then closed. Resuming would keep those pruned copies, and after an outage it could
//! miss a restore of etcd. But an API server that is short of processor time also closes watches,
//! again and again, and listing a large kind each time would add to its load.

use std::sync::Arc;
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

/// The schema that was found when a watch was cut short.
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
    /// When the last watch was opened, unless a list has come since.
    opened: Mutex<Option<Instant>>,
    known: Mutex<Option<Known>>,
}

impl Resumption {
    pub(super) fn new(kind: &Kind, full_length: Duration) -> Arc<Self> {
        Arc::new(Self {
            crd: format!("{}.{}", kind.plural(), kind.group()),
            full_length,
            opened: Mutex::default(),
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
                client.send(request).await
            }
        });
        kube::Client::new(service, "")
    }

    async fn watch(
        &self,
        client: &kube::Client,
        request: Request<Body>,
    ) -> kube::Result<Response<Body>> {
        // `known` is put back only after a success, so that an outage always leads to a list.
        let (opened, mut known) = (*self.opened.lock(), self.known.lock().take());
        match opened {
            Some(opened) if opened.elapsed() < self.full_length => {
                sleep_until(opened + SHORTEST_WATCH).await;
                let schema = self.schema(client).await;
                known = known.filter(|it| Some(&it.schema) == schema.as_ref());
                if !known.as_ref().is_some_and(|it| it.had_settled_by(opened)) {
                    let since = Instant::now();
                    *self.known.lock() = known.or(schema.map(|schema| Known { schema, since }));
                    let status = Status::failure("the watch was cut short", "Expired");
                    return Err(kube::Error::Api(status.with_code(410).boxed()));
                }
            }
            // The API server has calmed down, so the next cut is more likely to have another cause.
            Some(_) => known = None,
            None => {}
        }
        // A request that gets no answer counts as a watch that was cut short.
        *self.opened.lock() = Some(Instant::now());
        let answer = client.send(request).await?;
        if answer.status().is_success() {
            *self.known.lock() = known;
        } else {
            *self.opened.lock() = opened;
        }
        Ok(answer)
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
