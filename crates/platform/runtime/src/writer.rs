//! The writes of a reconcile.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::cache::{Normalised, Origin};
use crate::call::Call;
use crate::draft::Draft;
use crate::{Cache, Confirmed, Error, Key, emptied, unchanged};

/// What becomes of the objects that a deleted object owns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// The dependents are deleted after their owner has gone.
    Background,
    /// The owner stays until its dependents have gone.
    Foreground,
    /// The dependents stay.
    Orphan,
}

/// Writes for one reconcile, through its term's fence.
///
/// - A write that would change nothing is not sent.
/// - Every write to an existing object names the version that was read as `live`, so one that
///   arrives late can never undo a successor's work. If that version is outdated, the cache is
///   brought up to date and the error [is a conflict](Error::is_conflict).
/// - The answer goes into the cache and is returned. It wakes other reconciles, but not this one.
pub struct Writer {
    client: kube::Client,
    origin: Origin,
    wrote: AtomicBool,
    changed: AtomicBool,
}

/// The two parts of an object that take separate requests to write.
#[derive(Clone, Copy, Hash)]
enum Part {
    Main,
    Status,
}

impl Writer {
    pub(crate) fn new(fenced: kube::Client, origin: Origin) -> Self {
        Self {
            client: fenced,
            origin,
            wrote: AtomicBool::new(false),
            changed: AtomicBool::new(false),
        }
    }

    pub(crate) fn wrote(&self) -> bool {
        self.wrote.load(Ordering::Relaxed)
    }

    /// Whether a write has made a new version of any object. One that is refused has not.
    pub(crate) fn changed_anything(&self) -> bool {
        self.changed.load(Ordering::Relaxed)
    }

    /// Creates an object. A later [`merge`](Self::merge) of the same value is not sent.
    pub async fn create(&self, cache: &Cache, object: &Value) -> Result<Value, Error> {
        let stored = self
            .send(
                cache,
                &Key::of(object),
                None,
                Call::create(cache.kind(), object)?,
            )
            .await?;
        if !unchanged::by_merge(&stored, object) {
            remember(cache, Part::Main, object, &stored);
        }
        Ok(stored)
    }

    /// Merges `patch` into an object. Lists are replaced, and fields that it leaves out stay.
    pub async fn merge(&self, cache: &Cache, live: Value, patch: &Value) -> Result<Value, Error> {
        let stored = self.merge_if_changed(cache, &live, patch).await?;
        Ok(stored.unwrap_or(live))
    }

    /// As [`Self::merge`], but gives nothing if no write was needed.
    pub async fn merge_if_changed(
        &self,
        cache: &Cache,
        live: &Value,
        patch: &Value,
    ) -> Result<Option<Value>, Error> {
        let is_done = |live: &Value| unchanged::by_merge(live, patch);
        let call = || {
            let left = unchanged::remainder(live, patch);
            Call::merge(cache.kind(), &Key::of(live), &Draft::pinned(&left, live))
        };
        self.ensure(cache, live, Part::Main, patch, is_done, call)
            .await
    }

    /// Replaces an object with `edited`, a changed copy of `live`.
    ///
    /// Only the difference is sent. Just after a CRD has gained a field, a watch still reports
    /// objects without it, and sending such a copy back whole would erase the user's value.
    pub async fn replace(
        &self,
        cache: &Cache,
        live: Value,
        edited: &Value,
    ) -> Result<Value, Error> {
        Ok(self
            .replace_if_changed(cache, &live, edited)
            .await?
            .unwrap_or(live))
    }

    /// As [`Self::replace`], but returns `None` if no write was needed.
    pub async fn replace_if_changed(
        &self,
        cache: &Cache,
        live: &Value,
        edited: &Value,
    ) -> Result<Option<Value>, Error> {
        let is_done = |live: &Value| has_same_content(live, edited);
        if is_done(live) {
            return Ok(None);
        }
        let wanted = content(edited, Part::Main);
        let call = || edit(cache, live, &wanted);
        self.ensure(cache, live, Part::Main, &wanted, is_done, call)
            .await
    }

    /// [Creates](Self::create) an object if there is no `live` one, and else [replaces](Self::replace) it.
    pub async fn store(
        &self,
        cache: &Cache,
        live: Option<Value>,
        edited: &Value,
    ) -> Result<Value, Error> {
        match live {
            Some(live) => self.replace(cache, live, edited).await,
            None => self.create(cache, edited).await,
        }
    }

