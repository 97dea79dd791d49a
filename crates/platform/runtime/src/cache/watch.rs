//! The task that keeps a store filled.

use std::borrow::Cow;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use http::{Request, Response};
use kube::api::{ApiResource, ObjectMeta};
use kube::client::Body;
use kube::core::{DynamicResourceScope, ListMeta, Status};
use kube::{Api, Resource};
use kube_runtime::watcher;
use kube_runtime::watcher::Event;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tower::BoxError;

use super::object::bytes_of;
use super::resumption::{Resumption, is_watch};
use super::{Health, Object, Store, View};
use crate::{call, describe};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// A refusal often ends within seconds, when RBAC catches up with a new kind. One that lasts is
/// retried ever more slowly, up to this.
const LONGEST_PAUSE_WHEN_REFUSED: Duration = Duration::from_mins(1);

/// The API server and kube's client both refuse much longer watches.
const LONGEST_WATCH_SECONDS: u32 = 290;

/// Lists and watches for ever. A watch is renewed after `timeout`, which is also how long it takes
/// to notice one that has gone silent on a live connection.
pub(super) async fn keep_filled(store: Arc<Store>, client: kube::Client, timeout: Duration) {
    let seconds = u32::try_from(timeout.as_secs())
        .unwrap_or(u32::MAX)
        .clamp(1, LONGEST_WATCH_SECONDS);
    let mut config = watcher::Config::default().timeout(seconds);
    if let View::Labelled(label) = store.view() {
        config = config.labels(label);
    }
    // A labelled view is of a kind that is written in bulk, and that is when watches are cut short.
    let looks_ahead = matches!(store.view(), View::Labelled(_));
    let resumption = Resumption::new(
        store.kind(),
        Duration::from_secs(seconds.into()),
        looks_ahead,
    );
    let mut pause = FIRST_PAUSE;
    loop {
        if store.view() == View::OnDemand {
            let client = observed(client.clone(), Arc::clone(&store));
            follow::<true>(&store, &client, &config, &resumption, &mut pause).await;
        } else {
            let client = observed(resumption.guard(client.clone()), Arc::clone(&store));
            follow::<false>(&store, &client, &config, &resumption, &mut pause).await;
        }
    }
}

/// Lists, then watches until only a new list can help.
async fn follow<const METADATA_ONLY: bool>(
    store: &Store,
    client: &kube::Client,
    config: &watcher::Config,
    resumption: &Resumption,
    pause: &mut Duration,
) {
    let (client, resource) = (client.clone(), store.kind().resource());
    let api: Api<Item<METADATA_ONLY>> = match store.kind().confined_to() {
        Some(namespace) => Api::namespaced_with(client, namespace, resource),
        None => Api::all_with(client, resource),
    };
    let mut events = pin!(watcher(api, config.clone()));
    let mut listed = Vec::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => {
                listed.clear();
                store.begin_listing();
            }
            Ok(Event::InitApply(item)) => {
                listed.extend(item.into_object(store).map(|it| store.share(it)));
                // A page of large objects takes seconds to abridge, and reviews must not wait.
                tokio::task::yield_now().await;
            }
            Ok(Event::InitDone) => store.replace_all(std::mem::take(&mut listed)),
            Ok(Event::Apply(item)) => item
                .into_object(store)
                .into_iter()
                .for_each(|now| store.watched(now, true)),
            Ok(Event::Delete(item)) => item
                .into_object(store)
                .into_iter()
                .for_each(|last| store.watched(last, false)),
            Err(error) => {
                if store.health() == Health::Watching {
                    *pause = FIRST_PAUSE;
                }
                if status_of(&error).is_none() {
                    resumption.failed();
                }
                report(store, &error);
                tokio::time::sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
                *pause = longer(*pause, &store.health());
                // The watcher would try a version that the server has rejected again and again.
                if status_of(&error).is_some_and(|status| status.code != 429) {
                    return;
                }
            }
        }
    }
}

