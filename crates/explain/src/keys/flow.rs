//! The keys of live resources, on their way to an XR's Secret and its claim's.

use std::collections::{BTreeMap, HashSet};
use std::slice;

use crossplane_api::apiextensions::composition::ConnectionDetail;
use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_composition::composite::Reference;
use crossplane_composition::connection::{self, Source};
use crossplane_composition::object::Unstructured;
use crossplane_composition::secret::{self, Address, Details};
use serde::Serialize;
use serde_json::Value;

use super::{
    Mode, NO_SECRET_IN_SCOPE, NOT_ALLOWED, Reach, apparent_scope, describe, has_key, is_allowed,
    keys_of,
};
use crate::facts::{Facts, Lookup};

/// The connection details of one object.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Connection {
    /// The XR's Secret, or a plain resource's own.
    pub secret: Option<String>,
    /// The claim's Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_secret: Option<String>,
    /// Those that are meant to be published, and then those that resources have and nothing asks for.
    pub keys: Vec<Key>,
}

/// One key.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    /// Its name.
    pub name: String,
    /// The resource that it comes from, through any nested XRs, by names in Compositions.
    pub resource: Vec<String>,
    /// Where that resource has it.
    pub source: Option<String>,
    /// Whether it is in the XR's Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_composite: Option<Reach>,
    /// Whether it is in the claim's, if there is a claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_claim: Option<Reach>,
    /// The first link of the chain that does not hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_link: Option<String>,
}

/// A composed resource, which may have keys to give.
pub(crate) struct Contributor<'a> {
    pub label: String,
    pub object: Lookup<'a>,
    pub details: &'a [ConnectionDetail],
    /// Its own, if it is an XR.
    pub nested: Option<&'a Connection>,
}

/// The Secret that an object names.
#[derive(Clone, Copy)]
struct Outlet<'a> {
    owner: &'a Value,
    at: Option<Address<'a>>,
    secret: Lookup<'a>,
}

impl<'a> Outlet<'a> {
    fn of(facts: &'a Facts, owner: &'a Value) -> Self {
        let at = secret::address(owner);
        Self {
            owner,
            at,
            secret: at.map_or(Lookup::Absent, |at| facts.secret(at)),
        }
    }

    fn title(self) -> Option<String> {
        self.at.map(|at| format!("{}/{}", at.namespace, at.name))
    }

    fn reach(self, key: &str) -> Reach {
        match self.secret {
            Lookup::Found(secret) if has_key(secret, key) => Reach::Yes,
            Lookup::Found(_) | Lookup::Absent => Reach::No,
            Lookup::Hidden | Lookup::Failed(_) => Reach::Unknown,
        }
    }

    fn keys(self) -> impl Iterator<Item = &'a str> {
        self.secret.found().into_iter().flat_map(keys_of)
    }
}

impl Key {
    fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            resource: Vec::new(),
            source: None,
            in_composite: None,
            in_claim: None,
            missing_link: None,
        }
    }
}

/// The keys in a plain resource's own Secret.
pub(crate) fn of_resource(facts: &Facts, resource: &Value) -> Option<Connection> {
    let own = Outlet::of(facts, resource);
    Some(Connection {
        secret: Some(own.title()?),
        claim_secret: None,
        keys: own.keys().map(Key::new).collect(),
    })
}

