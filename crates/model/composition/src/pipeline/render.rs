//! From a pipeline's last response to the resources that it describes.

use std::collections::HashSet;
use std::sync::Arc;

use crossplane_object::naming::Rule;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::{Blank, Existing, Run, Wanted, naming};
use crate::composed::{self, NAME, NAMESPACE, ResourceError};
use crate::removal::Inputs;
use crate::rendered::{Desired, Dropped, Origin, Rendered, Retention, Source};

const GENERATE_NAME: &[&str] = &["metadata", "generateName"];

/// What the API server keeps for itself. Functions pass it on when they copy an observed object.
const BOOKKEEPING: [&str; 5] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];

/// Names the resources that a complete `run` wants. What it no longer wants is blamed on the
/// difference between its `inputs` and those under which it `last_wanted` everything.
pub fn render(
    xr: &Value,
    existing: &Existing,
    run: &Run,
    inputs: &Inputs,
    last_wanted: &Inputs,
) -> Result<Rendered, Blank> {
    run.check_answered()?;
    let wanted = run.wanted().into_iter();
    let desired: Vec<_> = wanted.map(|it| describe(it, existing, xr)).collect();
    let names: HashSet<_> = desired.iter().map(|it| it.origin.label.as_str()).collect();

    let own = existing.resources();
    let unwanted = own.filter(|(name, it)| !names.contains(name) && it.is_controlled_by(xr));
    let dropped = unwanted.map(|(name, object)| Dropped {
        name: name.to_owned(),
        reference: Reference::to(object),
        object: Arc::clone(object),
        reason: inputs.reason(last_wanted, name, run.dropped_by(name)),
    });

    // A desired resource's former entry is retained only if its object turns out to be another.
    let former = desired
        .iter()
        .map(|it| &it.before)
        .filter(|it| !it.name.is_empty());
    let superseded = existing.superseded(xr).chain(former);
    let superseded = superseded.map(|it| (it.clone(), Retention::Superseded));
    let restored = existing
        .restored(xr)
        .filter(|(name, _)| !names.contains(name));
    let restored = restored.map(|(_, it)| (Reference::to(it), Retention::Restored));
    let absent = existing.observed.iter();
    let absent = absent.filter(|it| it.object.is_none() && !it.reference.name.is_empty());
    let absent = absent.map(|it| (it.reference.clone(), Retention::KindNotServed));
    Ok(Rendered {
        retained: superseded.chain(restored).chain(absent).collect(),
        dropped: dropped.collect(),
        warnings: Vec::new(),
        desired,
    })
}

/// A resource that the XR refers to, but may not have yet, is not composed a second time.
fn describe(wanted: Wanted, existing: &Existing, xr: &Value) -> Desired {
    let name = wanted.name;
    let stated = wanted.object.as_ref().ok();
    let chooses_name = stated.is_some_and(|it| !it.name().is_empty());
    let own = existing.get(name);
    let found = own
        .map(Arc::as_ref)
        .or_else(|| existing.withheld(xr, name, chooses_name));
    let kind = stated
        .map(Unstructured::kind)
        .unwrap_or_default()
        .to_owned();
    let unnamed = || Reference {
        api_version: stated
            .map(Unstructured::api_version)
            .unwrap_or_default()
            .to_owned(),
        kind: kind.clone(),
        ..Reference::default()
    };
    let before = found.map_or_else(unnamed, Reference::to);
    let object = match (found.map(|it| existing.check(it)), wanted.object) {
        (Some(Err(refusal)), _) => Err(refusal.into()),
        (_, Err(malformed)) => Err(ResourceError::invalid(malformed.to_string())),
        (_, Ok(object)) => complete(object, name, found, xr),
    };
    let source = Source::Function {
        step: wanted.author.to_owned(),
        ready: if found.is_some_and(Unstructured::is_deleting) {
            Some(false)
        } else {
            wanted.ready
        },
    };
    Desired {
        origin: Origin {
            label: name.to_owned(),
            source,
        },
        kind,
        before,
        existing: own.cloned(),
        object: object.map_err(Into::into),
    }
}

/// Gives a function's object its name, and ties it to its XR.
fn complete(
    mut resource: Value,
    name: &str,
    existing: Option<&Value>,
    xr: &Value,
) -> Result<Value, ResourceError> {
    if name.is_empty() {
        return Err(ResourceError::invalid(
            "a desired resource needs a name in the pipeline",
        ));
    }
    for field in BOOKKEEPING {
        resource.unset(&["metadata", field]);
    }
    if let Some(existing) = existing {
        // An object cannot be renamed, and a second one would leave the first behind.
        for path in [NAME, GENERATE_NAME] {
            resource.copy_from(existing, path);
        }
        if let Some(namespace) = existing.namespace() {
            resource.put(NAMESPACE, namespace);
        }
    } else {
        let rule = Rule::of(&resource);
        if resource.name().is_empty() {
            let stem = || format!("{}-", composed::stem(xr));
            let prefix = resource
                .text(GENERATE_NAME)
                .map_or_else(stem, str::to_owned);
            resource.put(NAME, rule.mend(naming::generated(&prefix, xr.uid(), name)));
            resource.put(GENERATE_NAME, rule.mend_prefix(prefix));
        }
        rule.check(resource.name())
            .map_err(|error| ResourceError::caused_by(&error))?;
    }
    composed::tie(&mut resource, Some(name), xr)?;
    Ok(resource)
}
