//! Waits for one object, by its name.

use std::sync::Arc;
use std::time::Duration;

use crossplane_object::Unstructured;
use crossplane_object::text::Tone;
use crossplane_runtime::describe;
use crossplane_view::{Seen, View};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::request::{Clock, Error, Goal, Output, REFRESH, Request, open};
use crate::commands::Format;
use crate::explain::tree::Explanation;
use crate::explain::{show, tree};
use crate::inquiry::Inquiry;

/// Polling needs only the right to `get`, and survives a restart of the API server.
const POLL: Duration = Duration::from_millis(500);

pub(super) async fn wait(
    request: &Request<'_>,
    name: &str,
    view: View,
    mut clock: Clock<'_>,
) -> Result<Output, Error> {
    let mut poller = Poller {
        request,
        view,
        kind: request.kind.to_owned(),
        name,
    };
    let mut last = clock.limit(poller.poll(None)).await?;
    let first_uid = last.uid().map(str::to_owned);
    let mut failure = None::<Error>;
    loop {
        let is_met = match request.goal {
            Goal::Ready => last.explanation().is_some_and(|it| it.is_settled),
            // An object that was created again under the same name is another object.
            Goal::Gone => last.found.is_none() || last.uid() != first_uid.as_deref(),
        };
        if is_met || clock.left().is_zero() {
            return failure.map_or_else(|| Ok(conclude(request, &last, is_met)), Err);
        }
        let progress = match (&failure, last.explanation()) {
            (Some(error), _) => describe(error),
            (None, Some(explanation)) => show::progress(explanation),
            (None, None) => format!("{} does not exist yet", last.title),
        };
        clock.report(progress);
        sleep(POLL.min(clock.left())).await;
        let recent = Some(&last).filter(|it| it.at.elapsed() < REFRESH && !clock.left().is_zero());
        if recent.is_none() && last.has_missing_resource() {
            poller.rediscover().await;
        }
        failure = match clock.limit(poller.poll(recent)).await {
            Ok(observation) => {
                last = observation;
                None
            }
            Err(error) if error.is_kind_not_served() && poller.rediscover().await == Served::No => {
                last.found = None;
                None
            }
            Err(error) => Some(error),
        };
    }
}

/// What a poll showed.
#[derive(Clone)]
struct Observation {
    title: String,
    /// The object and its explanation, unless the object is absent.
    found: Option<Arc<(Value, Explanation)>>,
    unseen: Vec<String>,
    /// When the tree was read.
    at: Instant,
}

impl Observation {
    fn object(&self) -> Option<&Value> {
        self.found.as_deref().map(|(object, _)| object)
    }

    fn explanation(&self) -> Option<&Explanation> {
        self.found.as_deref().map(|(_, explanation)| explanation)
    }

    fn uid(&self) -> Option<&str> {
        self.object().map(Unstructured::uid)
    }

    /// A resource also looks missing if its kind was installed after the last discovery.
    fn has_missing_resource(&self) -> bool {
        let mut nodes = self.explanation().into_iter().flat_map(|it| it.tree.all());
        nodes.any(|it| it.state == tree::State::Missing)
    }
}

/// Whether discovery lists the object's kind.
#[derive(PartialEq, Eq)]
enum Served {
    Yes,
    No,
    Unknown,
}

struct Poller<'a> {
    request: &'a Request<'a>,
    view: View,
    /// The kind as the user typed it, and its unambiguous name once the object has been found.
    kind: String,
    name: &'a str,
}

impl Poller<'_> {
    /// Reads the object and its tree. If the object is as in `recent`, the tree is not read again.
    async fn poll(&mut self, recent: Option<&Observation>) -> Result<Observation, Error> {
        let (kind, key, seen) = self.view.find(&self.kind, self.name).await?;
        let title = format!("{kind} {key}");
        if seen == Seen::Forbidden {
            return Err(Error::Forbidden { object: title });
        }
        let object = seen.found();
        if object.is_some() {
            self.kind = format!("{}.{}", kind.plural(), kind.group());
        }
        if let Some(recent) = recent.filter(|it| it.object() == object.as_ref()) {
            return Ok(recent.clone());
        }
        let mut inquiry = Inquiry::new(&self.view);
        let mut found = None;
        if let Some(object) = object {
            let explanation = inquiry.decide(|facts| tree::explain(facts, &object)).await;
            found = Some(Arc::new((object, explanation)));
        }
        Ok(Observation {
            title,
            found,
            unseen: inquiry.unseen(),
            at: Instant::now(),
        })
    }

    /// Runs discovery again.
    ///
    /// An API server that is starting lists too few kinds. So a view without the object's kind is
    /// not kept, and only a read can show that the object has gone.
    async fn rediscover(&mut self) -> Served {
        match open(self.request).await {
            Err(_) => Served::Unknown,
            Ok(view) if view.discovery().called(&self.kind).is_empty() => Served::No,
            Ok(view) => {
                self.view = view;
                Served::Yes
            }
        }
    }
}

fn conclude(request: &Request, last: &Observation, is_met: bool) -> Output {
    let text = match request.format {
        Format::Json => {
            let explanation = last.explanation().filter(|_| !is_met);
            let answer = json!({"met": is_met, "explanation": explanation, "unseen": last.unseen});
            crossplane_object::text::json(&answer)
        }
        Format::Text if is_met => {
            let line = match request.goal {
                Goal::Ready => format!("{} is ready.", last.title),
                Goal::Gone => format!("{} is gone.", last.title),
            };
            request.palette.paint(Tone::Good, &line) + "\n"
        }
        Format::Text => timeout_text(request, last),
    };
    Output { text, is_met }
}

fn timeout_text(request: &Request, last: &Observation) -> String {
    let Some(explanation) = last.explanation() else {
        return request.gave_up(&format!(": there is no {}.", last.title));
    };
    let is_deleting = explanation.tree.state == tree::State::Deleting;
    let ending = if request.goal == Goal::Gone && !is_deleting {
        ": its deletion has not begun."
    } else {
        "."
    };
    let style = request.style();
    [
        request.gave_up(ending),
        show::explanation(explanation, style),
        show::unseen(&last.unseen, style),
    ]
    .concat()
}
