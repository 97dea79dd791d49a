//! Signatures that are as cosign made them, and do not meet the policy.

use time::Duration;

use super::sigstore::{By, Conduct, Layout, Method, Sigstore};
use super::world::{World, trusting};
use super::{ISSUER, SUBJECT, assert_refused, authority, key, keyless, unused_key};
use crate::signature::{Authority, Signer, Verifier};

#[tokio::test]
async fn an_unsigned_image_is_refused_with_the_reason_of_each_authority() {
    let world = World::start().await;
    let image = world.unsigned().await;
    let authorities = [
        authority(&unused_key(), &[]),
        Authority {
            name: "audit".into(),
            ..authority(&keyless(ISSUER, SUBJECT), &["openvex"])
        },
    ];
    let outcome = world
        .verifier
        .verify(&world.session, &image, &authorities)
        .await;
    assert_eq!(
        outcome.unwrap_err().to_string(),
        "authority \"release\": no signature was found; \
         authority \"audit\": no attestation of type https://openvex.dev/ns was found"
    );
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn other_signers_and_other_roots_are_refused() {
    let world = World::with_key().await;
    let stranger = Sigstore::start().await.trusted_root();
    for method in Method::all() {
        let image = world.signed(method).await;
        let signers = match method.by {
            By::Key => vec![
                (unused_key(), "made with another key"),
                (
                    key(world.cosign.public_key(), "sha512"),
                    "signs with sha256",
                ),
                (keyless(ISSUER, SUBJECT), "no certificate"),
            ],
            By::Keyless => vec![
                (keyless(ISSUER, "other@example.org"), "matches no identity"),
                (
                    keyless("https://example.org", SUBJECT),
                    "matches no identity",
                ),
                (unused_key(), "a key is expected"),
            ],
        };
        for (signer, reason) in signers {
            let other = authority(&signer, method.attests.as_slice());
            assert_refused(world.verify(&image, other).await, reason, method);
        }

        let distrusting = |part: &str| {
            let mut root = world.sigstore.trusted_root();
            root[part] = stranger[part].clone();
            trusting(&root)
        };
        let mut verifiers = vec![
            (Verifier::new(None).unwrap(), "unknown transparency log"),
            (distrusting("tlogs"), "unknown transparency log"),
        ];
        if method.by == By::Keyless {
            verifiers.extend([
                (distrusting("certificateAuthorities"), "chain is invalid"),
                (
                    distrusting("ctlogs"),
                    "invalid signed certificate timestamp",
                ),
            ]);
        }
        let authorities = [world.authority(method)];
        for (verifier, reason) in verifiers {
            let outcome = verifier.verify(&world.session, &image, &authorities).await;
            assert_refused(outcome, reason, method);
        }
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn what_was_never_logged_is_refused() {
    let world = World::with_key().await;
    for mut method in Method::signatures() {
        method.is_logged = false;
        let image = world.signed(method).await;
        let outcome = world.verify(&image, world.authority(method)).await;
        assert_refused(outcome, "no transparency log entry", method);
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn a_certificate_without_an_sct_is_refused_unless_that_is_ignored() {
    let world = World::start().await;
    world.sigstore.conduct.lock().omits_sct = true;
    for layout in [Layout::Classic, Layout::Bundle] {
        let method = Method::new(layout, By::Keyless);
        let image = world.signed(method).await;
        let mut trusted = world.authority(method);
        let outcome = world.verify(&image, trusted.clone()).await;
        assert_refused(outcome, "no signed certificate timestamp", layout);
        if let Signer::Keyless { ignore_sct, .. } = &mut trusted.signer {
            *ignore_sct = true;
        }
        world.verify(&image, trusted).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn an_entry_from_the_wrong_time_is_refused_in_the_same_words_each_time() {
    let world = World::start().await;
    // cosign itself turns these down when it writes a bundle.
    let method = Method::new(Layout::Classic, By::Keyless);
    for (certificate_age, entry_age, reason) in [
        (2, 1, "had expired"),
        (1, 2, "not yet valid"),
        (-1, -1, "from the future"),
    ] {
        *world.sigstore.conduct.lock() = Conduct {
            certificate_age: Duration::hours(certificate_age),
            entry_age: Duration::hours(entry_age),
            ..Conduct::default()
        };
        let image = world.signed(method).await;
        let first = world.verify(&image, world.authority(method)).await;
        let second = world.verify(&image, world.authority(method)).await;
        assert_eq!(format!("{first:?}"), format!("{second:?}"));
        assert_refused(first, reason, reason);
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn one_authority_must_have_attested_every_type() {
    let world = World::with_key().await;
    for layout in [Layout::Classic, Layout::Bundle] {
        let image = world
            .signed(Method::new(layout, By::Key).attesting("spdxjson"))
            .await;
        let second = Method::new(layout, By::Keyless).attesting("openvex");
        world.sign(second, &image).await;
        let both = |by| authority(&world.signer(by), &["spdxjson", "openvex"]);
        let authorities = [By::Key, By::Keyless].map(both);
        let outcome = world
            .verifier
            .verify(&world.session, &image, &authorities)
            .await;
        assert_refused(outcome, "https://openvex.dev/ns is valid", layout);

        let wrong = authority(&world.signer(By::Key), &["vuln"]);
        let outcome = world.verify(&image, wrong).await;
        assert_refused(outcome, "vuln/v1 was found", layout);
    }
}
