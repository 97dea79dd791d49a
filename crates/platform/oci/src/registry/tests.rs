//! The client against servers on loopback.

mod access;
mod clouds;
mod distribution;
mod docker;
mod listing;
mod logins;
mod names;
mod network;
mod packages;
mod plain_http;
mod retries;
mod server;
mod streaming;

use std::fmt::Debug;
use std::io::Read;

use crossplane_net::Proxy;
use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::registry::transport::{TIMEOUT, Transport};
use crate::registry::{Error, Logins, Registries, Repository, Session, Settings};

const PATH: &str = "acme/clay";
const LIMIT: u64 = 1 << 24;
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

/// Ignores the proxy of the machine that runs the tests.
fn trusting(bundle: &str) -> Registries {
    over(Transport::new("test", bundle.as_bytes(), Proxy::default(), TIMEOUT).unwrap())
}

fn over(transport: Transport) -> Registries {
    Registries::over(transport, Settings::default())
}

fn with_settings(settings: Settings) -> Registries {
    let transport = Transport::new("test", b"", Proxy::default(), TIMEOUT).unwrap();
    Registries::over(transport, settings)
}

fn repository(registry: &str, path: &str) -> Repository {
    Repository {
        registry: registry.into(),
        path: path.into(),
    }
}

fn anonymous(registry: &str) -> Session {
    trusting("").open(repository(registry, PATH), Logins::default())
}

/// One pull Secret for each entry.
fn logins(registry: &str, entries: &[Value]) -> Logins {
    let mut logins = Logins::default();
    for entry in entries {
        logins
            .add(json!({"auths": {registry: entry}}).to_string().as_bytes())
            .unwrap();
    }
    logins
}

fn with_passwords(registry: &str, passwords: &[&str]) -> Session {
    let entries: Vec<_> = passwords
        .iter()
        .map(|password| json!({"username": "potter", "password": password}))
        .collect();
    trusting("").open(repository(registry, PATH), logins(registry, &entries))
}

fn message<T: Debug>(outcome: Result<T, Error>) -> String {
    outcome.unwrap_err().to_string()
}

fn gunzip(compressed: &[u8]) -> String {
    let mut text = String::new();
    GzDecoder::new(compressed)
        .read_to_string(&mut text)
        .unwrap();
    text
}

#[test]
fn futures_can_move_between_threads() {
    fn is_send(_: impl Send) {}
    let (session, digest) = (anonymous("127.0.0.1:1"), crate::registry::Digest::of(b""));
    let blob = serde_json::from_value(json!({"digest": digest.to_string(), "size": 0})).unwrap();
    is_send(session.resolve("v1"));
    is_send(session.tags());
    is_send(session.manifest("v1"));
    is_send(session.referrers(&digest));
    is_send(session.blob(&blob, 0));
    is_send(session.package(&digest, 0));
}
