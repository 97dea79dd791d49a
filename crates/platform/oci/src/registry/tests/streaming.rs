use std::time::Duration;

use crossplane_testkit::PATIENCE;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::packages::archive;
use super::server::listen;
use super::*;
use crate::registry::Digest;

/// Serves an image whose layer stops for ever in the middle of a `package.yaml` of 2,000 bytes.
async fn stalling() -> (Session, Digest) {
    let layer = archive(&[("package.yaml", &"x".repeat(2000))]);
    let manifest =
        json!({"layers": [{"digest": Digest::of(&layer).to_string(), "size": layer.len()}]})
            .to_string();
    let digest = Digest::of(manifest.as_bytes());
    let (listener, address) = listen().await;
    tokio::spawn(async move {
        let mut open = Vec::new();
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = [0; 4096];
            if stream.read(&mut request).await.is_ok() && request.starts_with(b"GET") {
                let (length, sent) = if request.starts_with(b"GET /v2/acme/clay/blobs/") {
                    (layer.len(), &layer[..1000])
                } else {
                    (manifest.len(), manifest.as_bytes())
                };
                let head = format!(
                    "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n"
                );
                stream
                    .write_all(&[head.as_bytes(), sent].concat())
                    .await
                    .unwrap();
                open.push(stream);
            }
        }
    });
    (anonymous(&address), digest)
}

#[tokio::test]
async fn a_package_past_the_limit_is_refused_before_it_has_arrived() {
    let (session, digest) = stalling().await;
    assert!(matches!(
        session.package(&digest, 1999).await,
        Err(Error::TooLarge { size: 2000, .. })
    ));
}

#[test]
fn an_abandoned_pull_frees_its_thread() {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime
        .enable_all()
        .max_blocking_threads(1)
        .build()
        .unwrap()
        .block_on(async {
            let (session, digest) = stalling().await;
            // Loading the system's roots needs the one thread too.
            session.manifest("v1").await.unwrap();
            let thread_is_taken = async {
                while timeout(Duration::from_millis(500), spawn_blocking(|| ()))
                    .await
                    .is_ok()
                {}
            };
            tokio::select! {
                outcome = session.package(&digest, LIMIT) => panic!("{outcome:?}"),
                () = thread_is_taken => {}
            }
            timeout(PATIENCE, spawn_blocking(|| ()))
                .await
                .unwrap()
                .unwrap();
        });
}
