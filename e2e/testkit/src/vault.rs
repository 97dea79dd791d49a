//! A real Vault on loopback, with TLS and no disk.

use std::fs;
use std::fs::File;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_pki::{Authority, Profile};
use http::{Method, Request};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{ApiServer, eventually};

/// Runs the server until a pipe ends that only this process holds.
const SCRIPT: &str = r#""$1" server -config=config.json & read -r _; kill -9 $!; wait"#;

/// What the documentation asks for, and a corner that is closed.
const POLICY: &str = r#"
path "v1/*" { capabilities = ["create", "read", "update", "delete"] }
path "v2/data/*" { capabilities = ["create", "read", "update"] }
path "v2/metadata/*" { capabilities = ["create", "read", "update", "delete"] }
path "v2/data/forbidden/*" { capabilities = ["deny"] }
"#;

/// A Vault with KV engines at `v1` and `v2`. It ends when this is dropped.
pub struct Vault {
    url: String,
    authority: Authority,
    client: kube::Client,
    root_token: String,
    unseal_key: Value,
    process: Child,
    dir: TempDir,
}

impl Vault {
    /// Starts a server, and unseals it.
    pub async fn start() -> Result<Self> {
        // Another process may take the port before Vault does.
        for _ in 0..3 {
            let mut vault = Self::spawn()?;
            let log = || fs::read_to_string(vault.dir.path().join("log")).unwrap_or_default();
            let is_up = eventually("Vault to listen", || async {
                if log().contains("address already in use") {
                    return Ok(false);
                }
                vault.read("sys/init").await.with_context(log).map(|_| true)
            });
            if is_up.await? {
                vault.initialise().await?;
                return Ok(vault);
            }
        }
        bail!("Vault found no free port")
    }

    fn spawn() -> Result<Self> {
        let program = crossplane_local::programs::find("vault").ok();
        let program = program.context("vault is not on PATH; `make test` gets it")?;
        let (dir, authority) = (tempfile::tempdir()?, Authority::generate("vault")?);
        let leaf = authority.issue(&Profile::server(["127.0.0.1"]))?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let listener =
            json!({"address": address, "tls_cert_file": "tls.crt", "tls_key_file": "tls.key"});
        let config = json!({
            "disable_mlock": true,
            "disable_clustering": true,
            "storage": {"inmem": {}},
            "listener": {"tcp": listener},
        });
        fs::write(dir.path().join("config.json"), config.to_string())?;
        fs::write(dir.path().join("tls.crt"), leaf.cert_pem)?;
        fs::write(dir.path().join("tls.key"), leaf.key_pem)?;

        let url = format!("https://{address}");
        let mut access = kube::Config::new(url.parse()?);
        let root = CertificateDer::from_pem_slice(authority.cert_pem().as_bytes())?;
        access.root_cert = Some(vec![root.to_vec()]);
        access.default_retry = false;
        let log = File::create(dir.path().join("log"))?;
        Ok(Self {
            url,
            authority,
            client: access.try_into()?,
            root_token: String::new(),
            unseal_key: Value::Null,
            process: Command::new("/bin/sh")
                .args(["-c", SCRIPT, "vault"])
                .arg(program)
                .current_dir(dir.path())
                .env_clear()
                .env("HOME", dir.path())
                .stdin(Stdio::piped())
                .stdout(log.try_clone()?)
                .stderr(log)
                .process_group(0)
                .spawn()?,
            dir,
        })
    }

