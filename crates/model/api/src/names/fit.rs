//! Fitting an object's name into a place that allows less. A name that fits is never changed.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// The most characters of a label's value, and of a DNS label.
pub const LONGEST_LABEL: usize = 63;
/// The most characters of a DNS subdomain, which is what most names are.
pub const LONGEST_NAME: usize = 253;

const DIGEST_BYTES: usize = 8;

/// Whether this is a DNS label, as RFC 1123 has it.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= LONGEST_LABEL && is_segment(text)
}

/// Whether this is a DNS subdomain. Kubernetes limits the whole, and not each part.
pub fn is_subdomain(text: &str) -> bool {
    text.len() <= LONGEST_NAME && text.split('.').all(is_segment)
}

/// The value of a label that stands for a name.
pub fn label_value(name: &str) -> Cow<'_, str> {
    let is_inner = |it: char| matches!(it, '-' | '_' | '.');
    let fits = name.len() <= LONGEST_LABEL
        && name.trim_matches(is_inner) == name
        && (name.chars()).all(|it| it.is_ascii_alphanumeric() || is_inner(it));
    if fits {
        name.into()
    } else {
        digested(name, LONGEST_LABEL).into()
    }
}

/// The name of a Service that stands for a name.
pub fn service_name(name: &str) -> Cow<'_, str> {
    if is_dns_label(name) && name.starts_with(char::is_alphabetic) {
        name.into()
    } else {
        digested(name, LONGEST_LABEL).into()
    }
}

/// `NAME-SUFFIX`, as the name of another object.
pub fn with_suffix(name: &str, suffix: &str) -> String {
    let room = LONGEST_NAME.saturating_sub(suffix.len() + 1);
    if name.len() <= room {
        format!("{name}-{suffix}")
    } else {
        format!("{}-{suffix}", digested(name, room))
    }
}

fn is_segment(text: &str) -> bool {
    !text.is_empty()
        && text.trim_matches('-') == text
        && (text.bytes()).all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// The start of a name, from its first letter on, and a digest that tells it from all that start alike.
fn digested(name: &str, limit: usize) -> String {
    let digest = hex::encode(&Sha256::digest(name)[..DIGEST_BYTES]);
    let plain = |it: char| match it {
        _ if it.is_ascii_alphanumeric() => it.to_ascii_lowercase(),
        _ => '-',
    };
    let start: String = (name.chars().map(plain))
        .skip_while(|it| !it.is_alphabetic())
        .take(limit.saturating_sub(digest.len() + 1))
        .collect();
    match start.trim_end_matches('-') {
        "" => format!("x-{digest}"),
        start => format!("{start}-{digest}"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_name_that_fits_is_not_changed() {
        for name in ["a", "a.b", "1", "A_b", &"a".repeat(63)] {
            assert_eq!(label_value(name), name);
        }
        assert_eq!(service_name("provider-a"), "provider-a");
        let name = "a".repeat(251);
        assert_eq!(with_suffix(&name, "1"), format!("{name}-1"));
    }

    /// Objects are found by these, so no later release may give other ones.
    #[test]
    fn a_shortened_name_is_the_same_for_ever() {
        assert_eq!(service_name("a.b"), "a-b-2e7336dc8eba87ef");
        let start = "a".repeat(46);
        assert_eq!(
            label_value(&"a".repeat(64)),
            format!("{start}-ffe054fe7ae0cb6d")
        );
    }

    #[test]
    fn every_name_fits_wherever_its_dot_is_and_no_two_become_one() {
        let dotted = (1..252).map(|at| format!("{}.{}", "a".repeat(at), "b".repeat(252 - at)));
        let odd = ["system:a", ":", "12", "é", "-a"].map(str::to_owned);
        let mut seen = HashSet::new();
        for name in dotted.chain(odd) {
            let (value, service) = (label_value(&name), service_name(&name));
            assert!(is_dns_label(&value), "{value}");
            assert_eq!(label_value(&value), value);
            assert!(is_dns_label(&service) && service.starts_with(char::is_alphabetic));
            assert!(seen.insert(service.into_owned()), "{name}");
            if is_subdomain(&name) {
                let longer = with_suffix(&name, "1700000000");
                assert!(is_subdomain(&longer) && seen.insert(longer), "{name}");
            }
        }
    }
}
