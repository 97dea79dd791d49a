//! The client and the test images against the reference implementation of a registry.

use std::process::Stdio;

use crossplane_testkit::{Image, eventually};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::*;

#[tokio::test]
#[ignore = "needs the docker-registry program"]
async fn reads_what_was_pushed() {
    let directory = tempfile::tempdir().unwrap();
    let config = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": directory.path()}},
        "http": {"addr": "127.0.0.1:0"},
    });
    let file = directory.path().join("config.yml");
    std::fs::write(&file, config.to_string()).unwrap();
    let mut server = Command::new("docker-registry")
        .arg("serve")
        .arg(file)
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let address = loop {
        if let Some((_, rest)) = log
            .next_line()
            .await
            .unwrap()
            .unwrap()
            .split_once("listening on ")
        {
            break rest.split('"').next().unwrap().to_owned();
        }
    };
    tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });

    let image = Image::package("kind: Function").with_program(&vec![7; 100_000]);
    for tag in ["v1", "v2"] {
        let reference = format!("{address}/{PATH}:{tag}");
        eventually("a push", || image.push(&reference))
            .await
            .unwrap();
    }
    let session = anonymous(&address);
    let digest = session.resolve("v1").await.unwrap();
    assert_eq!(digest.to_string(), image.digest());
    assert_eq!(
        gunzip(&session.package(&digest, LIMIT).await.unwrap()),
        "kind: Function"
    );
    assert_eq!(session.tags().await.unwrap(), ["v1", "v2"]);
    assert_eq!(session.referrers(&digest).await.unwrap(), []);
    assert_eq!(
        message(session.resolve("v3").await),
        format!("{address}/{PATH} has no tag v3")
    );
}
