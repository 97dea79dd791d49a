//! Finds what an edit of an XRD would take from the objects that exist.
//!
//! The API server prunes a field that a schema has lost as soon as it reads the object. A
//! Composition then drops what the field asked for, and the next write erases the value for good.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_composition::state;
use crossplane_object::fieldpath::Segment;
use crossplane_object::{ANNOTATIONS, Reference, Unstructured, generation};
use serde_json::Value;

use super::Served;
use crate::conversion::crd::{has_webhook, storage_version};
use crate::conversion::shape::Shape;
use crate::conversion::{Converter, is_kept_for};
use crate::dropped::{self, Dropped};
use crate::xcrd;

/// How many objects, and how many things that they use, a message names.
const NAMED: usize = 3;

/// Something that an XRD can stop defining. Its name is what consents to that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Claims,
    Version(String),
    Field(String),
}

impl Part {
    fn name(&self) -> &str {
        match self {
            Self::Claims => "claimNames",
            Self::Version(name) | Self::Field(name) => name,
        }
    }
}

/// How to tell that an object uses a part.
enum Sign {
    /// The object exists.
    Existence,
    /// The object keeps a field for this version in an annotation.
    KeptFor(String),
    /// The object has a value in a place that is dropped.
    Value(Dropped),
}

/// One look at each object, in one version.
struct Probe {
    part: Part,
    version: String,
    sign: Sign,
}

/// What an edit takes out of a CRD without consent, and the objects that were seen to use that.
pub struct Removal {
    stored: Served,
    served: BTreeSet<String>,
    converter: Option<Converter>,
    probes: Vec<Probe>,
    users: BTreeMap<Part, BTreeSet<String>>,
}

impl Removal {
    /// What the edit from the `live` CRD to the `desired` one removes. `None` if no object can lose by
    /// it.
    pub fn between(xrd: &Xrd, live: &Value, desired: &Value) -> Option<Self> {
        let mut own = xcrd::injected_fields(&xrd.spec);
        let others = [&["metadata"][..], &["status", generation::FIELD]];
        let fields = |path: &[&str]| path.iter().map(|&it| Segment::Field(it.into())).collect();
        own.extend(others.map(fields));
        own.extend(state::is_kept_in(live).then(|| fields(&["status", state::FIELD])));

        let stored = live.items(&["status", "storedVersions"]);
        let mut probes = Vec::new();
        for before in live.items(&["spec", "versions"]) {
            let name = before.text(&["name"])?;
            let (after, is_stored) = (version(desired, name), stored.contains(&name.into()));
            let mut add = |part, sign| {
                let version = name.to_owned();
                probes.push(Probe {
                    part,
                    version,
                    sign,
                });
            };
            let whole = Part::Version(name.to_owned());
            match after {
                None if is_stored => add(whole, Sign::Existence),
                None => add(whole, Sign::KeptFor(name.to_owned())),
                Some(after) if is_stored && is_served(before) && !is_served(after) => {
                    add(whole, Sign::Existence);
                }
                Some(_) => {}
            }
            // With no conversion, an object is pruned by the schema of the version that it moves to.
            let successor = storage_version(desired)
                .filter(|_| before["storage"] == true && !has_webhook(desired))
                .and_then(|it| version(desired, it));
            let is_reachable = |after: &&Value| is_stored || is_served(after) || has_webhook(live);
            for after in after.filter(is_reachable).into_iter().chain(successor) {
                for field in dropped::fields(&shape(before), &shape(after), &own) {
                    add(Part::Field(field.to_string()), Sign::Value(field));
                }
            }
        }
        Self::without_consent(xrd, live, probes)
    }

    /// What withdrawing the claims whose CRD is `live` removes.
    pub fn of_claims(xrd: &Xrd, live: &Value) -> Option<Self> {
        let probe = Probe {
            part: Part::Claims,
            version: storage_version(live)?.to_owned(),
            sign: Sign::Existence,
        };
        Self::without_consent(xrd, live, vec![probe])
    }

    fn without_consent(xrd: &Xrd, live: &Value, mut probes: Vec<Probe>) -> Option<Self> {
        let annotations = xrd.metadata.annotations.as_ref();
        let consent = annotations.and_then(|it| it.get(ALLOW_REMOVAL));
        let allowed = consent.iter().flat_map(|it| it.split(',')).map(str::trim);
        let allowed: BTreeSet<_> = allowed.collect();
        probes.retain(|probe| !allowed.contains(probe.part.name()));
        if probes.is_empty() {
            return None;
        }
        let served = live
            .items(&["spec", "versions"])
            .iter()
            .filter(|it| is_served(it));
        let served = served.filter_map(|it| it.text(&["name"]));
        Some(Self {
            stored: Served::by(live)?,
            served: served.map(str::to_owned).collect(),
            converter: Converter::of(live).ok(),
            probes,
            users: BTreeMap::new(),
        })
    }

