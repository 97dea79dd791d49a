//! Waits for all objects that a label selector matches.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crossplane_object::text::{Tone, json};
use crossplane_object::{Reference, Unstructured};
use crossplane_runtime::{Kind, Scope, describe};
use crossplane_view::{Seen, View};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::request::{Clock, Error, Goal, Output, REFRESH, Request, open};
use crate::commands::Format;
use crate::explain::tree::Explanation;
use crate::explain::{show, tree};
use crate::inquiry::Inquiry;

const POLL: Duration = Duration::from_secs(1);
/// How many trees one poll reads again although their roots have not changed.
const REFRESHED_AT_ONCE: usize = 32;
/// How many of the objects that are left get a line after a timeout.
const LISTED: usize = 20;

pub(super) async fn wait(
    request: &Request<'_>,
    selector: &str,
    in_all_namespaces: bool,
    view: View,
    mut clock: Clock<'_>,
) -> Result<Output, Error> {
    let kind = view.discovery().one_called(request.kind)?.kind.clone();
    let is_confined = kind.scope() == Scope::Namespaced && !in_all_namespaces;
    let mut poller = Poller {
        request,
        selector,
        namespace: is_confined.then(|| view.namespace().to_owned()),
        kind,
        view,
        first: None,
        found: Vec::new(),
        unseen: Vec::new(),
    };
    clock.limit(poller.poll()).await?;
    let mut failure = None::<Error>;
    while !poller.is_met() && !clock.left().is_zero() {
        clock.report(
            failure
                .as_ref()
                .map_or_else(|| poller.progress(), |it| describe(it)),
        );
        sleep(POLL.min(clock.left())).await;
        failure = clock.limit(poller.poll()).await.err();
    }
    failure.map_or_else(|| Ok(poller.conclude()), Err)
}

struct Found {
    object: Value,
    explanation: Explanation,
    /// When the tree was read.
    at: Instant,
}

struct Poller<'a> {
    request: &'a Request<'a>,
    view: View,
    kind: Kind,
    namespace: Option<String>,
    selector: &'a str,
    /// The UIDs that the first poll showed.
    first: Option<HashSet<String>>,
    found: Vec<Found>,
    unseen: Vec<String>,
}

