use std::io::Write;

use crossplane_fuzz::{Grammar, check};
use crossplane_testkit::{BlobFault, Image, Registry};
use flate2::Compression;
use flate2::write::GzEncoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::*;
use crate::registry::Digest;
use crate::registry::manifest::INDEX;

pub(super) fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive
            .append_data(&mut header, name, content.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn put_image(registry: &Registry, layers: Vec<Vec<u8>>) -> Digest {
    let descriptor = |layer: Vec<u8>| json!({"size": layer.len(), "digest": registry.put_blob(PATH, layer), "annotations": null});
    let manifest = json!({"layers": layers.into_iter().map(descriptor).collect::<Vec<_>>()});
    registry
        .put_manifest(PATH, "v1", MANIFEST, manifest.to_string())
        .parse()
        .unwrap()
}

async fn read(registry: &Registry, digest: &Digest) -> Result<String, Error> {
    Ok(gunzip(
        &anonymous(&registry.address())
            .package(digest, LIMIT)
            .await?,
    ))
}

async fn push(image: &Image) -> (Registry, Digest) {
    let registry = Registry::start().await.unwrap();
    image
        .push(&format!("{}/{PATH}:v1", registry.address()))
        .await
        .unwrap();
    (registry, image.digest().parse().unwrap())
}

#[tokio::test]
async fn only_the_base_layer_is_fetched() {
    let (registry, digest) = push(&Image::package("kind: Provider").with_program(b"program")).await;
    assert_eq!(
        anonymous(&registry.address()).resolve("v1").await.unwrap(),
        digest
    );
    let before = registry.requests();
    assert_eq!(read(&registry, &digest).await.unwrap(), "kind: Provider");
    assert_eq!(registry.requests() - before, 2);
}

#[tokio::test]
async fn without_a_base_layer_the_filesystem_is_flattened() {
    type Files = &'static [(&'static str, &'static str)];
    const AT_ROOT: Files = &[("package.yaml", "old")];
    const NESTED: Files = &[("./a/b/package.yaml", "old")];
    let cases: [(Files, Files, Option<&str>); 10] = [
        (AT_ROOT, &[("other", "")], Some("old")),
        (AT_ROOT, &[("package.yaml", "new")], Some("new")),
        (AT_ROOT, &[(".wh.package.yaml", "")], None),
        (AT_ROOT, &[(".wh..wh..opq", "")], None),
        (
            AT_ROOT,
            &[(".wh..wh..opq", ""), ("package.yaml", "new")],
            Some("new"),
        ),
        (
            AT_ROOT,
            &[("a/.wh.package.yaml", ""), ("a/.wh..wh..opq", "")],
            Some("old"),
        ),
        (NESTED, &[], Some("old")),
        (NESTED, &[(".wh.a", "")], None),
        (NESTED, &[("a/.wh..wh..opq", "")], None),
        (NESTED, &[("a/b", "now a file")], None),
    ];
    let registry = Registry::start().await.unwrap();
    for (lower, upper, expected) in cases {
        let digest = put_image(&registry, vec![gzip(&archive(lower)), archive(upper)]);
        let expected = expected
            .map(str::to_owned)
            .ok_or(format!("image {digest} has no package.yaml"));
        assert_eq!(
            read(&registry, &digest)
                .await
                .map_err(|error| error.to_string()),
            expected,
            "{upper:?}"
        );
    }
}

#[tokio::test]
async fn layers_may_be_compressed_in_several_frames() {
    let registry = Registry::start().await.unwrap();
    let plain = archive(&[("first", "x"), ("package.yaml", "a: b")]);
    let (head, tail) = plain.split_at(700);
    let zstd = |content: &[u8]| compress_to_vec(content, CompressionLevel::Fastest);
    let skippable = vec![0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 7];
    for layer in [
        [gzip(head), gzip(tail)].concat(),
        zstd(&plain),
        [zstd(head), skippable, zstd(tail)].concat(),
    ] {
        assert_eq!(
            read(&registry, &put_image(&registry, vec![layer]))
                .await
                .unwrap(),
            "a: b"
        );
    }
}

#[tokio::test]
async fn an_index_leads_to_linux_on_amd64() {
    let registry = Registry::start().await.unwrap();
    let entry = |architecture| {
        let digest = put_image(&registry, vec![archive(&[("package.yaml", architecture)])]);
        json!({"digest": digest.to_string(), "size": 1, "platform": {"os": "linux", "architecture": architecture}})
    };
    let index = |entries: Value| -> Digest {
        registry
            .put_manifest(PATH, "v1", INDEX, json!({"manifests": entries}).to_string())
            .parse()
            .unwrap()
    };
    let both = index(json!([entry("arm64"), entry("amd64")]));
    assert_eq!(
        anonymous(&registry.address()).resolve("v1").await.unwrap(),
        both
    );
    assert_eq!(read(&registry, &both).await.unwrap(), "amd64");
    let nested = index(json!([{"digest": both.to_string(), "size": 1}]));
    assert_eq!(read(&registry, &nested).await.unwrap(), "amd64");
    let foreign = index(json!([entry("arm64")]));
    assert_eq!(
        message(read(&registry, &foreign).await),
        format!("index {foreign} has no image for linux/amd64")
    );
}

#[tokio::test]
async fn damage_is_found_even_after_the_package_file() {
    let registry = Registry::start().await.unwrap();
    let plain = archive(&[("package.yaml", "a: b"), ("rest", &"x".repeat(1 << 20))]);
    for layer in [
        gzip(&plain),
        gzip(&archive(&[("package.yaml", "a: b")])),
        plain,
    ] {
        let name = Digest::of(&layer);
        let digest = put_image(&registry, vec![layer]);
        for (fault, expected) in [
            (BlobFault::Truncated, format!("layer {name} is truncated")),
            (
                BlobFault::Corrupt,
                format!(
                    "digest mismatch: what the registry sent as layer {name} is something else"
                ),
            ),
        ] {
            registry.set_blob_fault(PATH, Some(fault));
            assert_eq!(message(read(&registry, &digest).await), expected);
        }
    }
}

#[tokio::test]
async fn a_manifest_must_match_its_digest() {
    let (registry, digest) = push(&Image::package("a: b")).await;
    registry.put_manifest(PATH, &digest.to_string(), MANIFEST, "{}");
    assert!(matches!(
        read(&registry, &digest).await,
        Err(Error::DigestMismatch { .. })
    ));
    assert!(matches!(
        read(&registry, &Digest::of(b"absent")).await,
        Err(Error::Missing { .. })
    ));
}

#[tokio::test]
async fn a_broken_archive_is_named() {
    let registry = Registry::start().await.unwrap();
    let whole = archive(&[("package.yaml", &"x".repeat(2000))]);
    for (layer, cause) in [
        (whole[..1000].to_vec(), "package.yaml is truncated"),
        (
            gzip(&archive(&[(&"n".repeat(2 << 20), "")])),
            "an entry's header is too large",
        ),
        (
            archive(&[(&"n".repeat(4097), "")]),
            "a path is past the limit of 4096 bytes",
        ),
        (vec![b'?'; 600], ""),
    ] {
        let expected = format!("layer {} cannot be unpacked: {cause}", Digest::of(&layer));
        let message = message(read(&registry, &put_image(&registry, vec![layer])).await);
        assert!(message.starts_with(&expected), "{message}");
    }
}

#[tokio::test]
async fn limits_are_exact_and_name_the_size() {
    let (registry, digest) = push(&Image::package("0123456789")).await;
    let session = anonymous(&registry.address());
    session.package(&digest, 10).await.unwrap();
    assert_eq!(
        message(session.package(&digest, 9).await),
        "package.yaml has 10 bytes, which is past the limit of 9 bytes"
    );

    let mut config = session
        .manifest("v1")
        .await
        .unwrap()
        .unwrap()
        .config
        .unwrap();
    assert_eq!(
        Digest::of(&session.blob(&config, config.size).await.unwrap()),
        config.digest
    );
    assert!(matches!(
        session.blob(&config, config.size - 1).await,
        Err(Error::TooLarge { .. })
    ));
    config.size -= 1;
    assert!(matches!(
        session.blob(&config, LIMIT).await,
        Err(Error::DigestMismatch { .. })
    ));
}

#[tokio::test]
async fn the_limits_on_layers_and_on_a_zstd_window_are_exact() {
    let registry = Registry::start().await.unwrap();
    let plain = archive(&[("package.yaml", "a: b")]);
    // A frame of one raw block, which asks for a window of two to this power.
    let zstd = |power: u8| {
        let block = (u32::try_from(plain.len()).unwrap() << 3 | 1).to_le_bytes();
        let header = [0x28, 0xb5, 0x2f, 0xfd, 0, (power - 10) << 3];
        vec![[&header[..], &block[..3], &plain[..]].concat()]
    };
    for (layers, expected) in [
        (vec![plain.clone(); 256], "a: b"),
        (vec![plain.clone(); 257], "the limit of 256 layers"),
        (zstd(25), "a: b"),
        (zstd(26), "cannot be unpacked"),
        (zstd(41), "cannot be unpacked"),
    ] {
        let outcome = read(&registry, &put_image(&registry, layers)).await;
        let outcome = outcome.unwrap_or_else(|error| error.to_string());
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[test]
fn fuzz_a_damaged_layer_is_read_or_named() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let registry = runtime.block_on(Registry::start()).unwrap();
    let session = anonymous(&registry.address());
    let bytes = Grammar {
        samples: &[],
        words: "0 7 77777777777 / .. .wh. L S x",
    };
    let plain = archive(&[(&"n".repeat(200), "x"), ("a/package.yaml", "a: b")]);
    let zstd = compress_to_vec(plain.as_slice(), CompressionLevel::Fastest);
    let layers = [gzip(&plain), zstd, plain];
    check(100, |rng| {
        let clean = &layers[rng.usize(..layers.len())];
        let digest = put_image(&registry, vec![bytes.damage(rng, clean)]);
        match runtime.block_on(session.package(&digest, LIMIT)) {
            Ok(package) => {
                let size = std::io::copy(&mut GzDecoder::new(&*package), &mut std::io::sink());
                assert_eq!(size.unwrap(), 4);
            }
            // A panic in a decoder reads as an interruption.
            Err(error) => assert!(
                matches!(&error, Error::Content { fault, .. } if !fault.contains("interrupted")),
                "{error}"
            ),
        }
    });
}
