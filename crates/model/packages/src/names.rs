//! The names of revisions and of installed dependencies. Users' trust policies contain them.

use crossplane_api::names::{LONGEST_LABEL, with_suffix};

/// How much of a digest a revision's name ends in.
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

/// The start of the digest that a revision is named after.
pub fn digest_prefix(revision: &str) -> Option<&str> {
    let last = revision.rsplit('-').next()?;
    (last.len() == DIGEST_PREFIX && last.bytes().all(|it| it.is_ascii_hexdigit())).then_some(last)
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

    #[test]
    fn a_revision_gives_back_the_start_of_its_digest() {
        let name = friendly_id("provider-a", &"0123456789abcdef".repeat(4));
        assert_eq!(digest_prefix(&name), Some("0123456789ab"));
        assert_eq!(digest_prefix("provider-a-my-package"), None);
    }
}