impl Poller<'_> {
    async fn poll(&mut self) -> Result<(), Error> {
        let mut objects = self.list().await?;
        let first = self
            .first
            .get_or_insert_with(|| objects.iter().map(|it| it.uid().to_owned()).collect());
        if self.request.goal == Goal::Gone {
            // An object that was created since is another object.
            objects.retain(|it| first.contains(it.uid()));
        }
        let mut due: Vec<_> = self
            .left()
            .filter(|it| it.at.elapsed() >= REFRESH)
            .collect();
        due.sort_by_key(|it| it.at);
        due.truncate(REFRESHED_AT_ONCE);
        // A resource also looks missing if its kind was installed after the last discovery.
        let lacks_kind = due
            .iter()
            .flat_map(|it| it.explanation.tree.all())
            .any(|it| it.state == tree::State::Missing);
        let due: HashSet<_> = due.iter().map(|it| it.object.uid().to_owned()).collect();
        if lacks_kind && let Ok(view) = open(self.request).await {
            self.view = view;
        }

        let mut known: HashMap<_, _> = self
            .found
            .iter()
            .map(|it| (it.object.uid(), &it.object))
            .collect();
        known.retain(|uid, _| !due.contains(*uid));
        let (same, changed): (Vec<_>, Vec<_>) = objects
            .into_iter()
            .partition(|it| known.get(it.uid()) == Some(&it));
        let mut inquiry = Inquiry::new(&self.view);
        let explanations: Vec<_> = inquiry
            .decide(|facts| changed.iter().map(|it| tree::explain(facts, it)).collect())
            .await;
        if !changed.is_empty() {
            self.unseen = inquiry.unseen();
        }

        let (same, at): (HashSet<_>, _) =
            (same.iter().map(Unstructured::uid).collect(), Instant::now());
        self.found.retain(|it| same.contains(it.object.uid()));
        self.found.extend(
            changed
                .into_iter()
                .zip(explanations)
                .map(|(object, explanation)| Found {
                    object,
                    explanation,
                    at,
                }),
        );
        self.found
            .sort_by_cached_key(|it| Reference::to(&it.object).id());
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Value>, Error> {
        match self
            .view
            .peek_list(&self.kind, self.namespace.as_deref(), self.selector)
            .await?
        {
            Seen::Found(objects) => Ok(objects),
            Seen::Forbidden => Err(Error::Forbidden {
                object: format!("every {}", self.title()),
            }),
            // The version is no longer served, and the objects may live on in another.
            Seen::Absent => {
                let view = open(self.request).await?;
                let Some(served) = view
                    .discovery()
                    .surviving(self.kind.api_version(), self.kind.name())
                else {
                    return Ok(Vec::new());
                };
                let seen = view
                    .peek_list(&served.kind, self.namespace.as_deref(), self.selector)
                    .await?;
                Ok(seen.found().ok_or_else(|| {
                    crossplane_view::Error::UnknownKind(self.request.kind.to_owned())
                })?)
            }
        }
    }

    /// The objects that are still waited for.
    fn left(&self) -> impl Iterator<Item = &Found> {
        let goal = self.request.goal;
        self.found
            .iter()
            .filter(move |it| goal == Goal::Gone || !it.explanation.is_settled)
    }

    /// A mistyped selector must not pass for readiness.
    fn is_met(&self) -> bool {
        self.left().next().is_none() && (self.request.goal == Goal::Gone || !self.found.is_empty())
    }

    fn title(&self) -> String {
        let place = self
            .namespace
            .as_ref()
            .map(|it| format!(" in namespace {it}"));
        let labels = (!self.selector.is_empty()).then(|| format!(" with {}", self.selector));
        format!(
            "{}{}{}",
            self.kind.name(),
            labels.unwrap_or_default(),
            place.unwrap_or_default()
        )
    }

    fn tally(&self) -> String {
        let (all, left) = (self.found.len(), self.left().count());
        match self.request.goal {
            Goal::Gone => format!("{left} left"),
            Goal::Ready => format!("{} of {all} ready", all - left),
        }
    }

    fn progress(&self) -> String {
        match self.left().next() {
            Some(first) => format!("{}; {}", self.tally(), show::progress(&first.explanation)),
            None => format!("there is no {} yet", self.title()),
        }
    }

    fn conclude(&self) -> Output {
        let (request, is_met) = (self.request, self.is_met());
        let good = |line: String| request.palette.paint(Tone::Good, &line) + "\n";
        let text = match (request.format, request.goal) {
            (Format::Json, _) => {
                let left: Vec<_> = self.left().map(|it| &it.explanation).collect();
                json(
                    &json!({"met": is_met, "matched": self.found.len(), "left": left, "unseen": self.unseen}),
                )
            }
            (Format::Text, Goal::Ready) if is_met => good(format!(
                "Every {} is ready: {} in all.",
                self.title(),
                self.found.len()
            )),
            (Format::Text, Goal::Gone) if is_met => {
                good(format!("There is no {} left.", self.title()))
            }
            (Format::Text, _) => self.timeout_text(),
        };
        Output { text, is_met }
    }

    fn timeout_text(&self) -> String {
        let request = self.request;
        if self.found.is_empty() {
            return request.gave_up(&format!(": there is no {}.", self.title()));
        }
        let rows = self.left().take(LISTED).map(|it| {
            let name = crossplane_rollout::key_of(it.object.namespace(), it.object.name());
            [name, show::progress(&it.explanation)].map(|cell| (Tone::Plain, cell))
        });
        let more = self.left().count().saturating_sub(LISTED);
        [
            request.gave_up(&format!(", with {}.", self.tally())),
            request.palette.table(["NAME", "WAITS FOR"], rows),
            if more > 0 {
                format!("and {more} more\n")
            } else {
                String::new()
            },
            show::unseen(&self.unseen, request.style()),
        ]
        .concat()
    }
}
