//! The keys that one composed resource has to give to its XR.

use std::collections::HashSet;
use std::slice;

use crossplane_api::apiextensions::composition::ConnectionDetail;
use crossplane_composition::connection;
use crossplane_composition::connection::Source;
use crossplane_object::{Reference, Unstructured};

use super::outlet::Outlet;
use super::{Connection, Key, STORES_OFF, describe, keys_of};
use crate::explain::facts::{Facts, Lookup};

/// A composed resource, which may have keys to give.
pub(crate) struct Contributor<'a> {
    pub label: String,
    pub object: Lookup<'a>,
    /// Whether the resource is itself a Secret.
    pub is_secret: bool,
    pub details: &'a [ConnectionDetail],
    /// The resource's own connection details, if it is an XR.
    pub nested: Option<&'a Connection>,
}

impl Contributor<'_> {
    /// The keys that its template declares, and the others that it publishes.
    pub(super) fn keys(&self, facts: &Facts, has_stores: bool) -> (Vec<Key>, Vec<Key>) {
        let outlet = (self.object.found()).map(|it| Outlet::of(facts, it).with_stores(has_stores));
        let (mut declared, mut used) = (Vec::new(), HashSet::new());
        for (index, detail) in self.details.iter().enumerate() {
            // A malformed one fails the reconcile, and the XR says so.
            let Ok((name, source)) = connection::declared(index, detail) else {
                continue;
            };
            if let Source::SecretKey(key) = source {
                used.insert(key);
            }
            declared.push(Key {
                missing_link: self.missing_link(outlet, detail, source, has_stores),
                ..self.key(name, source)
            });
        }
        let others = outlet
            .into_iter()
            .flat_map(Outlet::keys)
            .filter(|it| !used.contains(it));
        (
            declared,
            others
                .map(|it| self.key(it, Source::SecretKey(it)))
                .collect(),
        )
    }

    /// The keys of the Secret that it writes, or that it is.
    pub(super) fn held(&self, facts: &Facts) -> Vec<Key> {
        let secret = self
            .object
            .found()
            .and_then(|it| match (it.api_version(), it.kind()) {
                ("v1", "Secret") => Some(it),
                _ => Outlet::of(facts, it).secret.found(),
            });
        let Some(secret) = secret else {
            return Vec::new();
        };
        let key = |name| Key {
            resource: vec![self.label.clone()],
            source: Some(Reference::to(secret).to_string()),
            ..Key::new(name)
        };
        keys_of(secret).map(key).collect()
    }

    fn inner(&self, source: Source) -> Option<&Key> {
        self.nested?
            .keys
            .iter()
            .find(|it| source == Source::SecretKey(&it.name))
    }

    fn key(&self, name: &str, source: Source) -> Key {
        let inner = self.inner(source).filter(|it| it.source.is_some());
        let below = inner.into_iter().flat_map(|it| it.resource.clone());
        Key {
            resource: [self.label.clone()].into_iter().chain(below).collect(),
            source: inner.map_or_else(|| Some(describe(source)), |it| it.source.clone()),
            ..Key::new(name)
        }
    }

    fn missing_link(
        &self,
        outlet: Option<Outlet>,
        detail: &ConnectionDetail,
        source: Source,
        has_stores: bool,
    ) -> Option<String> {
        let label = &self.label;
        if matches!(self.object, Lookup::Absent) {
            return Some(format!("{label} does not exist yet"));
        }
        let outlet = outlet?;
        if connection::extract(outlet.owner, &outlet.details(), slice::from_ref(detail))
            .is_ok_and(|it| !it.is_empty())
        {
            return None;
        }
        if let Some(link) = self.inner(source).and_then(|it| it.missing_link.as_ref()) {
            return Some(format!("in {label}: {link}"));
        }
        let secret = outlet.secret_title().map(|it| format!("Secret {it}"));
        Some(match (source, secret.or_else(|| outlet.entry_title())) {
            (Source::FieldPath(path), _) => format!("{label} has no {path}"),
            (_, None) => format!("{label} has no spec.writeConnectionSecretToRef"),
            _ if outlet.at.is_none() && !has_stores => {
                format!("{label} publishes only to a store, and {STORES_OFF}")
            }
            _ if !outlet.is_seen() => return None,
            (Source::SecretKey(key), Some(place)) if outlet.main().found().is_some() => {
                format!("{label}'s {place} has no key {key}")
            }
            (_, Some(place)) => format!("{label} has not written its {place}"),
        })
    }
}