fn longer(pause: Duration, health: &Health) -> Duration {
    match health {
        Health::Refused(_) if pause >= LONGEST_PAUSE => {
            pause.mul_f64(1.1).min(LONGEST_PAUSE_WHEN_REFUSED)
        }
        _ => (pause * 2).min(LONGEST_PAUSE),
    }
}

fn status_of(error: &watcher::Error) -> Option<&Status> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status),
        _ => None,
    }
}

fn report(store: &Store, error: &watcher::Error) {
    let (kind, api_version) = (store.kind().name(), store.kind().api_version());
    match status_of(error) {
        Some(status) if matches!(status.code, 403..=405) => {
            let health = Health::Refused(status.message.trim().to_owned());
            if store.health() != health {
                tracing::warn!(
                    kind,
                    api_version,
                    reason = status.message,
                    "The API server refuses a watch"
                );
            }
            store.set_health(&health);
        }
        status => {
            let expired = status.is_some_and(|status| status.code == 410);
            if store.health() == Health::Watching && !expired {
                tracing::info!(
                    kind,
                    api_version,
                    error = describe(error),
                    "A watch was interrupted"
                );
            }
            tracing::debug!(
                kind,
                api_version,
                error = describe(error),
                "Retrying a watch"
            );
            store.set_health(&Health::Connecting);
        }
    }
}

/// Adds what kube's watcher lacks: a time limit on its requests, a list's version, and word that a
/// watch was accepted, which on a quiet kind no event would ever bring.
fn observed(client: kube::Client, store: Arc<Store>) -> kube::Client {
    let service = tower::service_fn(move |request: Request<Body>| {
        let (client, store) = (client.clone(), Arc::clone(&store));
        let exchange = async move {
            let is_watch = is_watch(&request);
            let answer = client.send(request).await?;
            if is_watch && answer.status().is_success() {
                store.set_health(&Health::Watching);
                return Ok::<_, BoxError>(answer);
            }
            let (head, body) = answer.into_parts();
            let body = body.collect_bytes().await?;
            store.listing_shows(version_of_list(&body));
            Ok(Response::from_parts(head, body.into()))
        };
        async move { tokio::time::timeout(call::TIMEOUT, exchange).await? }
    });
    kube::Client::new(service, "")
}

fn version_of_list(page: &[u8]) -> Option<u64> {
    #[derive(Deserialize)]
    struct Page {
        metadata: ListMeta,
    }

    let Page { metadata } = serde_json::from_slice(page).ok()?;
    metadata.resource_version?.parse().ok()
}

/// An object as the watcher sees it: its text, and the version from which to resume.
#[derive(Clone)]
struct Item<const METADATA_ONLY: bool> {
    metadata: ObjectMeta,
    body: Bytes,
}

impl<const METADATA_ONLY: bool> Item<METADATA_ONLY> {
    fn into_object(self, store: &Store) -> Option<Object> {
        match Object::parse(store.kind(), store.view(), self.body) {
            // Even a Secret's metadata is dropped: kubectl keeps a copy of the data in an annotation.
            Ok(object) if METADATA_ONLY => Some(object.without_body()),
            Ok(object) => Some(object),
            Err(error) => {
                tracing::warn!(error = describe(&error), "Leaving an object out of a cache");
                None
            }
        }
    }
}

impl<'de, const METADATA_ONLY: bool> Deserialize<'de> for Item<METADATA_ONLY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Outline {
            metadata: Version,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            resource_version: Option<String>,
        }

        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Outline { metadata } = serde_json::from_str(json.get()).map_err(D::Error::custom)?;
        let metadata = ObjectMeta {
            resource_version: metadata.resource_version,
            ..ObjectMeta::default()
        };
        Ok(Self {
            metadata,
            body: bytes_of(json),
        })
    }
}

/// Leaves the body out, since it may be a Secret's.
impl<const METADATA_ONLY: bool> fmt::Debug for Item<METADATA_ONLY> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object at {:?}", self.metadata.resource_version)
    }
}

impl<const METADATA_ONLY: bool> Resource for Item<METADATA_ONLY> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
