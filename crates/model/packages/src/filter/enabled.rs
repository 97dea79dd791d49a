//! Telling a provider's pods which of its APIs are enabled, and restarting them when they must be.

use std::borrow::Borrow;
use std::collections::BTreeSet;

use crossplane_api::names::annotations::API_RESTARTS;
use crossplane_api::names::labels;
use crossplane_api::pkg::capability;
use crossplane_api::pkg::capability::{ENABLED_APIS, SAFE_START};
use crossplane_object::{OWNERS, Unstructured, owner_reference};
use serde_json::{Value, json};

use super::Offer;

const VOLUME: &str = "enabled-apis";
const FOLDER: &str = "/crossplane/apis";
const FILE: &str = "enabled";
const RESTARTS: &[&str] = &["metadata", "annotations", API_RESTARTS];

/// What a Deployment has of the ConfigMap with the enabled APIs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mount {
    /// How often a change of it has called for new pods. It is stored with the list itself, so a
    /// leader that dies between the two writes neither loses a restart nor doubles it.
    restarts: u64,
}

impl Mount {
    pub fn of_deployment(deployment: &Value) -> Option<Self> {
        Self::of(&deployment["spec"]["template"])
    }

    /// The mount that a ConfigMap calls for.
    pub fn of(config_map: &Value) -> Option<Self> {
        let restarts = config_map.text(RESTARTS)?.parse().ok()?;
        Some(Self { restarts })
    }

    /// Mounts the ConfigMap in a Deployment, whose `pod` and `container` have yet to be put into it.
    pub(crate) fn add(
        self,
        revision: &Value,
        deployment: &mut Value,
        pod: &mut Value,
        container: &mut Value,
    ) {
        deployment.put(
            &[&["spec", "template"], RESTARTS].concat(),
            self.restarts.to_string(),
        );
        pod.append(
            &["volumes"],
            &[json!({"name": VOLUME, "configMap": {"name": name(revision)}})],
        );
        container.append(
            &["volumeMounts"],
            &[json!({"name": VOLUME, "mountPath": FOLDER, "readOnly": true})],
        );
        container.append(
            &["env"],
            &[json!({"name": "ENABLED_APIS_FILE", "value": format!("{FOLDER}/{FILE}")})],
        );
    }
}

/// The name of a revision's ConfigMap.
pub fn name(revision: &Value) -> String {
    format!("{}-apis", revision.name())
}

/// The ConfigMap to store in the place of `live`. `mounted` is what the Deployment has.
pub fn config_map(
    revision: &Value,
    capabilities: &[&str],
    offers: &[impl Borrow<Offer>],
    mut live: Value,
    mounted: Option<Mount>,
) -> Value {
    let lines = |offer: &Offer| -> Vec<_> {
        offer
            .enabled()
            .map(|it| format!("{}/{it}", offer.api.name()))
            .collect()
    };
    let now: BTreeSet<_> = offers.iter().flat_map(|it| lines(it.borrow())).collect();
    let before = (live.text(&["data", FILE]))
        .map(|it| it.lines().map(str::to_owned).collect::<BTreeSet<_>>());
    let has = |wanted| capability::is_among(wanted, capabilities.iter().copied());
    // Safe-start starts a controller for a new kind, but never stops one. A stub needs neither.
    let must_restart = before.is_some_and(|before| {
        has(ENABLED_APIS) && before != now || has(SAFE_START) && !before.is_subset(&now)
    });
    let Mount { restarts } = Mount::of(&live).max(mounted).unwrap_or_default();

    live.put(
        RESTARTS,
        restarts.saturating_add(must_restart.into()).to_string(),
    );
    live.put(&["metadata", "labels", labels::REVISION], revision.name());
    live.put(OWNERS, vec![owner_reference(revision, true)]);
    live.put(
        &["data", FILE],
        now.iter().flat_map(|it| [it, "\n"]).collect::<String>(),
    );
    live
}
