//! Registries that are limited, faulty, or hold more than they should.

use crossplane_testkit::BlobFault;
use serde_json::{Value, json};

use super::sigstore::{By, Layout, Method};
use super::world::{PATH, World};
use super::{assert_refused, authority, unused_key};
use crate::registry::Digest;
use crate::signature::Error;
use crate::signature::layer::Layer;

fn store(world: &World, layer: &Layer) -> Value {
    json!({
        "mediaType": "application/vnd.dev.cosign.simplesigning.v1+json",
        "digest": world.registry.put_blob(PATH, layer.content.clone()),
        "size": layer.content.len(),
        "annotations": layer.annotations,
    })
}

fn put_signatures(world: &World, image: &Digest, layers: &[Value]) {
    let media_type = "application/vnd.oci.image.manifest.v1+json";
    let manifest = json!({"schemaVersion": 2, "mediaType": media_type, "layers": layers});
    let tag = format!("sha256-{}.sig", image.hex());
    world
        .registry
        .put_manifest(PATH, &tag, media_type, manifest.to_string());
}

#[track_caller]
fn assert_incomplete(outcome: Result<(), Error>, problem: &str) {
    match outcome {
        Err(Error::Incomplete { problems, .. }) if problems.contains(problem) => {}
        other => panic!("expected the problem {problem:?}, and got {other:?}"),
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn bundles_are_found_without_the_referrers_api() {
    let world = World::start().await;
    world.registry.set_referrers_api(false);
    let signature = Method::new(Layout::Bundle, By::Keyless);
    let image = world.signed(signature).await;
    let attestation = signature.attesting("spdxjson");
    world.sign(attestation, &image).await;
    for method in [signature, attestation] {
        world.verify(&image, world.authority(method)).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs cosign"]
async fn a_signature_counts_only_for_its_image_and_within_the_limits() {
    let world = World::start().await;
    let method = Method::new(Layout::Classic, By::Keyless);
    let (image, other) = (world.signed(method).await, world.unsigned().await);
    let verify = |image| world.verify(image, world.authority(method));
    let layer = world.layer(&image).await;
    let valid = store(&world, &layer);
    let with = |key: &str, value: Value| {
        let mut changed = valid.clone();
        changed[key] = value;
        changed
    };

    put_signatures(&world, &other, std::slice::from_ref(&valid));
    assert_refused(verify(&other).await, "it is for another image", "copied");

    let lost = with("digest", Digest::of(b"lost").to_string().into());
    let huge = with("size", json!(17 << 20));
    let bare = with("annotations", json!({}));
    put_signatures(
        &world,
        &image,
        &[valid.clone(), lost.clone(), huge.clone(), bare.clone()],
    );
    verify(&image).await.unwrap();

    let heavy = Layer {
        content: vec![b'x'; 16 << 20],
        ..layer
    };
    for (later, problem) in [
        (vec![bare; 100], "only 100 signatures are read"),
        (vec![lost; 3], "cannot read signatures"),
        (vec![store(&world, &heavy); 4], "64 MiB in all"),
    ] {
        put_signatures(&world, &image, &[vec![valid.clone()], later].concat());
        assert_incomplete(verify(&image).await, problem);
    }

    put_signatures(&world, &image, &[huge]);
    assert_incomplete(verify(&image).await, "16 MiB each");

    put_signatures(&world, &image, &[valid]);
    world
        .registry
        .set_blob_fault(PATH, Some(BlobFault::Corrupt));
    assert_incomplete(verify(&image).await, "digest mismatch");
}

#[tokio::test]
async fn reasons_are_few_and_short_whatever_a_registry_holds() {
    let world = World::start().await;
    let image = world.unsigned().await;
    let layers = (0..20).map(|number| {
        let content = json!({"critical": format!("{number}{}", "é".repeat(5000))}).to_string();
        let size = content.len();
        json!({"mediaType": "text", "digest": world.registry.put_blob(PATH, content), "size": size})
    });
    put_signatures(&world, &image, &layers.collect::<Vec<_>>());
    let outcome = world.verify(&image, authority(&unused_key(), &[])).await;
    let text = outcome.unwrap_err().to_string();
    assert!(text.ends_with("17 more]") && text.len() < 3000, "{text}");
}

#[tokio::test]
async fn a_registry_that_asks_for_patience_is_asked_nothing_more() {
    let world = World::start().await;
    let image = world.unsigned().await;
    world.registry.throttle(100, "600");
    let before = world.registry.requests();
    let outcome = world.verify(&image, authority(&unused_key(), &[])).await;
    assert!(
        matches!(outcome, Err(Error::Incomplete { .. })),
        "{outcome:?}"
    );
    assert_eq!(world.registry.requests() - before, 1);
}