/// The keys of a claim whose XR cannot be seen, or has none to give.
pub(crate) fn of_lone_claim(facts: &Facts, claim: &Value) -> Option<Connection> {
    let own = Outlet::of(facts, claim);
    let key = |name| Key {
        in_composite: Some(Reach::Unknown),
        in_claim: Some(Reach::Yes),
        ..Key::new(name)
    };
    Some(Connection {
        secret: None,
        claim_secret: Some(own.title()?),
        keys: own.keys().map(key).collect(),
    })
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
    let mut composite = Outlet::of(facts, xr);
    if !is_legacy {
        // Such an XR may have a field of that name in its own schema, which Crossplane ignores.
        (composite.at, composite.secret) = (None, Lookup::Absent);
    }
    let chain = Chain {
        is_legacy,
        allowed: definition
            .map(|it| it.connection_secret_keys)
            .unwrap_or_default(),
        composite,
        claim: claim.map(|it| Outlet::of(facts, it)),
    };

    let (mut published, mut spare) = (BTreeMap::<String, Key>::new(), Vec::new());
    for contributor in contributors {
        let (declared, others) = contributor.keys(facts);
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

    let mut keys: Vec<_> = published
        .into_values()
        .map(|key| chain.follow(key))
        .collect();
    if is_legacy {
        keys.extend(spare.into_iter().map(|key| chain.pass_over(key, mode)));
    } else {
        // With no Secret to pass them on to, its users read those of its resources.
        keys.extend(contributors.iter().flat_map(|it| it.held(facts)));
    }
    let connection = Connection {
        secret: composite.title(),
        claim_secret: chain.claim.and_then(Outlet::title),
        keys,
    };
    (!connection.keys.is_empty()
        || connection.secret.is_some()
        || connection.claim_secret.is_some())
    .then_some(connection)
}

impl Contributor<'_> {
    /// The keys that its template declares, and the others in its Secret.
    fn keys(&self, facts: &Facts) -> (Vec<Key>, Vec<Key>) {
        let outlet = self.object.found().map(|it| Outlet::of(facts, it));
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
                missing_link: self.missing_link(outlet, detail, source),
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
    fn held(&self, facts: &Facts) -> Vec<Key> {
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
    ) -> Option<String> {
        let label = &self.label;
        if matches!(self.object, Lookup::Absent) {
            return Some(format!("{label} does not exist yet"));
        }
        let outlet = outlet?;
        let data = outlet
            .secret
            .found()
            .map(secret::details)
            .unwrap_or_default();
        if connection::extract(outlet.owner, &data, slice::from_ref(detail))
            .is_ok_and(|it| !it.is_empty())
        {
            return None;
        }
        if let Some(link) = self.inner(source).and_then(|it| it.missing_link.as_ref()) {
            return Some(format!("in {label}: {link}"));
        }
        Some(match (source, outlet.title(), outlet.secret) {
            (Source::FieldPath(path), ..) => format!("{label} has no {path}"),
            (_, None, _) => format!("{label} has no spec.writeConnectionSecretToRef"),
            (_, Some(title), Lookup::Absent) => {
                format!("{label} has not written its Secret {title}")
            }
            (Source::SecretKey(key), Some(title), Lookup::Found(_)) => {
                format!("{label}'s Secret {title} has no key {key}")
            }
            _ => return None,
        })
    }
}

/// What lies between an XR's resources and its user.
struct Chain<'a> {
    is_legacy: bool,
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
            (Mode::Resources, _) => {
                Some("the XRD lists it, but no template's connectionDetails gives it")
            }
            (Mode::Pipeline, Reach::No) if self.composite.at.is_some() => {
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
            .or_else(|| self.to_claim(in_claim?));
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
            Mode::Pipeline if self.composite.secret.found().is_some() => {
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
        } else if self.composite.at.is_none() {
            "the composite resource has no Secret: set the Composition's writeConnectionSecretsToNamespace"
        } else if !is_allowed(name, &self.allowed) {
            NOT_ALLOWED
        } else {
            return None;
        };
        Some(barrier.to_owned())
    }

    fn to_composite(&self, reach: Reach) -> Option<String> {
        let Outlet { owner, at, secret } = self.composite;
        let refusal = secret::of_composite(owner, at?, secret.found(), &Details::new(), &[]).err();
        let pending = || {
            (reach == Reach::No).then(|| "the composite resource has not published it yet".into())
        };
        refusal.map(|it| it.to_string()).or_else(pending)
    }

    fn to_claim(&self, reach: Reach) -> Option<String> {
        let Outlet { owner, at, secret } = self.claim?;
        let Some(at) = at else {
            return Some("the claim has no spec.writeConnectionSecretToRef".into());
        };
        let source = self.composite.secret.found()?;
        let refusal =
            secret::of_claim(owner, at, secret.found(), self.composite.owner, source).err();
        let pending = || {
            (reach == Reach::No)
                .then(|| "the claim has not copied it yet, which it does once it is ready".into())
        };
        refusal.map(|it| it.to_string()).or_else(pending)
    }
}
