//! The admission webhooks that every replica serves, whether or not it leads.
//!
//! [`Server`] speaks HTTPS and the AdmissionReview protocol, and hands each review to the
//! [`Handler`] for its path. [`crossplane_admission::configuration`] registers those paths.

pub mod certificates;
pub mod conversion;
mod handlers;
mod marks;
mod memory;
mod metrics;
pub mod protection;
mod review;
mod routes;
mod rules;
mod server;
#[cfg(test)]
mod testing;
mod weight;

pub use certificates::Certificates;
pub use handlers::{
    Deletions, Holds, LabelRemovals, Options, Providers, find_users, routes, with_lifecycle,
    with_owners,
};
pub use marks::{MarkedNamespaces, Marks};
pub use metrics::Metrics;
pub use review::{Request, Verdict};
pub use routes::{Handler, Routes};
pub use rules::{Rules, SurveyError};
pub use server::{Limits, NotReady, Readiness, Server, Settings};
