//! Keeping open the watches that a leader needs, whether or not this replica leads.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_cluster::{Cache, Notice, Object, Subscription, describe};
use crossplane_composition::composite::Machinery;
use crossplane_composition::definition::Api;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;

use crate::context::CoreCaches;

/// A survey reads every XR, so a burst of changes gets one.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// How soon a kind that was not served is looked up again, and one that is not used is let go.
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// The watches that were found to be needed. Each ends when neither this nor a controller holds it.
#[derive(Default)]
struct Held {
    instances: Vec<Cache>,
    composed: HashMap<TypeReference, Cache>,
    subscriptions: Vec<Subscription>,
}

/// Tells when the last survey has become incomplete.
#[derive(Default)]
struct Lookout {
    composed_types: Mutex<HashSet<TypeReference>>,
    news: Notify,
}

pub async fn keep(caches: &CoreCaches) {
    let lookout = Arc::new(Lookout::default());
    let listener = Arc::clone(&lookout);
    let _subscription = caches.xrds.subscribe(move |_| listener.news.notify_one());
    let mut held = Held::default();
    loop {
        held = survey(caches, &lookout, &held).await;
        tokio::time::sleep(SHORTEST_PAUSE).await;
        tokio::select! {
            () = lookout.news.notified() => {}
            () = tokio::time::sleep(LONGEST_PAUSE) => {}
        }
    }
}

async fn survey(caches: &CoreCaches, lookout: &Arc<Lookout>, before: &Held) -> Held {
    let mut held = Held::default();
    let mut types = HashSet::new();
    for xrd in caches.xrds.held().iter().filter_map(|xrd| xrd.value().ok()) {
        held.instances.extend(
            Api::Claim
                .reported(&xrd)
                .map(|served| caches.instances(&served)),
        );
        if let Some(served) = Api::Composite.reported(&xrd) {
            let composites = caches.instances(&served);
            let lookout = Arc::clone(lookout);
            held.subscriptions
                .push(composites.subscribe(move |notice| lookout.notice(notice)));
            types.extend(composites.held().iter().flat_map(|xr| composed_types(xr)));
            held.instances.push(composites);
        }
    }
    lookout.composed_types.lock().clone_from(&types);

    for r#type in types {
        match (
            caches.composed(&r#type.api_version, &r#type.kind).await,
            before.composed.get(&r#type),
        ) {
            (Ok(cache), _) => _ = held.composed.insert(r#type, cache),
            (Err(crossplane_cluster::Error::NotServed { .. }), _) => {}
            (Err(error), kept) => {
                tracing::debug!(
                    kind = r#type.kind,
                    error = describe(&error),
                    "Cannot look up a composed kind"
                );
                held.composed
                    .extend(kept.map(|cache| (r#type, cache.clone())));
                lookout.news.notify_one();
            }
        }
    }
    held
}

impl Lookout {
    fn notice(&self, notice: &Notice) {
        if let Notice::Changed(change) = notice
            && let Some(xr) = change.object()
            && composed_types(xr).any(|r#type| !self.composed_types.lock().contains(&r#type))
        {
            self.news.notify_one();
        }
    }
}

/// The types of an XR's resources, in whichever scope it is. A wrong guess costs a watch and no more.
fn composed_types(xr: &Object) -> impl Iterator<Item = TypeReference> + use<> {
    #[derive(Deserialize)]
    struct Outline {
        spec: Spec,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        crossplane: Option<Machinery>,
        #[serde(default)]
        resource_refs: Vec<crossplane_composition::composite::Reference>,
    }

    let references = xr.decode().map(|Outline { spec }| {
        spec.crossplane
            .map_or(spec.resource_refs, |machinery| machinery.resource_refs)
    });
    (references.into_iter().flatten())
        .filter(|reference| !reference.name.is_empty())
        .map(|reference| TypeReference {
            api_version: reference.api_version,
            kind: reference.kind,
        })
}