    async fn initialise(&mut self) -> Result<()> {
        let shares = json!({"secret_shares": 1, "secret_threshold": 1});
        let keys = self.write("sys/init", &shares).await?;
        self.unseal_key = keys["keys"][0].clone();
        self.root_token = text(&keys["root_token"])?;
        self.unseal().await?;
        for version in ["1", "2"] {
            let engine = json!({"type": "kv", "options": {"version": version}});
            self.write(&format!("sys/mounts/v{version}"), &engine)
                .await?;
        }
        let policy = json!({"policy": POLICY});
        self.write("sys/policies/acl/crossplane", &policy).await?;
        eventually("the engine to be ready", || self.read("v2/config")).await?;
        Ok(())
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The PEM certificate of the authority behind its own.
    pub fn authority(&self) -> &str {
        self.authority.cert_pem()
    }

    /// The token that may do anything.
    pub fn root_token(&self) -> &str {
        &self.root_token
    }

    /// Creates a token with these settings, for both engines.
    pub async fn token(&self, mut settings: Value) -> Result<String> {
        settings["policies"] = json!(["crossplane"]);
        text(&self.write("auth/token/create", &settings).await?["auth"]["client_token"])
    }

    /// Lets a new service account of `server` log in under the role `crossplane`, and returns its token.
    pub async fn admit(&self, server: &ApiServer) -> Result<String> {
        let (client, namespace) = (server.client()?, server.namespace().await?);
        let post = async |path: &str, body: Value| {
            let request = Request::post(path).header("content-type", "application/json");
            let request = request.body(body.to_string().into_bytes())?;
            anyhow::Ok(client.request::<Value>(request).await?)
        };
        let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
        post(&accounts, json!({"metadata": {"name": "core"}})).await?;
        // Vault has each token reviewed on that token's own authority.
        let binding = json!({
            "metadata": {"name": namespace},
            "roleRef": {"kind": "ClusterRole", "name": "system:auth-delegator"},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": "core"}],
        });
        post(
            "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
            binding,
        )
        .await?;
        let issued = post(&format!("{accounts}/core/token"), json!({"spec": {}})).await?;
        let token = text(&issued["status"]["token"])?;

        let root = server.config().root_cert.iter().flatten().next();
        let root = BASE64_STANDARD.encode(root.context("the API server has no authority")?);
        let cluster = json!({
            "kubernetes_host": server.config().cluster_url.to_string().trim_end_matches('/'),
            "kubernetes_ca_cert": format!("-----BEGIN CERTIFICATE-----\n{root}\n-----END CERTIFICATE-----\n"),
            "disable_local_ca_jwt": true,
        });
        let role = json!({
            "bound_service_account_names": ["core"],
            "bound_service_account_namespaces": [namespace],
            "token_policies": ["crossplane"],
        });
        self.write("sys/auth/kubernetes", &json!({"type": "kubernetes"}))
            .await?;
        self.write("auth/kubernetes/config", &cluster).await?;
        self.write("auth/kubernetes/role/crossplane", &role).await?;

        let login = json!({"role": "crossplane", "jwt": token});
        let attempt = || self.write("auth/kubernetes/login", &login);
        let granted = eventually("the binding to count", attempt).await?;
        let trial = json!({"token": granted["auth"]["client_token"]});
        self.write("auth/token/revoke", &trial).await?;
        Ok(token)
    }

    pub async fn seal(&self) -> Result<()> {
        self.write("sys/seal", &json!({})).await.map(drop)
    }

    pub async fn unseal(&self) -> Result<()> {
        let key = json!({"key": self.unseal_key});
        self.write("sys/unseal", &key).await.map(drop)
    }

    /// The `data` at a path, or null.
    pub async fn read(&self, path: &str) -> Result<Value> {
        Ok(self.call(Method::GET, path, &Value::Null).await?["data"].clone())
    }

    /// Writes to a path, and returns the answer.
    pub async fn write(&self, path: &str, body: &Value) -> Result<Value> {
        self.call(Method::POST, path, body).await
    }

    /// Sends a request as root. Only a read may find nothing.
    pub async fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let body = Some(body).filter(|it| !it.is_null()).map(Value::to_string);
        let request = Request::builder()
            .method(&method)
            .uri(format!("/v1/{path}"))
            .header("x-vault-token", &self.root_token)
            .body(body.unwrap_or_default().into_bytes().into())?;
        let (head, body) = self.client.send(request).await?.into_parts();
        let body: Value = serde_json::from_slice(&body.collect_bytes().await?).unwrap_or_default();
        ensure!(
            head.status.is_success() || (head.status == 404 && method == Method::GET),
            "{method} {path}: {}: {body}",
            head.status
        );
        Ok(body)
    }
}

fn text(value: &Value) -> Result<String> {
    value.as_str().map(str::to_owned).context("it is no string")
}

impl Drop for Vault {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.process.wait();
    }
}
