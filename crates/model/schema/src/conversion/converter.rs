//! Takes an object from one version to another, link by link.

use std::sync::Arc;

use crossplane_api::apiextensions::xrd::VersionMapping;
use crossplane_object::Unstructured;
use crossplane_object::problem::{Invalid, Problem};
use serde_json::{Map, Value};

use super::failure::{Cause, Failure};
use super::kept::Ledger;
use super::link::{Link, Version, Way};
use super::restore::Overtaken;
use super::shape::PARTS;
use super::{compile, crd, hop};

/// The mappings of one CRD, ready for use.
#[derive(Debug)]
pub struct Converter {
    pub(super) group: String,
    kind: String,
    pub(super) versions: Vec<Arc<Version>>,
    pub(super) links: Vec<Link>,
}

impl Converter {
    /// Compiles the mappings that a CRD carries. They are not validated again, so that a release
    /// with stricter validation still reads what is stored.
    pub fn of(crd: &Value) -> Result<Self, Invalid> {
        let text = crd.annotation(crd::MAPPINGS).unwrap_or_default();
        let mappings: Vec<VersionMapping> = serde_json::from_str(text).map_err(|error| {
            let field = format!("metadata.annotations[{}]", crd::MAPPINGS);
            Problem::invalid(field, format!("cannot be read: {error}"))
        })?;
        Self::new(&mappings, crd)
    }

    pub(super) fn new(mappings: &[VersionMapping], crd: &Value) -> Result<Self, Invalid> {
        let versions = compile::versions(crd);
        let text = |path| crd.text(path).unwrap_or_default().to_owned();
        Ok(Self {
            group: text(&["spec", "group"]),
            kind: text(&["spec", "names", "kind"]),
            links: compile::links(mappings, &versions)?,
            versions,
        })
    }

    /// The object in another version of its group. The object may be partial, as in a server-side apply.
    pub fn convert(&self, object: Value, api_version: &str) -> Result<Value, Failure> {
        self.convert_with(object, api_version, Overtaken::Drop)
    }

    /// Fails unless the object has a form in every version, with all that was kept for it.
    pub(super) fn try_every_version(&self, object: &Value) -> Result<(), Failure> {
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
        match self.follow_links(&mut object, api_version, overtaken) {
            Ok(()) => {
                object.put(&["apiVersion"], api_version);
                // The API server wants metadata back even when it has sent none.
                object.put_default(&["metadata"], Map::new());
                Ok(object)
            }
            Err(cause) => Err(Failure::new(&object, api_version, cause)),
        }
    }

    fn follow_links(
        &self,
        object: &mut Value,
        api_version: &str,
        overtaken: Overtaken,
    ) -> Result<(), Cause> {
        if object.kind() != self.kind {
            return Err(Cause::OtherKind(self.kind.clone()));
        }
        let (from, to) = (
            self.version(object.api_version())?,
            self.version(api_version)?,
        );
        let mut ways = Vec::new();
        if !self.find_route(&from.name, &to.name, &mut ways) {
            return Err(Cause::NoRoute);
        }
        let ledger = Ledger::new(&self.group, &self.kind);
        for way in ways {
            let in_version = |fault| Cause::Field {
                version: way.source().name.clone(),
                fault,
            };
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

    pub(super) fn version(&self, api_version: &str) -> Result<&Version, Cause> {
        let is_wanted =
            |it: &&Arc<Version>| api_version.split_once('/') == Some((&self.group, &it.name));
        let found = self.versions.iter().find(is_wanted).map(Arc::as_ref);
        found.ok_or_else(|| Cause::UnknownVersion(api_version.to_owned()))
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
