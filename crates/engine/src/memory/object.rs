//! Single objects in the store in memory.

use std::any::Any;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_object::{ANNOTATIONS, LABELS, Reference, Unstructured};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use crate::error::StoreError;
use crate::reader::Shared;

/// A Composition or a revision, with what has been decoded of it.
#[derive(Clone, Debug)]
pub struct SharedObject {
    pub object: Arc<Value>,
    decoded: Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>,
}

impl From<Arc<Value>> for SharedObject {
    fn from(object: Arc<Value>) -> Self {
        Self {
            object,
            decoded: Arc::default(),
        }
    }
}

impl Shared for SharedObject {
    fn decode<T: DeserializeOwned + Send + Sync + 'static>(&self) -> Result<Arc<T>, StoreError> {
        let mut decoded = self.decoded.lock();
        if let Some(known) = decoded.iter().find_map(|it| Arc::clone(it).downcast().ok()) {
            return Ok(known);
        }
        let unreadable = |error| {
            StoreError::unavailable(format!(
                "cannot decode {}: {error}",
                Reference::to(&self.object)
            ))
        };
        let new = Arc::new(T::deserialize(&*self.object).map_err(unreadable)?);
        decoded.push(new.clone());
        Ok(new)
    }
}

/// What the API server does to an object of any kind, and to a Secret.
pub fn normalise(object: &mut Value) {
    if object.uid().is_empty() {
        let uid = stable_uid(object);
        object.put(&["metadata", "uid"], uid);
    }
    let unset_if_empty = |object: &mut Value, path: &[&str]| {
        if object
            .at(path)
            .as_object()
            .is_some_and(serde_json::Map::is_empty)
        {
            object.unset(path);
        }
    };
    // This is how a write clears the field managers.
    if object["metadata"]["managedFields"] == json!([{}]) {
        object.unset(&["metadata", "managedFields"]);
    }
    unset_if_empty(object, LABELS);
    unset_if_empty(object, ANNOTATIONS);
    if object.api_version() == "v1" && object.kind() == "Secret" {
        let plain = object["stringData"].as_object().cloned();
        for (key, text) in plain.into_iter().flatten() {
            let text = text
                .as_str()
                .map_or_else(|| text.to_string(), str::to_owned);
            object.put(&["data", &key], BASE64_STANDARD.encode(text));
        }
        object.unset(&["stringData"]);
    }
}

/// The UID that upstream makes up. Generated names come from it, and users keep those in their tests.
pub fn stable_uid(xr: &Value) -> String {
    let namespace = xr.namespace().unwrap_or_default();
    let name = format!(
        "{}, Kind={}\0{namespace}\0{}",
        xr.api_version(),
        xr.kind(),
        xr.name()
    );
    let hash = Sha1::new()
        .chain_update(uuid::Uuid::nil())
        .chain_update(name)
        .finalize();
    uuid::Builder::from_sha1_bytes(std::array::from_fn(|it| hash[it]))
        .into_uuid()
        .to_string()
}
