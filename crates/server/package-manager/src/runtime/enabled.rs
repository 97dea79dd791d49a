//! Keeps the ConfigMap that tells a provider's pods which APIs are enabled.

use std::sync::Arc;

use crossplane_api::names::labels;
use crossplane_api::pkg::capability;
use crossplane_api::pkg::capability::ENABLED_APIS;
use crossplane_object::Unstructured;
use crossplane_packages::filter::enabled::Mount;
use crossplane_packages::filter::{Offer, enabled};
use crossplane_reconcile::to_json;
use crossplane_runtime::{During, Failure, Kind, Subject, View};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::parts::name_taken;
use super::prepared::PreparedRuntime;
use crate::apis::capabilities;
use crate::reasons::SYNC;

impl PreparedRuntime<'_> {
    /// Returns what the Deployment is to have of it. A provider that is not filtered gets nothing, so
    /// its Deployment stays as upstream would write it.
    pub(super) async fn apply_enabled_apis(
        &self,
        subject: &Subject,
        offers: &[Arc<Offer>],
    ) -> Result<Option<Mount>, Failure> {
        let (revision, capabilities) = (self.runtime.revision, capabilities(subject));
        let mounted = self.deployment.as_ref().and_then(Mount::of_deployment);
        let is_filtered = subject.status["apis"].is_object();
        let asks = capability::is_among(ENABLED_APIS, capabilities.iter().copied());
        if offers.is_empty() || !(is_filtered || asks || mounted.is_some()) {
            return Ok(mounted);
        }
        let (namespace, name) = (&self.shared.settings.namespace, enabled::name(revision));
        let kind = Kind::namespaced::<ConfigMap>().within(namespace);
        let cache = self
            .shared
            .caches
            .core
            .watch(&kind, View::Labelled(labels::REVISION));
        let live = to_json(
            self.ctx
                .get_confirming_absence(&cache, &self.shared.settings.namespaced_key(&name))
                .await,
        )
        .during(SYNC)?;

        // Pods that run are left alone until a whole batch is through, and so restart once.
        let can_wait = self.deployment.is_some() && (live.is_some() || mounted.is_none());
        if can_wait && offers.iter().any(|it| !it.is_settled) {
            return Ok(mounted);
        }
        if let Some(live) = live
            .as_ref()
            .filter(|it| it.label(labels::REVISION).is_none() && !it.is_controlled_by(revision))
        {
            return Err(name_taken(live));
        }
        let blank = || json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": name}});
        let wanted = enabled::config_map(
            revision,
            &capabilities,
            offers,
            live.clone().unwrap_or_else(blank),
            mounted,
        );
        let stored = self
            .ctx
            .writer()
            .store(&cache, live, &wanted)
            .await
            .during(SYNC)?;
        Ok(Mount::of(&stored))
    }
}
