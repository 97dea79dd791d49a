//! What a wait is for, how long it has, and how it can end.

use std::time::Duration;

use crossplane_object::text::{Palette, Tone};
use crossplane_runtime::kubeconfig;
use crossplane_view::{UserKubeconfig, View};
use tokio::time::{Instant, timeout};

use crate::commands::Format;
use crate::explain::show::Style;

/// How often a whole tree is read while its root does not change.
pub(super) const REFRESH: Duration = Duration::from_secs(5);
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
    pub(super) fn is_kind_not_served(&self) -> bool {
        matches!(self, Self::View(crossplane_view::Error::Read(error)) if error.has_code(404))
    }
}

pub(super) async fn open(request: &Request<'_>) -> Result<View, Error> {
    let config = request.kubeconfig.load().await?;
    Ok(View::open(&config, request.namespace).await?)
}

/// The time that a wait has, and what has been said about it.
pub(super) struct Clock<'a> {
    began: Instant,
    timeout: Duration,
    on_progress: &'a dyn Fn(&str),
    reported: String,
}

impl<'a> Clock<'a> {
    pub(super) fn start(timeout: Duration, on_progress: &'a dyn Fn(&str)) -> Self {
        Self {
            began: Instant::now(),
            timeout,
            on_progress,
            reported: String::new(),
        }
    }

    pub(super) fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.began.elapsed())
    }

    pub(super) fn report(&mut self, progress: String) {
        if progress != self.reported {
            (self.on_progress)(&format!(
                "{:>4}s  {progress}",
                self.began.elapsed().as_secs()
            ));
            self.reported = progress;
        }
    }

    /// Gives up on a poll that goes on for long after the timeout.
    pub(super) async fn limit<T>(
        &self,
        poll: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let outcome = timeout(self.left().saturating_add(GRACE), poll).await;
        outcome.unwrap_or(Err(Error::Timeout))
    }
}

impl Request<'_> {
    /// The first line of the answer after a timeout.
    pub(super) fn gave_up(&self, ending: &str) -> String {
        let line = format!("Gave up after {}s{ending}", self.timeout.as_secs_f64());
        self.palette.paint(Tone::Bad, &line) + "\n"
    }

    pub(super) fn style(&self) -> Style {
        Style {
            palette: self.palette,
            all: false,
        }
    }
}
