//! Whether a watch that has ended before its time may be resumed, or calls for a new list.
//!
//! When a CRD changes, its open watches go on pruning objects by the old schema for a second or
//! more, and are then closed. Resuming would keep those pruned copies, and after an outage it could
//! miss a restore of etcd. But an API server that is short of processor time also closes watches,
//! again and again, and listing a large kind each time would add to its load.

use std::{sync::Arc, time::Duration};

use http::{Request, Response};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, client::Body, core::Status};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Kind;

/// A watch that was opened just after a change may still have had the old schema.
const SETTLING_TIME: Duration = Duration::from_secs(3);

/// The UID and generation of a kind's CRD. A built-in kind has neither.
type Schema = (Option<String>, Option<i64>);

/// What is known about one cache's watches.
pub(super) struct Resumption {
    crd: String,
    full_length: Duration,
    /// When the last watch was opened, unless a list has come since.
    opened: Mutex<Option<Instant>>,
    /// The schema that was found when an earlier watch was cut short, and since when it is known.
    known: Mutex<Option<(Schema, Instant)>>,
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
                if super::watch::is_watch(&request) {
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
        // This is put back only after a success, so that an outage always leads to a list.
        let (now, known) = (Instant::now(), self.known.lock().take());
        if (self.opened.lock()).is_some_and(|then| now - then < self.full_length) {
            let schema = self.schema(client).await;
            let since = known.as_ref().filter(|(it, _)| Some(it) == schema.as_ref());
            let since = since.map_or(now, |(_, since)| *since);
            if now - since < SETTLING_TIME {
                *self.known.lock() = schema.map(|it| (it, since));
                let status = Status::failure("the watch was cut short", "Expired").with_code(410);
                return Err(kube::Error::Api(status.boxed()));
            }
        }
        let answer = client.send(request).await?;
        if answer.status().is_success() {
            (*self.opened.lock(), *self.known.lock()) = (Some(now), known);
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
