//! Connection Secrets, on their way from composed resources to an XR and on to its claim.

mod details;
mod publication;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_api::names::{CONNECTION_SECRET_TYPE, field_managers, labels};
use crossplane_object::{ControlledByAnother, Reference, Unstructured, managers};
use serde_json::{Value, json};

pub use self::details::{Details, details, is_allowed};
pub use self::publication::{Declared, Publication};
use crate::claim;
use crate::composite::Composite;
use crate::store::PublishedTo;

const REFERENCE: &str = "writeConnectionSecretToRef";
/// In a status: the Secret that was last written.
const WRITTEN: &[&str] = &["connectionDetails", "writtenTo"];

/// Where a Secret is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Address<'_> {
    /// The reference to that Secret.
    pub fn reference(self) -> Reference {
        Reference {
            api_version: "v1".to_owned(),
            kind: "Secret".to_owned(),
            name: self.name.to_owned(),
            namespace: self.namespace.to_owned(),
        }
    }
}

/// Why a connection Secret is not written.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Another object controls the Secret.
    #[error(transparent)]
    Taken(#[from] ControlledByAnother),
    /// The Secret exists, and was not made for connection details.
    #[error(
        "Secret {0} exists and is not a connection Secret; delete it, or name another in spec.{REFERENCE}"
    )]
    Foreign(String),
    /// The Secret has lost its owner, and nothing suggests that this was the claim.
    #[error(
        "Secret {0} holds connection details that this claim did not write; delete it, or name another in spec.{REFERENCE}"
    )]
    Orphaned(String),
    /// Copying that Secret would let a claim read any Secret that its XR names.
    #[error("Secret {0} is not controlled by the composite resource, so it is not copied")]
    NotPublished(String),
}

/// Where an object publishes its connection details. A namespaced object can only do so in its own namespace.
pub fn address(object: &Value) -> Option<Address<'_>> {
    Some(Address {
        namespace: object
            .namespace()
            .or(object.text(&["spec", REFERENCE, "namespace"]))?,
        name: object.text(&["spec", REFERENCE, "name"])?,
    })
}

fn recorded_address(object: &Value) -> Option<Address<'_>> {
    let written = object["status"].at(WRITTEN);
    Some(Address {
        namespace: object.namespace().or(written.text(&["namespace"]))?,
        name: written.text(&["name"])?,
    })
}

/// Where an object last wrote its Secret, if it now names another or none. A write that is
/// `unrecorded` in its status is later than the recorded one.
pub fn former_address<'a>(
    object: &'a Value,
    unrecorded: Option<&'a Reference>,
) -> Option<Address<'a>> {
    let unrecorded = unrecorded.map(|it| Address {
        namespace: &it.namespace,
        name: &it.name,
    });
    let last = unrecorded.or(recorded_address(object));
    last.filter(|at| Some(*at) != address(object))
}

/// The Secret that an object names, unless its stored status has a record of that already.
pub fn unrecorded_address(object: &Value) -> Option<Address<'_>> {
    address(object).filter(|at| Some(*at) != recorded_address(object))
}

/// Records in a `status` that its object has this Secret, and no other.
pub fn record_address(status: &mut Value, secret: Option<&Reference>) {
    match secret {
        Some(at) => status.put(WRITTEN, json!({"namespace": at.namespace, "name": at.name})),
        None => status.unset(WRITTEN),
    }
}

/// Whether a Secret is `owner`'s only because its connection details went there. An XR also
/// controls the Secrets that it composes.
pub fn is_connection_secret_of(secret: &Value, owner: &Value) -> bool {
    secret.is_controlled_by(owner) && !is_composed(secret)
}

pub(crate) fn is_composed(secret: &Value) -> bool {
    secret.label(labels::COMPOSITE).is_some()
}

/// Whether a Secret may also be `owner`'s entry in a secret store.
pub fn is_entry_of(secret: &Value, owner: &Value) -> bool {
    let published_to = PublishedTo::of(&owner["status"]);
    (published_to.places().iter())
        .any(|it| Some(&*it.scope) == secret.namespace() && it.name == secret.name())
}

/// Gives a legacy XR that names no Secret one in its Composition's namespace for them.
pub fn assign(xr: &mut Composite, namespace: Option<&str>) {
    if let Some(namespace) = namespace
        && xr.is_legacy()
        && xr.object()["spec"][REFERENCE].is_null()
    {
        xr.set(
            REFERENCE,
            json!({"name": xr.object().uid(), "namespace": namespace}),
        );
    }
}

/// An XR's Secret, with its `publication` and the keys that others have added.
pub fn of_composite(
    xr: &Value,
    at: Address,
    live: Option<&Value>,
    publication: &Publication,
) -> Result<Value, Error> {
    let mut secret = owned_by(xr, at, live)?;
    for (key, value) in &publication.details {
        secret.put(&["data", key], BASE64_STANDARD.encode(value));
    }
    if let Some(live) = live.filter(|it| !is_composed(it)) {
        retain(&mut secret, |key| {
            publication.keeps(key) || (publication.allows(key) && was_added(live, key))
        });
    }
    Ok(secret)
}

