//! All of an XR's resources, and what follows from them.

use std::collections::HashSet;

use crossplane_api::apiextensions::composition::Patch;
use crossplane_object::{Reference, Unstructured, generation};
use serde_json::Value;

use super::association::associate;
use super::{Error, MAX_RENDERED, Part, Templates};
use crate::composed::{Observed, Report, Severity};
use crate::composite::Composite;
use crate::secret::Details;
use crate::{composed, connection, patch, readiness};

/// What one reconcile makes of an XR's resources.
#[derive(Debug)]
pub struct Plan<'a> {
    /// One for each template, in their order.
    pub parts: Vec<Part<'a>>,
    observed: &'a [Observed],
    garbage: Vec<&'a Observed>,
    /// The XR's own resources that have a template, which may come to describe another object.
    composed: Vec<&'a Reference>,
    /// Why nothing may be deleted.
    ban: Option<String>,
}

impl Templates {
    /// Matches the XR's resources, in the order of its references, to the templates, and renders each.
    pub fn plan<'a>(&'a self, xr: &Composite, observed: &'a [Observed]) -> Result<Plan<'a>, Error> {
        let association = associate(&self.templates, observed, xr.object());
        let (mut parts, mut composed, mut rendered) = (Vec::new(), Vec::new(), 0);
        let is_own = |entry: &&Observed| {
            (entry.object.as_ref()).is_some_and(|it| it.is_controlled_by(xr.object()))
        };
        for (position, (template, matched)) in
            self.templates.iter().zip(association.matched).enumerate()
        {
            let matched = matched.map(|index| &observed[index]);
            let same_kind = matched.filter(|entry| entry.reference.kind == template.base.kind());
            let part = Part::new(
                template,
                position,
                same_kind.map(|entry| &entry.reference),
                xr.object(),
            );
            // A patch may be what sets the kind.
            let mut part =
                match matched.filter(|entry| same_kind.is_none() && entry.object.is_some()) {
                    None => part,
                    Some(entry) => match part.resource().map(Unstructured::kind) {
                        Some(kind) if kind != entry.reference.kind => {
                            let existing = Box::new(entry.reference.clone());
                            return Err(Error::KindChanged {
                                part: part.label().to_owned(),
                                kind: kind.to_owned(),
                                existing,
                            });
                        }
                        _ => Part::new(template, position, Some(&entry.reference), xr.object()),
                    },
                };
            if let Some(own) = matched.filter(is_own) {
                part.stay(&own.reference, xr.object());
                composed.extend(template.name.is_some().then_some(&own.reference));
            }
            rendered += part.resource().map_or(0, patch::weight);
            within_limit(rendered)?;
            parts.push(part);
        }
        let garbage = association
            .garbage
            .into_iter()
            .map(|index| &observed[index])
            .collect();
        let superseded = association.superseded.into_iter();
        composed.extend(superseded.map(|index| &observed[index].reference));
        Ok(Plan {
            parts,
            observed,
            garbage,
            composed,
            ban: None,
        })
    }
}

fn within_limit(bytes: usize) -> Result<(), Error> {
    match bytes {
        ..=MAX_RENDERED => Ok(()),
        _ => Err(Error::TooLarge(bytes)),
    }
}

impl<'a> Plan<'a> {
    /// The XR's `resourceRefs`: the templates' resources in their order, those that they have taken
    /// the place of, and those still to be deleted.
    pub fn references(&self) -> Vec<Reference> {
        let parts = self.parts.iter().map(|part| &part.reference);
        let kept = parts.chain(self.superseded()).cloned();
        kept.chain(self.doomed()).collect()
    }

    /// The resources that have no template, whether or not they can be deleted yet.
    pub fn doomed(&self) -> Vec<Reference> {
        self.garbage().map(|it| it.reference.clone()).collect()
    }

    /// Keeps those, if there is a reason.
    pub fn ban_deletions(&mut self, why: Option<&str>) {
        self.ban = why.map(str::to_owned);
    }

