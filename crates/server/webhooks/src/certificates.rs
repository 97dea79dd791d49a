//! The serving certificate, which can be replaced while the server runs.
//!
//! A pair is adopted only if it parses and its halves belong together. Anything else, such as an
//! empty Secret or a pair caught between two writes, leaves the last good one in service.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, io};

use parking_lot::RwLock;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tracing::{info, warn};

use crate::Metrics;

/// Polling follows the kubelet's symlink swaps and a folder that does not exist yet alike.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// Why a certificate and key were not adopted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// One of the two files is missing or unreadable.
    #[error("cannot read {}", .0.display())]
    Read(PathBuf, #[source] io::Error),
    /// The certificate is empty or cut short.
    #[error("cannot parse tls.crt")]
    Certificate(#[source] pem::Error),
    /// The key is empty or cut short. The parser's error is left out, as it can quote the key.
    #[error("tls.key holds no whole PEM private key")]
    Key,
    /// The key is of an unknown type, or belongs to another certificate.
    #[error("tls.crt and tls.key are not a usable pair")]
    Pair(#[source] rustls::Error),
}

/// The certificate that new connections are served with. Clones share it.
#[derive(Clone)]
pub struct Certificates {
    current: Arc<RwLock<Option<Installed>>>,
    metrics: Metrics,
}

struct Installed {
    certificate_pem: Vec<u8>,
    key_pem: Vec<u8>,
    parsed: Arc<CertifiedKey>,
}

impl Certificates {
    /// Starts without a certificate: until one is installed, the server is not ready.
    pub fn new(metrics: &Metrics) -> Self {
        Self {
            current: Arc::default(),
            metrics: metrics.clone(),
        }
    }

    /// Serves this PEM pair from the next handshake on. Open connections are not disturbed.
    pub fn install(&self, certificate: &[u8], key: &[u8]) -> Result<(), Error> {
        let same = |old: &Installed| old.certificate_pem == certificate && old.key_pem == key;
        if self.current.read().as_ref().is_some_and(same) {
            return Ok(());
        }
        self.metrics.certificate_reads.inc();
        let parsed = parse(certificate, key).inspect_err(|_| {
            self.metrics.certificate_errors.inc();
        })?;
        let end = crossplane_pki::Bundle::parse(certificate).expires();
        let seconds = end.and_then(|end| end.duration_since(UNIX_EPOCH).ok());
        let seconds = seconds.map_or(0, |since| since.as_secs().cast_signed());
        self.metrics.certificate_expiry.set(seconds);
        *self.current.write() = Some(Installed {
            certificate_pem: certificate.to_vec(),
            key_pem: key.to_vec(),
            parsed: Arc::new(parsed),
        });
        info!("loaded the webhook certificate");
        Ok(())
    }

    /// Keeps serving whatever pair `tls.crt` and `tls.key` in `folder` hold. Never returns.
    pub async fn follow(self, folder: PathBuf) {
        let mut reported = None;
        loop {
            let failure = self.load(&folder).await.err();
            let summary = failure.as_ref().map(ToString::to_string);
            if let Some(error) = failure.filter(|_| summary != reported) {
                warn!(
                    folder = %folder.display(),
                    %error,
                    cause = error.source(),
                    serving_previous = self.is_loaded(),
                    "waiting for a usable webhook certificate",
                );
            }
            reported = summary;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub(crate) fn is_loaded(&self) -> bool {
        self.current.read().is_some()
    }

    async fn load(&self, folder: &Path) -> Result<(), Error> {
        let certificate = self.read(folder.join("tls.crt")).await?;
        let key = self.read(folder.join("tls.key")).await?;
        self.install(&certificate, &key)
    }

    async fn read(&self, file: PathBuf) -> Result<Vec<u8>, Error> {
        tokio::fs::read(&file).await.map_err(|cause| {
            self.metrics.certificate_reads.inc();
            self.metrics.certificate_errors.inc();
            Error::Read(file, cause)
        })
    }
}

fn parse(certificate: &[u8], key: &[u8]) -> Result<CertifiedKey, Error> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate)
        .collect::<Result<_, _>>()
        .map_err(Error::Certificate)?;
    if chain.is_empty() {
        return Err(Error::Certificate(pem::Error::NoItemsFound));
    }
    let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| Error::Key)?;
    CertifiedKey::from_der(chain, key, &aws_lc_rs::default_provider()).map_err(Error::Pair)
}

impl ResolvesServerCert for Certificates {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.current
            .read()
            .as_ref()
            .map(|installed| Arc::clone(&installed.parsed))
    }
}

// Written out so that the key cannot reach a log.
impl fmt::Debug for Certificates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Certificates")
            .field("loaded", &self.is_loaded())
            .finish_non_exhaustive()
    }
}
