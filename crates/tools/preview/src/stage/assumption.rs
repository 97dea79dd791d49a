//! XRDs that stand in for those which the files lack, so that a Composition can be rendered alone.

use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_object::Unstructured;
use crossplane_object::problem::Problem;
use serde_json::Value;

use super::{Role, Stage};
use crate::finding::Severity;
use crate::manifest::Document;
use crossplane_engine::memory::XrdEntry;

impl Stage<'_> {
    /// Makes up an XRD for each Composition that has none, with the scope that the XRs suggest.
    pub(super) fn assume_definitions(&mut self, documents: &[Document]) {
        let compositions = self
            .applied
            .iter()
            .filter(|it| it.role == Role::Composition);
        let types: Vec<_> = compositions
            .map(|it| (it.document, it.after["spec"]["compositeTypeRef"].clone()))
            .collect();
        let is_instance = |it: &&Value| types.iter().any(|(_, r#type)| r#type.kind() == it.kind());
        let instances: Vec<_> = documents
            .iter()
            .map(|it| &it.object)
            .filter(is_instance)
            .collect();
        for (document, r#type) in &types {
            let (api_version, kind) = (r#type.api_version(), r#type.kind());
            if self
                .world
                .catalogue()
                .composite(api_version, kind)
                .is_some()
            {
                continue;
            }
            let example = instances
                .iter()
                .find(|it| it.kind() == kind)
                .or(instances.first());
            let scope = match example {
                Some(xr) if xr.namespace().is_some() => Scope::Namespaced,
                Some(xr) if xr["spec"].get("crossplane").is_some() => Scope::Cluster,
                _ => Scope::LegacyCluster,
            };
            if let Ok(assumed) = XrdEntry::assumed(api_version, kind, scope) {
                self.world.store.edit_catalogue(|it| it.define(assumed));
            }
            let message =
                format!("no XRD is given for {kind}, so it gets no defaults and is not checked");
            self.tell(
                Severity::Warning,
                document,
                &Problem::invalid("spec.compositeTypeRef", message),
            );
        }
    }
}
