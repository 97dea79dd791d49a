//! One template, on its way to being one resource.

use crossplane_api::apiextensions::composition::{ComposedTemplate, Patch};
use crossplane_api::names::annotations;
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::{OWNERS, Reference, Unstructured, naming};
use serde_json::Value;

use crate::composed::{NAME, NAMESPACE, ResourceError, Severity, stem};
use crate::{composed, patch};

/// A template and its resource.
#[derive(Debug)]
pub struct Part<'a> {
    pub(super) template: &'a ComposedTemplate,
    label: String,
    /// What goes into `resourceRefs`. It changes only once the resource has a place and a name.
    pub(super) reference: Reference,
    /// The resource as rendered and then, once it is written, as stored.
    pub(super) resource: Result<Value, ResourceError>,
    /// Where patches would put a resource that exists elsewhere.
    refused_move: Option<Reference>,
}

impl<'a> Part<'a> {
    /// Renders a template. The name and namespace in `base` are ignored, and only a patch can set them.
    pub(super) fn new(
        template: &'a ComposedTemplate,
        position: usize,
        existing: Option<&Reference>,
        xr: &Value,
    ) -> Self {
        let placeholder = || Reference {
            name: String::new(),
            namespace: String::new(),
            ..Reference::to(&template.base)
        };
        let reference = existing.cloned().unwrap_or_else(placeholder);
        Self {
            template,
            label: template.label(position),
            resource: render(template, &reference, xr),
            reference,
            refused_move: None,
        }
    }

    /// Keeps the name and the namespace of the XR's own resource, whatever patches say by now. An
    /// object cannot be renamed, and a second one would leave the first behind.
    pub(super) fn stay(&mut self, existing: &Reference, xr: &Value) {
        let Ok(resource) = &mut self.resource else {
            return;
        };
        let mut asked = Reference::to(resource);
        resource.put(NAME, existing.name.as_str());
        if xr.namespace().is_none() && !existing.namespace.is_empty() {
            resource.put(NAMESPACE, existing.namespace.as_str());
        } else {
            asked.namespace.clone_from(&existing.namespace);
        }
        let is_moved = asked.name != existing.name || asked.namespace != existing.namespace;
        self.refused_move = is_moved.then_some(asked);
    }

    /// The warning for a resource that patches would rename.
    pub fn refused_move(&self) -> Option<String> {
        let (label, asked, kept) = (&self.label, self.refused_move.as_ref()?, &self.reference);
        Some(format!(
            "{label} asks to be {asked}, but stays {kept}; to replace a resource, delete it"
        ))
    }

    /// What messages call it.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The resource, unless there has been a setback.
    pub(super) fn resource(&self) -> Option<&Value> {
        self.resource.as_ref().ok()
    }

    /// The resource, or its setback.
    pub fn rendered(&self) -> Result<&Value, ResourceError> {
        self.resource.as_ref().map_err(ResourceError::clone)
    }

    /// Records the outcome of a step.
    pub fn set(&mut self, resource: Result<Value, ResourceError>) {
        self.resource = resource;
    }

    /// Puts the resource in the namespace that its kind and its XR allow. Returns the one that it
    /// asked for, if that was overruled.
    pub fn place(
        &mut self,
        xr: &Value,
        kind_is_namespaced: bool,
    ) -> Result<Option<String>, ResourceError> {
        let resource = self.resource.as_mut().map_err(|setback| setback.clone())?;
        let remedy = "only a patch to metadata.namespace can give it one";
        composed::place(resource, xr, kind_is_namespaced, remedy)
    }

    /// Where the resource could be, best first: under its own name, or else under a generated one.
    pub fn places(&self, xr: &Value) -> Result<Vec<Reference>, ResourceError> {
        let own = Reference::to(self.rendered()?);
        if !own.name.is_empty() {
            return Ok(vec![own]);
        }
        let names = naming::candidates(stem(xr), xr.uid(), &self.label).into_iter();
        let rule = naming::Rule::of(self.rendered()?);
        Ok(names
            .map(|name| Reference {
                name: rule.mend(name),
                ..own.clone()
            })
            .collect())
    }

    /// Takes one of its [places](Self::places), and says so, unless a generated name turns out to be
    /// that of another `live` object.
    pub fn settle(&mut self, xr: &Value, place: &Reference, live: Option<&Value>) -> bool {
        let is_itself = |object: &Value| {
            object.is_controlled_by(xr)
                && object.annotation(annotations::COMPOSITION_RESOURCE_NAME)
                    == self.template.name.as_deref()
        };
        let is_named = self.resource().is_some_and(|it| !it.name().is_empty());
        let is_free = is_named || live.is_none_or(is_itself);
        if is_free {
            self.name(&place.name);
        }
        is_free
    }

    /// What to report when it could [settle](Self::settle) in none of its `places`.
    pub fn displaced(places: &[Reference]) -> ResourceError {
        let last = places.last().cloned().unwrap_or_default();
        ResourceError::invalid(format!("the name of {last} is taken by another resource"))
    }

    /// Gives the resource its name, and from then on refers to it.
    pub(super) fn name(&mut self, name: &str) {
        if let Ok(resource) = &mut self.resource {
            resource.put(NAME, name);
            self.reference = Reference::to(resource);
        }
    }

    /// Whether it has yet to render a patch that could give it the name of this object.
    pub(super) fn may_come_to_name(&self, other: &Reference) -> bool {
        let sets_name = |patch: &Patch| {
            matches!(
                patch.target(),
                Some("metadata" | "metadata.name" | "metadata[name]")
            )
        };
        self.resource.is_err()
            && self.reference.kind == other.kind
            && self.template.patches.iter().any(sets_name)
    }

    /// What to create, or to merge into the `live` object.
    pub fn patch_for(&self, xr: &Value, live: Option<&Value>) -> Result<Value, ResourceError> {
        let mut desired = self.resource.clone()?;
        let Some(live) = live else {
            return Ok(desired);
        };
        live.check_controllable_by(xr)
            .map_err(|error| ResourceError::caused_by(&error))?;
        patch::merge_with_live(&self.template.patches, xr, &mut desired, live)
            .map_err(|error| ResourceError::caused_by(&error))?;
        super::shrinking::remove_lost_keys(&self.template.patches, xr, &mut desired, live);
        // A merge replaces lists, and others add owners too: a Usage is also owned by its user.
        let wanted = desired.items(OWNERS).to_vec();
        desired.copy_from(live, OWNERS);
        for owner in wanted {
            desired.add_owner(owner);
        }
        Ok(desired)
    }
}

fn render(
    template: &ComposedTemplate,
    reference: &Reference,
    xr: &Value,
) -> Result<Value, ResourceError> {
    let mut resource = template.base.clone();
    for (path, value) in [(NAME, &reference.name), (NAMESPACE, &reference.namespace)] {
        resource.unset(path);
        if !value.is_empty() {
            resource.put(path, value.as_str());
        }
    }
    patch::apply_from_composite(&template.patches, xr, &mut resource).map_err(
        |error| match error.problem {
            patch::Problem::Required(_) => ResourceError {
                severity: Severity::Waiting,
                ..ResourceError::caused_by(&error)
            },
            _ => ResourceError::caused_by(&error),
        },
    )?;

    let prefix = naming::Rule::of(&resource).mend_prefix(format!("{}-", stem(xr)));
    resource.put(&["metadata", "generateName"], prefix);
    composed::tie(&mut resource, template.name.as_deref(), xr)?;
    normalize_numbers(&mut resource);
    Ok(resource)
}
