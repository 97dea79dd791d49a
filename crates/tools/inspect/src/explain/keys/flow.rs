//! The keys of live resources, on their way to an XR's Secret and its claim's.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_composition::secret;
use crossplane_composition::secret::is_allowed;
use crossplane_composition::store::PublishedTo;
use crossplane_object::Unstructured;
use serde_json::Value;

use super::connection::{Connection, Key};
use super::outlet::Outlet;
use super::{
    Contributor, Mode, NO_SECRET_IN_SCOPE, NO_TEMPLATE, NOT_ALLOWED, Reach, STORES_OFF,
    apparent_scope,
};
use crate::explain::facts::{Facts, Lookup};

const NO_SECRET: &str =
    "the composite resource has no Secret: set the Composition's writeConnectionSecretsToNamespace";

/// The keys that a plain resource publishes.
pub(crate) fn of_resource(facts: &Facts, resource: &Value) -> Option<Connection> {
    let own = Outlet::of(facts, resource);
    Connection::new(Some(own), None, own.keys().map(Key::new).collect())
}

/// The keys of a claim whose XR cannot be seen, or has none to give.
pub(crate) fn of_lone_claim(facts: &Facts, claim: &Value) -> Option<Connection> {
    let own = Outlet::of(facts, claim);
    let key = |name| Key {
        in_composite: Some(Reach::Unknown),
        in_claim: Some(own.reach(name)),
        ..Key::new(name)
    };
    Connection::new(None, Some(own), own.keys().map(key).collect())
}

pub(crate) fn of_composite(
    facts: &Facts,
    xr: &Value,
    claim: Option<&Value>,
    contributors: &[Contributor],
    mode: Mode,
) -> Option<Connection> {
    let definition = facts.definition(xr.api_version(), xr.kind());
    let is_legacy = definition
        .as_ref()
        .map_or_else(|| apparent_scope(xr), |it| it.scope)
        == Scope::LegacyCluster;
    // An XR of another scope may have such fields in its own schema, which Crossplane ignores.
    let composite = if is_legacy {
        Outlet::of(facts, xr)
    } else {
        Outlet::none(xr)
    };
    // With stores on, every legacy XR records where it publishes. Upstream's only have the entry.
    let has_stores = !PublishedTo::of(&xr["status"]).places().is_empty()
        || matches!(composite.entry, Some(Lookup::Found(_)));
    let composite = composite.with_stores(has_stores);
    let chain = Chain {
        is_legacy,
        has_stores,
        allowed: definition
            .map(|it| it.connection_secret_keys)
            .unwrap_or_default(),
        composite,
        claim: claim.map(|it| Outlet::of(facts, it).with_stores(has_stores)),
    };

    let (mut published, mut spare) = (BTreeMap::<String, Key>::new(), Vec::new());
    for contributor in contributors {
        let (declared, others) = contributor.keys(facts, has_stores);
        for key in declared {
            // Of two details with one name the later counts, if it has a value.
            if key.missing_link.is_none()
                || published
                    .get(&key.name)
                    .is_none_or(|it| it.missing_link.is_some())
            {
                published.insert(key.name.clone(), key);
            }
        }
        spare.extend(others);
    }
    for name in composite
        .keys()
        .chain(chain.allowed.iter().map(String::as_str))
    {
        if !published.contains_key(name) {
            published.insert(name.to_owned(), chain.undeclared(name, &mut spare, mode));
        }
    }

    let secrets: Vec<_> = contributors.iter().filter(|it| it.is_secret).collect();
    let follow = |key| {
        if is_legacy || secrets.is_empty() {
            chain.follow(key)
        } else {
            into_composed_secret(key, &secrets)
        }
    };
    let mut keys: Vec<_> = published.into_values().map(follow).collect();
    if is_legacy {
        keys.extend(spare.into_iter().map(|key| chain.pass_over(key, mode)));
    } else {
        // With no Secret to pass them on to, its users read those of its resources.
        keys.extend(contributors.iter().flat_map(|it| it.held(facts)));
    }
    Connection::new(Some(composite), chain.claim, keys)
}

/// An XR that has no connection Secret publishes a key in one of the `secrets` that it composes.
fn into_composed_secret(key: Key, secrets: &[&Contributor]) -> Key {
    let has_key = |it: &Value| !it["data"][&key.name].is_null();
    let lookups = || secrets.iter().map(|it| it.object);
    let (reach, missing_link) = if lookups().filter_map(Lookup::found).any(has_key) {
        (Reach::Yes, None)
    } else if lookups().any(|it| matches!(it, Lookup::Hidden | Lookup::Failed(_))) {
        (Reach::Unknown, None)
    } else {
        let link = "no Secret that the composite resource composes has it";
        (
            Reach::No,
            key.missing_link.clone().or(Some(link.to_owned())),
        )
    };
    Key {
        in_composite: Some(reach),
        missing_link,
        ..key
    }
}

