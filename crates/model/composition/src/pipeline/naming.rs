//! Upstream's names for what a pipeline composes, and for the field manager that writes it.

use crossplane_api::names::field_managers::COMPOSED_PREFIX;
use crossplane_object::{Unstructured, group_of};
use serde_json::Value;
use sha2::{Digest, Sha256};

const HASH_LENGTH: usize = 12;
/// With the hash, a name then fits into a label's value.
const LONGEST_PREFIX: usize = 63 - HASH_LENGTH;

/// The name of the resource `key` of the XR with this UID.
pub(super) fn generated(prefix: &str, uid: &str, key: &str) -> String {
    let mut name = prefix[..prefix.floor_char_boundary(LONGEST_PREFIX)].to_owned();
    if !name.ends_with('-') {
        name.truncate(name.floor_char_boundary(LONGEST_PREFIX - 1));
        name.push('-');
    }
    name + &suffix(uid, key)
}

/// What that name ends with.
pub(super) fn suffix(uid: &str, key: &str) -> String {
    let mut hash = hex::encode(Sha256::new().chain_update(uid).chain_update(key).finalize());
    hash.truncate(HASH_LENGTH);
    hash
}

/// The field manager of an XR's resources. It has no UID, so that it survives a restore.
pub fn field_manager(xr: &Value) -> String {
    let group = group_of(xr.api_version());
    let dot = if group.is_empty() { "" } else { "." };
    let hash = Sha256::digest([xr.name(), xr.kind(), dot, group].concat());
    format!("{COMPOSED_PREFIX}/{}", hex::encode(hash))
}

/// Whether a generated name could end so.
pub(crate) fn is_suffix(text: &str) -> bool {
    text.len() == HASH_LENGTH && text.bytes().all(|it| it.is_ascii_hexdigit())
}
