//! Fields of a Deployment.

pub(super) const POD: &[&str] = &["spec", "template", "spec"];
pub(super) const SELECTOR: &[&str] = &["spec", "selector", "matchLabels"];
