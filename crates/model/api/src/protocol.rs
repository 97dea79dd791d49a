//! The messages that functions, pipeline inspectors, secret stores' plugins and upstream's CLI exchange with core.
//!
//! They are generated from `proto/`. Many hold secret values, so none may be logged.

mod json;
mod redacted;

pub use json::{DEEPEST_NESTING, MOST_VALUES, Struct, Unreadable};
pub use prost::Message;
pub use prost_types::{Duration, Timestamp};

/// Calls of functions.
#[allow(clippy::pedantic, reason = "generated")]
pub mod function {
    include!(concat!(env!("OUT_DIR"), "/apiextensions.r#fn.proto.v1.rs"));
}

impl function::RunFunctionResponse {
    /// How long it stays valid, if it gives a time above zero.
    pub fn ttl(&self) -> Option<std::time::Duration> {
        let ttl = std::time::Duration::try_from(self.meta.as_ref()?.ttl?).ok()?;
        (!ttl.is_zero()).then_some(ttl)
    }
}

/// Reports to a pipeline inspector.
#[allow(clippy::pedantic, reason = "generated")]
pub mod inspector {
    include!(concat!(env!("OUT_DIR"), "/crossplane.pipeline.v1alpha1.rs"));
}

/// The input and output of `crossplane internal render`.
#[allow(clippy::pedantic, reason = "generated")]
pub mod render {
    include!(concat!(env!("OUT_DIR"), "/crossplane.render.v1alpha1.rs"));
}

/// Calls of a secret store's plugin.
#[allow(clippy::pedantic, reason = "generated")]
pub mod secret_store {
    include!(concat!(env!("OUT_DIR"), "/ess.proto.v1alpha1.rs"));
}
