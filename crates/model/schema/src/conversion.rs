//! Converts composite resources and claims between the versions of their XRD.
//!
//! Each of the XRD's mappings links two versions, and an object goes link by link. What the next
//! version cannot hold is kept in annotations, and put back when the object is converted back.

mod change;
mod compile;
pub mod crd;
pub(crate) mod hazards;
mod hop;
mod kept;
mod link;
mod marks;
mod place;
mod restore;
pub(crate) mod shape;
mod steps;
#[cfg(test)]
mod tests;
mod trial;

use std::sync::Arc;

use crossplane_api::apiextensions::xrd::VersionMapping;
use crossplane_object::problem::{Invalid, Problem};
use crossplane_object::{Reference, Unstructured};
use serde_json::{Map, Value};

pub use self::change::Change;
use self::kept::Ledger;
pub(crate) use self::kept::is_kept_for;
use self::link::{Link, Version, Way};
use self::place::Fault;
pub(crate) use self::trial::check;

/// The parts of an object that differ between versions.
const PARTS: [&str; 2] = ["spec", "status"];

/// Why an object has no form in another version. It never holds a value from the object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot convert {object} from {from} to {to}: {cause}")]
pub struct Failure {
    object: String,
    from: String,
    to: String,
    cause: String,
}

impl Failure {
    /// Whether an API server's message passes on such a failure for an object of this kind.
    pub fn is_quoted_in(message: &str, kind: &str) -> bool {
        message.contains(&format!("cannot convert {kind} "))
    }

    fn new(object: &Value, to: &str, cause: String) -> Self {
        Self {
            object: Reference::to(object).to_string(),
            from: object.api_version().to_owned(),
            to: to.to_owned(),
            cause,
        }
    }
}

/// The mappings of one CRD, ready for use.
#[derive(Debug)]
pub struct Converter {
    group: String,
    kind: String,
    versions: Vec<Arc<Version>>,
    links: Vec<Link>,
}

/// What to do about a kept field that both versions now have, and that so cannot be put back.
#[derive(Clone, Copy, PartialEq)]
enum Overtaken {
    Drop,
    Fail,
}

impl Converter {
    /// Compiles the mappings that a CRD carries. It makes no trial of them, so that a release with
    /// stricter trials still reads what is stored.
    pub fn of(crd: &Value) -> Result<Self, Invalid> {
        let text = crd.annotation(crd::MAPPINGS).unwrap_or_default();
        let mappings: Vec<VersionMapping> = serde_json::from_str(text).map_err(|error| {
            let field = format!("metadata.annotations[{}]", crd::MAPPINGS);
            Problem::invalid(field, format!("cannot be read: {error}"))
        })?;
        compile::converter(&mappings, crd)
    }

    /// The object in another version of its group. It may be partial, as in a server-side apply.
    pub fn convert(&self, object: Value, api_version: &str) -> Result<Value, Failure> {
        self.convert_with(object, api_version, Overtaken::Drop)
    }

    /// Fails unless the object has a form in every version, with all that was kept for it.
    fn rehearse(&self, object: &Value) -> Result<(), Failure> {
        self.versions.iter().try_for_each(|version| {
            let api_version = format!("{}/{}", self.group, version.name);
            self.convert_with(object.clone(), &api_version, Overtaken::Fail)
                .map(drop)
        })
    }

    fn convert_with(
        &self,
        mut object: Value,
        api_version: &str,
        overtaken: Overtaken,
    ) -> Result<Value, Failure> {
        match self.travel(&mut object, api_version, overtaken) {
            Ok(()) => {
                object.put(&["apiVersion"], api_version);
                // The API server wants metadata back even when it has sent none.
                object.put_default(&["metadata"], Map::new());
                Ok(object)
            }
            Err(cause) => Err(Failure::new(&object, api_version, cause)),
        }
    }

    fn travel(
        &self,
        object: &mut Value,
        api_version: &str,
        overtaken: Overtaken,
    ) -> Result<(), String> {
        if object.kind() != self.kind {
            return Err(format!("the mappings are for the kind {}", self.kind));
        }
        let (from, to) = (
            self.version(object.api_version())?,
            self.version(api_version)?,
        );
        let mut ways = Vec::new();
        if !self.find_route(&from.name, &to.name, &mut ways) {
            return Err("no mapping joins them".to_owned());
        }
        let ledger = Ledger::new(&self.group, &self.kind);
        for way in ways {
            let in_version = |fault: Fault| format!("in {}, {fault}", way.source().name);
            let source: Value = PARTS
                .into_iter()
                .filter_map(|part| object.as_object_mut()?.remove_entry(part))
                .collect();
            // Nothing can have been kept for the version that the object is in.
            ledger.withdraw(object, &way.source().name);
            let returning = ledger.withdraw(object, &way.target().name);
            let (target, kept) =
                hop::carry(way, &source, returning, overtaken).map_err(in_version)?;
            ledger
                .deposit(object, way.source(), &source, &kept)
                .map_err(in_version)?;
            if let (Value::Object(object), Value::Object(parts)) = (&mut *object, target) {
                object.extend(parts);
            }
        }
        Ok(())
    }

    fn version(&self, api_version: &str) -> Result<&Version, String> {
        let is_it =
            |it: &&Arc<Version>| api_version.split_once('/') == Some((&self.group, &it.name));
        let found = self.versions.iter().find(is_it).map(Arc::as_ref);
        found.ok_or_else(|| format!("the XRD has no version {api_version:?}"))
    }

    /// The links form a tree, so it is enough never to turn back.
    fn find_route<'a>(&'a self, from: &str, to: &str, route: &mut Vec<Way<'a>>) -> bool {
        if from == to {
            return true;
        }
        let previous = route.last().map(|way| &way.source().name);
        for way in self.links.iter().flat_map(Link::ways) {
            if way.source().name == from && Some(&way.target().name) != previous {
                route.push(way);
                if self.find_route(&way.target().name, to, route) {
                    return true;
                }
                route.pop();
            }
        }
        false
    }
}
