//! `crossplane core test`, as a process.

use std::fs;

use anyhow::{Result, ensure};
use crossplane_e2e::{Process, crossplane};
use crossplane_testkit::eventually;

use super::example;

#[tokio::test]
async fn a_watch_plays_again_after_each_save_and_outlives_a_broken_file() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let save = |name: &str, text: &str| fs::write(folder.path().join(name), text);
    let composition = example("composition.yaml")?;
    for name in ["definition.yaml", "composition.yaml", "claim.yaml"] {
        save(name, &example(name)?)?;
    }
    let scenario = "steps: [{apply: [.], expect: {created: [namespace, quota, access]}}]";
    save("a.test.yaml", scenario)?;
    let mut command = crossplane()?;
    command
        .current_dir(&folder)
        .args(["core", "test", "--watch"]);
    let watch = Process::spawn("watch", command)?;
    let until_last = async |words: &[&str]| {
        eventually(&format!("a report with {words:?}"), || async {
            let reports = watch.stdout();
            let last = reports
                .trim_end()
                .rsplit("failed.\n")
                .next()
                .unwrap_or_default();
            ensure!(words.iter().all(|it| last.contains(it)), "{reports}");
            Ok(())
        })
        .await
    };

    until_last(&["1 passed"]).await?;
    save(
        "composition.yaml",
        &composition.replace("name: access", "name: door"),
    )?;
    until_last(&["1 failed", "door"]).await?;
    save("a.test.yaml", "stps: []")?;
    until_last(&["cannot tell: ./a.test.yaml:1: unknown field `stps`"]).await?;
    save("composition.yaml", &composition)?;
    save("a.test.yaml", scenario)?;
    until_last(&["1 passed"]).await
}
