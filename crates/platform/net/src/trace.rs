//! What the spans of a trace have in common, and how a trace passes to the server of a call.
//!
//! A span holds names and outcomes. It never holds a message, since those may quote a user's values.

use http::HeaderMap;
use opentelemetry::global;
use opentelemetry_http::HeaderInjector;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// The `target` of every span that is exported. Logs do not show these spans.
pub const TARGET: &str = "trace";

/// The name of the span with which a trace begins. Other spans are exported only below one of these.
pub const ROOT: &str = "reconcile";

/// Marks a span as failed. The `kind` of the failure must be one of a few fixed words.
pub fn fail(span: &Span, kind: &str) {
    span.set_attribute("error.type", kind.to_owned());
    span.set_status(opentelemetry::trace::Status::error(""));
}

/// The `traceparent` of the current span, or no header if nothing is traced.
pub(crate) fn headers() -> HeaderMap {
    let (context, mut headers) = (Span::current().context(), HeaderMap::new());
    global::get_text_map_propagator(|it| {
        it.inject_context(&context, &mut HeaderInjector(&mut headers));
    });
    headers
}
