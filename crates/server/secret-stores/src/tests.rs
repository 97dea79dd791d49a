//! The stores outside this cluster, against real servers and a plugin of the tests' own.

mod vault;

use std::sync::Arc;

use anyhow::{Context, Result};
use crossplane_composition::secret::Publication;
use crossplane_composition::store::{Destination, Entry, Ownership, Place};
use crossplane_leader::Term;
use crossplane_net::tls::Identity;
use crossplane_pki::{Authority, Profile};
use crossplane_runtime::{Key, Metrics};
use crossplane_testkit::function::Status;
use crossplane_testkit::{ApiServer, Plugin};
use serde_json::{Value, json};

use super::*;

const OWNER: &str = "secret.crossplane.io/owner-uid";

struct Bench {
    stores: Stores,
    term: Term,
    authority: Authority,
}

impl Bench {
    fn new() -> Result<Self> {
        let authority = Authority::generate("core")?;
        let leaf = authority.issue(&Profile::client(["core"]))?;
        let trusted = authority.cert_pem().to_owned();
        let term = Term::unelected();
        let stores = Stores::new(Settings {
            term: term.clone(),
            identify: Arc::new(move || {
                Box::pin(std::future::ready(Ok(Identity {
                    certificate: leaf.cert_pem.clone().into(),
                    key: leaf.key_pem.clone().into(),
                    authorities: trusted.clone().into(),
                })))
            }),
            metrics: Metrics::register(&mut prometheus_client::registry::Registry::default()),
            calls_at_once: 4,
        });
        Ok(Self {
            stores,
            term,
            authority,
        })
    }

    /// Opens a store whose [`secret`] has these keys.
    async fn open(&self, mut spec: Value, keys: &[(&str, &str)]) -> Result<Store<'static>> {
        spec["defaultScope"] = "system".into();
        let spec = serde_json::from_value(spec)?;
        let data = || keys.iter().map(|&(key, value)| (key.into(), value.into()));
        let secrets = secrets_of(&spec).into_iter();
        let secrets = secrets.map(|at: Key| (at, data().collect())).collect();
        let store = self.stores.open("store", &spec, &secrets).await?;
        Ok(Store::Outside(store.context("it is this cluster")?))
    }
}

fn secret(key: &str) -> Value {
    json!({"source": "Secret", "secretRef": {"namespace": "system", "name": "access", "key": key}})
}

fn place(scope: &str, name: &str) -> Place {
    let [store, scope, name] = ["store", scope, name].map(str::to_owned);
    Place { store, scope, name }
}

/// What the owner `me` would make of `live`.
fn revised(store: &Store<'_>, live: Option<&Found>, key: &str, value: &[u8]) -> Option<Entry> {
    let asked = json!({"name": "", "metadata": {"labels": {"team": "a"}}});
    let target = Destination::of(&json!({"spec": {"publishConnectionDetailsTo": asked}}))?;
    let data = Publication::exactly([(key.to_owned(), value.to_vec())].into());
    let live = live.map(|it| &it.entry);
    Entry::revised(live, "me", &target, &data, store.has_secrets())
}

/// Says whether that took a write.
async fn publish(store: &Store<'_>, at: &Place, password: &str) -> Result<bool> {
    let live = store.read(at).await?;
    let Some(entry) = revised(store, live.as_ref(), "password", password.as_bytes()) else {
        return Ok(false);
    };
    store.write(at, live, entry).await?;
    Ok(true)
}

/// These tests have no reconcile whose subject they could confirm.
async fn delete(store: &Store<'_>, at: &Place, live: Found) -> Result<(), Error> {
    let Store::Outside(store) = store else {
        panic!("the store is this cluster");
    };
    store.delete(at, live).await
}

async fn life_cycle(store: &Store<'_>, at: &Place) -> Result<()> {
    let dropped = revised(store, None, "dropped", b"soon").context("no change")?;
    store.write(at, None, dropped).await?;
    for (password, is_news) in [("one", true), ("one", false), ("twö\n", true)] {
        assert_eq!(publish(store, at, password).await?, is_news);
    }
    let live = store.read(at).await?.context("it is absent")?;
    assert_eq!(live.entry.data["password"], "twö\n".as_bytes());
    assert_eq!((live.entry.data.len(), live.entry.labels.len()), (1, 2));
    assert_eq!(live.entry.ownership("me"), Ownership::Own);
    delete(store, at, live).await?;
    assert!(store.read(at).await?.is_none());
    Ok(())
}

/// A write that rests on an old read, or on an absence that has ended, changes nothing.
async fn late_writes_fail(store: &Store<'_>, at: &Place) -> Result<()> {
    publish(store, at, "one").await?;
    let stale = store.read(at).await?;
    publish(store, at, "two").await?;
    for live in [stale, None] {
        let entry = revised(store, live.as_ref(), "password", b"late").context("no change")?;
        assert_eq!(store.write(at, live, entry).await, Err(Error::Outdated));
    }
    assert!(!publish(store, at, "two").await?);
    Ok(())
}

