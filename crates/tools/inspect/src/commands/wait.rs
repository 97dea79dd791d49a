//! `core wait`: polls objects until they are ready or gone.

mod many;
mod one;

use std::time::Duration;

use crossplane_object::text::{Palette, Tone};
use crossplane_runtime::kubeconfig;
use crossplane_view::{UserKubeconfig, View};
use tokio::time::{Instant, timeout};

use super::Format;
use crate::explain::show::Style;

/// How often a whole tree is read while its root does not change.
const REFRESH: Duration = Duration::from_secs(5);
/// How long a poll may go on after the timeout.
const GRACE: Duration = Duration::from_secs(20);

pub struct Request<'a> {
    pub kubeconfig: &'a UserKubeconfig,
    /// Overrides the context's namespace.
    pub namespace: Option<&'a str>,
    /// Any name of the kind that kubectl knows.
    pub kind: &'a str,
    pub objects: Objects<'a>,
    pub goal: Goal,
    pub timeout: Duration,
    pub format: Format,
    pub palette: Palette,
}

/// Which objects of the kind are meant.
#[derive(Clone, Copy, Debug)]
pub enum Objects<'a> {
    Named(&'a str),
    Matching {
        /// A label selector as kubectl takes it. An empty one matches all.
        selector: &'a str,
        in_all_namespaces: bool,
    },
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
    let view = open(request).await?;
    let clock = Clock {
        began: Instant::now(),
        timeout: request.timeout,
        on_progress: &on_progress,
        reported: String::new(),
    };
    match request.objects {
        Objects::Named(name) => one::wait(request, name, view, clock).await,
        Objects::Matching {
            selector,
            in_all_namespaces,
        } => many::wait(request, selector, in_all_namespaces, view, clock).await,
    }
}

async fn open(request: &Request<'_>) -> Result<View, Error> {
    let config = request.kubeconfig.load().await?;
    Ok(View::open(&config, request.namespace).await?)
}

/// The time that a wait has, and what has been said about it.
struct Clock<'a> {
    began: Instant,
    timeout: Duration,
    on_progress: &'a dyn Fn(&str),
    reported: String,
}

impl Clock<'_> {
    fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.began.elapsed())
    }

    fn report(&mut self, progress: String) {
        if progress != self.reported {
            (self.on_progress)(&format!(
                "{:>4}s  {progress}",
                self.began.elapsed().as_secs()
            ));
            self.reported = progress;
        }
    }

    /// Gives up on a poll that goes on for long after the timeout.
    async fn limit<T>(&self, poll: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let outcome = timeout(self.left().saturating_add(GRACE), poll).await;
        outcome.unwrap_or(Err(Error::Timeout))
    }
}

impl Request<'_> {
    /// The first line of the answer after a timeout.
    fn gave_up(&self, ending: &str) -> String {
        let line = format!("Gave up after {}s{ending}", self.timeout.as_secs_f64());
        self.palette.paint(Tone::Bad, &line) + "\n"
    }

    fn style(&self) -> Style {
        Style {
            palette: self.palette,
            all: false,
        }
    }
}
