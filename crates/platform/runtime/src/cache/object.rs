//! One version of one object, held as the bytes that the API server sent.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;

use super::View;
use crate::tree::Tree;
use crate::{Error, Key, Kind, json};

/// One version of one object. A JSON tree is many times the size of its text, so trees are made
/// only for as long as a reconcile needs them.
pub struct Object {
    kind: Kind,
    key: Key,
    uid: Box<str>,
    version: Option<u64>,
    deleting: bool,
    index: Option<Box<str>>,
    /// The [`fingerprint`] of each label.
    labels: Box<[u64]>,
    /// `None` until an object of an on-demand view is read.
    body: Option<Bytes>,
    shared: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow)]
    metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    name: Cow<'a, str>,
    namespace: Cow<'a, str>,
    uid: Cow<'a, str>,
    resource_version: Cow<'a, str>,
    deletion_timestamp: Option<IgnoredAny>,
    #[serde(borrow)]
    labels: Option<HashMap<Cow<'a, str>, Cow<'a, str>>>,
}

impl Object {
    pub(super) fn parse(kind: &Kind, view: View, mut body: Bytes) -> Result<Self, Error> {
        let unreadable = |source| Error::Decode {
            what: format!("the metadata of a {kind}"),
            source,
        };
        if let View::Abridged(abridge) = view {
            let Tree(mut tree) = json::parse(&body).map_err(unreadable)?;
            abridge.0(&mut tree);
            body = tree.to_string().into();
        }
        let Outline { metadata } = serde_json::from_slice(&body).map_err(unreadable)?;
        let outline = Self {
            kind: kind.clone(),
            key: Key::new(Some(&metadata.namespace), &metadata.name),
            uid: metadata.uid.into(),
            version: metadata.resource_version.parse().ok(),
            deleting: metadata.deletion_timestamp.is_some(),
            labels: (metadata.labels.iter().flatten())
                .map(|(key, value)| fingerprint(key, value))
                .collect(),
            index: match view {
                View::IndexedAt(pointer) => json::parse::<Value>(&body)
                    .ok()
                    .and_then(|tree| tree.pointer(pointer)?.as_str().map(Into::into)),
                _ => (view.label())
                    .and_then(|label| metadata.labels?.remove(label))
                    .map(Into::into),
            },
            body: None,
            shared: Mutex::default(),
        };
        // An answer may be a slice of a much larger receive buffer, which it would keep alive.
        let exact = Vec::from(body).into_boxed_slice();
        Ok(Self {
            body: Some(exact.into()),
            ..outline
        })
    }

    pub(super) fn without_body(self) -> Self {
        Self { body: None, ..self }
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// Whether the object has a `deletionTimestamp`.
    pub fn is_deleting(&self) -> bool {
        self.deleting
    }

    /// The whole object as a tree. One that is being deleted is [truncated](Self::truncated) if
    /// need be, since nothing could otherwise remove its finalizers.
    pub fn value(&self) -> Result<Value, Error> {
        match self.decode() {
            Err(_) if self.deleting => self.truncated(),
            fields => fields.map(|fields| self.with_type(fields)),
        }
    }

    /// The object as a tree, with null for whatever is nested too deeply to read. For callers that
    /// need only its metadata, as when they delete it.
    pub fn truncated(&self) -> Result<Value, Error> {
        let body = json::truncate(self.text());
        self.parsed(&body).map(|fields| self.with_type(fields))
    }

    fn with_type(&self, Tree(mut object): Tree) -> Value {
        // The items of a list of a built-in kind come without these two.
        for (name, value) in [
            ("apiVersion", self.kind.api_version()),
            ("kind", self.kind.name()),
        ] {
            if let Some(fields) = object.as_object_mut().filter(|it| !it.contains_key(name)) {
                fields.insert(name.to_owned(), value.into());
            }
        }
        object
    }

    /// The object, or a part of it, as a Rust type.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T, Error> {
        self.parsed(self.text())
    }

    fn parsed<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, Error> {
        json::parse(body).map_err(|source| Error::Decode {
            what: format!("{} {}", self.kind, self.key),
            source,
        })
    }

    /// Something derived from this version, made once and kept with it. For the few objects that
    /// very many reconciles read.
    pub fn shared<T: Any + Send + Sync, E>(
        &self,
        derive: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let made = self
            .shared
            .lock()
            .iter()
            .find_map(|made| Arc::clone(made).downcast().ok());
        if let Some(made) = made {
            return Ok(made);
        }
        let made = Arc::new(derive(self)?);
        let mut shared = self.shared.lock();
        shared.retain(|other| !other.is::<T>());
        shared.push(made.clone());
        Ok(made)
    }

    /// The `resourceVersion`, which orders the versions of all objects of a kind. An aggregated
    /// API server may use something other than numbers; then nothing is known about the order.
    pub fn version(&self) -> Option<u64> {
        self.version
    }

    /// The value under which the cache's view indexes this object.
    pub fn index(&self) -> Option<&str> {
        self.index.as_deref()
    }

    pub(crate) fn label(&self, name: &str) -> Option<Cow<'_, str>> {
        let Outline { metadata } = serde_json::from_slice(self.body.as_deref()?).ok()?;
        metadata.labels?.remove(name)
    }

    /// The length of the object's JSON in bytes.
    pub fn size(&self) -> usize {
        self.text().len()
    }

    pub(crate) fn text(&self) -> &[u8] {
        self.body.as_deref().unwrap_or_default()
    }

    pub(super) fn labels(&self) -> &[u64] {
        &self.labels
    }

    /// The answer to a write ends with a line break, which an item of a list lacks.
    pub(super) fn has_text_of(&self, other: &Self) -> bool {
        let texts = self.body.as_ref().zip(other.body.as_ref());
        texts.is_some_and(|(own, other)| own.trim_ascii_end() == other.trim_ascii_end())
    }

    pub(super) fn is_whole(&self) -> bool {
        self.body.is_some()
    }
}

/// Leaves the body out, since it may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} at {:?}", self.kind, self.key, self.version)
    }
}

pub(super) fn bytes_of(json: Box<RawValue>) -> Bytes {
    Box::<str>::from(json).into_boxed_bytes().into()
}

/// Stands for a label in every cached object, at a fraction of its size. The key is secret, so
/// nobody can make up a label that passes for another.
pub(super) fn fingerprint(key: &str, value: &str) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one((key, value))
}
