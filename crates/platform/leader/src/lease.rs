//! Reads and writes the Lease, with kube-leader-election made safe.
//!
//! On its own that crate is not a lock: it reads, judges expiry by the wall clock, and then patches
//! unconditionally. So it is given a guard in place of a client. The guard answers its read from the
//! Lease that our decision was based on, which saves a round trip, and makes its write conditional on
//! that Lease's version.

use std::time::Duration;

use http::{Method, Request, Response, StatusCode};
use k8s_openapi::api::coordination::v1::Lease;
use kube::client::Body;
use kube::{Api, Client};
use kube_leader_election::{Error as LockError, LeaseLock, LeaseLockParams, LeaseLockResult};
use serde_json::{Value, json};
use tower::BoxError;

use crate::observed_lease::holder;

/// kube-leader-election would use the identity, which can be longer than a field manager may be.
const FIELD_MANAGER: &str = "leader-election";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("cannot read the Lease")]
    Read(#[source] kube::Error),
    #[error("cannot write the Lease")]
    Write(#[source] LockError),
    #[error("the Lease changed after it was read")]
    Outdated,
    #[error("a request for the Lease got no answer in {0:.1?}")]
    Unanswered(Duration),
}

/// One Lease, over a connection of its own.
pub(crate) struct LeaseClient {
    config: kube::Config,
    client: Client,
    namespace: String,
    name: String,
}

impl LeaseClient {
    pub fn new(mut config: kube::Config, namespace: &str, name: &str) -> Result<Self, kube::Error> {
        // A retry inside the client would hide how slow the API server is, and outlast our timeout.
        config.default_retry = false;
        let client = Client::try_from(config.clone())?;
        Ok(Self {
            config,
            client,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }

    /// Leaves every open connection behind, since one that swallowed a request may swallow the next.
    pub fn reconnect(&mut self) {
        match Client::try_from(self.config.clone()) {
            Ok(client) => self.client = client,
            Err(error) => {
                tracing::warn!(%error, "Cannot make a new client for the Lease; keeping the old one");
            }
        }
    }

    pub fn api(&self) -> Api<Lease> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub async fn read(&self) -> Result<Option<Lease>, Error> {
        self.api().get_opt(&self.name).await.map_err(Error::Read)
    }

    /// Creates, takes or renews the Lease for `identity`, provided that it is still `basis`.
    pub async fn claim(
        &self,
        basis: Option<&Lease>,
        identity: &str,
        duration: Duration,
    ) -> Result<Lease, Error> {
        match self
            .lock(basis, identity, duration)
            .try_acquire_or_renew()
            .await?
        {
            LeaseLockResult::Acquired(lease) if holder(&lease) == Some(identity) => Ok(lease),
            LeaseLockResult::Acquired(_) | LeaseLockResult::NotAcquired(_) => Err(Error::Outdated),
        }
    }

    /// Frees the Lease from its holder, provided that it is still `basis`.
    pub async fn release(&self, basis: &Lease) -> Result<(), Error> {
        let holder = holder(basis).unwrap_or_default();
        Ok(self
            .lock(Some(basis), holder, Duration::ZERO)
            .step_down()
            .await?)
    }

    fn lock(&self, basis: Option<&Lease>, identity: &str, duration: Duration) -> LeaseLock {
        let (client, basis) = (self.client.clone(), basis.cloned());
        let guard = tower::service_fn(move |request| guard(client.clone(), basis.clone(), request));
        let params = LeaseLockParams {
            lease_name: self.name.clone(),
            holder_id: identity.to_owned(),
            lease_ttl: duration,
        };
        LeaseLock::new(Client::new(guard, &self.namespace), &self.namespace, params)
    }
}

impl From<LockError> for Error {
    fn from(error: LockError) -> Self {
        use LockError::{AcquireLease, CreateLease, ReleaseLease, RenewLease};
        match &error {
            // A 404 for a creation is about the namespace.
            CreateLease(kube::Error::Api(status)) if status.code == 409 => Self::Outdated,
            AcquireLease(kube::Error::Api(status))
            | RenewLease(kube::Error::Api(status))
            | ReleaseLease(kube::Error::Api(status))
                if matches!(status.code, 404 | 409) =>
            {
                Self::Outdated
            }
            _ => Self::Write(error),
        }
    }
}

async fn guard(
    client: Client,
    basis: Option<Lease>,
    request: Request<Body>,
) -> Result<Response<Body>, BoxError> {
    let (mut parts, mut body) = request.into_parts();
    if parts.method == Method::GET {
        let (status, answer) = match &basis {
            Some(lease) => (StatusCode::OK, as_expired(lease)),
            None => (
                StatusCode::NOT_FOUND,
                json!({"status": "Failure", "reason": "NotFound", "code": 404}),
            ),
        };
        return Ok(Response::builder()
            .status(status)
            .body(serde_json::to_vec(&answer)?.into())?);
    }
    // With no basis the write is a creation, which fails if another came first.
    if let Some(lease) = basis {
        let version = lease
            .metadata
            .resource_version
            .ok_or("the Lease has no resourceVersion")?;
        let mut patch: serde_json::Map<String, Value> =
            serde_json::from_slice(&body.collect_bytes().await?)?;
        patch.insert("metadata".into(), json!({"resourceVersion": version}));
        body = serde_json::to_vec(&patch)?.into();
    }
    parts.uri = format!("{}?fieldManager={FIELD_MANAGER}", parts.uri.path()).try_into()?;
    Ok(client.send(Request::from_parts(parts, body)).await?)
}

/// The Lease as kube-leader-election must see it in order to write: expired by any clock, and with no
/// field missing.
fn as_expired(lease: &Lease) -> Value {
    let transitions = lease
        .spec
        .as_ref()
        .and_then(|spec| spec.lease_transitions)
        .unwrap_or(0);
    json!({
        "metadata": {"name": lease.metadata.name},
        "spec": {
            "holderIdentity": holder(lease).unwrap_or_default(),
            "renewTime": "0001-01-01T00:00:00.000000Z",
            "leaseDurationSeconds": 1,
            // kube-leader-election adds one.
            "leaseTransitions": transitions.min(i32::MAX - 1),
        },
    })
}
