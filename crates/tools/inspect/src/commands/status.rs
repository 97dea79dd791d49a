//! `core status`: the health of a control plane.

use crossplane_admission::configuration::{
    GUARDS_NAME, NAME, OWNERS_NAME, PACKAGES_NAME, USAGE_NAME,
};
use crossplane_migration::guard;
use crossplane_object::text::Palette;
use crossplane_view::View;
use jiff::Timestamp;
use serde_json::json;

use super::Format;
use crate::explain::show;
use crate::explain::show::Style;
use crate::explain::status::{Installation, Status};
use crate::inquiry::Inquiry;

pub struct Request<'a> {
    /// Crossplane's namespace, if the user has named it.
    pub namespace: Option<&'a str>,
    /// The names of the Leases, core's first.
    pub leases: &'a [&'a str],
    pub format: Format,
    pub palette: Palette,
}

impl<'a> Request<'a> {
    pub(super) fn installation(&self) -> Installation<'a> {
        Installation {
            namespace: self.namespace,
            leases: self.leases,
            webhooks: &[NAME, USAGE_NAME, PACKAGES_NAME, GUARDS_NAME, guard::NAME],
            uncalled: guard::NAME,
            mutating: &[OWNERS_NAME],
        }
    }
}

pub struct Output {
    pub text: String,
    pub health: Health,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    Unhealthy,
    /// A read has failed for another reason than missing rights, so the text may omit problems.
    Unknown,
}

pub async fn run(view: &View, request: &Request<'_>) -> Output {
    let installation = request.installation();
    // The time is taken before the reads, so that slow reads do not make a Lease look expired.
    let now = Timestamp::now();
    let mut inquiry = Inquiry::new(view);
    let status = inquiry
        .decide(|facts| Status::of(facts, &installation, now))
        .await;
    let style = Style {
        palette: request.palette,
        all: false,
    };
    let text = match request.format {
        Format::Text => inquiry.text_with_unseen(&show::status(&status, now, style), style),
        Format::Json => inquiry.json_with_unseen(json!(status)),
    };
    let health = if inquiry.has_failures() {
        Health::Unknown
    } else if status.problems.is_empty() {
        Health::Healthy
    } else {
        Health::Unhealthy
    };
    Output { text, health }
}