/// A claim's Secret, with exactly the data of its XR's.
pub fn of_claim(
    claim: &Value,
    at: Address,
    live: Option<&Value>,
    xr: &Value,
    source: &Value,
) -> Result<Value, Error> {
    if !source.is_controlled_by(xr) {
        return Err(Error::NotPublished(source.name().to_owned()));
    }
    let mut secret = owned_by(claim, at, live)?;
    secret.copy_from(source, &["data"]);
    // A restored claim has no status, and an XR that it did not make under its present UID.
    let may_have_written =
        recorded_address(claim).map_or_else(|| !claim::has_made(claim, xr.name()), |it| it == at);
    let would_lose = |live: &Value| !live["data"].is_null() && live["data"] != source["data"];
    if live.is_some_and(|it| it.controller().is_none() && would_lose(it)) && !may_have_written {
        return Err(Error::Orphaned(format!("{}/{}", at.namespace, at.name)));
    }
    Ok(secret)
}

/// A Secret without the keys that an XRD's `connectionSecretKeys` do not allow.
pub fn filtered(secret: &Value, keys: &[String]) -> Value {
    let mut secret = secret.clone();
    retain(&mut secret, |key| is_allowed(key, keys));
    secret
}

/// Removes the keys that do not stay. The API server stores no empty `data`.
pub(crate) fn retain(secret: &mut Value, stays: impl Fn(&str) -> bool) {
    if let Some(Value::Object(data)) = secret.get_mut("data") {
        data.retain(|key, _| stays(key));
        if data.is_empty() {
            secret.unset(&["data"]);
        }
    }
}

/// Whether somebody else has added a key. Whoever set the type has only restored the Secret.
pub(crate) fn was_added(secret: &Value, key: &str) -> bool {
    managers::entries_with(secret, &["data", key]).any(|entry| {
        entry["manager"] != field_managers::CROSSPLANE && !managers::covers(entry, &["type"])
    })
}

fn owned_by(owner: &Value, at: Address, live: Option<&Value>) -> Result<Value, Error> {
    let mut secret = live.cloned().unwrap_or_else(|| {
        json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"namespace": at.namespace, "name": at.name},
            "type": CONNECTION_SECRET_TYPE,
        })
    });
    if secret.controller().is_none() && secret["type"] != CONNECTION_SECRET_TYPE {
        return Err(Error::Foreign(format!("{}/{}", at.namespace, at.name)));
    }
    secret.set_controller(owner)?;
    Ok(secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT: Address = Address {
        namespace: "team",
        name: "access",
    };

    fn owner(uid: &str) -> Value {
        json!({"apiVersion": "g/v1", "kind": "X", "metadata": {"name": uid, "uid": uid}})
    }

    fn holding(keys: &[&str]) -> Details {
        keys.iter()
            .map(|key| ((*key).to_owned(), vec![0xff, 0]))
            .collect()
    }

    fn written(owner: &Value, live: Option<&Value>, keys: &[&str]) -> Value {
        of_composite(owner, AT, live, &Publication::exactly(holding(keys))).unwrap()
    }

    #[test]
    fn a_composite_removes_only_what_was_published_while_a_claim_mirrors() {
        let (xr, claim) = (owner("xr"), owner("claim"));
        let mut first = written(&xr, None, &["old", "restored", "added"]);
        first["metadata"]["managedFields"] = json!([
            {"manager": "crossplane", "fieldsV1": {"f:data": {"f:old": {}}}},
            {"manager": "velero", "fieldsV1": {"f:type": {}, "f:data": {"f:restored": {}}}},
            {"manager": "kubectl", "fieldsV1": {"f:data": {"f:added": {}}}},
        ]);
        let second = written(&xr, Some(&first), &["new"]);
        assert_eq!(details(&second), holding(&["new", "added"]));

        let copy = of_claim(&claim, AT, None, &xr, &first).unwrap();
        let copy = of_claim(&claim, AT, Some(&copy), &xr, &second).unwrap();
        assert_eq!(details(&copy), details(&second));
    }

    #[test]
    fn a_claim_overwrites_an_ownerless_secret_only_if_it_may_have_written_it() {
        let mut orphan = written(&owner("gone"), None, &["theirs"]);
        orphan.unset(crossplane_object::OWNERS);
        let made = crossplane_object::naming::candidates("claim", "claim", "").remove(0);
        for (composite, recorded, is_adopted) in [
            (&*made, None, false),
            (&made, Some(AT.name), true),
            ("restored", None, true),
            ("restored", Some("another"), false),
        ] {
            let (xr, mut claim) = (owner(composite), owner("claim"));
            claim["status"].put(WRITTEN, json!({"namespace": "team", "name": recorded}));
            let copy = of_claim(
                &claim,
                AT,
                Some(&orphan),
                &xr,
                &written(&xr, None, &["own"]),
            );
            assert_eq!(copy.is_ok(), is_adopted, "{composite} {recorded:?}");
        }
    }

    #[test]
    fn the_secrets_of_others_are_neither_written_nor_copied() {
        let (xr, none) = (owner("xr"), Publication::default());
        let theirs = of_composite(&owner("other"), AT, None, &none).unwrap();
        assert!(matches!(
            of_composite(&xr, AT, Some(&theirs), &none),
            Err(Error::Taken(_))
        ));
        assert!(matches!(
            of_composite(&xr, AT, Some(&json!({"type": "Opaque"})), &none),
            Err(Error::Foreign(_))
        ));
        assert!(matches!(
            of_claim(&owner("claim"), AT, None, &xr, &theirs),
            Err(Error::NotPublished(_))
        ));
    }

    #[test]
    fn a_namespaced_object_cannot_name_another_namespace() {
        let mut object =
            json!({"spec": {REFERENCE: {"name": "access", "namespace": "kube-system"}}});
        assert_eq!(address(&object).unwrap().namespace, "kube-system");
        object.put(&["metadata", "namespace"], "team");
        assert_eq!(address(&object), Some(AT));
    }
}
