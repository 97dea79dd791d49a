//! Caches: one watch for each kind, shared by everything in the process that needs it.
//!
//! A cache also takes in the answers to our own writes and live reads, so it is never behind what
//! this process knows. It may still be behind other writers, by any length of time.

mod discovery;
mod lists;
mod object;
mod registry;
mod resumption;
mod selection;
mod store;
mod view;
mod watch;

use std::sync::Arc;

use bytes::Bytes;
pub use object::Object;
pub use registry::Caches;
pub use selection::Selection;
use serde_json::Value;
pub use store::{Change, Health, Notice, Subscription};
pub(crate) use store::{Normalised, Origin, Store};
use tokio_util::task::AbortOnDropHandle;
pub use view::{Abridge, View};

use self::lists::{Lists, Query};
use crate::call::Call;
use crate::reader::selector;
use crate::{Error, Key, Kind, Reader};

/// The objects of one kind. The watch behind it runs for as long as any clone lives.
#[derive(Clone)]
pub struct Cache(Arc<Watched>);

struct Watched {
    store: Arc<Store>,
    reader: Reader,
    lists: Lists,
    _watch: AbortOnDropHandle<()>,
}

impl Cache {
    pub fn kind(&self) -> &Kind {
        self.store().kind()
    }

    pub fn health(&self) -> Health {
        self.store().health()
    }

    /// Whether the first list has completed, like an informer's `HasSynced`.
    pub fn has_listed(&self) -> bool {
        self.store().has_listed()
    }

    /// The cached objects, in no order. There are none before the first list.
    pub fn held(&self) -> Vec<Arc<Object>> {
        self.store().all()
    }

    /// The cached copy of an object, if that is of the same version.
    pub fn held_as(&self, object: &Value) -> Option<Arc<Object>> {
        let version = object["metadata"]["resourceVersion"]
            .as_str()?
            .parse()
            .ok()?;
        self.peek(&Key::of(object))
            .filter(|it| it.version() == Some(version))
    }

    /// The cached objects that the view indexes under `value`.
    pub fn held_indexed(&self, value: &str) -> Vec<Arc<Object>> {
        self.store().indexed(value)
    }

    /// Calls `listener` after each change, until the subscription is dropped. A listener must not block.
    pub fn subscribe(&self, listener: impl Fn(&Notice) + Send + Sync + 'static) -> Subscription {
        self.store().subscribe(Arc::new(listener))
    }

    /// Reads an object from the cache, or from the API server if the cache cannot tell.
    ///
    /// `None` may be out of date: [`Cache::read_live`] it before acting on an absence.
    pub async fn read(&self, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        match self.peek(key) {
            Some(object) => Ok(Some(object)),
            None if self.store().is_usable() && self.store().get(key).is_none() => Ok(None),
            None => self.read_live(key).await,
        }
    }

    /// As [`Cache::read`], but an absence is confirmed with the API server.
    pub async fn get_confirming_absence(&self, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        match self.peek(key) {
            Some(object) => Ok(Some(object)),
            None => self.read_live(key).await,
        }
    }

    /// The object, if the cache has all of it and can be trusted.
    fn peek(&self, key: &Key) -> Option<Arc<Object>> {
        self.store()
            .get(key)
            .filter(|object| object.is_whole() && self.store().is_usable())
    }

