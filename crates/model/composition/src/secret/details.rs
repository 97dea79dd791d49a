//! The keys and values of a connection Secret.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

/// Connection details by key. The values are secret.
pub type Details = BTreeMap<String, Vec<u8>>;

/// The data of a Secret.
pub fn details(secret: &Value) -> Details {
    let entries = secret["data"].as_object().into_iter().flatten();
    entries
        .filter_map(|(key, value)| {
            Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?))
        })
        .collect()
}

/// Whether an XRD's `connectionSecretKeys` let a key into an XR's Secret. An empty list lets in all.
pub fn is_allowed(key: &str, keys: &[String]) -> bool {
    keys.is_empty() || keys.iter().any(|it| it == key)
}
