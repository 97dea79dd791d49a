//! Where an object publishes its keys: in a Secret, in an entry of a secret store, or in both.

use std::collections::BTreeSet;

use crossplane_api::secrets::{StoreConfigSpec, StoreType};
use crossplane_composition::secret;
use crossplane_composition::secret::{Address, Details};
use crossplane_composition::store::Destination;
use serde::Deserialize;
use serde_json::Value;

use super::{Reach, keys_of};
use crate::explain::facts::{Facts, Lookup, reference};

#[derive(Clone, Copy)]
pub(super) struct Outlet<'a> {
    pub owner: &'a Value,
    /// The Secret that the owner names.
    pub at: Option<Address<'a>>,
    pub secret: Lookup<'a>,
    /// The entry that the owner names, as a Secret.
    pub entry: Option<Lookup<'a>>,
}

impl<'a> Outlet<'a> {
    pub fn of(facts: &'a Facts, owner: &'a Value) -> Self {
        let at = secret::address(owner);
        Self {
            owner,
            at,
            secret: at.map_or(Lookup::Absent, |at| facts.secret(at)),
            entry: Destination::of(owner).map(|it| entry(facts, &it)),
        }
    }

    pub fn none(owner: &'a Value) -> Self {
        Self {
            owner,
            at: None,
            secret: Lookup::Absent,
            entry: None,
        }
    }

    /// Whether an object names any, which takes no read to tell.
    pub fn is_named_by(owner: &Value) -> bool {
        secret::address(owner).is_some() || Destination::of(owner).is_some()
    }

    /// With stores off, core neither reads nor writes an entry.
    pub fn with_stores(self, are_on: bool) -> Self {
        let entry = (self.entry).map(|it| if are_on { it } else { Lookup::Absent });
        Self { entry, ..self }
    }

    pub fn exists(self) -> bool {
        self.at.is_some() || self.entry.is_some()
    }

    pub fn secret_title(self) -> Option<String> {
        self.at.map(|at| format!("{}/{}", at.namespace, at.name))
    }

    pub fn entry_title(self) -> Option<String> {
        let Destination { name, store, .. } =
            self.entry.and_then(|_| Destination::of(self.owner))?;
        Some(format!("entry {name} of StoreConfig {store}"))
    }

    /// The Secret or, if it names none, the entry.
    pub fn main(self) -> Lookup<'a> {
        (self.entry.filter(|_| self.at.is_none())).unwrap_or(self.secret)
    }

    pub fn reach(self, key: &str) -> Reach {
        match self.main() {
            Lookup::Found(secret) if !secret["data"][key].is_null() => Reach::Yes,
            Lookup::Found(_) | Lookup::Absent => Reach::No,
            Lookup::Hidden | Lookup::Failed(_) => Reach::Unknown,
        }
    }

    /// Whether all that it has is known.
    pub fn is_seen(self) -> bool {
        (self.both()).all(|it| matches!(it, Lookup::Found(_) | Lookup::Absent))
    }

    /// The keys of both, in order.
    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        let keys = self.both().filter_map(Lookup::found).flat_map(keys_of);
        keys.collect::<BTreeSet<_>>().into_iter()
    }

    pub fn details(self) -> Details {
        let found = self.both().filter_map(Lookup::found);
        found.flat_map(secret::details).collect()
    }

    fn both(self) -> impl Iterator<Item = Lookup<'a>> {
        [self.secret].into_iter().chain(self.entry)
    }
}

/// Only a store in this cluster is read. Any other would take core's credentials.
fn entry<'a>(facts: &'a Facts, target: &Destination) -> Lookup<'a> {
    let config = reference(
        "secrets.crossplane.io/v1alpha1",
        "StoreConfig",
        "",
        &target.store,
    );
    let spec = match facts.get(&config) {
        Lookup::Found(config) => StoreConfigSpec::deserialize(&config["spec"]),
        other => return other,
    };
    match spec {
        Ok(spec) if spec.r#type == StoreType::Kubernetes && spec.kubernetes.is_none() => {
            let place = target.place(&spec.default_scope);
            facts.secret(Address {
                namespace: &place.scope,
                name: &place.name,
            })
        }
        _ => Lookup::Hidden,
    }
}
