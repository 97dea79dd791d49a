//! The admission webhooks that every replica serves, whether or not it leads.
//!
//! [`Server`] speaks HTTPS and the AdmissionReview protocol, and hands each review to the
//! [`Handler`] for its path. [`configuration`] is what makes the API server call.

pub mod certificates;
pub mod configuration;
mod handlers;
mod metrics;
mod review;
mod routes;
mod server;
#[cfg(test)]
mod testing;

pub use certificates::Certificates;
pub use handlers::{Deletions, Options, routes};
pub use metrics::Metrics;
pub use review::{Request, Verdict};
pub use routes::{Handler, Routes};
pub use server::{Limits, NotReady, Readiness, Server, Settings};

/// Runs work whose cost grows with a review off the runtime's threads, so that a large review
/// delays no other call. A panic resumes in the caller.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work)
        .await
        .map_err(tokio::task::JoinError::try_into_panic)
    {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller too.
        Err(Err(_)) => std::future::pending().await,
    }
}
