//! `core status`: how the control plane stands.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use crossplane_admission::configuration::{
    GUARDS_NAME, NAME, OWNERS_NAME, PACKAGES_NAME, USAGE_NAME,
};
use crossplane_inspect::explain::show;
use crossplane_inspect::explain::show::Style;
use crossplane_inspect::explain::status::{Installation, Status};
use crossplane_migration::guard;
use crossplane_view::View;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::inquiry::Inquiry;
use crate::cli::{Format, StatusFlags};
use crate::replica::rbac;
use crate::{LEASE, kubeconfig, terminal};

pub async fn run(flags: &StatusFlags) -> Result<ExitCode> {
    let namespace = flags.namespace.as_deref();
    let view = View::open(&kubeconfig::of_user(&flags.cluster).await?, namespace).await?;
    let installation = Installation {
        namespace,
        leases: &[LEASE, rbac::LEASE],
        webhooks: &[NAME, USAGE_NAME, PACKAGES_NAME, GUARDS_NAME, guard::NAME],
        uncalled: guard::NAME,
        mutating: &[OWNERS_NAME],
    };
    // The time from before the reads, so that slow ones do not make a Lease look expired.
    let now = Timestamp::now();
    let mut inquiry = Inquiry::new(&view);
    let status = inquiry
        .decide(|facts| Status::of(facts, &installation, now))
        .await;
    let style = Style {
        palette: terminal::palette(),
        all: false,
    };
    match flags.output {
        Format::Text => inquiry.print_text(&show::status(&status, now, style), style)?,
        Format::Json => inquiry.print_json(json!(status))?,
    }
    ensure!(
        !inquiry.has_failures(),
        "some reads failed, so this is not the whole picture"
    );
    Ok(u8::from(!status.problems.is_empty()).into())
}
