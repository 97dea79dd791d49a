//! The packed form of a ManagedResourceDefinition, which has its schemas compressed in an annotation.
//!
//! The API server holds a schema as a tree of many times its size, and walks that tree at every write.
//! A kind that is left out needs none of this, and yet must come back whole without its package.
//! Nobody can serve a packed definition by mistake, since a CRD without a schema is refused.

use std::io::{self, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_api::names::annotations::PACKED_VERSIONS;
use crossplane_object::Unstructured;
use flate2::read::GzDecoder;
use serde_json::Value;

use crate::filter::is_unwanted;
use crate::managed::{is_active, versions_of};

pub(crate) const ANNOTATION: &[&str] = &["metadata", "annotations", PACKED_VERSIONS];

/// Encoded, this leaves half of the 256 KiB that all of an object's annotations may have.
const LARGEST_COMPRESSED: usize = 96 << 10;

/// The most that the API server takes in one request.
const LARGEST_UNPACKED: u64 = 3 << 20;

/// The annotation of a packed definition does not hold its schemas.
#[derive(Debug, thiserror::Error)]
#[error(
    "its annotation {PACKED_VERSIONS} is damaged; core restores it once it can fetch the package"
)]
pub struct Damaged(#[from] io::Error);

/// Whether a definition, whole or abridged, is packed.
pub fn is_packed(mrd: &Value) -> bool {
    !mrd.at(ANNOTATION).is_null()
}

/// Whether nothing is expected to need a definition's schemas.
pub fn is_dormant(mrd: &Value) -> bool {
    is_unwanted(mrd) && !is_active(mrd)
}

/// Whether versions of these sizes in bytes can be packed, and unpacked again.
pub(crate) fn fits(plain: usize, compressed: usize) -> bool {
    plain as u64 <= LARGEST_UNPACKED && compressed <= LARGEST_COMPRESSED
}

/// Puts a definition's `compressed` versions in the place of its schemas.
pub(crate) fn pack(mrd: &mut Value, compressed: &[u8]) {
    versions_of(mrd).for_each(|version| version.unset(&["schema"]));
    mrd.put(ANNOTATION, BASE64_STANDARD.encode(compressed));
}

/// Gives a definition its schemas back, if it is packed. One that somebody has given it since stays.
pub fn unpack(mrd: &mut Value) -> Result<(), Damaged> {
    if !is_packed(mrd) {
        return Ok(());
    }
    let whole = decode(mrd.text(ANNOTATION).unwrap_or_default())?;
    for version in versions_of(mrd).filter(|it| it["schema"].is_null()) {
        let packed = whole.iter().find(|it| it["name"] == version["name"]);
        let packed = packed.ok_or_else(|| io::Error::other("it lacks one of the versions"))?;
        version.copy_from(packed, &["schema"]);
    }
    mrd.unset(ANNOTATION);
    Ok(())
}

fn decode(encoded: &str) -> io::Result<Vec<Value>> {
    let compressed = BASE64_STANDARD.decode(encoded).map_err(io::Error::other)?;
    let json = io::read_to_string(GzDecoder::new(compressed.as_slice()).take(LARGEST_UNPACKED))?;
    Ok(serde_json::from_str(&json)?)
}