    /// Reads an object from the API server, and brings the cache up to date with the answer.
    pub async fn read_live(&self, key: &Key) -> Result<Option<Arc<Object>>, Error> {
        let exchange = self.store().begin(key);
        match Call::get(self.kind(), key)?
            .send(self.0.reader.client())
            .await
        {
            Ok(body) => {
                let object = self.object(body)?;
                exchange.found(&object, None);
                Ok(Some(object))
            }
            Err(error) if error.is_absent(key.name()) => {
                exchange.absent();
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Reads all objects of the view, in no order.
    pub async fn list(&self) -> Result<Vec<Arc<Object>>, Error> {
        if self.store().view() != View::OnDemand && self.store().is_usable() {
            return Ok(self.held());
        }
        self.list_live().await
    }

    /// As [`Cache::list`], but from the API server, and brings those objects up to date.
    pub async fn list_live(&self) -> Result<Vec<Arc<Object>>, Error> {
        match self.store().view() {
            View::Labelled(label) => self.select(label).await,
            _ => self.select("").await,
        }
    }

    /// Reads the objects that the view indexes under this value.
    pub async fn list_indexed(&self, value: &str) -> Result<Vec<Arc<Object>>, Error> {
        if self.store().is_usable() {
            return Ok(self.held_indexed(value));
        }
        self.list_indexed_live(value).await
    }

    /// As [`Cache::list_indexed`], but from the API server, and brings those objects up to date.
    pub async fn list_indexed_live(&self, value: &str) -> Result<Vec<Arc<Object>>, Error> {
        let Some(label) = self.store().view().label() else {
            let mut all = self.select("").await?;
            all.retain(|object| object.index() == Some(value));
            return Ok(all);
        };
        match selector([(label, value)]) {
            Some(selector) => self.select(&selector).await,
            None => Ok(Vec::new()),
        }
    }

    /// Reads the objects of a selection, in no order. The view must have all objects.
    pub async fn list_selected(&self, selection: &Selection) -> Result<Vec<Arc<Object>>, Error> {
        match self.outlines(selection) {
            Some(held) if held.iter().all(|object| object.is_whole()) => Ok(held),
            _ => self.list_selected_live(selection).await,
        }
    }

    /// The cached objects of a selection, which in an on-demand view may lack all but their names and
    /// versions. `None` if the cache cannot be trusted.
    pub fn outlines(&self, selection: &Selection) -> Option<Vec<Arc<Object>>> {
        let selected = || self.held().into_iter().filter(|it| selection.has(it));
        self.store().is_usable().then(|| selected().collect())
    }

    /// As [`Cache::list_selected`], but from the API server, and brings those objects up to date.
    pub async fn list_selected_live(
        &self,
        selection: &Selection,
    ) -> Result<Vec<Arc<Object>>, Error> {
        let Some(selector) = selector(selection.labels()) else {
            return Ok(Vec::new());
        };
        let query = Query {
            namespace: selection.namespace().map(str::to_owned),
            selector,
            size_limit: selection.size_limit(),
        };
        self.list_shared(&query).await
    }

    async fn select(&self, selector: &str) -> Result<Vec<Arc<Object>>, Error> {
        let query = Query {
            selector: selector.to_owned(),
            ..Query::default()
        };
        self.list_shared(&query).await
    }

    /// Boxed, since most reads are answered from memory and their futures should stay small.
    async fn list_shared(&self, query: &Query) -> Result<Vec<Arc<Object>>, Error> {
        Box::pin(self.0.lists.share(query, self.fetch(query))).await
    }

    async fn fetch(&self, query: &Query) -> Result<Vec<Arc<Object>>, Error> {
        let (reader, listing) = (&self.0.reader, self.store().listing());
        let kind = match &query.namespace {
            Some(namespace) => self.kind().clone().within(namespace),
            None => self.kind().clone(),
        };
        let items = match query.size_limit {
            Some(limit) => reader.list_up_to(&kind, &query.selector, limit).await?,
            None => reader.list(&kind, &query.selector).await?,
        };
        let objects = items
            .into_iter()
            .map(|item| self.object(object::bytes_of(item)))
            .collect::<Result<Vec<_>, _>>()?;
        self.store().record_all(listing, &objects);
        Ok(objects)
    }

    pub(crate) fn is_abridged(&self) -> bool {
        matches!(self.store().view(), View::Abridged(_))
    }

    pub(crate) fn object(&self, body: Bytes) -> Result<Arc<Object>, Error> {
        Object::parse(self.kind(), self.store().view(), body).map(Arc::new)
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.0.store
    }

    /// Tells this cache from every other that is alive.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl PartialEq for Cache {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}
