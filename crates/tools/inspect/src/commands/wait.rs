//! `core wait`: polls an object until it is ready or gone.

use std::sync::Arc;
use std::time::Duration;

use crossplane_object::Unstructured;
use crossplane_object::text::{Palette, Tone};
use crossplane_runtime::{describe, kubeconfig};
use crossplane_view::{Seen, UserKubeconfig, View};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::Format;
use crate::explain::show::Style;
use crate::explain::tree::Explanation;
use crate::explain::{show, tree};
use crate::inquiry::Inquiry;

/// Polling needs only the right to `get`, and survives a restart of the API server.
const POLL: Duration = Duration::from_millis(500);
/// How often the whole tree is read while its root does not change.
const REFRESH: Duration = Duration::from_secs(5);
/// How long a poll may go on after the timeout.
const GRACE: Duration = Duration::from_secs(20);

pub struct Request<'a> {
    pub kubeconfig: &'a UserKubeconfig,
    /// Overrides the context's namespace.
    pub namespace: Option<&'a str>,
    /// Any name of the kind that kubectl knows.
    pub kind: &'a str,
    pub name: &'a str,
    pub goal: Goal,
    pub timeout: Duration,
    pub format: Format,
    pub palette: Palette,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Ready,
    Gone,
}

pub struct Output {
    pub text: String,
    /// False if the timeout came first.
    pub is_met: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Kubeconfig(#[from] kubeconfig::Error),
    #[error(transparent)]
    View(#[from] crossplane_view::Error),
    #[error("you may not read {object}")]
    Forbidden { object: String },
    #[error("the API server does not answer in time")]
    Timeout,
}

impl Error {
    /// An object may go together with its kind, or move to another version of that kind.
    fn is_kind_not_served(&self) -> bool {
        matches!(self, Self::View(crossplane_view::Error::Read(error)) if error.has_code(404))
    }
}

/// Waits, and calls `on_progress` with a line whenever the reason for waiting changes.
pub async fn run(request: &Request<'_>, on_progress: impl Fn(&str)) -> Result<Output, Error> {
    let mut poller = Poller {
        request,
        view: open(request).await?,
        kind: request.kind.to_owned(),
    };
    let began = Instant::now();
    let left = || request.timeout.saturating_sub(began.elapsed());
    let mut last = poller.poll(None, left()).await?;
    let first_uid = last.uid().map(str::to_owned);
    let (mut reported, mut failure) = (String::new(), None::<Error>);
    loop {
        let is_met = match request.goal {
            Goal::Ready => last.explanation().is_some_and(|it| it.is_settled),
            // An object that was created again under the same name is another object.
            Goal::Gone => last.found.is_none() || last.uid() != first_uid.as_deref(),
        };
        if is_met || left().is_zero() {
            return failure.map_or_else(|| Ok(conclude(request, &last, is_met)), Err);
        }
        let progress = match (&failure, last.explanation()) {
            (Some(error), _) => describe(error),
            (None, Some(explanation)) => show::progress(explanation),
            (None, None) => format!("{} does not exist yet", last.title),
        };
        if progress != reported {
            on_progress(&format!("{:>4}s  {progress}", began.elapsed().as_secs()));
            reported = progress;
        }
        sleep(POLL.min(left())).await;
        let recent = Some(&last).filter(|it| it.at.elapsed() < REFRESH && !left().is_zero());
        if recent.is_none() && last.has_missing_resource() {
            poller.rediscover().await;
        }
        failure = match poller.poll(recent, left()).await {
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

async fn open(request: &Request<'_>) -> Result<View, Error> {
    let config = request.kubeconfig.load().await?;
    Ok(View::open(&config, request.namespace).await?)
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
}

impl Poller<'_> {
    /// Reads the object and its tree. If the object is as in `recent`, the tree is not read again.
    async fn poll(
        &mut self,
        recent: Option<&Observation>,
        time_left: Duration,
    ) -> Result<Observation, Error> {
        let read = timeout(time_left.saturating_add(GRACE), self.read(recent));
        read.await.unwrap_or(Err(Error::Timeout))
    }

    async fn read(&mut self, recent: Option<&Observation>) -> Result<Observation, Error> {
        let (kind, key, seen) = self.view.find(&self.kind, self.request.name).await?;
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
    let palette = request.palette;
    let headline = |ending: &str| {
        let line = format!("Gave up after {}s{ending}", request.timeout.as_secs_f64());
        palette.paint(Tone::Bad, &line) + "\n"
    };
    let Some(explanation) = last.explanation() else {
        return headline(&format!(": there is no {}.", last.title));
    };
    let is_deleting = explanation.tree.state == tree::State::Deleting;
    let ending = if request.goal == Goal::Gone && !is_deleting {
        ": its deletion has not begun."
    } else {
        "."
    };
    let style = Style {
        palette,
        all: false,
    };
    [
        headline(ending),
        show::explanation(explanation, style),
        show::unseen(&last.unseen, style),
    ]
    .concat()
}
