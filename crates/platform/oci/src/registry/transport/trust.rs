//! Which certificates are believed.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

use crate::registry::Error;

/// TLS for a client that believes the system's roots and the certificates in `pem`, which may be empty.
pub async fn client_tls(pem: &[u8]) -> Result<Arc<ClientConfig>, Error> {
    Trust::new(pem)?.with_system_roots().await
}

/// The certificates of the CA bundle.
pub(super) struct Trust(Vec<CertificateDer<'static>>);

impl Trust {
    pub(super) fn new(pem: &[u8]) -> Result<Self, Error> {
        let bundle: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
        let (usable, _) = RootCertStore::empty().add_parsable_certificates(bundle.clone());
        if usable == 0 && !pem.is_empty() {
            return Err(Error::Bundle("holds no valid PEM certificate"));
        }
        Ok(Self(bundle))
    }

    pub(super) async fn with_system_roots(&self) -> Result<Arc<ClientConfig>, Error> {
        let system = tokio::task::spawn_blocking(|| rustls_native_certs::load_native_certs().certs);
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(system.await.unwrap_or_default());
        roots.add_parsable_certificates(self.0.clone());

        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
            .with_safe_default_protocol_versions()
            .map_err(|_| Error::Bundle("cannot be used with any version of TLS"))?;
        let builder =
            match WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build() {
                Ok(chains) => builder
                    .dangerous()
                    .with_custom_certificate_verifier(Arc::new(Verifier {
                        chains,
                        bundle: self.0.clone(),
                    })),
                // Without any root, plain-HTTP registries still work.
                Err(_) => builder.with_root_certificates(RootCertStore::empty()),
            };
        Ok(Arc::new(builder.with_no_client_auth()))
    }
}

/// Whether the fault is that the server's own certificate is marked as an authority's.
pub(super) fn is_authority(fault: &CertificateError) -> bool {
    let CertificateError::Other(other) = fault else {
        return false;
    };
    matches!(
        other.0.downcast_ref(),
        Some(webpki::Error::CaUsedAsEndEntity)
    )
}

/// The usual verification, which also accepts a server whose own certificate is in the bundle.
///
/// `openssl req -x509` marks a self-signed certificate as an authority's. Go accepts that from a
/// server, so private registries have them.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    bundle: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .chains
            .verify_server_cert(own, intermediates, name, ocsp, now)
        {
            // The dates are checked before this fault can arise, and the name after it.
            Err(rustls::Error::InvalidCertificate(fault))
                if is_authority(&fault) && self.bundle.iter().any(|known| known == own) =>
            {
                verify_server_name(&ParsedCertificate::try_from(own)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
