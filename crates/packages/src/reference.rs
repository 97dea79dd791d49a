//! References to images, read as upstream's library reads them.

use std::fmt;

use crate::names::dns_label;

const DOCKER_HUB: &str = "index.docker.io";
const DEFAULT_TAG: &str = "latest";

/// Text that names no image.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not a reference to an image: {rule}")]
pub struct Malformed {
    text: String,
    rule: &'static str,
}

/// An image in a registry. It is displayed in its canonical form.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reference {
    /// The registry's host, with any port.
    pub registry: String,
    /// The path within it.
    pub repository: String,
    /// The digest if there is one, else the tag.
    pub identifier: String,
    source: String,
}

impl Reference {
    /// Reads a reference. One that names no registry is in `default_registry`, which may be empty.
    pub fn parse(text: &str, default_registry: &str) -> Result<Self, Malformed> {
        let check = |holds: bool, rule| {
            holds.then_some(()).ok_or_else(|| Malformed {
                text: text.to_owned(),
                rule,
            })
        };
        let (tagged, digest) = text
            .split_once('@')
            .map_or((text, None), |(a, b)| (a, Some(b)));
        check(
            digest.is_none_or(is_digest),
            "a digest is sha256: and 64 lower-case hexadecimal digits",
        )?;
        let (name, tag) = match tagged.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (tagged, None),
        };
        check(
            tag.is_none_or(|tag| (1..=128).contains(&tag.len()) && is_made_of(tag, "_-.", true)),
            "a tag is up to 128 letters, digits and characters of _-.",
        )?;
        let (registry, path) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) => (host, path),
            _ => (default_registry, name),
        };
        check(
            is_host(registry),
            "a registry is a host name or an address, with a port or none",
        )?;
        check(
            (2..=255).contains(&path.len()) && is_made_of(path, "_-./", false),
            "a repository is 2 to 255 lower-case letters, digits and characters of _-./",
        )?;

        let registry = if registry == "docker.io" {
            DOCKER_HUB
        } else {
            registry
        };
        let is_official = registry == DOCKER_HUB && !path.contains('/');
        let identifier = digest.or(tag).unwrap_or(DEFAULT_TAG);
        // Entries in the Lock are matched by this text, so it is cut exactly as upstream cuts it.
        let source = text.strip_suffix(identifier).unwrap_or(text);
        Ok(Self {
            registry: registry.to_owned(),
            repository: format!("{}{path}", if is_official { "library/" } else { "" }),
            identifier: identifier.to_owned(),
            source: source.trim_end_matches([':', '@']).to_owned(),
        })
    }

    /// The reference as it was written, without its last tag or digest.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The name of a package that is installed from it on a user's behalf.
    pub fn package_name(&self) -> String {
        dns_label(&self.repository)
    }

    /// The registry and the first segment of the path, which one publisher controls.
    pub fn organisation(&self) -> (&str, &str) {
        (
            &self.registry,
            self.repository.split('/').next().unwrap_or_default(),
        )
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.registry.is_empty() {
            write!(f, "{}/", self.registry)?;
        }
        f.write_str(&with_version(&self.repository, &self.identifier))
    }
}

/// Joins a source and a tag or a digest.
pub fn with_version(source: &str, version: &str) -> String {
    format!(
        "{source}{}{version}",
        if is_digest(version) { '@' } else { ':' }
    )
}

/// Whether a version is a digest, and not a tag.
pub fn is_digest(text: &str) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:")
        .is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_digit))
}

fn is_made_of(text: &str, punctuation: &str, allows_upper_case: bool) -> bool {
    text.chars().all(|character| match character {
        'a'..='z' | '0'..='9' => true,
        'A'..='Z' => allows_upper_case,
        other => punctuation.contains(other),
    })
}

fn is_host(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => text,
    };
    match host.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => is_made_of(host, "_-.", true),
    }
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::{Value, json};

    use super::*;

    /// Upstream's strict mode also refuses what needs a default, and we complete it.
    #[test]
    fn answers_as_upstream_does() {
        for line in include_str!("../testdata/image-references.jsonl").lines() {
            let mut case: Value = serde_json::from_str(line).unwrap();
            let [text, mode] = ["reference", "mode"].map(|it| case["input"][it].as_str().unwrap());
            let registry = if mode == "default" { DOCKER_HUB } else { "" };
            let needs_no_default = |it: &Reference| {
                !it.registry.is_empty()
                    && text.ends_with(&it.identifier)
                    && text.contains(&it.repository)
            };
            let parsed = Reference::parse(text, registry).ok();
            let answer = parsed.filter(|it| mode != "strict" || needs_no_default(it)).map(|it| {
                json!({
                    "canonical": it.to_string(), "identifier": it.identifier, "packageName": it.package_name(),
                    "registry": it.registry, "repository": it.repository, "source": it.source(),
                })
            });
            if let Some(Value::Object(output)) = case.get_mut("output") {
                output.remove("plainHTTP");
            }
            assert_eq!(answer.as_ref(), case.get("output"), "{}", case["name"]);
        }
    }

    #[test]
    fn fuzz_the_canonical_form_names_the_same_image_and_is_safe_in_a_url() {
        let pinned = format!("a.org/b/c:v1@sha256:{}", "0f".repeat(32));
        let references = Grammar {
            samples: &[&pinned, "docker.io/nginx", "[::1]:5000/a/b:V_1.0-rc", "a/b"],
            words: "ab B a.org / / : @ . - _ [ ] 5000 latest localhost ? # % \\",
        };
        check(3_000, |rng| {
            let text = references.text(rng);
            let Ok(image) = Reference::parse(&text, "default.org") else {
                return;
            };
            let canonical = image.to_string();
            assert!(is_made_of(&canonical, "_-./:@[]", true), "{text:?}");
            assert!(text.starts_with(image.source()), "{text:?}");
            let again = Reference::parse(&canonical, "other.org").unwrap();
            assert_eq!(again.to_string(), canonical, "{text:?}");
        });
    }
}
