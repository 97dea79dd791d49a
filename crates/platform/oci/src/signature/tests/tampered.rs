//! Signatures that were changed, or moved, after cosign made them.

use serde_json::{Value, json};

use super::sigstore::{By, Layout, Method};
use super::world::World;
use super::{assert_refused, decode, encode};
use crate::signature::classic::{CERTIFICATE, LOG_ENTRY, SIGNATURE};
use crate::signature::layer::{Layer, Place};

const ENTRY: &str = "/content/verificationMaterial/tlogEntries/0";

#[tokio::test]
#[ignore = "needs cosign"]
async fn no_part_can_be_changed_or_borrowed() {
    let world = World::with_key().await;
    for method in Method::all() {
        let (image, other_image) = (world.signed(method).await, world.signed(method).await);
        let (layer, other) = (world.layer(&image).await, world.layer(&other_image).await);
        let judge = |image, layer: &Layer| world.judge(image, layer, world.authority(method));
        let (parts, other_parts) = (take_apart(&layer), take_apart(&other));
        judge(&image, &put_together(layer.place, &parts)).unwrap();

        assert_refused(judge(&image, &other), "it is for another image", method);

        let mut renamed = parts.clone();
        let payload = renamed.pointer_mut(payload_of(layer.place)).unwrap();
        let text = String::from_utf8(decode(payload)).unwrap();
        *payload = encode(text.replace(image.hex(), other_image.hex())).into();
        let outcome = judge(&other_image, &put_together(layer.place, &renamed));
        assert_refused(outcome, "has been altered", method);

        for (pointer, change, reason) in changes(layer.place) {
            let mut changed = parts.clone();
            let part = changed.pointer_mut(&pointer).expect(&pointer);
            *part = match change {
                Change::FlipBit => flip_last_bit(part),
                Change::Borrow => other_parts.pointer(&pointer).unwrap().clone(),
                Change::Set(value) => value,
            };
            let outcome = judge(&image, &put_together(layer.place, &changed));
            assert_refused(outcome, reason, (method, pointer));
        }

        for pointer in ["/certificate", "/content/verificationMaterial/certificate"] {
            let mut changed = parts.clone();
            if let Some(part) = changed.pointer_mut(pointer).filter(|part| !part.is_null()) {
                *part = other_parts.pointer(pointer).unwrap().clone();
                let outcome = judge(&image, &put_together(layer.place, &changed));
                assert_refused(outcome, "has been altered", (method, pointer));
            }
        }

        let mut truncated = layer.clone();
        truncated.content.truncate(40);
        assert_refused(judge(&image, &truncated), "is malformed", method);
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn the_proofs_of_a_bundle_can_be_repeated_only_within_the_limits() {
    let world = World::start().await;
    let method = Method::new(Layout::Bundle, By::Keyless);
    let image = world.signed(method).await;
    let parts = take_apart(&world.layer(&image).await);
    let checkpoint = format!("{ENTRY}/inclusionProof/checkpoint/envelope");
    let text = parts.pointer(&checkpoint).unwrap().as_str().unwrap();
    let (note, signature) = text.split_once("\n\n").unwrap();
    let with = |pointer: &str, value: Value| {
        let mut changed = parts.clone();
        *changed.pointer_mut(pointer).unwrap() = value;
        let layer = put_together(Place::Referrers, &changed);
        world.judge(&image, &layer, world.authority(method))
    };
    let signed = |times| {
        with(
            &checkpoint,
            format!("{note}\n\n{}", signature.repeat(times)).into(),
        )
    };
    let entries = ENTRY.trim_end_matches("/0");
    let logged = |times| with(entries, json!(vec![parts.pointer(ENTRY); times]));

    signed(32).unwrap();
    assert_refused(signed(33), "limit of 32 signatures on a checkpoint", method);
    assert_refused(signed(10_000), "limit of 10000 lines", method);
    logged(8).unwrap();
    assert_refused(logged(9), "limit of 8 log entries and timestamps", method);
}

enum Change {
    FlipBit,
    /// Takes the part from a valid signature of another image.
    Borrow,
    Set(Value),
}

fn payload_of(place: Place) -> &'static str {
    match place {
        Place::SignatureTag => "/content",
        Place::AttestationTag => "/content/payload",
        Place::Referrers => "/content/dsseEnvelope/payload",
    }
}

fn changes(place: Place) -> Vec<(String, Change, &'static str)> {
    use Change::{Borrow, FlipBit, Set};
    let signature = match place {
        Place::SignatureTag => "/signature",
        Place::AttestationTag => "/content/signatures/0/sig",
        Place::Referrers => "/content/dsseEnvelope/signatures/0/sig",
    };
    let body = |kind: &str, hash: &str| {
        let spec = json!({"data": {"hash": {"algorithm": hash}}});
        let body = json!({"kind": kind, "apiVersion": "0.0.1", "spec": spec});
        Set(encode(body.to_string()).into())
    };
    let of_entry = match place {
        Place::Referrers => vec![
            ("", Borrow, "does not match"),
            (
                "/inclusionPromise/signedEntryTimestamp",
                FlipBit,
                "inclusion promise",
            ),
            (
                "/integratedTime",
                Set(json!("1700000000")),
                "inclusion promise",
            ),
            ("/inclusionProof/hashes/0", FlipBit, "inclusion proof"),
            ("/inclusionProof/checkpoint", Borrow, "checkpoint"),
            ("/inclusionProof", Set(Value::Null), "inclusion proof"),
        ],
        _ => vec![
            ("", Borrow, "does not match"),
            ("", Set(Value::Null), "no transparency log entry"),
            ("", Set(json!({})), "is malformed"),
            (
                "/Payload/body",
                body("intoto", "sha256"),
                "unsupported format",
            ),
            (
                "/Payload/body",
                body("hashedrekord", "sha512"),
                "unsupported hash",
            ),
            ("/SignedEntryTimestamp", FlipBit, "inclusion promise"),
            ("/Payload/body", Borrow, "inclusion promise"),
            (
                "/Payload/integratedTime",
                Set(json!(1_700_000_000)),
                "inclusion promise",
            ),
            (
                "/Payload/integratedTime",
                Set(json!(u64::MAX)),
                "is malformed",
            ),
        ],
    };
    let entry = if place == Place::Referrers {
        ENTRY
    } else {
        "/entry"
    };
    let of_entry = of_entry.into_iter();
    of_entry
        .map(|(part, change, reason)| (format!("{entry}{part}"), change, reason))
        .chain([FlipBit, Borrow].map(|change| (signature.into(), change, "has been altered")))
        .collect()
}

fn flip_last_bit(base64: &Value) -> Value {
    let mut bytes = decode(base64);
    *bytes.last_mut().unwrap() ^= 1;
    encode(bytes).into()
}

/// A layer as one document, so that a JSON pointer can name any part.
fn take_apart(layer: &Layer) -> Value {
    let parse = |json: &[u8]| serde_json::from_slice::<Value>(json).unwrap();
    let content = match layer.place {
        Place::SignatureTag => encode(&layer.content).into(),
        _ => parse(&layer.content),
    };
    json!({
        "content": content,
        "signature": layer.annotations.get(SIGNATURE),
        "certificate": layer.annotations.get(CERTIFICATE),
        "entry": layer.annotations.get(LOG_ENTRY).map(|entry| parse(entry.as_bytes())),
    })
}

fn put_together(place: Place, parts: &Value) -> Layer {
    let names = [
        (SIGNATURE, "signature"),
        (CERTIFICATE, "certificate"),
        (LOG_ENTRY, "entry"),
    ];
    let annotations = names
        .into_iter()
        .filter_map(|(key, part)| match &parts[part] {
            Value::Null => None,
            Value::String(text) => Some((key.to_owned(), text.clone())),
            document => Some((key.to_owned(), document.to_string())),
        });
    Layer {
        place,
        annotations: annotations.collect(),
        content: match place {
            Place::SignatureTag => decode(&parts["content"]),
            _ => parts["content"].to_string().into_bytes(),
        },
    }
}
