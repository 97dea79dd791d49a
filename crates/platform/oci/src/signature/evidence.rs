//! What a layer claims about an image, before anyone has checked the claim.

use serde::Deserialize;
use sigstore_verify::types::{Artifact, Bundle, Sha256Hash, SignatureContent};

use crate::registry::Digest;
use crate::signature::claim::Claim;
use crate::signature::classic;
use crate::signature::error::Rejection;
use crate::signature::json::parse;
use crate::signature::layer::{Layer, Place};

/// A claim about the image that holds if `bundle` verifies against `artifact`.
pub(crate) struct Evidence<'a> {
    pub(crate) claim: Claim,
    pub(crate) bundle: Bundle,
    pub(crate) artifact: Artifact<'a>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn read(layer: &'a Layer, image: &Digest) -> Result<Self, Rejection> {
        match layer.place {
            Place::SignatureTag => {
                let payload: SimpleSigning = parse("payload", &layer.content)?;
                if payload.critical.image.digest != image.to_string() {
                    return Err(Rejection::OtherImage);
                }
                Ok(Self {
                    claim: Claim::Signature,
                    bundle: classic::signature(layer)?,
                    artifact: Artifact::from_blob(&layer.content),
                })
            }
            Place::AttestationTag => Self::statement(classic::attestation(layer)?, image),
            Place::Referrers => Self::statement(bundle(&layer.content)?, image),
        }
    }

    /// sigstore-verify compares the statement's subjects with the artifact, which is the image.
    fn statement(bundle: Bundle, image: &Digest) -> Result<Self, Rejection> {
        let SignatureContent::DsseEnvelope(envelope) = &bundle.content else {
            return Err(Rejection::malformed("bundle", &"it holds no statement"));
        };
        let statement: Statement = parse("statement", envelope.payload.as_bytes())?;
        let hash = Sha256Hash::from_hex(image.hex())
            .map_err(|error| Rejection::malformed("image digest", &error))?;
        Ok(Self {
            claim: Claim::stated(&statement.predicate_type),
            bundle,
            artifact: hash.into(),
        })
    }
}

const MOST_LINES: usize = 10_000;

fn bundle(json: &[u8]) -> Result<Bundle, Rejection> {
    // A checkpoint is one string in JSON, but each of its lines is a value once it is parsed.
    let line_ends = json.split(|it| *it == b'\\').skip(1).filter(|escaped| {
        matches!(
            escaped,
            [b'n', ..] | [b'u', b'0', b'0', b'0', b'a' | b'A', ..]
        )
    });
    if line_ends.count() > MOST_LINES {
        let problem = format!("its checkpoints are past the limit of {MOST_LINES} lines");
        return Err(Rejection::malformed("bundle", &problem));
    }
    parse("bundle", json)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    predicate_type: String,
}

/// The payload of a classic signature.
#[derive(Deserialize)]
struct SimpleSigning {
    critical: Critical,
}

#[derive(Deserialize)]
struct Critical {
    image: SignedImage,
}

#[derive(Deserialize)]
struct SignedImage {
    #[serde(rename = "docker-manifest-digest")]
    digest: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_escapes_that_end_a_line_count_as_lines() {
        for (escape, is_line) in [
            (r"\n", true),
            (r"\u000a", true),
            (r"\u000A", true),
            (r"\u002B", false),
        ] {
            let is_refused_for_lines = |count| {
                let json = format!(r#"{{"text":"{}"}}"#, escape.repeat(count));
                bundle(json.as_bytes()).is_err_and(|it| it.to_string().contains("10000 lines"))
            };
            assert!(!is_refused_for_lines(MOST_LINES), "{escape}");
            assert_eq!(is_refused_for_lines(MOST_LINES + 1), is_line, "{escape}");
        }
    }
}