    /// The resources whose templates describe an object of another group by now. They are kept.
    pub fn superseded(&self) -> impl Iterator<Item = &'a Reference> {
        let mut seen: HashSet<_> =
            (self.parts.iter().map(|part| part.reference.identity())).collect();
        (self.composed.iter().copied()).filter(move |it| seen.insert(it.identity()))
    }

    /// What is garbage unless a template, perhaps under a new name, composes that very object.
    fn garbage(&self) -> impl Iterator<Item = &'a Observed> {
        let kept: HashSet<_> = self
            .parts
            .iter()
            .map(|part| part.reference.identity())
            .collect();
        self.garbage
            .iter()
            .copied()
            .filter(move |entry| !kept.contains(&entry.reference.identity()))
    }

    /// The existing objects that the XR stops referring to without deleting them.
    pub fn abandoned(&self) -> Vec<&'a Reference> {
        composed::abandoned(self.observed, &self.references())
    }

    /// The resources to delete, which are then no longer among the [references](Self::references).
    ///
    /// There are none while any resource has an error: it may be the one that was to take their place.
    /// Nor is one deleted that a waiting template may turn out to name.
    pub fn take_garbage(&mut self) -> Vec<&'a Value> {
        if self.ban.is_some() || self.worst() > Some(Severity::Waiting) {
            return Vec::new();
        }
        let may_be_wanted = |entry: &&Observed| {
            self.parts
                .iter()
                .any(|part| part.may_come_to_name(&entry.reference))
        };
        let (held, garbage): (Vec<_>, Vec<_>) = self.garbage().partition(may_be_wanted);
        self.garbage = held;
        garbage
            .into_iter()
            .filter_map(|entry| entry.object.as_ref())
            .collect()
    }

    fn worst(&self) -> Option<Severity> {
        self.parts
            .iter()
            .filter_map(|part| part.resource.as_ref().err())
            .map(|setback| setback.severity)
            .max()
    }

    fn written(&self) -> impl Iterator<Item = (&Part<'a>, &Value)> {
        self.parts
            .iter()
            .filter_map(|part| Some((part, part.resource()?)))
    }

    /// Applies the patches from the written resources to the XR and its status. Returns whether there are any.
    pub fn feed_back(&self, xr: &mut Composite, status: &mut Value) -> Result<bool, Error> {
        let mut all = self.parts.iter().flat_map(|part| &part.template.patches);
        if !all.any(Patch::writes_composite) {
            return Ok(false);
        }
        let failed = |part: &Part, error| Error::Patch(part.label().to_owned(), Box::new(error));
        let mut patched = xr.object().clone();
        if !status.is_null() {
            patched.put(&["status"], status.clone());
        }
        for (part, resource) in self.written() {
            patch::apply_to_composite(&part.template.patches, &mut patched, resource)
                .map_err(|error| failed(part, error))?;
            within_limit(patch::weight(&patched))?;
        }
        let patched_status = patched["status"].clone();
        for part in &self.parts {
            patch::merge_with_live_composite(
                &part.template.patches,
                part.resource(),
                &mut patched,
                xr.object(),
            )
            .map_err(|error| failed(part, error))?;
        }
        xr.take_edits(&patched);
        *status = patched_status;
        Ok(true)
    }

    /// The written resources that contribute connection details.
    pub fn with_connection_details(&self) -> impl Iterator<Item = (&Part<'a>, &Value)> {
        self.written()
            .filter(|(part, _)| !part.template.connection_details.is_empty())
    }

    /// Sums up, once every resource has been written or has had its setback.
    pub fn report(&self) -> Result<Report, Error> {
        let mut unready = Vec::new();
        let mut setbacks = Vec::new();
        let mut heeded = Vec::new();
        let mut is_behind = false;
        for part in &self.parts {
            match &part.resource {
                Ok(resource) => {
                    let checks = &part.template.readiness_checks;
                    let is_ready = readiness::is_ready(resource, checks)
                        .map_err(|error| Error::Readiness(part.label().to_owned(), error))?
                        && !resource.is_deleting();
                    if readiness::is_awaited(checks) {
                        is_behind |= generation::is_behind(resource);
                    }
                    heeded.push((resource, is_ready));
                    if is_ready {
                        continue;
                    }
                }
                Err(setback) => setbacks.push((part.label(), setback)),
            }
            unready.push(part.label());
        }

        let held = self.garbage().next().map(|entry| &entry.reference);
        let mut report = Report::new(unready, setbacks, held);
        if let Some(why) = &self.ban {
            report.spare(&self.doomed(), why);
        }
        report.heed(heeded);
        report.is_behind = is_behind;
        Ok(report)
    }
}

impl Part<'_> {
    /// What its written `resource`, with the data of that resource's own Secret, adds to the XR's details.
    pub fn connection_details(&self, resource: &Value, secret: &Details) -> Result<Details, Error> {
        connection::extract(resource, secret, &self.template.connection_details)
            .map_err(|error| Error::Connection(self.label().to_owned(), error))
    }
}
