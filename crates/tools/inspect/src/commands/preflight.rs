//! `core preflight`: what a move to another core would change or break.
//!
//! This module reads the cluster and prints the report. The checks are in [`crossplane_migration`].

mod observe;
mod text;

use crossplane_migration::preflight::Report;
use crossplane_object::text::Palette;
use serde_json::json;

pub use self::observe::{Error, Request, observe};
use super::Format;

/// With `names_all`, the text names every object of a finding. JSON always does.
pub fn render(report: &Report, format: Format, names_all: bool, palette: Palette) -> String {
    match format {
        Format::Json => crossplane_object::text::json(&json!(report)),
        Format::Text => text::render(report, names_all, palette),
    }
}
