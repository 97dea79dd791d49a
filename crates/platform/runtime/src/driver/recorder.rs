//! Kubernetes Events, written in the background.
//!
//! They use `core/v1`, since upstream's ClusterRole grants nothing in `events.k8s.io`.

use std::sync::Arc;

use crossplane_leader::Term;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Event as CoreEvent;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::allowance::Allowances;
use super::event::{Class, Event};
use super::settings::Spec;
use crate::call::Call;
use crate::{Key, Kind, Object, describe};

const BACKLOG: usize = 4096;
/// One edit of a template can delete an object for each of thousands of subjects.
const DELETIONS_BACKLOG: usize = 32_768;
const WRITES_AT_ONCE: usize = 4;

struct Addressed {
    event: Event,
    kind: Kind,
    key: Key,
    uid: String,
    source: String,
    controller: String,
}

#[derive(Clone)]
pub(super) struct Recorder {
    backlog: mpsc::Sender<Addressed>,
    deletions: mpsc::Sender<Addressed>,
    allowances: Arc<Mutex<Allowances>>,
    namespaced_only: bool,
}

impl Recorder {
    pub(super) fn start(term: &Term, fenced: kube::Client, namespaced_only: bool) -> Self {
        let queue = |capacity| {
            let (sender, mut waiting) = mpsc::channel(capacity);
            (
                sender,
                futures::stream::poll_fn(move |cx| waiting.poll_recv(cx)),
            )
        };
        let (backlog, waiting) = queue(BACKLOG);
        let (deletions, waiting_deletions) = queue(DELETIONS_BACKLOG);
        term.spawn(
            futures::stream::select(waiting, waiting_deletions)
                .for_each_concurrent(WRITES_AT_ONCE, move |event| write(fenced.clone(), event)),
        );
        Self {
            backlog,
            deletions,
            allowances: Arc::new(Mutex::new(Allowances::new(Instant::now()))),
            namespaced_only,
        }
    }

    /// Never waits. An Event is dropped if its object has had too many, or the API server cannot keep up.
    pub(super) fn record(&self, spec: &Spec, object: &Object, class: Class, event: Event) {
        if self.namespaced_only && object.key().namespace().is_none() {
            return;
        }
        let now = Instant::now();
        if !self
            .allowances
            .lock()
            .admit(object.uid(), class, &event, now)
        {
            return;
        }
        let queue = match class {
            Class::Deletion => &self.deletions,
            Class::Normal | Class::Warning => &self.backlog,
        };
        let addressed = Addressed {
            event,
            kind: object.kind().clone(),
            key: object.key().clone(),
            uid: object.uid().to_owned(),
            source: spec.event_source.clone(),
            controller: spec.name.clone(),
        };
        if queue.try_send(addressed).is_err() {
            tracing::debug!("Dropping an event, since too many wait to be written");
        }
    }
}

async fn write(client: kube::Client, event: Addressed) {
    let sent = async {
        Call::create(&Kind::namespaced::<CoreEvent>(), &body(&event))?
            .send(&client)
            .await
    };
    if let Err(error) = sent.await {
        tracing::debug!(error = describe(&error), "Cannot record an event");
    }
}

fn body(
    Addressed {
        event,
        kind,
        key,
        uid,
        source,
        controller,
    }: &Addressed,
) -> Value {
    let now = jiff::Timestamp::now();
    let time = format!("{now:.0}");
    json!({
        "metadata": {
            // kubectl shows events of the same second in the order of their names.
            "name": format!("{}.{:x}", key.name(), now.as_nanosecond()),
            "namespace": key.namespace().unwrap_or("default"),
            "annotations": {"controller": controller},
        },
        "involvedObject": {
            "apiVersion": kind.api_version(),
            "kind": kind.name(),
            "namespace": key.namespace(),
            "name": key.name(),
            "uid": uid,
        },
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "message": event.message,
        "source": {"component": source},
        "reportingComponent": source,
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    })
}
