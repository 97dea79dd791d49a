//! The credentials in pull Secrets, and which of them are for a repository.

use std::cmp::Reverse;
use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde_json::{Map, Value};

use crate::registry::repository::split_port;
use crate::registry::{Error, Repository};

pub(crate) const DOCKER_HUB: &str = "index.docker.io";

/// A way to prove who is pulling. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Credential {
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token, which the token service exchanges.
    IdentityToken(String),
    /// A bearer token for the registry itself.
    RegistryToken(String),
}

impl Credential {
    /// Reads the base64 form of `user:password`.
    pub(crate) fn decode(encoded: &str) -> Option<Self> {
        let mut encoded = encoded.to_owned();
        encoded.retain(|letter| letter != '=' && !letter.is_ascii_whitespace());
        let pair = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(encoded).ok()?).ok()?;
        let (user, password) = pair.split_once(':')?;
        Some(Self::password(user, password))
    }

    pub(crate) fn password(user: &str, password: &str) -> Self {
        Self::Password {
            user: user.to_owned(),
            password: password.to_owned(),
        }
    }
}

/// The logins of any number of pull Secrets.
#[derive(Clone, Default)]
pub struct Logins(Vec<(Scope, Credential)>);

impl Logins {
    /// Adds the contents of a pull Secret's `.dockerconfigjson` or `.dockercfg`.
    ///
    /// Hosts, wildcards and path prefixes match as they do for the kubelet. Every matching login is
    /// tried: the most specific first, and equally specific ones in the order they were added.
    pub fn add(&mut self, docker_config: &[u8]) -> Result<(), Error> {
        // The parser's own message could quote a password.
        let config: Map<String, Value> = serde_json::from_slice(docker_config)
            .map_err(|_| Error::DockerConfig("it is not a JSON object".into()))?;
        let entries = match config.get("auths") {
            Some(Value::Object(entries)) => entries,
            Some(Value::Null) => return Ok(()),
            Some(_) => return Err(Error::DockerConfig("\"auths\" is not an object".into())),
            None => &config,
        };
        let mut found = Vec::new();
        for (key, entry) in entries {
            let scope = Scope::parse(key);
            found.extend(credentials(entry, &scope)?.map(|it| (scope.clone(), it)));
        }
        self.0.append(&mut found);
        Ok(())
    }

    pub(crate) fn matching(&self, repository: &Repository) -> Vec<Credential> {
        self.select(|scope| scope.covers(repository))
    }

    /// Docker ignores the path in a key if no other entry is for the repository.
    pub(crate) fn matching_as_docker(&self, repository: &Repository) -> Vec<Credential> {
        let matches = self.matching(repository);
        if matches.is_empty() {
            return self.select(|scope| scope.covers_registry(&repository.registry));
        }
        matches
    }

    fn select(&self, applies: impl Fn(&Scope) -> bool) -> Vec<Credential> {
        let mut matches: Vec<_> = self.0.iter().collect();
        matches.retain(|(scope, _)| applies(scope));
        matches
            .sort_by_key(|(scope, _)| (scope.host.matches('*').count(), Reverse(scope.path.len())));
        let mut credentials = Vec::new();
        for (_, credential) in matches {
            if !credentials.contains(credential) {
                credentials.push(credential.clone());
            }
        }
        credentials
    }
}

impl fmt::Debug for Logins {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Logins({})", self.0.len())
    }
}

/// A token comes first, but not every registry takes one, so a password beside it is tried too.
fn credentials(
    entry: &Value,
    scope: &Scope,
) -> Result<impl Iterator<Item = Credential> + use<>, Error> {
    let field = |name| entry.get(name)?.as_str().filter(|text| !text.is_empty());
    let token = |name, kind: fn(String) -> Credential| field(name).map(|it| kind(it.to_owned()));
    let token = token("registrytoken", Credential::RegistryToken)
        .or_else(|| token("identitytoken", Credential::IdentityToken));
    let password = match field("auth").map(Credential::decode) {
        Some(None) if token.is_none() => {
            let host = &scope.host;
            return Err(Error::DockerConfig(format!(
                "\"auth\" of {host:?} is not user:password in base64"
            )));
        }
        Some(decoded) => decoded,
        None => field("password")
            .map(|it| Credential::password(field("username").unwrap_or_default(), it)),
    };
    // Docker leaves the password empty when it stores a token.
    let is_stated = |it: &Credential| !matches!(it, Credential::Password { password, .. } if password.is_empty());
    let password = password.filter(|it| token.is_none() || is_stated(it));
    Ok(token.into_iter().chain(password))
}

/// What a key of a Docker configuration applies to.
#[derive(Clone)]
struct Scope {
    host: String,
    port: Option<String>,
    path: String,
}

impl Scope {
    fn parse(key: &str) -> Self {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest);
        let (authority, path) = key.split_once('/').unwrap_or((key, ""));
        let authority = authority.rsplit('@').next().unwrap_or_default();
        // `docker login` has written the API's version into keys.
        let path = path
            .strip_prefix("v1/")
            .or(path.strip_prefix("v2/"))
            .unwrap_or(path);
        let (host, port) = split_port(authority);
        Self {
            host: canonical(host),
            port: port.map(str::to_owned),
            path: path.to_owned(),
        }
    }

    fn covers(&self, repository: &Repository) -> bool {
        self.covers_registry(&repository.registry) && repository.path.starts_with(&self.path)
    }

    fn covers_registry(&self, registry: &str) -> bool {
        let (host, port) = split_port(registry);
        let host = canonical(host);
        self.port.as_deref() == port
            && self.host.split('.').count() == host.split('.').count()
            && (self.host.split('.').zip(host.split('.'))).all(|(glob, label)| fits(glob, label))
    }
}

pub(crate) fn canonical(host: &str) -> String {
    match host.to_ascii_lowercase().as_str() {
        "docker.io" | "registry-1.docker.io" => DOCKER_HUB.to_owned(),
        host => host.to_owned(),
    }
}

/// Whether `label` is `glob` with any text in place of each `*`.
fn fits(glob: &str, label: &str) -> bool {
    let Some((head, tail)) = glob.split_once('*') else {
        return glob == label;
    };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = label
        .strip_prefix(head)
        .and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|text| {
            middle
                .split('*')
                .try_fold(text, |text, part| Some(text.split_once(part)?.1))
        })
        .is_some()
}
