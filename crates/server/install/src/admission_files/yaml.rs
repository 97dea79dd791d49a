//! Reads and writes the YAML of the files.

use serde::Serialize;
use serde_json::Value;

/// Why a file holds no YAML. The message quotes nothing from the file, which may be a private key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unparsable {
    #[error("it is not text in UTF-8")]
    Encoding,
    #[error("it is not YAML: {message}")]
    Syntax { message: String },
}

/// The documents in YAML or JSON.
pub(super) fn documents(text: &[u8]) -> Result<Vec<Value>, Unparsable> {
    let text = str::from_utf8(text).map_err(|_| Unparsable::Encoding)?;
    let options = serde_saphyr::options! { emit_comments: false, with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| Unparsable::Syntax {
        message: error.to_string(),
    })
}

pub(super) fn to_string(value: &impl Serialize) -> Result<String, serde_saphyr::SerializeError> {
    // A folded scalar would make the value depend on how its reader joins lines.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options)
}
