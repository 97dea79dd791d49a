//! The response cache and the pipeline inspector.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::ensure;
use crossplane_api::protocol::function::Severity;
use crossplane_testkit::eventually;
use crossplane_testkit::function::{Inspector, ResponseExt};

use super::*;

fn caching(folder: &Path, size_limit: u64) -> World {
    let cache = CacheSettings {
        folder: folder.to_owned(),
        longest_ttl: Some(Duration::from_hours(1)),
        size_limit,
    };
    World::new(Settings {
        cache: Some(cache),
        ..settings()
    })
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.join("f")).into_iter().flatten();
    entries.map(|it| it.unwrap().path()).collect()
}

#[tokio::test]
async fn a_response_is_kept_for_its_capped_ttl_its_package_and_no_operation() {
    let folder = tempfile::tempdir().unwrap();
    let world = caching(folder.path(), 1 << 20);
    let pod = world.pod().await;
    let calls_after = async |runs: usize| {
        for _ in 0..runs {
            world.compose().await.ok();
        }
        pod.requests().len()
    };
    assert_eq!(calls_after(2).await, 2, "it has no TTL");
    pod.answer(|it| Ok(it.reply().lasting(86_400).saying(Severity::Fatal, "no")));
    assert_eq!(calls_after(2).await, 4, "it is fatal");
    pod.answer(|it| Ok(it.reply().lasting(86_400).wanting("a", &json!({}))));
    assert_eq!(calls_after(2).await, 5);
    let kept = world.compose().await.unwrap();
    assert!(kept.wanted().len() == 1 && kept.ttl().unwrap() <= Duration::from_hours(1));

    let file = files(folder.path()).remove(0);
    let open = || fs::File::options().write(true).open(&file).unwrap();
    open().set_modified(SystemTime::now()).unwrap();
    assert_eq!(calls_after(2).await, 6, "it has expired");
    open().set_len(38).unwrap();
    open().set_modified(SystemTime::now() + PATIENCE).unwrap();
    assert_eq!(calls_after(2).await, 7, "it is cut short");
    *world.package.lock() = "f:v2";
    assert_eq!(calls_after(2).await, 8, "the function was upgraded");
    world.operate().await.unwrap();
    assert_eq!(calls_after(0).await, 9, "it is for an Operation");
    for line in [
        r#"hits_total{function_name="f"} 5"#,
        r#"errors_total{function_name="f"} 1"#,
    ] {
        let line = format!("function_run_function_response_cache_{line}");
        assert!(world.metrics().contains(&line), "{}", world.metrics());
    }
}

#[tokio::test]
async fn the_folder_stays_within_its_limit_and_loses_only_what_has_expired() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("f")).unwrap();
    let [expired, foreign] =
        ["0".repeat(64), "notes".into()].map(|it| folder.path().join("f").join(it));
    for file in [&expired, &foreign] {
        fs::write(file, "old").unwrap();
    }
    let world = caching(folder.path(), 2 * 4096);
    let pod = world.pod().await;
    pod.answer(|it| Ok(it.reply().lasting(600)));
    for package in ["1", "2", "3"] {
        *world.package.lock() = package;
        world.compose().await.unwrap();
    }
    let left = files(folder.path());
    assert!(
        left.len() == 3 && left.contains(&foreign) && !left.contains(&expired),
        "{left:?}"
    );
}

#[tokio::test]
async fn an_inspector_hears_of_each_call_without_secrets_and_may_be_absent() {
    let folder = tempfile::tempdir().unwrap();
    let socket = folder.path().join("socket");
    let world = World::new(Settings {
        inspector: Some(socket.clone()),
        ..settings()
    });
    let pod = world.pod().await;
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "hunter22"}});
    pod.answer(move |it| Ok(it.reply().wanting("login", &secret)));
    world.compose().await.unwrap();
    let missed = r#"function_run_function_pipeline_inspector_errors_total{function_name="f",type="request"} 1"#;
    assert!(world.metrics().contains(missed), "{}", world.metrics());

    // On a busy machine, a report can miss its short time limit.
    let inspector = Inspector::start(&socket).unwrap();
    let heard = || async {
        world.compose().await.unwrap();
        let (mut requests, mut responses) = inspector.reports();
        let pair = requests.pop().zip(responses.pop());
        let pair = pair.filter(|(request, response)| request.meta == response.meta);
        ensure!(pair.is_some());
        Ok(pair.unwrap())
    };
    let (request, response) = eventually("both reports", heard).await.unwrap();
    assert_eq!(request.meta.unwrap().step_name, "one");
    for report in [request.request, response.response] {
        let text = String::from_utf8(report).unwrap();
        assert!(
            text.contains("login") && !text.contains("hunter22") && !text.contains("aHVudGVy"),
            "{text}"
        );
    }
}
