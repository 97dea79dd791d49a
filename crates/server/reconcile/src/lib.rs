//! What the controllers of core and of packages share: their caches, and their edits to the object that they reconcile.

mod caches;
mod deletion;
mod subject;

use std::sync::Arc;
use std::time::Duration;

use crossplane_leader::Term;
use crossplane_runtime::{
    Cache, During, Error, Failure, Key, Kind, Object, ReconcileContext, Running, Spec,
};
use serde_json::Value;

pub use self::caches::{COMPOSED, CoreCaches, kind_served};
pub use self::deletion::{delete_and_log, log_deletion, tell_of_deletion};
pub use self::subject::{
    add_finalizer, honour_pause, remove_finalizer, set_condition, set_or_remove_condition,
};

/// The longest pause between the tries of a reconcile that keeps failing.
pub const LONGEST_BACKOFF: Duration = Duration::from_mins(1);

/// A controller that goes by one name, in metrics and in events.
pub fn controller(name: &str, cache: &Cache) -> Spec {
    Spec {
        name: name.to_owned(),
        event_source: name.to_owned(),
        cache: cache.clone(),
        longest_backoff: LONGEST_BACKOFF,
        role_of,
    }
}

/// Lets controllers run until the term ends.
pub fn run_for(term: &Term, running: Vec<Running>) {
    term.spawn(async move {
        let _running = running;
        std::future::pending::<()>().await;
    });
}

/// The JSON of an object that may be absent.
pub fn to_json(object: Result<Option<Arc<Object>>, Error>) -> Result<Option<Value>, Error> {
    object?.map(|object| object.value()).transpose()
}

/// The JSON of each of some objects.
pub fn all_to_json(objects: Result<Vec<Arc<Object>>, Error>) -> Result<Vec<Value>, Error> {
    objects?.iter().map(|object| object.value()).collect()
}

/// Reads and follows an object without which a reconcile cannot go on.
pub async fn require(
    ctx: &ReconcileContext,
    cache: &Cache,
    key: &Key,
    reason: &'static str,
) -> Result<Value, Failure> {
    let object = to_json(ctx.get_confirming_absence(cache, key).await).during(reason)?;
    object.ok_or_else(|| Failure::because(reason, format!("{} {key} does not exist", cache.kind())))
}

/// Upstream's name for a kind's part in a controller, in the metrics of watches.
pub fn role_of(kind: &Kind, _is_own: bool) -> &'static str {
    match (kind.group(), kind.name()) {
        ("apiextensions.crossplane.io", "CompositionRevision") => "CompositionRevision",
        _ => "Dependency",
    }
}
