//! Reviews a Provider's lists of APIs.
//!
//! This is early notice. What keeps objects safe is the controller, which never removes a kind that has any.

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::managed::ManagedResourceDefinition;
use crossplane_api::pkg::apis::FilterReason;
use crossplane_api::pkg::package::Provider;
use crossplane_object::problem::{Problem, Report};
use crossplane_object::{OWNERS, Unstructured};
use crossplane_packages::contents::abridge;
use crossplane_packages::filter::needs::is_declared;
use crossplane_packages::filter::{Api, Lists, Offer, State};
use crossplane_runtime::{
    Abridge, Cache, Caches, Health, Kind, Reader, Scope, View, describe, off_thread,
};
use futures::{StreamExt, stream};
use serde_json::Value;

use super::{derived, name_of, verdict};
use crate::{Handler, Request, Verdict};

const COUNTS_AT_ONCE: usize = 64;
/// After this long, the kinds that have not been counted are left to the controller.
const TIME_TO_COUNT: Duration = Duration::from_secs(6);
const NAMED: usize = 10;

/// The handler for [`PROVIDER_PATH`](crossplane_admission::configuration::PROVIDER_PATH).
pub struct Providers {
    definitions: Cache,
    reader: Reader,
}

/// A kind, and the UIDs of its definition's owners.
struct Owned(Offer, Vec<Value>);

impl Providers {
    /// The definitions come from `caches`, since a live list would bring every schema.
    pub fn new(caches: &Caches, client: kube::Client) -> Self {
        let kind = Kind::cluster::<ManagedResourceDefinition>();
        Self {
            definitions: caches.watch(&kind, View::Abridged(Abridge(abridge))),
            reader: Reader::new(client),
        }
    }

    /// The kinds that an edit takes away. One that is kept already must not stand in the way of other edits.
    async fn dropped(
        &self,
        uid: Value,
        before: Lists,
        after: Lists,
        is_taken_over: bool,
    ) -> Vec<Api> {
        let held = self.definitions.held();
        off_thread(move || {
            let read = |it: &Value| {
                Owned(
                    Offer::of(it),
                    it.items(OWNERS)
                        .iter()
                        .map(|it| it["uid"].clone())
                        .collect(),
                )
            };
            let all = held.iter().filter_map(|it| derived(it, read).ok());
            let is_dropped = |owned: &Arc<Owned>| {
                let Owned(
                    Offer {
                        api, state, filter, ..
                    },
                    owners,
                ) = &**owned;
                let was_added = filter
                    .as_ref()
                    .is_some_and(|it| it.reason == FilterReason::Activated);
                owners.contains(&uid)
                    && matches!(state, State::Installed | State::Kept)
                    && after.reason(api).is_unwanted()
                    && (!before.reason(api).is_unwanted() || was_added && is_taken_over)
            };
            all.filter(is_dropped).map(|it| it.0.api.clone()).collect()
        })
        .await
    }

    async fn check(&self, dropped: Vec<Api>) -> Report {
        let total = dropped.len();
        let count = async |api: Api| {
            let kind = Kind::new(
                &api.group,
                api.readable_version(),
                &api.kind,
                &api.plural,
                Scope::Cluster,
            );
            (api.name(), self.reader.count(&kind).await)
        };
        let counts = stream::iter(dropped)
            .map(count)
            .buffer_unordered(COUNTS_AT_ONCE);
        let counts: Vec<_> = counts
            .take_until(tokio::time::sleep(TIME_TO_COUNT))
            .collect()
            .await;

        let mut report = Report::default();
        let counted = || {
            counts
                .iter()
                .filter_map(|(name, count)| Some((name, *count.as_ref().ok()?)))
        };
        let mut in_use: Vec<_> = counted().filter(|(_, count)| *count > 0).collect();
        if !in_use.is_empty() {
            in_use.sort_unstable();
            let named = in_use
                .iter()
                .take(NAMED)
                .map(|(name, count)| format!("{name} ({count})"));
            let more = (in_use.len() > NAMED).then(|| format!("and {} more", in_use.len() - NAMED));
            let kinds = named.chain(more).collect::<Vec<_>>().join(", ");
            let message = format!(
                "would leave out APIs that have objects: {kinds}. Delete those first, or keep the APIs"
            );
            report.errors.push(Problem::invalid("spec", message));
        }
        if let unchecked @ 1.. = total - counted().count() {
            let failure = counts.iter().find_map(|(_, count)| count.as_ref().err());
            let cause = failure.map_or_else(
                || format!("{TIME_TO_COUNT:?} were not enough"),
                |it| describe(it),
            );
            report.warnings.push(unsure(&format!(
                "{unchecked} of the APIs that it leaves out were not checked ({cause})"
            )));
        }
        report
    }
}

impl Handler for Providers {
    type Object = Value;

    async fn review(&self, request: Request) -> Verdict {
        let (name, new, old) = (name_of(&request), request.object, request.old_object);
        let uid = old["metadata"]["uid"].clone();
        // The policies of Configurations add only to a list that is not a user's.
        let is_taken_over = is_declared(&old) && !is_declared(&new);
        let read = move || {
            (
                Lists::read(&old["spec"]).unwrap_or_default(),
                Lists::read(&new["spec"]),
            )
        };
        let report = match off_thread(read).await {
            (_, Err(invalid)) => invalid.into(),
            (_, Ok(after)) if uid.is_null() || !after.are_set() => Report::default(),
            _ if self.definitions.health() != Health::Watching => Report {
                errors: Vec::new(),
                warnings: vec![unsure("the APIs that it leaves out were not checked")],
            },
            (before, Ok(after)) => {
                self.check(self.dropped(uid, before, after, is_taken_over).await)
                    .await
            }
        };
        verdict::<Provider>(&name, report)
    }
}

fn unsure(what: &str) -> Problem {
    Problem::invalid("spec", format!("{what}; any that has objects stays"))
}
