//! `core wait`: until an object is ready or gone.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use crossplane_inspect::explain::show::Style;
use crossplane_inspect::explain::tree::Explanation;
use crossplane_inspect::explain::{show, tree};
use crossplane_object::Unstructured;
use crossplane_object::text::Tone;
use crossplane_view::{Error, Seen, View};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::forbidden;
use super::inquiry::Inquiry;
use crate::cli::{Format, Goal, WaitFlags};
use crate::{kubeconfig, terminal};

/// Polling needs only the right to `get`, and survives a restart of the API server.
const POLL: Duration = Duration::from_millis(500);
/// How often the whole tree is read while its top does not change.
const REFRESH: Duration = Duration::from_secs(5);
/// How long a look may go on after the time is up.
const GRACE: Duration = Duration::from_secs(20);

/// What the last look showed.
struct Sighting {
    title: String,
    /// The object and its explanation, unless it is absent.
    found: Option<(Value, Explanation)>,
    unseen: Vec<String>,
    at: Instant,
}

pub async fn run(flags: &WaitFlags) -> Result<ExitCode> {
    let target = flags.subject.target()?;
    let name = target
        .name
        .context("name the object to wait for, as KIND/NAME")?;
    let mut waiter = Waiter {
        flags,
        view: kubeconfig::view(&flags.view).await?,
        word: target.kind,
        name,
    };
    let began = Instant::now();
    let left = || flags.timeout.saturating_sub(began.elapsed());
    let too_slow = || anyhow!("the API server does not answer in time");
    let first = timeout(left().saturating_add(GRACE), waiter.look(None)).await;
    let mut last = first
        .map_err(|_| too_slow())??
        .context("nothing was seen")?;
    let uid = |it: &Sighting| it.found.as_ref().map(|(object, _)| object.uid().to_owned());
    let (first_uid, mut said, mut trouble) = (uid(&last), String::new(), None);
    loop {
        let is_met = match flags.goal {
            Goal::Ready => last.found.as_ref().is_some_and(|(_, it)| it.is_settled),
            // A namesake that has taken its place is another object.
            Goal::Gone => last.found.is_none() || uid(&last) != first_uid,
        };
        if is_met || left().is_zero() {
            return trouble.map_or_else(|| conclude(flags, last, is_met), Err);
        }
        let progress = match (&trouble, &last.found) {
            (Some(error), _) => crossplane_runtime::describe(error.as_ref()),
            (None, Some((_, explanation))) => show::progress(explanation),
            (None, None) => format!("{} does not exist yet", last.title),
        };
        if progress != said {
            terminal::remark(&format!("{:>4}s  {progress}", began.elapsed().as_secs()));
            said = progress;
        }
        sleep(POLL.min(left())).await;
        let known = Some(&last).filter(|it| it.at.elapsed() < REFRESH && !left().is_zero());
        if known.is_none() && last.lacks_something() {
            waiter.rediscover().await;
        }
        let look = timeout(left().saturating_add(GRACE), waiter.look(known)).await;
        trouble = match look.unwrap_or_else(|_| Err(too_slow())) {
            Ok(news) => {
                last = news.unwrap_or(last);
                None
            }
            Err(error) if is_unserved(&error) && waiter.rediscover().await == Some(false) => {
                last.found = None;
                None
            }
            Err(error) => Some(error),
        };
    }
}

impl Sighting {
    /// Whether a resource is missing, perhaps for want of a kind that has been installed since.
    fn lacks_something(&self) -> bool {
        let mut nodes = self.found.iter().flat_map(|(_, it)| it.tree.all());
        nodes.any(|it| it.state == tree::State::Missing)
    }
}

/// An object may go together with its kind, or move to another version of it.
fn is_unserved(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Read(error)) if error.has_code(404))
}

struct Waiter<'a> {
    flags: &'a WaitFlags,
    view: View,
    /// Once the object has been found, this means its kind alone.
    word: String,
    name: String,
}

impl Waiter<'_> {
    /// Reads the object, and explains it unless it is as `known` has it.
    async fn look(&mut self, known: Option<&Sighting>) -> Result<Option<Sighting>> {
        let (kind, key, seen) = self.view.find(&self.word, &self.name).await?;
        if seen == Seen::Forbidden {
            return Err(forbidden(&kind, &key));
        }
        let object = seen.found();
        if object.is_some() {
            self.word = format!("{}.{}", kind.plural(), kind.group());
        }
        if known.is_some_and(|it| it.found.as_ref().map(|(object, _)| object) == object.as_ref()) {
            return Ok(None);
        }
        let mut inquiry = Inquiry::new(&self.view);
        let mut found = None;
        if let Some(object) = object {
            let explanation = inquiry.decide(|facts| tree::explain(facts, &object)).await;
            found = Some((object, explanation));
        }
        let (title, unseen) = (format!("{kind} {key}"), inquiry.unseen());
        Ok(Some(Sighting {
            title,
            found,
            unseen,
            at: Instant::now(),
        }))
    }

    /// Learns again which kinds are served, and says whether the object's is, if that can be told.
    ///
    /// An API server that is starting lists too few. So a view without the kind is not kept, and
    /// only a read can show that the object has gone.
    async fn rediscover(&mut self) -> Option<bool> {
        let view = kubeconfig::view(&self.flags.view).await.ok()?;
        let is_served = !view.discovery().called(&self.word).is_empty();
        if is_served {
            self.view = view;
        }
        Some(is_served)
    }
}

fn conclude(flags: &WaitFlags, last: Sighting, is_met: bool) -> Result<ExitCode> {
    let Sighting {
        title,
        found,
        unseen,
        ..
    } = last;
    let explanation = found.map(|(_, it)| it).filter(|_| !is_met);
    let style = Style {
        palette: terminal::palette(),
        all: false,
    };
    let goal = if flags.goal == Goal::Ready {
        "ready"
    } else {
        "gone"
    };
    let gave_up = |rest: &str| {
        style.palette.paint(
            Tone::Bad,
            &format!("Gave up after {}s{rest}", flags.timeout.as_secs_f64()),
        )
    };
    terminal::print(&match (flags.output, &explanation) {
        (Format::Json, _) => crossplane_object::text::json(
            &json!({"met": is_met, "explanation": explanation, "unseen": unseen}),
        ),
        _ if is_met => {
            style
                .palette
                .paint(Tone::Good, &format!("{title} is {goal}."))
                + "\n"
        }
        (_, None) => gave_up(&format!(": there is no {title}.")) + "\n",
        (_, Some(explanation)) => {
            let is_kept =
                flags.goal == Goal::Gone && explanation.tree.state != tree::State::Deleting;
            let why = if is_kept {
                ": its deletion has not begun."
            } else {
                "."
            };
            [
                gave_up(why),
                "\n".into(),
                show::explanation(explanation, style),
                show::unseen(&unseen, style),
            ]
            .concat()
        }
    })?;
    Ok(u8::from(!is_met).into())
}
