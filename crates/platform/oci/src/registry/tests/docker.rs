use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::server::{Server, challenge, ok};
use super::*;
use crate::registry::DockerConfig;

/// Gives a login for a registry on loopback, and acts as the end of its own name says.
const HELPER: &str = r#"#!/bin/sh
read -r registry
case "$1 $registry ${0##*-}" in
"get 127.0.0.1:"*" password") echo '{"Username": "potter", "Secret": "right"}' ;;
"get 127.0.0.1:"*" token") echo '{"Username": "<token>", "Secret": "right"}' ;;
*" empty") echo "credentials not found in native keychain"; exit 1 ;;
*) echo "s3cret"; exit 2 ;;
esac
"#;

/// A registry, and a folder that is both `HOME` and `PATH`. Their names stand in texts as `REGISTRY` and `DIR`.
struct Machine {
    server: Server,
    folder: TempDir,
}

impl Machine {
    async fn start() -> Self {
        let server = Server::plain(|seen| match (seen.path(), seen.header("authorization")) {
            // `potter:right`
            ("/token", "Basic cG90dGVyOnJpZ2h0") => ok(r#"{"token": "known"}"#),
            ("/token", _) if seen.field("refresh_token") == "right" => ok(r#"{"token": "known"}"#),
            ("/token", "") => ok(r#"{"token": "anonymous"}"#),
            (_, "Bearer known") | ("/v2/public/tags/list", "Bearer anonymous") => {
                ok(r#"{"tags": []}"#)
            }
            _ => challenge("Bearer realm=\"/token\""),
        })
        .await;
        let folder = TempDir::new().unwrap();
        Self { server, folder }
    }

    fn expand(&self, text: &str) -> String {
        text.replace("REGISTRY", &self.server.address)
            .replace("DIR", self.folder.path().to_str().unwrap())
    }

    fn write(&self, path: &str, content: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, self.expand(content)).unwrap();
    }

    /// A file that this process had open for writing could still be open in another test's child,
    /// and would then not run. So another program makes the copy.
    fn install_helper(&self, name: &str) {
        self.write("helper", HELPER);
        let mut install = Command::new("install");
        install
            .arg("helper")
            .arg(format!("docker-credential-{name}"));
        assert!(
            install
                .current_dir(&self.folder)
                .status()
                .unwrap()
                .success()
        );
    }

    async fn pull(&self, path: &str, variables: &[(&str, &str)]) -> Result<(), String> {
        let variables = [("HOME", "DIR"), ("PATH", "DIR")].iter().chain(variables);
        let variables = variables.map(|(name, value)| ((*name).to_owned(), self.expand(value)));
        let registries = with_settings(Settings {
            docker_config: DockerConfig::new(variables.collect()),
            ..Settings::default()
        });
        let session = registries.open(repository(&self.server.address, path), Logins::default());
        session.tags().await.map(drop).map_err(|it| it.to_string())
    }
}

fn config(key: &str, password: &str) -> String {
    json!({"auths": {key: {"username": "potter", "password": password}}}).to_string()
}

#[tokio::test]
async fn the_configuration_is_found_where_docker_and_podman_keep_it() {
    let right = config("REGISTRY", "right");
    for (file, variable, outranked) in [
        (
            "mounted/config.json",
            ("DOCKER_CONFIG", "DIR/mounted"),
            ".docker/config.json",
        ),
        (
            "unread",
            ("DOCKER_AUTH_CONFIG", right.as_str()),
            ".docker/config.json",
        ),
        (
            ".docker/config.json",
            ("REGISTRY_AUTH_FILE", "DIR/auth.json"),
            "auth.json",
        ),
        (
            "auth.json",
            ("REGISTRY_AUTH_FILE", "DIR/auth.json"),
            ".config/containers/auth.json",
        ),
        (
            "containers/auth.json",
            ("XDG_RUNTIME_DIR", "DIR"),
            ".config/containers/auth.json",
        ),
        (
            ".config/containers/auth.json",
            ("DOCKER_CONFIG", ""),
            "unread",
        ),
    ] {
        let machine = Machine::start().await;
        machine.write(file, &right);
        machine.write(outranked, &config("REGISTRY", "wrong"));
        assert_eq!(machine.pull(PATH, &[variable]).await, Ok(()), "{file}");
    }
}

#[tokio::test]
async fn a_faulty_configuration_is_named_and_leaves_public_packages_alone() {
    const ANONYMOUS: &str = "anonymous access, and no pull Secret has credentials for acme/clay";
    let machine = Machine::start().await;
    for name in ["password", "token", "empty", "broken"] {
        machine.install_helper(name);
    }
    let store = |name| json!({"credsStore": name}).to_string();
    let failed = |cause| Some(format!("{ANONYMOUS} ({cause})"));
    for (content, refusal) in [
        (config("https://REGISTRY/artifactory/", "right"), None),
        (store("password"), None),
        (
            json!({"credsStore": "broken", "credHelpers": {"REGISTRY": "token"}}).to_string(),
            None,
        ),
        (config("other.test", "right"), Some(ANONYMOUS.to_owned())),
        (store("empty"), Some(ANONYMOUS.to_owned())),
        (String::new(), Some(ANONYMOUS.to_owned())),
        (
            config("REGISTRY", "wrong"),
            Some("the credentials of the Docker configuration for acme/clay".into()),
        ),
        (
            "s3cret".into(),
            failed(
                "DIR/.docker/config.json is not a valid Docker configuration: it is not a JSON object",
            ),
        ),
        (
            store("absent"),
            failed("cannot run the credential helper docker-credential-absent: entity not found"),
        ),
        (
            store("broken"),
            failed(
                "the credential helper docker-credential-broken gave no login, and ended with exit status: 2",
            ),
        ),
    ] {
        machine.write(".docker/config.json", &content);
        let expected = refusal.map(|it| machine.expand(&format!("REGISTRY refused {it}")));
        assert_eq!(machine.pull(PATH, &[]).await.err(), expected, "{content}");
        assert_eq!(machine.pull("public", &[]).await, Ok(()), "{content}");
    }
}
