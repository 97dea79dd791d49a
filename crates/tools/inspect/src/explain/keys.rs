//! Connection details by name: where each key comes from, and how far it gets.

mod catalogue;
mod connection;
mod contributor;
mod flow;
mod outlet;

use crossplane_api::apiextensions::composition::{
    ComposedTemplate, CompositionMode, CompositionSpec,
};
use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_composition::connection::Source;
use crossplane_object::{Unstructured, group_of};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::catalogue::{Catalogue, Entry, Section, of_definition, of_kind};
pub use self::connection::{Connection, Key};
pub(crate) use self::contributor::Contributor;
pub(crate) use self::flow::{of_composite, of_lone_claim, of_resource};

const NO_SECRET_IN_SCOPE: &str = "only composite resources of scope LegacyCluster have a connection Secret; compose a Secret instead";
const NO_TEMPLATE: &str = "the XRD lists it, but no template's connectionDetails gives it";
const NOT_ALLOWED: &str = "the XRD's connectionSecretKeys does not list it";
const STORES_OFF: &str =
    "no secret store is in use, for which core needs --enable-external-secret-stores";

/// Whether a key is, or will be, in a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Reach {
    Yes,
    No,
    /// That cannot be told.
    Unknown,
}

/// How an XR's revision describes its resources.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Resources,
    Pipeline,
    Unknown,
}

/// An XR's scope, for someone who may not read its XRD.
pub(crate) fn apparent_scope(xr: &Value) -> Scope {
    match (xr.namespace(), xr["spec"]["crossplane"].is_object()) {
        (Some(_), _) => Scope::Namespaced,
        (None, true) => Scope::Cluster,
        (None, false) => Scope::LegacyCluster,
    }
}

/// Whether a step's input is function-patch-and-transform's, whose templates are like a Composition's own.
fn has_templates(input: &Value) -> bool {
    group_of(input.api_version()) == "pt.fn.crossplane.io" && input.kind() == "Resources"
}

/// A Composition's templates, as far as they bear on connection details.
pub(crate) fn templates(spec: &CompositionSpec) -> Vec<ComposedTemplate> {
    if spec.resources.is_empty() || spec.mode == Some(CompositionMode::Pipeline) {
        let inputs = spec
            .pipeline
            .iter()
            .filter_map(|it| it.input.as_ref().filter(|it| has_templates(it)));
        // That function has types of patch which a Composition has not, so they are left out.
        let read = |it: &Value| {
            let details = it.items(&["connectionDetails"]);
            ComposedTemplate::deserialize(
                json!({"name": it["name"], "base": it["base"], "connectionDetails": details}),
            )
            .ok()
        };
        return inputs
            .flat_map(|it| it.items(&["resources"]))
            .filter_map(read)
            .collect();
    }
    spec.resources.clone()
}

fn keys_of(secret: &Value) -> impl Iterator<Item = &str> {
    secret["data"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str())
}

fn describe(source: Source) -> String {
    match source {
        Source::Value(_) => "a fixed value".to_owned(),
        Source::SecretKey(key) => format!("Secret key {key}"),
        Source::FieldPath(path) => format!("field {path}"),
    }
}
