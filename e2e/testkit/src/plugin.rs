//! A gRPC server on loopback that plays a secret store's plugin.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use crossplane_api::protocol::secret_store::{Applied, Deleted, Found, Request, Secret};
use crossplane_pki::Authority;
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;
use tonic::body::Body;

use crate::grpc::{mutual_tls, serve, unary};

const SERVICE: &str = "/ess.proto.v1alpha1.ExternalSecretStorePluginService/";
const CONFIG: &str = "settings";

/// A plugin that checks no owners, as the real ones do not. It ends when this is dropped.
pub struct Plugin {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    _server: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    entries: BTreeMap<String, Secret>,
    writes: usize,
    refusal: Option<Status>,
    hangs: bool,
}

impl Plugin {
    /// Starts one that takes only clients of its own authority.
    pub async fn start(authority: &Authority) -> Result<Self> {
        let tls = mutual_tls(authority, "127.0.0.1")?;
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, state) = (listener.local_addr()?, Arc::<Mutex<State>>::default());
        let shared = Arc::clone(&state);
        let server = async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).ok();
                let (tls, state) = (tls.clone(), Arc::clone(&shared));
                connections.spawn(async move {
                    let answer = |request| handle(Arc::clone(&state), request);
                    serve(tls.accept(stream).await.ok()?, answer).await
                });
            }
        };
        Ok(Self {
            address,
            state,
            _server: AbortOnDropHandle::new(tokio::spawn(server)),
        })
    }

    /// The part of a StoreConfig's spec that leads here.
    pub fn store_config(&self) -> Value {
        let config = json!({"apiVersion": "example.org/v1", "kind": "Settings", "name": CONFIG});
        json!({"type": "Plugin", "plugin": {"endpoint": self.address, "configRef": config}})
    }

    /// The entry at a scoped name.
    pub fn entry(&self, path: &str) -> Option<Secret> {
        self.state.lock().entries.get(path).cloned()
    }

    /// Stores an entry, as a provider would.
    pub fn put(&self, secret: Secret) {
        let path = secret.scoped_name.clone();
        self.state.lock().entries.insert(path, secret);
    }

    /// How many calls have stored or deleted an entry.
    pub fn writes(&self) -> usize {
        self.state.lock().writes
    }

    /// Gives this answer to all calls but reads.
    pub fn refuse_writes(&self, refusal: Option<Status>) {
        self.state.lock().refusal = refusal;
    }

    /// A call that arrives while it hangs is never answered.
    pub fn hang(&self, hangs: bool) {
        self.state.lock().hangs = hangs;
    }
}

impl State {
    fn write(&mut self, request: Request) -> Result<Secret, Status> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        self.writes += 1;
        secret_of(request)
    }
}

fn secret_of(request: Request) -> Result<Secret, Status> {
    let is_known = request.config.is_some_and(|it| it.name == CONFIG);
    (request.secret.filter(|_| is_known)).ok_or(Status::unknown("no config, or no secret"))
}

async fn handle(
    state: Arc<Mutex<State>>,
    request: http::Request<Incoming>,
) -> http::Response<Body> {
    let hangs = state.lock().hangs;
    if hangs {
        return std::future::pending().await;
    }
    let method = request.uri().path().to_owned();
    match method.strip_prefix(SERVICE) {
        Some("GetSecret") => {
            unary(request, async move |it: Request| {
                let path = secret_of(it)?.scoped_name;
                let secret = state.lock().entries.get(&path).cloned();
                Ok(Found {
                    secret: Some(secret.unwrap_or_default()),
                })
            })
            .await
        }
        Some("ApplySecret") => {
            unary(request, async move |it: Request| {
                let mut state = state.lock();
                let mut secret = state.write(it)?;
                // As a plugin may, it keeps the keys that it is not sent.
                let before = state.entries.remove(&secret.scoped_name);
                for (key, value) in before.unwrap_or_default().data {
                    secret.data.entry(key).or_insert(value);
                }
                state.entries.insert(secret.scoped_name.clone(), secret);
                Ok(Applied { changed: true })
            })
            .await
        }
        Some("DeleteKeys") => {
            unary(request, async move |it: Request| {
                let mut state = state.lock();
                let secret = state.write(it)?;
                if let Some(mut entry) = state.entries.remove(&secret.scoped_name) {
                    entry.data.retain(|key, _| !secret.data.contains_key(key));
                    if !secret.data.is_empty() && !entry.data.is_empty() {
                        state.entries.insert(secret.scoped_name, entry);
                    }
                }
                Ok(Deleted {})
            })
            .await
        }
        _ => Status::unimplemented("unknown method").into_http(),
    }
}
