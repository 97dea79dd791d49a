//! How long `core test` takes for 100 scenarios with the real function and provider-nop's schemas.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crossplane_e2e::{crossplane, real_package};
use crossplane_testkit::Registry;
use tokio::process::Command;

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../manifests/examples");
const SCENARIOS: usize = 100;
const RUNS: usize = 3;
const TARGET: Duration = Duration::from_secs(10);

#[tokio::main]
async fn main() -> Result<()> {
    let (registry, folder) = (Registry::start().await?, tempfile::tempdir()?);
    let address = registry.address();
    for (name, tag) in [
        ("function-patch-and-transform", "v0.10.8"),
        ("provider-nop", "v0.4.0"),
    ] {
        let reference = format!("{address}/crossplane-contrib/{name}:{tag}");
        real_package(name)?.push(&reference).await?;
    }

    // Each scenario creates, provides and tears down, as the tutorial's does.
    let scenario = fs::read_to_string(format!("{EXAMPLES}/provider/domain.test.yaml"))?;
    let files = format!("[{EXAMPLES}/provider, {EXAMPLES}/pipeline/");
    let scenario = scenario.replace("[., ../pipeline/", &files);
    let tests = folder.path().join("tests");
    fs::create_dir(&tests)?;
    for number in 0..SCENARIOS {
        fs::write(tests.join(format!("{number}.test.yaml")), &scenario)?;
    }

    let mut command = Command::from(crossplane()?);
    command
        .env("XDG_CACHE_HOME", folder.path())
        .args(["core", "test", "--registry", &address])
        .arg(tests);
    let mut times = Vec::new();
    for _ in 0..=RUNS {
        let (began, output) = (Instant::now(), command.output().await?);
        let passed = format!("{SCENARIOS} passed, 0 failed.");
        ensure!(
            String::from_utf8_lossy(&output.stdout).contains(&passed),
            "{output:?}"
        );
        times.push(began.elapsed());
    }
    let cold = times.remove(0);
    times.sort();
    let warm = times[RUNS / 2];
    println!(
        "{SCENARIOS} scenarios take {warm:.1?}, and {cold:.1?} with an empty cache. The target is under {TARGET:?}."
    );
    ensure!(warm < TARGET, "the target is missed");
    Ok(())
}