    /// The versions in which the objects must be listed for [`Self::observe`].
    pub fn sources(&self) -> Vec<Served> {
        let versions: BTreeSet<_> = self
            .probes
            .iter()
            .filter_map(|it| self.source(it))
            .collect();
        let at = |version: &str| Served {
            version: version.to_owned(),
            ..self.stored.clone()
        };
        versions.into_iter().map(at).collect()
    }

    /// Mappings are applied here, since one object that they fail on would fail a whole list.
    fn source<'a>(&'a self, probe: &'a Probe) -> Option<&'a str> {
        let needs_own = self.converter.is_none() && matches!(probe.sign, Sign::Value(_));
        let own = needs_own.then_some(&probe.version);
        let mut preferred = own
            .into_iter()
            .chain([&self.stored.version])
            .chain(&self.served);
        preferred
            .find(|it| self.served.contains(*it))
            .map(String::as_str)
    }

    /// Notes what an object uses. Says whether so much is known that other objects would add nothing.
    pub fn observe(&mut self, object: &Value) -> bool {
        let parts: Vec<_> = (self.probes.iter())
            .filter(|probe| !self.is_settled(probe) && self.is_used_by(probe, object))
            .map(|probe| probe.part.clone())
            .collect();
        for part in parts {
            let users = self.users.entry(part).or_default();
            users.insert(Reference::to(object).to_string());
        }
        self.probes.iter().all(|probe| self.is_settled(probe))
    }

    fn is_settled(&self, probe: &Probe) -> bool {
        self.users
            .get(&probe.part)
            .is_some_and(|it| it.len() > NAMED)
    }

    fn is_used_by(&self, probe: &Probe, object: &Value) -> bool {
        let listed_as = object.api_version().rsplit('/').next();
        if self.source(probe) != listed_as {
            return false;
        }
        match (&probe.sign, &self.converter) {
            (Sign::Existence, _) => true,
            (Sign::KeptFor(version), _) => {
                let mut annotations = object.at(ANNOTATIONS).as_object().into_iter().flatten();
                annotations.any(|(key, _)| is_kept_for(key, version))
            }
            (Sign::Value(field), Some(converter)) if listed_as != Some(&probe.version) => {
                let api_version = format!("{}/{}", self.stored.group, probe.version);
                let shown = converter.convert(object.clone(), &api_version);
                shown.is_ok_and(|it| field.is_set_in(&it))
            }
            (Sign::Value(field), _) => field.is_set_in(object),
        }
    }

    /// The value of the annotation that would let the whole edit through.
    pub fn consent(&self) -> String {
        consent(self.probes.iter().map(|probe| &probe.part))
    }

    /// Fails if an object that was observed uses something.
    pub fn verdict(&self) -> Result<(), InUse> {
        if self.users.is_empty() {
            Ok(())
        } else {
            Err(InUse(self.users.clone()))
        }
    }
}

/// An edit drops what objects use. The message names the objects, and none of their values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InUse(BTreeMap<Part, BTreeSet<String>>);

impl fmt::Display for InUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (part, users) in self.0.iter().take(NAMED) {
            let named: Vec<_> = users.iter().take(NAMED).map(String::as_str).collect();
            let more = if users.len() > NAMED { " and more" } else { "" };
            let users = named.join(", ") + more;
            match part {
                Part::Claims => {
                    write!(f, "claimNames is removed while there are claims: {users}. ")
                }
                Part::Version(name) => write!(
                    f,
                    "{name} is no longer served, and may be the version that holds {users}: write each object again, then take {name} out of the CRD's status.storedVersions. "
                ),
                Part::Field(path) => {
                    write!(f, "{path} is dropped, and would be erased from {users}. ")
                }
            }?;
        }
        write!(
            f,
            "To go on all the same, annotate the XRD with {ALLOW_REMOVAL}={}",
            consent(self.0.keys())
        )
    }
}

impl std::error::Error for InUse {}

fn consent<'a>(parts: impl Iterator<Item = &'a Part>) -> String {
    let names: BTreeSet<_> = parts.map(Part::name).collect();
    Vec::from_iter(names).join(",")
}

fn version<'a>(crd: &'a Value, name: &str) -> Option<&'a Value> {
    let mut versions = crd.items(&["spec", "versions"]).iter();
    versions.find(|it| it["name"] == name)
}

fn is_served(version: &Value) -> bool {
    version["served"] == true
}

fn shape(version: &Value) -> Shape {
    Shape::whole(&version["schema"]["openAPIV3Schema"])
}
