use anyhow::ensure;
use crossplane_testkit::{Vault, eventually};
use http::Method;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

impl Bench {
    /// Opens the engine `v1` or `v2` of a Vault, with `settings` laid over the usual ones.
    async fn vault(&self, vault: &Vault, settings: Value, token: &str) -> Result<Store<'static>> {
        let mut spec = json!({"type": "Vault", "vault": {
            "server": vault.url(),
            "mountPath": "v2",
            "caBundle": secret("ca"),
            "auth": {"method": "Token", "token": secret("token")},
        }});
        for (field, value) in settings.as_object().into_iter().flatten() {
            spec["vault"][field] = value.clone();
        }
        let keys = [("ca", vault.authority()), ("token", token)];
        self.open(spec, &keys).await
    }
}

#[tokio::test]
#[ignore = "needs Vault"]
async fn both_engines_hold_entries_as_the_vault_plugin_left_them() -> Result<()> {
    let (bench, vault) = (Bench::new()?, Vault::start().await?);
    let token = format!("\u{feff}{}\r\n", vault.token(json!({})).await?);
    let (odd, old) = (place("team", "a b/c?d#e%2Ff"), place("team", "old"));

    let settings = json!({"mountPath": "/v1/", "version": "v1"});
    let store = bench.vault(&vault, settings, &token).await?;
    life_cycle(&store, &odd).await?;
    let mut fields = json!({"password": "one", "port": 1, "metadata:team": "a", format!("metadata:{OWNER}"): "me"});
    vault.write("v1/team/old", &fields).await?;
    assert!(!publish(&store, &old, "one").await?);
    publish(&store, &old, "two").await?;
    fields["password"] = "two".into();
    assert_eq!(vault.read("v1/team/old").await?, fields);
    for (key, value, words) in [("metadata:a", &b"b"[..], "label"), ("a", &[0xff], "UTF-8")] {
        let entry = revised(&store, None, key, value).context("no change")?;
        let said = refusal(store.write(&odd, None, entry).await.map_err(Into::into));
        assert!(said.contains(words), "{said}");
    }

    let store = bench.vault(&vault, json!({}), &token).await?;
    life_cycle(&store, &odd).await?;
    late_writes_fail(&store, &odd).await?;
    let labels = json!({"custom_metadata": {OWNER: "me", "team": "a"}});
    vault.write("v2/metadata/team/old", &labels).await?;
    for version in [1, 2] {
        let live = store.read(&old).await?.context("it is absent")?;
        assert_eq!(live.entry.ownership("me"), Ownership::Own);
        assert!(publish(&store, &old, "one").await? && !publish(&store, &old, "one").await?);
        let stored = vault.read("v2/data/team/old").await?;
        assert_eq!(stored["data"], json!({"password": "one"}));
        assert_eq!(stored["metadata"]["version"], version);
        (vault.call(Method::DELETE, "v2/data/team/old", &Value::Null)).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs Vault"]
async fn no_failure_of_vault_passes_for_an_absence() -> Result<()> {
    let (bench, vault) = (Bench::new()?, Vault::start().await?);
    let (token, at) = (vault.token(json!({})).await?, place("team", "db"));
    for (settings, token, words) in [
        (
            json!({"mountPath": "none"}),
            vault.root_token(),
            "no handler",
        ),
        (json!({"version": "v1"}), vault.root_token(), "versioned"),
        (json!({"caBundle": null}), &token, "is not trusted"),
        (json!({}), "wrong", "permission denied"),
    ] {
        let store = bench.vault(&vault, settings, token).await?;
        let said = refusal(store.read(&at).await.map_err(Into::into));
        assert!(said.contains(words), "{words}: {said}");
    }

    let store = (bench.vault(&vault, json!({"mountPath": "v1"}), &token)).await?;
    assert!(refusal(publish(&store, &at, "one").await).contains("has no versions"));
    assert!(vault.read("v1/data/team/db").await?.is_null());

    let store = bench.vault(&vault, json!({}), &token).await?;
    vault.seal().await?;
    assert!(refusal(publish(&store, &at, "one").await).ends_with("Vault is sealed"));
    drop(vault);
    assert!(refusal(publish(&store, &at, "one").await).contains("is unreachable"));
    Ok(())
}

#[tokio::test]
#[ignore = "needs Vault and an API server"]
async fn tokens_are_renewed_and_a_service_account_logs_in_again() -> Result<()> {
    let (bench, vault) = (Bench::new()?, Vault::start().await?);
    let token = vault.token(json!({"period": "20s"})).await?;
    let _store = bench.vault(&vault, json!({}), &token).await?;
    let lookup = json!({"token": token});
    eventually("a renewal", || async {
        let known = vault.write("auth/token/lookup", &lookup).await?;
        ensure!(known["data"]["last_renewal"].is_string());
        Ok(())
    })
    .await?;

    let account = tempfile::NamedTempFile::new()?;
    std::fs::write(&account, vault.admit(ApiServer::shared().await?).await?)?;
    let source = json!({"source": "Filesystem", "fs": {"path": account.path()}});
    let login = |role| json!({"auth": {"method": "Kubernetes", "kubernetes": {"role": role, "serviceAccountTokenSource": source}}});
    let at = place("team", "db");
    let store = bench.vault(&vault, login("other"), "").await?;
    assert!(refusal(publish(&store, &at, "one").await).starts_with("cannot log in"));

    let store = bench.vault(&vault, login("crossplane"), "").await?;
    let logins = async || {
        let leases = "sys/leases/lookup/auth/kubernetes/login?list=true";
        anyhow::Ok(vault.read(leases).await?["keys"].as_array().map(Vec::len))
    };
    life_cycle(&store, &at).await?;
    let denied = refusal(publish(&store, &place("forbidden", "db"), "one").await);
    assert!(denied.contains("permission denied"), "{denied}");
    assert_eq!(logins().await?, Some(1));
    let revoke = "sys/leases/revoke-prefix/auth/kubernetes/login";
    vault.write(revoke, &json!({"sync": true})).await?;
    life_cycle(&store, &at).await
}

/// Only Vault's paid editions have namespaces, so a standby of our own looks at the header.
#[tokio::test]
#[ignore = "needs Vault"]
async fn a_request_names_its_namespace_and_follows_a_standby() -> Result<()> {
    let (bench, vault) = (Bench::new()?, Vault::start().await?);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let server = format!("http://{}", listener.local_addr()?);
    let settings =
        json!({"server": server, "namespace": "org/team", "mountPath": "v1", "version": "v1"});
    let store = bench.vault(&vault, settings, vault.root_token()).await?;
    vault.write("v1/team/db", &json!({"a": "b"})).await?;

    let standby = async {
        loop {
            let mut lines = BufReader::new(listener.accept().await?.0).lines();
            let mut head = Vec::new();
            while let Some(line) = lines.next_line().await?.filter(|it| !it.is_empty()) {
                head.push(line);
            }
            if head
                .first()
                .is_some_and(|it| it.starts_with("GET /v1/v1/team/db "))
            {
                let answer = format!(
                    "HTTP/1.1 307 Elsewhere\r\nlocation: {}/v1/v1/team/db\r\ncontent-length: 0\r\n\r\n",
                    vault.url()
                );
                lines.get_mut().write_all(answer.as_bytes()).await?;
                return anyhow::Ok(head);
            }
        }
    };
    let at = place("team", "db");
    let (head, found) = tokio::join!(standby, store.read(&at));
    assert!(head?.iter().any(|it| it == "x-vault-namespace: org/team"));
    assert_eq!(found?.context("it is absent")?.entry.data["a"], b"b");
    Ok(())
}

/// Only Vault's paid editions have performance standbys, so this one is our own.
#[tokio::test]
async fn a_standby_that_lags_is_asked_again_and_never_passes_for_an_absence() -> Result<()> {
    const LAGGING: (u16, &str) = (412, r#"{"errors": ["required index state not present"]}"#);
    let bench = Bench::new()?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let spec = json!({"type": "Vault", "vault": {
        "server": format!("http://{}", listener.local_addr()?),
        "mountPath": "v1",
        "version": "v1",
        "auth": {"method": "Token", "token": secret("token")},
    }});
    let store = bench.open(spec, &[("token", "new")]).await?;

    let mut answers = [LAGGING, LAGGING, (200, r#"{"data": {"a": "b"}}"#)].into_iter();
    let standby = async {
        loop {
            let mut lines = BufReader::new(listener.accept().await?.0).lines();
            let request = lines.next_line().await?.unwrap_or_default();
            while lines.next_line().await?.is_some_and(|it| !it.is_empty()) {}
            let is_read = request.starts_with("GET /v1/v1/team/db ");
            let scripted = is_read.then(|| answers.next()).flatten();
            let (status, body) = scripted.unwrap_or(LAGGING);
            let answer = format!(
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            );
            lines.get_mut().write_all(answer.as_bytes()).await?;
        }
    };
    let reads = async {
        let at = place("team", "db");
        let found = store.read(&at).await?.context("it is absent")?;
        assert_eq!(found.entry.data["a"], b"b");
        let said = refusal(store.read(&at).await.map_err(Into::into));
        assert!(
            said.ends_with("412 Precondition Failed: required index state not present"),
            "{said}"
        );
        Ok(())
    };
    tokio::select! {
        outcome = standby => outcome,
        outcome = reads => outcome,
    }
}
