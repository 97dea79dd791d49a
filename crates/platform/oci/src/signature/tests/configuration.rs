use super::world::World;
use super::{ISSUER, SUBJECT, assert_refused, authority, key, keyless, p256_key};
use crate::signature::{Error, Identity, Signer, Verifier};

#[test]
fn only_a_usable_trusted_root_is_taken() {
    assert!(Verifier::new(None).is_ok());
    let empty = r#"{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}"#;
    for text in ["", "{}", "-----BEGIN CERTIFICATE-----", empty] {
        let outcome = Verifier::new(Some(text));
        assert!(matches!(outcome, Err(Error::TrustedRoot(_))), "{text}");
    }
}

#[tokio::test]
async fn a_faulty_authority_is_never_satisfied() {
    let world = World::start().await;
    let image = world.unsigned().await;
    let outcome = world.verifier.verify(&world.session, &image, &[]).await;
    assert!(matches!(outcome, Err(Error::NoAuthorities)));

    let pair = p256_key();
    let listing = |identities| Signer::Keyless {
        identities,
        ignore_sct: false,
    };
    let unbalanced = Identity {
        subject_pattern: Some("(".into()),
        ..Identity::default()
    };
    for (signer, types, reason) in [
        (key("", "sha256"), &[][..], "not a supported public key"),
        (key([0xff; 9], "sha256"), &[], "not a supported public key"),
        (
            key(pair.serialize_pem(), "sha256"),
            &[],
            "not a supported public key",
        ),
        (
            key(pair.public_key_pem(), "sha224"),
            &[],
            "\"sha224\" is none of",
        ),
        (listing(vec![]), &[], "lists no identity"),
        (
            listing(vec![Identity::default()]),
            &[],
            "would match anyone",
        ),
        (keyless("", ""), &[], "would match anyone"),
        (listing(vec![unbalanced]), &[], "pattern \"(\" is not valid"),
        (keyless(ISSUER, SUBJECT), &[""], "no predicate type"),
    ] {
        let outcome = world.verify(&image, authority(&signer, types)).await;
        assert_refused(outcome, reason, signer);
    }
}