/// What lies between an XR's resources and its user.
struct Chain<'a> {
    is_legacy: bool,
    has_stores: bool,
    allowed: Vec<String>,
    composite: Outlet<'a>,
    claim: Option<Outlet<'a>>,
}

impl Chain<'_> {
    /// A key that the XR has or its XRD promises, and that no template speaks of.
    fn undeclared(&self, name: &str, spare: &mut Vec<Key>, mode: Mode) -> Key {
        let reach = self.composite.reach(name);
        if reach == Reach::Yes && mode != Mode::Resources {
            // Only the function knows, but they mostly keep a key's name.
            let namesake = spare
                .iter()
                .position(|it| it.name == name)
                .map(|it| spare.remove(it));
            let source = namesake
                .as_ref()
                .and_then(|it| Some(format!("probably {}", it.source.as_ref()?)));
            let source =
                source.or_else(|| (mode == Mode::Pipeline).then(|| "a function".to_owned()));
            return Key {
                source,
                ..namesake.unwrap_or_else(|| Key::new(name))
            };
        }
        let link = match (mode, reach) {
            (Mode::Resources, Reach::Yes) => Some("no template gives it any more"),
            (Mode::Resources, _) => Some(NO_TEMPLATE),
            (Mode::Pipeline, Reach::No) if self.composite.exists() => {
                Some("the XRD lists it, but no function has returned it")
            }
            _ => None,
        };
        Key {
            missing_link: link.map(String::from),
            ..Key::new(name)
        }
    }

    fn follow(&self, mut key: Key) -> Key {
        let name = &key.name;
        let (in_composite, in_claim) = (
            self.composite.reach(name),
            self.claim.map(|it| it.reach(name)),
        );
        let stays = if in_composite == Reach::Yes {
            "; an old value stays"
        } else {
            ""
        };
        let link = self
            .barrier(name)
            .or(key.missing_link.take())
            .map(|it| it + stays);
        key.missing_link = link
            .or_else(|| self.to_composite(in_composite))
            .or_else(|| self.to_claim(in_composite, in_claim?));
        Key {
            in_composite: Some(in_composite),
            in_claim,
            ..key
        }
    }

    /// A key of a resource that is not asked for. Another of that name may be.
    fn pass_over(&self, key: Key, mode: Mode) -> Key {
        let (reach, link) = match mode {
            Mode::Resources => (
                Reach::No,
                Some("its template's connectionDetails does not list it"),
            ),
            Mode::Pipeline if self.composite.main().found().is_some() => {
                (Reach::No, Some("no step passes it on under this name"))
            }
            _ if self.composite.reach(&key.name) == Reach::No => (Reach::No, None),
            _ => (Reach::Unknown, None),
        };
        let missing_link = link.map(String::from).or_else(|| self.barrier(&key.name));
        Key {
            in_composite: Some(reach),
            in_claim: self.claim.map(|_| reach),
            missing_link,
            ..key
        }
    }

    /// What stops a key whatever the resources do.
    fn barrier(&self, name: &str) -> Option<String> {
        let barrier = if !self.is_legacy {
            NO_SECRET_IN_SCOPE
        } else if !self.composite.exists() {
            NO_SECRET
        } else if self.composite.at.is_none() && !self.has_stores {
            STORES_OFF
        } else if !is_allowed(name, &self.allowed) {
            NOT_ALLOWED
        } else {
            return None;
        };
        Some(barrier.to_owned())
    }

    fn to_composite(&self, reach: Reach) -> Option<String> {
        let Outlet {
            owner, at, secret, ..
        } = self.composite;
        let refusal = at.and_then(|at| {
            secret::of_composite(owner, at, secret.found(), &secret::Publication::default()).err()
        });
        let pending = || {
            (reach == Reach::No).then(|| "the composite resource has not published it yet".into())
        };
        refusal.map(|it| it.to_string()).or_else(pending)
    }

    /// A claim's Secret is a copy of its XR's Secret, and its entry of its XR's entry.
    fn to_claim(&self, in_composite: Reach, in_claim: Reach) -> Option<String> {
        let (claim, composite) = (self.claim?, self.composite);
        let refusal = match claim.at {
            None if !claim.exists() => {
                Some("the claim has no spec.writeConnectionSecretToRef".to_owned())
            }
            None => (!self.has_stores).then(|| STORES_OFF.to_owned()),
            Some(_) if composite.at.is_none() => Some(NO_SECRET.to_owned()),
            Some(at) => composite.secret.found().and_then(|source| {
                let live = claim.secret.found();
                let copy = secret::of_claim(claim.owner, at, live, composite.owner, source);
                Some(copy.err()?.to_string())
            }),
        };
        refusal.or_else(|| {
            ((in_composite, in_claim) == (Reach::Yes, Reach::No))
                .then(|| "the claim has not copied it yet, which it does once it is ready".into())
        })
    }
}
