//! The logins in the Docker configuration of this process, and those of its credential helpers.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;

use serde::Deserialize;

use crate::registry::logins::{Credential, DOCKER_HUB, canonical};
use crate::registry::process::Variables;
use crate::registry::{Error, Logins, Repository};

/// Holds a configuration itself, and not a path.
const INLINE: &str = "DOCKER_AUTH_CONFIG";
/// The name under which `docker login` stores Docker Hub's login.
const DOCKER_HUB_KEY: &str = "https://index.docker.io/v1/";
/// In the helpers' protocol, the answer for an unknown registry.
const NOT_FOUND: &[u8] = b"credentials not found in native keychain";
/// In the helpers' protocol, the user name that marks a secret as an identity token.
const TOKEN_USER: &str = "<token>";

/// Where `docker login` and `podman login` store logins. The default reads nothing.
#[derive(Clone, Default)]
pub struct DockerConfig(Option<Arc<Variables>>);

/// Why the configuration gave no login. No message has a secret.
#[derive(Debug, thiserror::Error)]
pub(crate) enum DockerError {
    #[error("cannot read {path}: {}", .cause.kind())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{place} is {cause}")]
    Invalid { place: String, cause: Error },
    #[error("cannot run the credential helper {program}: {}", .cause.kind())]
    HelperNotRun { program: String, cause: io::Error },
    #[error("the credential helper {program} gave no login, and ended with {status}")]
    HelperFailed { program: String, status: ExitStatus },
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Helpers {
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct HelperAnswer {
    username: String,
    secret: String,
}

impl DockerConfig {
    /// The configuration that the process's variables name. It is read anew for each pull, since
    /// the kubelet replaces a mounted Secret.
    pub fn from_environment() -> Self {
        Self::new(Variables::of_process())
    }

    pub(crate) fn new(variables: Variables) -> Self {
        Self(Some(Arc::new(variables)))
    }

    pub(crate) async fn logins(
        &self,
        repository: &Repository,
    ) -> Result<Vec<Credential>, DockerError> {
        let Some(variables) = &self.0 else {
            return Ok(Vec::new());
        };
        if let Some(config) = variables.get(INLINE) {
            let logins = stored(INLINE, config.as_bytes(), repository)?;
            if !logins.is_empty() {
                return Ok(logins);
            }
        }
        let Some((path, config)) = read_first(files(variables)).await? else {
            return Ok(Vec::new());
        };
        let helpers: Helpers = serde_json::from_slice(&config).unwrap_or_default();
        let key = match canonical(&repository.registry).as_str() {
            DOCKER_HUB => DOCKER_HUB_KEY,
            _ => &repository.registry,
        };
        let helper = helpers.cred_helpers.get(key);
        let helper = helper.unwrap_or(&helpers.creds_store);
        if !helper.is_empty()
            && let Some(login) = ask_helper(variables, helper, key).await?
        {
            return Ok(vec![login]);
        }
        stored(&path.to_string_lossy(), &config, repository)
    }
}

/// The files that may hold the configuration: Docker's, and then Podman's.
fn files(variables: &Variables) -> Vec<PathBuf> {
    let under = |name, path| Some(Path::new(variables.get(name)?).join(path));
    let files = [
        under("DOCKER_CONFIG", "config.json").or_else(|| under("HOME", ".docker/config.json")),
        variables.get("REGISTRY_AUTH_FILE").map(PathBuf::from),
        under("XDG_RUNTIME_DIR", "containers/auth.json"),
        under("XDG_CONFIG_HOME", "containers/auth.json")
            .or_else(|| under("HOME", ".config/containers/auth.json")),
    ];
    files.into_iter().flatten().collect()
}

async fn read_first(paths: Vec<PathBuf>) -> Result<Option<(PathBuf, Vec<u8>)>, DockerError> {
    for path in paths {
        match tokio::fs::read(&path).await {
            Ok(config) => return Ok(Some((path, config))),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {}
            Err(cause) => return Err(DockerError::Unreadable { path, cause }),
        }
    }
    Ok(None)
}

fn stored(
    place: &str,
    config: &[u8],
    repository: &Repository,
) -> Result<Vec<Credential>, DockerError> {
    let mut logins = Logins::default();
    if !config.trim_ascii().is_empty() {
        logins.add(config).map_err(|cause| DockerError::Invalid {
            place: place.to_owned(),
            cause,
        })?;
    }
    Ok(logins.matching_as_docker(repository))
}

async fn ask_helper(
    variables: &Variables,
    helper: &str,
    key: &str,
) -> Result<Option<Credential>, DockerError> {
    let program = format!("docker-credential-{helper}");
    let output = match variables.run(&program, &["get"], key).await {
        Ok(output) => output,
        Err(cause) => return Err(DockerError::HelperNotRun { program, cause }),
    };
    if output.stdout.trim_ascii() == NOT_FOUND {
        return Ok(None);
    }
    let status = output.status;
    let answer = serde_json::from_slice(&output.stdout).ok();
    let HelperAnswer { username, secret } = answer
        .filter(|_| status.success())
        .ok_or(DockerError::HelperFailed { program, status })?;
    Ok(match username.as_str() {
        _ if secret.is_empty() => None,
        TOKEN_USER => Some(Credential::IdentityToken(secret)),
        user => Some(Credential::password(user, &secret)),
    })
}
