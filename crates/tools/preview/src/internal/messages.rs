//! From and to the parts of the CLI's protobuf messages.

use crossplane_api::protocol::Struct;
use crossplane_api::protocol::render::Event;
use crossplane_composition::pipeline::Note;
use crossplane_functions::StepError;
use serde_json::Value;

use super::error::Error;

pub fn to_json(object: Option<&Struct>, what: &'static str) -> Result<Value, Error> {
    (object.ok_or(Error::Missing(what))?.to_json()).map_err(|error| Error::Unreadable(what, error))
}

pub fn all_to_json(objects: &[Struct], what: &'static str) -> Result<Vec<Value>, Error> {
    objects.iter().map(|it| to_json(Some(it), what)).collect()
}

pub fn event(is_warning: bool, reason: &str, message: String) -> Event {
    Event {
        r#type: if is_warning { "Warning" } else { "Normal" }.to_owned(),
        reason: reason.to_owned(),
        message,
    }
}

pub fn told(note: &Note, reason: &str) -> Event {
    event(note.is_warning, reason, note.attributed())
}

pub fn describe(stopped: &StepError) -> String {
    format!("{stopped}: {}", stopped.error)
}
