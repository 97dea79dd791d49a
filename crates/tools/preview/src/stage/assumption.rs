//! XRDs that stand in for those which the files lack, so that a Composition can be rendered alone.

use crossplane_api::apiextensions::xrd::{CompositeResourceScope as Scope, Xrd};
use crossplane_object::Unstructured;
use crossplane_object::problem::Problem;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Role, Stage};
use crate::catalogue::Definition;
use crate::finding::Gravity;
use crate::manifest::Document;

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
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let version = json!({"name": version, "served": true, "referenceable": true});
            let spec = json!({"group": group, "names": {"kind": kind, "plural": kind}, "scope": scope, "versions": [version]});
            if let Ok(xrd) = Xrd::deserialize(
                json!({"metadata": {"name": format!("{kind}.{group}")}, "spec": spec}),
            ) {
                self.world.catalogue_mut().define(Definition {
                    xrd,
                    is_assumed: true,
                });
            }
            let message =
                format!("no XRD is given for {kind}, so it gets no defaults and is not checked");
            self.tell(
                Gravity::Warning,
                document,
                &Problem::invalid("spec.compositeTypeRef", message),
            );
        }
    }
}