    /// Asks whether the API server would accept that [`store`](Self::store). Nothing is stored.
    pub async fn dry_run(
        &self,
        cache: &Cache,
        live: Option<&Value>,
        edited: &Value,
    ) -> Result<(), Error> {
        let (key, wanted) = (Key::of(edited), content(edited, Part::Main));
        let call = match live {
            Some(live) if is_stored_as(cache, Part::Main, &wanted, live) => return Ok(()),
            Some(live) => edit(cache, live, &wanted)?,
            None => Call::create(cache.kind(), edited)?,
        };
        match call.with("dryRun", "All").send(&self.client).await {
            Err(error) if error.is_conflict() => cache.read_live(&key).await.and(Err(error)),
            outcome => outcome.map(drop),
        }
    }

    pub(crate) async fn replace_status(
        &self,
        cache: &Cache,
        live: &Value,
        status: &Value,
    ) -> Result<Option<Value>, Error> {
        let is_done = |live: &Value| live["status"] == *status;
        let call = || {
            let call = if cache.is_abridged() {
                status_edit(cache, live, status)
            } else {
                Call::replace(
                    cache.kind(),
                    &Key::of(live),
                    &Draft::with_status(live, status),
                )
            };
            call.map(Call::of_status)
        };
        self.ensure(cache, live, Part::Status, status, is_done, call)
            .await
    }

