use rcgen::KeyPair;
use time::Duration;

use super::sigstore::{By, Conduct, Layout, Method};
use super::world::World;
use super::{ISSUER, assert_refused, authority, key, unused_key};
use crate::signature::{Identity, Signer};

#[tokio::test]
#[ignore = "needs cosign"]
async fn every_way_to_sign_is_accepted_for_what_it_claims() {
    let world = World::with_key().await;
    for method in Method::all() {
        let image = world.signed(method).await;
        let outcome = world.verify(&image, world.authority(method)).await;
        assert!(outcome.is_ok(), "{method:?}: {outcome:?}");

        let signer = world.signer(method.by);
        let (other, reason): (&[&str], _) = match method.attests {
            Some(_) => (&[], "no signature was found"),
            None => (&["spdx"], "of type https://spdx.dev/Document was found"),
        };
        assert_refused(
            world.verify(&image, authority(&signer, other)).await,
            reason,
            method,
        );
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn an_rsa_key_is_accepted() {
    let world = World::start().await;
    let pair = KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap();
    world.cosign.import_key(&pair).await;
    let signer = key(world.cosign.public_key(), " SHA256");
    for layout in [Layout::Classic, Layout::Bundle] {
        let image = world.signed(Method::new(layout, By::Key)).await;
        let outcome = world.verify(&image, authority(&signer, &[])).await;
        assert!(outcome.is_ok(), "{layout:?}: {outcome:?}");
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn a_certificate_that_has_expired_since_it_was_logged_is_accepted() {
    let world = World::start().await;
    let workflow = "https://ci.example.org/team/package/release.yml@refs/tags/v1";
    *world.sigstore.conduct.lock() = Conduct {
        subject: Some(workflow),
        certificate_age: Duration::days(90),
        entry_age: Duration::days(90),
        ..Conduct::default()
    };
    let signer = Signer::Keyless {
        identities: vec![Identity {
            issuer: Some(ISSUER.into()),
            subject_pattern: Some(r"^https://ci\.example\.org/team/.+@refs/tags/".into()),
            ..Identity::default()
        }],
        ignore_sct: false,
    };
    for layout in [Layout::Classic, Layout::Bundle] {
        let image = world.signed(Method::new(layout, By::Keyless)).await;
        let outcome = world.verify(&image, authority(&signer, &[])).await;
        assert!(outcome.is_ok(), "{layout:?}: {outcome:?}");
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn one_authority_and_one_signature_among_others_are_enough() {
    let world = World::with_key().await;
    let [first, second] = [By::Key, By::Keyless].map(|by| Method::new(Layout::Classic, by));
    let image = world.signed(first).await;
    world.sign(second, &image).await;
    for method in [first, second] {
        let authorities = [
            authority(&key("broken", "sha256"), &[]),
            authority(&unused_key(), &[]),
            world.authority(method),
        ];
        let (verifier, session) = (&world.verifier, &world.session);
        sendable(verifier.verify(session, &image, &authorities))
            .await
            .unwrap();
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn short_names_mean_what_they_mean_to_cosign() {
    let world = World::start().await;
    let image = world.unsigned().await;
    let names = [
        "custom",
        "cyclonedx",
        "openvex",
        "slsaprovenance",
        "slsaprovenance1",
        "vuln",
        "https://example.org/review/v1",
    ];
    // The attestations of one authority may be spread over both layouts.
    let layouts = [Layout::Classic, Layout::Bundle].into_iter().cycle();
    for (name, layout) in names.into_iter().zip(layouts) {
        let method = Method::new(layout, By::Keyless).attesting(name);
        world.sign(method, &image).await;
    }
    let signer = world.signer(By::Keyless);
    world
        .verify(&image, authority(&signer, &names))
        .await
        .unwrap();
}

fn sendable<T: Send>(future: T) -> T {
    future
}
