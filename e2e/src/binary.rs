//! The program under test.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

/// The `crossplane` binary: the one that `CROSSPLANE_BINARY` names, or else one that is built now.
pub fn binary() -> Result<&'static Path> {
    static BINARY: LazyLock<Result<PathBuf>> = LazyLock::new(|| {
        env::var_os("CROSSPLANE_BINARY").map_or_else(build, |path| Ok(path.into()))
    });
    BINARY.as_deref().map_err(|error| anyhow!("{error:#}"))
}

/// A command for [`binary`] that inherits no setting, so that it cannot find the user's own cluster.
pub fn crossplane() -> Result<Command> {
    let mut command = Command::new(binary()?);
    let kept = env::vars_os().filter(|(name, _)| name == "PATH" || name == "KUBEBUILDER_ASSETS");
    command.env_clear().envs(kept);
    Ok(command)
}

/// Cargo builds a binary only for the tests of its own package, so whatever lies in `target` may be stale.
fn build() -> Result<PathBuf> {
    let cargo = env::var_os("CARGO").context("run this through cargo, or set CROSSPLANE_BINARY")?;
    let mut command = Command::new(cargo);
    // Asking for examples switches on the dev-dependencies' features, and so those of
    // workspace-hack. No dependency is then built a second time.
    command.args(["build", "--workspace", "--examples", "--bin=crossplane"]);
    command.args(["--quiet", "--message-format=json-render-diagnostics"]);
    // Cargo describes this package to its tests in variables that some build scripts watch.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }

    let output = command
        .stdin(Stdio::null())
        .output()
        .context("cannot run cargo")?;
    let diagnostics = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "cannot build crossplane:\n{diagnostics}"
    );
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map_while(Result::ok)
        .filter(|message| message["target"]["name"] == "crossplane")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .context("cargo reported no crossplane binary")
}
