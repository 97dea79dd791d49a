//! Reads that tell what is forbidden from what is absent.

use std::collections::BTreeSet;

use crossplane_runtime::{Key, Kind, Reader, Scope};
use parking_lot::Mutex;
use serde_json::Value;

use crate::client::client;
use crate::selection::Selection;
use crate::{Discovery, Error, Served};

/// What became of a read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen<T> {
    Found(T),
    Absent,
    /// The object may or may not exist.
    Forbidden,
}

impl<T> Seen<T> {
    /// What was read, if anything.
    pub fn found(self) -> Option<T> {
        match self {
            Self::Found(it) => Some(it),
            Self::Absent | Self::Forbidden => None,
        }
    }
}

/// A cluster as one person may see it. It has no way to write.
pub struct View {
    reader: Reader,
    discovery: Discovery,
    namespace: String,
    forbidden: Mutex<BTreeSet<String>>,
}

impl View {
    /// Connects, and learns which kinds are served. `namespace` overrides the context's.
    pub async fn open(config: &kube::Config, namespace: Option<&str>) -> Result<Self, Error> {
        let client = client(config)?;
        let discovery = Discovery::fetch(&client)
            .await
            .map_err(|source| Error::Discovery {
                server: config.cluster_url.to_string(),
                source: source.into(),
            })?;
        Ok(Self {
            reader: Reader::new(client),
            discovery,
            namespace: namespace.unwrap_or(&config.default_namespace).to_owned(),
            forbidden: Mutex::default(),
        })
    }

    /// The namespace of objects that state none.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The kinds that were served when the view was opened.
    pub fn discovery(&self) -> &Discovery {
        &self.discovery
    }

    /// For reads to which a refusal is an error.
    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// What has been forbidden so far, in order, as in `list secrets in namespace a`.
    pub fn unseen(&self) -> Vec<String> {
        self.forbidden.lock().iter().cloned().collect()
    }

    /// The key of an object. A namespaced one that names no namespace is in the view's.
    pub fn key(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Key {
        match kind.scope() {
            Scope::Namespaced => Key::namespaced(namespace.unwrap_or(&self.namespace), name),
            Scope::Cluster => Key::cluster(name),
        }
    }

    /// Reads one object.
    pub async fn get(&self, kind: &Kind, key: &Key) -> Result<Seen<Value>, Error> {
        let seen = self.peek(kind, key).await?;
        if seen == Seen::Forbidden {
            self.record_forbidden("get", kind, key.namespace());
        }
        Ok(seen)
    }

    /// As [`Self::get`], but a refusal is not remembered.
    pub async fn peek(&self, kind: &Kind, key: &Key) -> Result<Seen<Value>, Error> {
        if !kind.can_have(key) {
            return Ok(Seen::Absent);
        }
        match self.reader.get(kind, key).await {
            Ok(object) => Ok(object.map_or(Seen::Absent, Seen::Found)),
            Err(error) if error.has_code(403) => Ok(Seen::Forbidden),
            Err(error) => Err(error.into()),
        }
    }

    /// Reads the objects that match a label selector, in one namespace or in all. Each has its
    /// `apiVersion` and `kind`. A kind that is not served is absent.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Seen<Vec<Value>>, Error> {
        let seen = self.peek_list(kind, namespace, selector).await?;
        if seen == Seen::Forbidden {
            self.record_forbidden("list", kind, namespace);
        }
        Ok(seen)
    }

    /// As [`Self::list`], but a refusal is not remembered.
    pub async fn peek_list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Seen<Vec<Value>>, Error> {
        let listed = self.reader.list(&confined(kind, namespace), selector).await;
        seen(kind, listed)
    }

    /// As [`Self::list`], for a [`Selection`].
    pub async fn select(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        selection: &Selection,
    ) -> Result<Seen<Vec<Value>>, Error> {
        if !kind.can_have(&self.key(kind, namespace, "any")) {
            return Ok(Seen::Absent);
        }
        let Selection {
            labels,
            fields,
            is_metadata_only,
        } = selection;
        let within = confined(kind, namespace);
        let listed = self
            .reader
            .select(&within, labels, fields, *is_metadata_only)
            .await;
        let seen = seen(kind, listed)?;
        if matches!(seen, Seen::Forbidden) {
            self.record_forbidden("list", kind, namespace);
        }
        Ok(seen)
    }

    /// Lists in all namespaces, or else, for someone who may not, in the view's.
    pub async fn list_visible(
        &self,
        kind: &Kind,
        selector: &str,
    ) -> Result<Seen<Vec<Value>>, Error> {
        match self.list(kind, None, selector).await? {
            Seen::Forbidden if kind.scope() == Scope::Namespaced => {
                self.peek_list(kind, Some(&self.namespace), selector).await
            }
            seen => Ok(seen),
        }
    }

    /// Reads what a person has named. Where a word means several kinds, the one that has the
    /// object is meant.
    pub async fn find(&self, word: &str, name: &str) -> Result<(Kind, Key, Seen<Value>), Error> {
        let mut reads = Vec::new();
        for served in self.discovery.called(word) {
            let key = self.key(&served.kind, None, name);
            let seen = self.peek(&served.kind, &key).await?;
            reads.push((served, key, seen));
        }
        let is_found = |seen: &Seen<Value>| matches!(seen, Seen::Found(_));
        let found = reads.iter().filter(|(.., seen)| is_found(seen));
        let choices: Vec<_> = found.map(|(served, ..)| served.full_name()).collect();
        if choices.len() > 1 {
            let word = word.to_owned();
            return Err(Error::AmbiguousKind { word, choices });
        }
        // Nothing is called absent while it may be hidden.
        let best = reads
            .into_iter()
            .min_by_key(|(.., seen)| (!is_found(seen), *seen == Seen::Absent));
        let (served, key, seen) = best.ok_or_else(|| Error::UnknownKind(word.to_owned()))?;
        Ok((served.kind.clone(), key, seen))
    }

    fn record_forbidden(&self, verb: &str, kind: &Kind, namespace: Option<&str>) {
        let served = self.discovery.served(kind.api_version(), kind.name());
        let name = served.map_or_else(|| kind.to_string(), Served::full_name);
        let place = match (kind.scope(), namespace) {
            (Scope::Cluster, _) => String::new(),
            (Scope::Namespaced, Some(namespace)) => format!(" in namespace {namespace}"),
            (Scope::Namespaced, None) => " in all namespaces".to_owned(),
        };
        self.forbidden
            .lock()
            .insert(format!("{verb} {name}{place}"));
    }
}

fn confined(kind: &Kind, namespace: Option<&str>) -> Kind {
    namespace.map_or_else(|| kind.clone(), |it| kind.clone().within(it))
}

/// What became of a list. Its items do not all state their own type, so each is given it.
fn seen(
    kind: &Kind,
    listed: Result<Vec<Value>, crossplane_runtime::Error>,
) -> Result<Seen<Vec<Value>>, Error> {
    let mut objects = match listed {
        Ok(objects) => objects,
        Err(error) if error.has_code(403) => return Ok(Seen::Forbidden),
        Err(error) if error.has_code(404) => return Ok(Seen::Absent),
        Err(error) => return Err(error.into()),
    };
    for object in objects.iter_mut().filter_map(Value::as_object_mut) {
        object.insert("apiVersion".into(), kind.api_version().into());
        object.insert("kind".into(), kind.name().into());
    }
    Ok(Seen::Found(objects))
}
