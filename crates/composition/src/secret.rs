//! Connection Secrets, on their way from composed resources to an XR and on to its claim.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_api::names::CONNECTION_SECRET_TYPE;
use serde_json::{Value, json};

use crate::composite::{Composite, Reference};
use crate::object::{ControlledByAnother, Unstructured};

const REFERENCE: &str = "writeConnectionSecretToRef";

/// Connection details by key. The values are secret.
pub type Details = BTreeMap<String, Vec<u8>>;

/// Where a Secret is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    /// Its namespace.
    pub namespace: &'a str,
    /// Its name.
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
    /// It is another object's.
    #[error(transparent)]
    Taken(#[from] ControlledByAnother),
    /// It is somebody's own.
    #[error(
        "Secret {0} exists and is not a connection Secret; delete it, or name another in spec.{REFERENCE}"
    )]
    Foreign(String),
    /// Copying it would let a claim read any Secret that its XR names.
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

/// The data of a Secret.
pub fn details(secret: &Value) -> Details {
    let entries = secret["data"].as_object().into_iter().flatten();
    entries
        .filter_map(|(key, value)| {
            Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?))
        })
        .collect()
}

/// Whether an XRD's `connectionSecretKeys` let a key into an XR's Secret. An empty list lets in all.
pub fn is_allowed(key: &str, keys: &[String]) -> bool {
    keys.is_empty() || keys.iter().any(|it| it == key)
}

/// Those of `details` that [are allowed](is_allowed).
pub fn allowed(details: &Details, keys: &[String]) -> Details {
    let mut allowed = details.clone();
    allowed.retain(|key, _| is_allowed(key, keys));
    allowed
}

/// An XR's Secret, with the [`allowed`] details.
///
/// Old keys stay, so a resource that cannot be read for a moment takes nothing from running workloads.
pub fn of_composite(
    xr: &Value,
    at: Address,
    live: Option<&Value>,
    details: &Details,
    allowed_keys: &[String],
) -> Result<Value, Error> {
    let mut secret = owned_by(xr, at, live)?;
    for (key, value) in allowed(details, allowed_keys) {
        secret.put(&["data", &key], BASE64_STANDARD.encode(value));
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
    Ok(secret)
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

    #[test]
    fn a_composite_filters_and_keeps_old_keys_while_a_claim_mirrors() {
        let (xr, claim) = (owner("xr"), owner("claim"));
        let first = of_composite(&xr, AT, None, &holding(&["old"]), &[]).unwrap();
        let second = of_composite(
            &xr,
            AT,
            Some(&first),
            &holding(&["new", "hidden"]),
            &["new".into()],
        )
        .unwrap();
        assert_eq!(details(&second), holding(&["new", "old"]));

        let copy = of_claim(&claim, AT, None, &xr, &second).unwrap();
        assert_eq!(
            details(&of_claim(&claim, AT, Some(&copy), &xr, &first).unwrap()),
            holding(&["old"])
        );
    }

    #[test]
    fn the_secrets_of_others_are_neither_written_nor_copied() {
        let (xr, none) = (owner("xr"), Details::new());
        let theirs = of_composite(&owner("other"), AT, None, &none, &[]).unwrap();
        assert!(matches!(
            of_composite(&xr, AT, Some(&theirs), &none, &[]),
            Err(Error::Taken(_))
        ));
        assert!(matches!(
            of_composite(&xr, AT, Some(&json!({"type": "Opaque"})), &none, &[]),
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
