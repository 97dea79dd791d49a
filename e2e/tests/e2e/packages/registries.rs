//! The settings of the process for registries. `core apis` shares them with `core start`, and needs no cluster.

use anyhow::Result;
use crossplane_e2e::{Package, crossplane};
use crossplane_testkit::Registry;
use serde_json::json;

#[tokio::test]
async fn a_private_registry_without_tls_takes_the_flag_and_the_docker_configuration() -> Result<()>
{
    let registry = Registry::start().await?;
    let package = Package::new("Provider");
    package.push(&registry.address(), "acme/private:v1").await?;
    registry.require_login("user", "right");
    // This spelling resolves to loopback, but does not count as near.
    let host = registry.address().replace("127.0.0.1", "LOCALHOST");
    let folder = tempfile::tempdir()?;
    let config = json!({"auths": {&host: {"username": "user", "password": "right"}}});
    std::fs::write(folder.path().join("config.json"), config.to_string())?;

    let listed = "--plain-http-registries=*.svc.cluster.local,localhost";
    for (flag, has_login, refusal) in [
        (None, true, Some("list it in --plain-http-registries")),
        (Some(listed), false, Some("refused anonymous access")),
        (Some(listed), true, None),
    ] {
        let mut command = crossplane()?;
        command
            .args([
                "core",
                "apis",
                "--package",
                &format!("{host}/acme/private:v1"),
            ])
            .args(flag)
            .envs(has_login.then_some(("DOCKER_CONFIG", folder.path())));
        let output = tokio::process::Command::from(command).output().await?;
        let said = String::from_utf8(output.stderr)?;
        assert_eq!(output.status.success(), refusal.is_none(), "{said}");
        assert!(said.contains(refusal.unwrap_or_default()), "{said}");
    }
    Ok(())
}
