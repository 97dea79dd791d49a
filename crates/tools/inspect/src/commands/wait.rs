//! `core wait`: polls objects until they are ready or gone.

mod many;
mod one;
mod request;

use self::request::{Clock, open};
pub use self::request::{Error, Goal, Objects, Output, Request};

/// Waits, and calls `on_progress` with a line whenever the reason for waiting changes.
pub async fn run(request: &Request<'_>, on_progress: impl Fn(&str)) -> Result<Output, Error> {
    let view = open(request).await?;
    let clock = Clock::start(request.timeout, &on_progress);
    match request.objects {
        Objects::Named(name) => one::wait(request, name, view, clock).await,
        Objects::Matching {
            selector,
            in_all_namespaces,
        } => many::wait(request, selector, in_all_namespaces, view, clock).await,
    }
}