fn refusal<T>(outcome: Result<T>) -> String {
    outcome.err().map(|it| it.to_string()).unwrap_or_default()
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn another_cluster_holds_secrets() -> Result<()> {
    let (bench, server) = (Bench::new()?, ApiServer::shared().await?);
    let kubeconfig = std::fs::read_to_string(server.kubeconfig())?;
    let as_saved = format!("\u{feff}# Ours\n{kubeconfig}").replace('\n', "\r\n");
    let spec = json!({"kubernetes": {"auth": secret("config")}});
    let store = bench.open(spec, &[("config", &as_saved)]).await?;
    let at = place(&server.namespace().await?, "db");
    life_cycle(&store, &at).await?;
    late_writes_fail(&store, &at).await?;

    let stale = store.read(&at).await?.context("it is absent")?;
    publish(&store, &at, "three").await?;
    assert_eq!(delete(&store, &at, stale).await, Err(Error::Outdated));
    Ok(())
}

#[tokio::test]
async fn a_faulty_store_config_says_what_is_wrong_and_quotes_no_secret() -> Result<()> {
    let bench = Bench::new()?;
    let user = |user: Value| json!({"users": [{"name": "u", "user": user}]}).to_string();
    let cluster = |auth: Value| json!({"kubernetes": {"auth": auth}});
    let vault = |server: &str| {
        let auth = json!({"method": "Token", "token": secret("key")});
        json!({"type": "Vault", "vault": {"server": server, "mountPath": "kv", "auth": auth}})
    };
    let folder = tempfile::tempdir()?;
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "true"});
    for (spec, value, words) in [
        (
            cluster(secret("key")),
            user(json!({"exec": exec})),
            "never run",
        ),
        (
            cluster(secret("key")),
            user(json!({"auth-provider": {"name": "gcp"}})),
            "never run",
        ),
        (
            cluster(secret("key")),
            user(json!({"tokenFile": folder.path().join("token")})),
            "cannot name files",
        ),
        (cluster(secret("key")), "users: hunter2".into(), "not YAML"),
        (
            cluster(secret("other")),
            String::new(),
            "has no key \"other\"",
        ),
        (
            cluster(json!({"source": "Secret"})),
            String::new(),
            "needs secretRef",
        ),
        (
            cluster(json!({"source": "None"})),
            String::new(),
            "cannot use the kubeconfig",
        ),
        (
            cluster(json!({"source": "Environment", "env": {"name": "NO_SUCH_KUBECONFIG"}})),
            String::new(),
            "is not set",
        ),
        (
            cluster(json!({"source": "Filesystem", "fs": {"path": folder.path()}})),
            String::new(),
            "not a file",
        ),
        (json!({"type": "Vault"}), String::new(), "needs spec.vault"),
        (vault("localhost"), String::new(), "must be a URL"),
        (
            vault("http://localhost"),
            "hunter2\nmore".into(),
            "line break",
        ),
        (
            json!({"type": "Plugin", "plugin": {}}),
            String::new(),
            "needs spec.plugin.endpoint",
        ),
        (
            json!({"type": "Plugin", "plugin": {"endpoint": "plugin"}}),
            String::new(),
            "HOST:PORT",
        ),
    ] {
        let said = refusal(bench.open(spec, &[("key", &value)]).await);
        assert!(
            said.contains(words) && !said.contains("hunter2"),
            "{words}: {said}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_plugin_is_called_with_mutual_tls_and_only_during_the_term() -> Result<()> {
    let (bench, at) = (Bench::new()?, place("team", "db"));
    let stranger = Plugin::start(&Authority::generate("other")?).await?;
    let store = bench.open(stranger.store_config(), &[]).await?;
    assert!(refusal(publish(&store, &at, "one").await).contains("certificate"));

    let plugin = Plugin::start(&bench.authority).await?;
    let store = bench.open(plugin.store_config(), &[]).await?;
    life_cycle(&store, &at).await?;
    // Three applies, the removal of a key, and the deletion.
    assert_eq!(plugin.writes(), 5);

    plugin.refuse_writes(Some(Status::invalid_argument("hunter2 is too weak")));
    assert_eq!(
        refusal(publish(&store, &at, "hunter2").await),
        "the plugin answered InvalidArgument: *** is too weak"
    );
    plugin.refuse_writes(None);
    publish(&store, &at, "one").await?;
    assert_eq!(
        plugin.entry("team/db").context("absent")?.metadata[OWNER],
        "me"
    );

    bench.term.end();
    let live = store.read(&at).await?.context("it is absent")?;
    assert_eq!(delete(&store, &at, live).await, Err(Error::Deposed));
    assert!(refusal(publish(&store, &at, "two").await).contains("no longer leads"));
    assert_eq!(plugin.writes(), 6);
    Ok(())
}
