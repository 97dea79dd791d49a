//! The TLS of clients: which servers are trusted, and what is shown to them.

mod verifier;

use std::io;
use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ConfigBuilder, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use self::verifier::Verifier;
pub(crate) use self::verifier::is_authority;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the CA bundle holds no valid PEM certificate")]
pub struct InvalidBundle;

/// Certificates that a user has asked to trust besides the system's.
pub struct CaBundle(Vec<CertificateDer<'static>>);

impl CaBundle {
    /// `pem` may be empty.
    pub fn parse(pem: &[u8]) -> Result<Self, InvalidBundle> {
        if !pem.is_empty() && roots(certificates(pem)).is_empty() {
            return Err(InvalidBundle);
        }
        Ok(Self(certificates(pem)))
    }

    /// Trusts the bundle and the system's roots, which take time and memory to load.
    pub async fn with_system_roots(&self) -> ClientConfig {
        let system = tokio::task::spawn_blocking(|| rustls_native_certs::load_native_certs().certs);
        let all = [system.await.unwrap_or_default(), self.0.clone()].concat();
        verifying_with(Verifier {
            pinned: self.0.clone(),
            ..Verifier::new(roots(all))
        })
        .with_no_client_auth()
    }
}

/// Trusts the authorities in `pem` and no others.
pub fn trusting_only(pem: &[u8]) -> ClientConfig {
    verifying_with(Verifier::new(roots(certificates(pem)))).with_no_client_auth()
}

/// A client's side of mutual TLS, as PEM.
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
    /// The only authorities whose servers are trusted.
    pub authorities: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum InvalidIdentity {
    /// The parser's own error can quote the key.
    #[error("the client certificate has no whole PEM private key")]
    Key,
    #[error(transparent)]
    Certificate(#[from] rustls::Error),
}

impl Identity {
    pub(crate) fn client_config(&self) -> Result<ClientConfig, InvalidIdentity> {
        let key = PrivateKeyDer::from_pem_slice(&self.key).map_err(|_| InvalidIdentity::Key)?;
        let builder = verifying_with(Verifier {
            allows_short_wildcards: true,
            ..Verifier::new(roots(certificates(&self.authorities)))
        });
        Ok(builder.with_client_auth_cert(certificates(&self.certificate), key)?)
    }
}

/// Shakes hands with the server on `stream`, whose certificate must bear `server_name`.
pub async fn handshake<S: AsyncRead + AsyncWrite + Unpin>(
    stream: S,
    server_name: &str,
    config: ClientConfig,
) -> io::Result<TlsStream<S>> {
    let name = ServerName::try_from(server_name.to_owned()).map_err(io::Error::other)?;
    TlsConnector::from(Arc::new(config))
        .connect(name, stream)
        .await
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn roots(certificates: Vec<CertificateDer<'static>>) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    roots
}

#[expect(clippy::expect_used, reason = "the outcome depends on no input")]
fn verifying_with(verifier: Verifier) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    ClientConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()
        .expect("aws-lc-rs has cipher suites for the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
}
