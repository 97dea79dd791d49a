//! Keeping open the watches that a leader needs, whether or not this replica leads.
//!
//! Tenants can write `resourceRefs`, so each type in them is looked up once for each survey, and a
//! change to an XR brings no survey.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::names::annotations;
use crossplane_composition::spec_refs::SpecRefs;
use crossplane_reconcile::CoreCaches;
use crossplane_runtime::{Cache, Error, Notice, Object, Subscription, describe};
use crossplane_schema::definition::Api;
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

/// A burst of changes gets one survey, or one round of lookups.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);

/// How soon a kind that was not served is looked up again, and one that is not used is let go.
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

/// How many watches one XR can keep open in every replica. A leader opens the rest as it reads them.
const MOST_TYPES_OF_ONE_XR: usize = 50;

/// The types that XRs have referred to since the last survey.
#[derive(Default)]
struct Types {
    seen: Mutex<HashSet<TypeReference>>,
    grown: Notify,
}

/// The watches of XRs and claims. Each ends when neither this nor a controller holds it.
#[derive(Default)]
struct Survey {
    types: Arc<Types>,
    instances: Vec<Cache>,
    subscriptions: Vec<Subscription>,
}

pub async fn keep(caches: &CoreCaches) {
    let xrds_changed = Arc::new(Notify::new());
    let listener = Arc::clone(&xrds_changed);
    let _subscription = caches.xrds.subscribe(move |_| listener.notify_one());
    let (mut survey, mut composed) = (Survey::new(caches), HashMap::new());
    loop {
        let is_outdated = async {
            sleep(SHORTEST_PAUSE).await;
            _ = timeout(LONGEST_PAUSE, xrds_changed.notified()).await;
        };
        tokio::select! {
            () = watch_composed(caches, &survey.types, &mut composed) => {}
            () = is_outdated => {}
        }
        survey = Survey::new(caches);
        composed.retain(|r#type, _| survey.types.seen.lock().contains(r#type));
    }
}

impl Survey {
    fn new(caches: &CoreCaches) -> Self {
        let mut survey = Self::default();
        for xrd in caches.xrds.held().iter().filter_map(|xrd| xrd.value().ok()) {
            let claims = Api::Claim.reported(&xrd).map(|it| caches.instances(&it));
            survey.instances.extend(claims);
            if let Some(served) = Api::Composite.reported(&xrd) {
                survey.follow(caches.instances(&served));
            }
        }
        survey
    }

    fn follow(&mut self, composites: Cache) {
        let types = Arc::clone(&self.types);
        self.subscriptions.push(composites.subscribe(move |notice| {
            if let Notice::Changed(change) = notice
                && let Some(xr) = change.object()
            {
                types.add(xr);
            }
        }));
        for xr in composites.held() {
            self.types.add(&xr);
        }
        self.instances.push(composites);
    }
}

impl Types {
    fn add(&self, xr: &Object) {
        let types = xr.decode().map(composed_types).unwrap_or_default();
        let mut seen = self.seen.lock();
        let before = seen.len();
        seen.extend(types);
        if seen.len() > before {
            self.grown.notify_one();
        }
    }
}

/// Keeps the cache of each of `types` in `composed`. Never returns.
async fn watch_composed(
    caches: &CoreCaches,
    types: &Types,
    composed: &mut HashMap<TypeReference, Cache>,
) {
    let (mut settled, mut backoff) = (HashSet::new(), SHORTEST_PAUSE);
    loop {
        let open: Vec<_> = types.seen.lock().difference(&settled).cloned().collect();
        let mut has_failed = false;
        for r#type in open {
            match caches.composed(&r#type.api_version, &r#type.kind).await {
                Ok(cache) => _ = composed.insert(r#type.clone(), cache),
                Err(Error::NotServed { .. } | Error::BadName { .. }) => {
                    composed.remove(&r#type);
                }
                Err(error) => {
                    let (kind, error) = (&r#type.kind, describe(&error));
                    tracing::debug!(kind, error, "Cannot look up a composed kind");
                    has_failed = true;
                    continue;
                }
            }
            settled.insert(r#type);
        }
        if has_failed {
            sleep(backoff).await;
            backoff = (backoff * 2).min(LONGEST_PAUSE);
        } else {
            sleep(SHORTEST_PAUSE).await;
            backoff = SHORTEST_PAUSE;
            types.grown.notified().await;
        }
    }
}

/// All that matters of an XR, in whichever scope it is.
#[derive(Deserialize)]
struct Outline {
    metadata: Metadata,
    spec: SpecRefs,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(default)]
    annotations: HashMap<String, String>,
}

/// The types of an XR's resources. A paused XR reads none. A wrong guess costs a watch and no more.
fn composed_types(Outline { metadata, spec }: Outline) -> HashSet<TypeReference> {
    let mut types = HashSet::new();
    let paused = metadata.annotations.get(annotations::PAUSED);
    if paused.is_some_and(|it| it == "true") {
        return types;
    }
    for reference in spec.resources {
        if !reference.name.is_empty() && types.len() < MOST_TYPES_OF_ONE_XR {
            types.insert(TypeReference {
                api_version: reference.api_version,
                kind: reference.kind,
            });
        }
    }
    types
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn one_xr_keeps_a_bounded_number_of_kinds_warm() {
        for (kinds, paused, expected) in [(3, "", 3), (3, "true", 0), (500, "", 50)] {
            let references: Vec<Value> = (0..1000)
                .map(|it| json!({"apiVersion": "a/v1", "kind": format!("K{}", it % kinds), "name": "x"}))
                .collect();
            let xr = json!({
                "metadata": {"annotations": {annotations::PAUSED: paused}},
                "spec": {"crossplane": {"resourceRefs": references}},
            });
            let types = composed_types(serde_json::from_value(xr).unwrap());
            assert_eq!(types.len(), expected);
        }
    }
}