    /// Sends only what differs in the status, so `live` need not be the whole object.
    pub(crate) async fn merge_status(
        &self,
        cache: &Cache,
        live: &Value,
        status: &Value,
    ) -> Result<(), Error> {
        if live["status"] == *status {
            return Ok(());
        }
        let call = status_edit(cache, live, status)?.of_status();
        match self.send(cache, &Key::of(live), Some(live), call).await {
            // The answer is as hard to decode as the object was.
            Ok(_) | Err(Error::Decode { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Returns `None` if no write was needed.
    pub(crate) async fn apply_status(
        &self,
        cache: &Cache,
        live: &Value,
        manager: &str,
        status: &Value,
    ) -> Result<Option<Value>, Error> {
        let object = identified(json!({ "status": status }), live);
        let emptied =
            (self.empty_ahead(cache, live, Part::Status, manager, (&object, None))).await?;
        let live = emptied.as_ref().unwrap_or(live);
        let call = || applying(cache, manager, &object, live).map(Call::of_status);
        let stored = self.ensure(cache, live, Part::Status, status, |_| false, call);
        Ok(stored.await?.or(emptied))
    }

    /// Applies `desired` server-side, with force. With no `live` it creates, and only creates.
    pub async fn apply(
        &self,
        cache: &Cache,
        live: Option<Value>,
        manager: &str,
        desired: &Value,
    ) -> Result<Value, Error> {
        if let Some(live) = live {
            let stored = self.apply_if_changed(cache, &live, manager, desired);
            return Ok(stored.await?.unwrap_or(live));
        }
        // The version is ignored when there is no object, and no object has this one.
        let nothing = json!({"metadata": {"resourceVersion": "1"}});
        let call = applying(cache, manager, desired, &nothing)?;
        let stored = self.send(cache, &Key::of(desired), None, call).await?;
        if !unchanged::by_apply(&stored, manager, desired) {
            remember(cache, Part::Main, desired, &stored);
        }
        Ok(stored)
    }

    /// As [`Self::apply`] to an object that exists, but returns `None` if no write was needed.
    pub async fn apply_if_changed(
        &self,
        cache: &Cache,
        live: &Value,
        manager: &str,
        desired: &Value,
    ) -> Result<Option<Value>, Error> {
        self.apply_in_halves(cache, live, manager, (desired, None))
            .await
    }

    /// As [`Self::apply_if_changed`]. If that takes [two writes](emptied), the merge patch `note` goes
    /// with the first, for a reader that must not see half of the change without it.
    pub async fn apply_in_halves(
        &self,
        cache: &Cache,
        live: &Value,
        manager: &str,
        (desired, note): (&Value, Option<&Value>),
    ) -> Result<Option<Value>, Error> {
        if !self.would_apply(cache, live, manager, desired) {
            return Ok(None);
        }
        let emptied = self
            .empty_ahead(cache, live, Part::Main, manager, (desired, note))
            .await?;
        let live = emptied.as_ref().unwrap_or(live);
        let is_done = |live: &Value| unchanged::by_apply(live, manager, desired);
        let call = || applying(cache, manager, desired, live);
        let stored = self.ensure(cache, live, Part::Main, desired, is_done, call);
        Ok(stored.await?.or(emptied))
    }

    /// Empties the maps and lists that an apply [cannot](emptied). Returns the object if that changed
    /// it.
    async fn empty_ahead(
        &self,
        cache: &Cache,
        live: &Value,
        part: Part,
        manager: &str,
        (desired, note): (&Value, Option<&Value>),
    ) -> Result<Option<Value>, Error> {
        let subresource = json!(matches!(part, Part::Status).then_some("status"));
        let Some(mut edited) = emptied::ahead_of_apply(live, manager, &subresource, desired) else {
            return Ok(None);
        };
        if let Some(note) = note {
            json_patch::merge(&mut edited, note);
        }
        let (key, patch) = (Key::of(live), unchanged::difference(live, &edited));
        json_patch::merge(&mut edited, desired);
        let whole = unchanged::difference(live, &edited);
        let merging = |patch| Call::merge(cache.kind(), &key, &Draft::pinned(patch, live));
        let write = async {
            let call = match part {
                Part::Main => {
                    // Emptying is half of the apply. If the other half were then refused, a nested XR
                    // could delete a resource, so try the whole change as a dry run first.
                    let dry_run = merging(&whole)?.with("dryRun", "All");
                    (dry_run.with("fieldValidation", "Strict").send(&self.client)).await?;
                    merging(&patch)?
                }
                Part::Status => merging(&patch)?.of_status(),
            };
            self.send(cache, &key, Some(live), call).await
        };
        match Box::pin(write).await {
            // The apply then says what is wrong, unless the object is valid only with all its changes.
            Err(error) if error.has_code(422) || error.has_code(400) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Whether [`Self::apply`] would send a request.
    pub fn would_apply(&self, cache: &Cache, live: &Value, manager: &str, desired: &Value) -> bool {
        !unchanged::by_apply(live, manager, desired)
            && !is_stored_as(cache, Part::Main, desired, live)
    }

    /// Whether [`Self::merge`] would send a request.
    pub fn would_merge(&self, cache: &Cache, live: &Value, patch: &Value) -> bool {
        !unchanged::by_merge(live, patch) && !is_stored_as(cache, Part::Main, patch, live)
    }

    /// Deletes exactly the object that was read as `live`. It is no error if it has gone already.
    pub async fn delete(
        &self,
        _: &Confirmed,
        cache: &Cache,
        live: &Value,
        propagation: Propagation,
    ) -> Result<(), Error> {
        let (key, metadata) = (Key::of(live), &live["metadata"]);
        let options = json!({
            "preconditions": {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]},
            "propagationPolicy": match propagation {
                Propagation::Background => "Background",
                Propagation::Foreground => "Foreground",
                Propagation::Orphan => "Orphan",
            },
        });
        self.wrote.store(true, Ordering::Relaxed);
        match Call::delete(cache.kind(), &key, &options)?
            .send(&self.client)
            .await
        {
            Err(error) if error.is_absent(key.name()) => cache.read_live(&key).await.map(drop),
            Err(error) if error.is_conflict() => cache.read_live(&key).await.and(Err(error)),
            Err(error) => Err(error),
            Ok(_) => {
                self.changed.store(true, Ordering::Relaxed);
                Ok(())
            }
        }
    }

    /// Sends `call` unless its work `is_done`, or the API server is known to store `wanted` as
    /// what is there now: it adds defaults, prunes unknown fields and rewrites quantities.
    async fn ensure(
        &self,
        cache: &Cache,
        live: &Value,
        part: Part,
        wanted: &Value,
        is_done: impl Fn(&Value) -> bool,
        call: impl FnOnce() -> Result<Call, Error>,
    ) -> Result<Option<Value>, Error> {
        if is_done(live) || is_stored_as(cache, part, wanted, live) {
            return Ok(None);
        }
        let stored = self
            .send(cache, &Key::of(live), Some(live), call()?)
            .await?;
        if !is_done(&stored) {
            remember(cache, part, wanted, &stored);
        }
        Ok(Some(stored))
    }

    async fn send(
        &self,
        cache: &Cache,
        key: &Key,
        live: Option<&Value>,
        call: Call,
    ) -> Result<Value, Error> {
        self.wrote.store(true, Ordering::Relaxed);
        let exchange = cache.store().begin(key);
        match call.send(&self.client).await {
            Ok(body) => {
                let object = cache.object(body)?;
                exchange.found(&object, Some(&self.origin));
                let stored = object.value()?;
                let version = |it: &Value| it["metadata"]["resourceVersion"].clone();
                let is_new = live.map(version) != Some(version(&stored));
                self.changed.fetch_or(is_new, Ordering::Relaxed);
                Ok(stored)
            }
            Err(error)
                if error.is_conflict() || (!call.creates() && error.is_absent(key.name())) =>
            {
                // Without this a retry would have to wait for the watch, however late that is.
                cache.read_live(key).await?;
                Err(Error::Outdated {
                    action: call.action().to_owned(),
                })
            }
            Err(error) => Err(error),
        }
    }
}

fn edit(cache: &Cache, live: &Value, wanted: &Value) -> Result<Call, Error> {
    let patch = unchanged::difference(&content(live, Part::Main), wanted);
    Call::merge(cache.kind(), &Key::of(live), &Draft::pinned(&patch, live))
}

fn status_edit(cache: &Cache, live: &Value, status: &Value) -> Result<Call, Error> {
    let patch = json!({"status": unchanged::difference(&live["status"], status)});
    Call::merge(cache.kind(), &Key::of(live), &Draft::pinned(&patch, live))
}

fn applying(cache: &Cache, manager: &str, desired: &Value, live: &Value) -> Result<Call, Error> {
    let body = Draft::pinned(desired, live);
    Call::apply(cache.kind(), &Key::of(desired), manager, &body)
}

/// Adds to `fields` the type, name and namespace of `live`, which an apply needs.
pub(crate) fn identified(mut fields: Value, live: &Value) -> Value {
    let metadata = &live["metadata"];
    let identity = json!({
        "apiVersion": live["apiVersion"],
        "kind": live["kind"],
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
    });
    json_patch::merge(&mut fields, &identity);
    fields
}

/// The fields that a write to the main part leaves alone, or that are judged one by one.
const NOT_MAIN: &[&str] = &["status", "metadata"];
/// The metadata that changes with any write.
const BOOKKEEPING: &[&str] = &["resourceVersion", "generation", "managedFields"];

fn fields_but<'a>(
    value: &'a Value,
    names: &'a [&str],
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let fields = value.as_object().into_iter().flatten();
    fields.filter(|(name, _)| !names.contains(&name.as_str()))
}

/// What a write to this part can change.
fn content(object: &Value, part: Part) -> Value {
    let copy = |(name, value): (&String, &Value)| (name.clone(), value.clone());
    match part {
        Part::Status => object["status"].clone(),
        Part::Main => {
            let metadata = fields_but(&object["metadata"], BOOKKEEPING).map(copy);
            let main = fields_but(object, NOT_MAIN).map(copy);
            main.chain([("metadata".to_owned(), metadata.collect())])
                .collect()
        }
    }
}

/// Whether the [`content`] of their main parts is equal, without copying it.
fn has_same_content(one: &Value, other: &Value) -> bool {
    fields_but(one, NOT_MAIN).eq(fields_but(other, NOT_MAIN))
        && fields_but(&one["metadata"], BOOKKEEPING).eq(fields_but(&other["metadata"], BOOKKEEPING))
}

/// Whether the API server is known to store `wanted` as `live`.
fn is_stored_as(cache: &Cache, part: Part, wanted: &Value, live: &Value) -> bool {
    let known = cache.store().normalised(&Key::of(live));
    !known.is_empty() && known.contains(&digests(part, wanted, live))
}

fn digests(part: Part, sent: &Value, stored: &Value) -> Normalised {
    fn digest(value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        hasher.finish()
    }
    Normalised {
        sent: digest((part, sent)),
        stored: digest(content(stored, part)),
    }
}

fn remember(cache: &Cache, part: Part, sent: &Value, stored: &Value) {
    cache
        .store()
        .remember(&Key::of(stored), digests(part, sent, stored));
}
