//! The names of revisions and of installed dependencies. Users' trust policies contain them.

use crossplane_api::names::{LONGEST_LABEL, with_suffix};
use sha2::{Digest, Sha256};

/// How much of a hash a revision's name ends in.
pub const DIGEST_PREFIX: usize = 12;

/// Upstream's way to make a DNS label of any text. It drops upper case, and does not lower it.
pub fn dns_label(text: &str) -> String {
    label_of(text.as_bytes())
}

/// A name, followed by the start of a hash.
pub fn friendly_id(name: &str, hash: &str) -> String {
    let name = name.bytes().take(LONGEST_LABEL - DIGEST_PREFIX - 1);
    let joined: Vec<_> = name
        .chain(*b"-")
        .chain(hash.bytes().take(DIGEST_PREFIX))
        .collect();
    label_of(&joined)
}

/// The two ways in which upstream names a package's revisions, the earlier first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Naming {
    /// Up to v2.3, a name ends in the start of the image's digest.
    Digest,
    /// From v2.4 on, it ends in a hash of that digest and the package's `metadata.generation`.
    DigestAndGeneration,
}

impl Naming {
    /// The name of the revision that a package gets for an image.
    pub fn revision_name(self, package: &str, digest_hex: &str, generation: i64) -> String {
        friendly_id(package, &self.hash(digest_hex, generation))
    }

    pub(crate) fn hash(self, digest_hex: &str, generation: i64) -> String {
        match self {
            Self::Digest => digest_hex.to_owned(),
            Self::DigestAndGeneration => {
                hex::encode(Sha256::digest(format!("{digest_hex}|{generation}")))
            }
        }
    }
}

/// The name of one of a package's TLS Secrets. `side` is `server` or `client`.
pub fn tls_secret(package: &str, side: &str) -> String {
    with_suffix(package, &format!("tls-{side}"))
}

fn label_of(text: &[u8]) -> String {
    // Upstream stops at a character that begins at the last place, and misses one that spans it.
    let spans_last_place = text
        .get(LONGEST_LABEL - 1)
        .is_some_and(|byte| byte & 0xc0 == 0x80);
    let limit = if spans_last_place {
        text.len()
    } else {
        LONGEST_LABEL
    };
    let kept = text.iter().take(limit).filter_map(|byte| match byte {
        b'a'..=b'z' | b'0'..=b'9' => Some(char::from(*byte)),
        b'.' | b'/' | b':' | b'-' => Some('-'),
        _ => None,
    });
    kept.collect::<String>().trim_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::reference::Reference;

    #[test]
    fn answers_as_upstream_does() {
        for line in include_str!("../testdata/names.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let text = |field: &str| case["input"][field].as_str().unwrap();
            let answer = match text("function") {
                "dnsLabel" => Some(dns_label(text("text"))),
                "friendlyID" => Some(friendly_id(text("name"), text("hash"))),
                _ => Reference::parse(text("reference"), "")
                    .ok()
                    .map(|it| it.locked_source().to_owned()),
            };
            assert_eq!(
                answer.as_deref(),
                case["output"].as_str(),
                "{}",
                case["name"]
            );
        }
    }
}
