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
    /// The path within the registry.
    pub repository: String,
    /// The digest if there is one, else the tag.
    pub identifier: String,
    text: String,
    /// How much of the text comes before its tag and its digest.
    source_length: usize,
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
        Ok(Self {
            registry: registry.to_owned(),
            repository: format!("{}{path}", if is_official { "library/" } else { "" }),
            identifier: identifier.to_owned(),
            text: text.to_owned(),
            source_length: name.len(),
        })
    }

    /// The reference as it was written, without its tag and its digest.
    pub fn source(&self) -> &str {
        &self.text[..self.source_length]
    }

    /// What follows the source: `TAG`, `DIGEST` or `TAG@DIGEST`.
    pub fn version(&self) -> Option<&str> {
        self.text.get(self.source_length + 1..)
    }

    /// The `source` of its entry in the Lock, cut as upstream cuts it: a tag before a digest stays.
    pub fn locked_source(&self) -> &str {
        let cut = self.text.strip_suffix(&self.identifier);
        cut.unwrap_or(&self.text).trim_end_matches([':', '@'])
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

/// Where a package's versions come from, however that is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source<'a> {
    canonical: String,
    default_registry: &'a str,
}

impl<'a> Source<'a> {
    /// The source of a reference, with or without a version. Text that is no reference equals only
    /// itself.
    pub fn of(text: &str, default_registry: &'a str) -> Self {
        let canonical = match Reference::parse(text, default_registry) {
            Ok(image) if image.registry.is_empty() => image.repository,
            Ok(image) => format!("{}/{}", image.registry, image.repository),
            Err(_) => text.to_owned(),
        };
        Self {
            canonical,
            default_registry,
        }
    }

    /// Whether a reference, with or without a version, is of this source.
    pub fn has(&self, text: &str) -> bool {
        *self == Self::of(text, self.default_registry)
    }
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.canonical)
    }
}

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
                    "registry": it.registry, "repository": it.repository, "source": it.locked_source(),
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

    #[test]
    fn a_source_is_the_same_with_any_version_and_without_the_default_registry() {
        let digest = format!("sha256:{}", "0f".repeat(32));
        let source = Source::of("acme/clay", "a.org:5000");
        for version in ["v1", &digest, &format!("v1@{digest}")] {
            let text = with_version("a.org:5000/acme/clay", version);
            let image = Reference::parse(&text, "").unwrap();
            assert_eq!(
                (image.source(), image.version()),
                ("a.org:5000/acme/clay", Some(version))
            );
            assert!(source.has(&text) && source.has(image.locked_source()));
        }
        assert!(!source.has("a.org/acme/clay") && !source.has("acme/clay-pot"));
    }
}
