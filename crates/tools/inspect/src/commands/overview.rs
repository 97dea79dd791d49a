//! `core status --all`: everything that needs a person.

use crossplane_view::View;
use jiff::Timestamp;
use serde_json::json;

use super::Format;
use super::status::{Health, Output, Request};
use crate::explain::overview::{Filter, Overview};
use crate::explain::show::{self, Style};
use crate::inquiry::Inquiry;

/// Looks at the objects of one `namespace` or of all, that match a `selector` unless that is empty.
pub async fn run(
    view: &View,
    request: &Request<'_>,
    namespace: Option<&str>,
    selector: &str,
) -> Output {
    let filter = Filter {
        namespace,
        selector,
        fallback_namespace: view.namespace(),
    };
    let (installation, now) = (request.installation(), Timestamp::now());
    let mut inquiry = Inquiry::new(view);
    let overview = inquiry
        .decide(|facts| Overview::of(facts, &installation, &filter, now))
        .await;
    let is_complete = inquiry.unseen().is_empty();
    let style = Style {
        palette: request.palette,
        all: false,
    };
    let text = match request.format {
        Format::Text => {
            let text = show::overview(&overview, &filter, is_complete, style);
            inquiry.text_with_unseen(&text, style)
        }
        Format::Json => inquiry.json_with_unseen(json!(overview)),
    };
    let health = if inquiry.has_failures() || overview.is_blind {
        Health::Unknown
    } else if overview.needs_a_person() {
        Health::Unhealthy
    } else {
        Health::Healthy
    };
    Output { text, health }
}
