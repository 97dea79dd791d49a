//! The `string` transform.

use base64::engine::general_purpose::{GeneralPurpose, PAD, STANDARD};
use base64::{Engine, alphabet};
use crossplane_api::apiextensions::composition::{
    StringConversionType, StringTransform, StringTransformRegexp, StringTransformType,
};
use crossplane_gocompat::fmt::{MAX_OUTPUT, TooLong, display, sprintf};
use crossplane_gocompat::strings::{to_lower, to_text, to_upper};
use crossplane_gocompat::{Any, json};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::error::{Problem, needed, wrong_input};
use super::patterns::Patterns;

/// Go ignores the spare bits of the last character.
const GO_BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);

pub(super) fn apply(
    transform: &StringTransform,
    input: &Any,
    patterns: &Patterns,
) -> Result<Any, Problem> {
    let trim = || needed(transform.trim.as_deref().map(str::as_bytes), "string.trim");
    let output = match transform.r#type {
        StringTransformType::Format => sprintf(
            needed(transform.format.as_deref(), "string.fmt")?,
            std::slice::from_ref(input),
        )?,
        StringTransformType::Convert => {
            convert(needed(transform.convert, "string.convert")?, input)?
        }
        StringTransformType::TrimPrefix => {
            let text = display(input)?;
            text.strip_prefix(trim()?).unwrap_or(&text).to_vec()
        }
        StringTransformType::TrimSuffix => {
            let text = display(input)?;
            text.strip_suffix(trim()?).unwrap_or(&text).to_vec()
        }
        StringTransformType::Regexp => capture(
            needed(transform.regexp.as_ref(), "string.regexp")?,
            input,
            patterns,
        )?,
        StringTransformType::Join => join(
            &needed(transform.join.as_ref(), "string.join")?.separator,
            input,
        )?,
    };
    // Encodings lengthen their input, so a chain of them would otherwise grow exponentially.
    within_limit(&output)?;
    Ok(Any::String(output))
}

fn within_limit(output: &[u8]) -> Result<(), TooLong> {
    match output.len() {
        ..=MAX_OUTPUT => Ok(()),
        length => Err(TooLong(length)),
    }
}

fn convert(conversion: StringConversionType, input: &Any) -> Result<Vec<u8>, Problem> {
    let hashed = || match input {
        Any::String(bytes) => Ok(bytes.clone()),
        _ => json::marshal(input).map(String::into_bytes),
    };
    let text = match conversion {
        StringConversionType::ToUpper => to_upper(&to_text(&display(input)?)),
        StringConversionType::ToLower => to_lower(&to_text(&display(input)?)),
        StringConversionType::ToJson => json::marshal(input)?,
        StringConversionType::ToBase64 => STANDARD.encode(display(input)?),
        StringConversionType::FromBase64 => {
            let mut encoded = display(input)?;
            encoded.retain(|byte| !matches!(byte, b'\r' | b'\n'));
            // The decoder's own error would show a byte of the input.
            return GO_BASE64
                .decode(encoded)
                .map_err(|_| Problem::Malformed("padded base64"));
        }
        StringConversionType::ToSha1 => hex::encode(Sha1::digest(hashed()?)),
        StringConversionType::ToSha256 => hex::encode(Sha256::digest(hashed()?)),
        StringConversionType::ToSha512 => hex::encode(Sha512::digest(hashed()?)),
        StringConversionType::ToAdler32 => adler2::adler32_slice(&hashed()?).to_string(),
    };
    Ok(text.into_bytes())
}

fn capture(
    transform: &StringTransformRegexp,
    input: &Any,
    patterns: &Patterns,
) -> Result<Vec<u8>, Problem> {
    let pattern = patterns.get(&transform.r#match, transform.group.unwrap_or(0))?;
    let text = to_text(&display(input)?);
    Ok(pattern.find(&text).ok_or(Problem::NoMatch)?.into())
}

fn join(separator: &str, input: &Any) -> Result<Vec<u8>, Problem> {
    let Any::List(items) = input else {
        return Err(wrong_input(input, "a list"));
    };
    let mut output = Vec::new();
    for (i, item) in items.iter().enumerate() {
        if i > 0 {
            output.extend(separator.as_bytes());
        }
        output.extend(display(item)?);
        within_limit(&output)?;
    }
    Ok(output)
}
