//! What the objects of a cluster would lose if their CRD were replaced with ours.
//!
//! The API server prunes a field as soon as its schema has gone, and the next write erases the value
//! for good. A newer release's fields mean nothing to us, so any value may matter, also in a status:
//! upstream v2.5 decides there how a composite resource is deleted. A default does not count, since
//! going back would fill it in again.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_composition::lifecycle::names;
use crossplane_composition::state;
use crossplane_object::{ANNOTATIONS, Reference, Unstructured};
use crossplane_schema::definition::{Api, Served};
use crossplane_schema::dropped::{self, Dropped};
use crossplane_schema::xcrd;
use serde::Deserialize;
use serde_json::{Value, json};

/// Something that a cluster's CRD has, and ours lacks.
#[derive(Clone, Debug)]
enum Gap {
    /// The version in which objects are stored.
    Version(String),
    Place(Dropped),
}

impl Gap {
    /// The name by which a user consents to the loss.
    fn name(&self) -> String {
        match self {
            Self::Version(name) => name.clone(),
            Self::Place(place) => place.to_string(),
        }
    }

    fn is_used_by(&self, object: &Value) -> bool {
        match self {
            Self::Version(_) => true,
            Self::Place(place) => place.is_chosen_in(object),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(name) => write!(f, "the version {name}"),
            Self::Place(place) if place.is_whole_field() => write!(f, "the field {place}"),
            Self::Place(place) => write!(f, "a value of {place}"),
        }
    }
}

/// The object whose annotation lets losses through, and what the annotation names already.
#[derive(Clone, Debug)]
struct Consent {
    /// As `kubectl` takes it, such as `crd/locks.pkg.crossplane.io`.
    object: String,
    given: BTreeSet<String>,
}

impl Consent {
    fn on(resource: &str, object: &Value) -> Self {
        let given = names(object.annotation(ALLOW_REMOVAL).unwrap_or_default());
        Self {
            object: format!("{resource}/{}", object.name()),
            given: given.into_iter().map(str::to_owned).collect(),
        }
    }
}

/// Takes a user's consent off a core CRD that is being replaced, so that it covers no later takeover.
pub fn withdraw_consent(crd: &mut Value) {
    crd.unset(&[ANNOTATIONS, &[ALLOW_REMOVAL]].concat());
}

/// The replacement of a CRD by which objects may lose something without consent.
#[derive(Debug)]
pub struct Replacement {
    source: Served,
    consent: Consent,
    /// The gaps that no object has been seen to use.
    gaps: Vec<Gap>,
    losses: Vec<Loss>,
}

impl Replacement {
    /// Of the `present` CRD of a core kind. `None` if no object need be read.
    pub fn of_core(present: &Value, ours: &Value) -> Option<Self> {
        Self::between(present, ours, Consent::on("crd", present))
    }

    /// Of the `present` CRD that another core has generated from an XRD. `None` if no object need be read.
    ///
    /// The XRD's controller guards a CRD that we have generated. It also leaves alone one of a faulty
    /// XRD, one that is not the XRD's, and one whose stored version the XRD has lost.
    pub fn of_generated(xrd: &Value, api: Api, present: &Value) -> Option<Self> {
        if state::is_kept_in(present) || !api.may_replace(xrd, present) {
            return None;
        }
        let typed = Xrd::deserialize(xrd).ok()?;
        let ours = match api {
            Api::Composite => xcrd::for_composite(&typed),
            Api::Claim => xcrd::for_claim(&typed),
        };
        Self::between(present, &json!(ours.ok()?), Consent::on("xrd", xrd))
            .filter(|it| !it.gaps.iter().any(|gap| matches!(gap, Gap::Version(_))))
    }

    /// Whatever version an object is written in, it keeps only what the storage version can hold.
    fn between(present: &Value, ours: &Value, consent: Consent) -> Option<Self> {
        let [old, new] = [present, ours].map(|it| it.items(&["spec", "versions"]));
        if old == new {
            return None;
        }
        let mut source = Served::by(present)?;
        let stored = old.iter().find(|it| it["storage"] == true)?;
        let is_namesake = |version: &Value| version["name"] == stored["name"];

        let mut gaps = Vec::new();
        if !new.iter().any(is_namesake) {
            gaps.push(Gap::Version(source.version.clone()));
        }
        for version in (new.iter()).filter(|it| is_namesake(it) || it["storage"] == true) {
            let places = dropped::between_versions(stored, version).into_iter();
            gaps.extend(places.map(Gap::Place));
        }
        gaps.retain(|it| !consent.given.contains(&it.name()));
        gaps.sort_by_cached_key(Gap::name);

        let mut candidates = [stored].into_iter().chain(old);
        if let Some(served) = candidates.find(|it| it["served"] == true) {
            served.text(&["name"])?.clone_into(&mut source.version);
        }
        (!gaps.is_empty()).then(|| Self {
            source,
            consent,
            gaps,
            losses: Vec::new(),
        })
    }

    /// The kind and version in which the objects must be listed for [`Self::observe`].
    pub fn source(&self) -> &Served {
        &self.source
    }

    /// Notes what an object uses. Says whether other objects would add nothing.
    pub fn observe(&mut self, object: &Value) -> bool {
        // Gaps can share a name, as the items and the undeclared fields of an open schema do.
        while let Some(used) = self.gaps.iter().position(|it| it.is_used_by(object)) {
            let gap = self.gaps.remove(used);
            self.gaps.retain(|it| it.name() != gap.name());
            self.losses.push(Loss {
                gap,
                example: Reference::to(object),
                consent: self.consent.clone(),
            });
        }
        self.gaps.is_empty()
    }
}

/// Something that is in use, and that our CRD lacks.
#[derive(Clone, Debug)]
pub struct Loss {
    gap: Gap,
    /// One of the objects that use it.
    pub example: Reference,
    consent: Consent,
}

impl Loss {
    /// What the example would lose, such as `the field spec.colour`. It never holds a value.
    pub fn what(&self) -> String {
        self.gap.to_string()
    }
}

/// All that replacing the CRDs of a cluster would lose without consent.
#[derive(Clone, Debug, Default)]
pub struct Losses(Vec<Loss>);

impl Losses {
    /// Takes in what the observed objects of one CRD use.
    pub fn add(&mut self, observed: Replacement) {
        self.0.extend(observed.losses);
    }

    pub fn all(&self) -> &[Loss] {
        &self.0
    }

    /// The shell command that consents to all of them.
    pub fn consenting(&self) -> String {
        let mut wanted = BTreeMap::new();
        for Loss { gap, consent, .. } in &self.0 {
            let names = wanted.entry(&consent.object);
            names
                .or_insert_with(|| consent.given.clone())
                .insert(gap.name());
        }
        let commands = wanted.into_iter().map(|(object, names)| {
            let names = Vec::from_iter(names).join(",").replace('\'', r"'\''");
            format!("kubectl annotate --overwrite {object} '{ALLOW_REMOVAL}={names}'")
        });
        commands.collect::<Vec<_>>().join(" && ")
    }
}

impl fmt::Display for Losses {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Loss { gap, example, .. } in &self.0 {
            write!(f, "{example} uses {gap}. ")?;
        }
        let command = self.consenting();
        write!(f, "To go on and lose these, run: {command}")
    }
}
