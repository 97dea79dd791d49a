//! rustls' verification of a server, with two optional cases that Go accepts and rustls does not.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::extensions::GeneralName;

#[derive(Debug)]
pub(super) struct Verifier {
    pub(super) roots: RootCertStore,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
    /// A server may show one of these as its own although it is marked as an authority's.
    /// `openssl req -x509` marks self-signed certificates so, and private registries have them.
    pub(super) pinned: Vec<CertificateDer<'static>>,
    /// Whether `*.NAMESPACE` covers `SERVICE.NAMESPACE`. rustls wants two labels after a star.
    pub(super) allows_short_wildcards: bool,
}

impl Verifier {
    /// Accepts only what rustls does.
    pub(super) fn new(roots: RootCertStore) -> Self {
        Self {
            roots,
            algorithms: default_provider().signature_verification_algorithms,
            pinned: Vec::new(),
            allows_short_wildcards: false,
        }
    }
}

/// Whether the fault is that the server's own certificate is marked as an authority's.
pub(crate) fn is_authority(fault: &CertificateError) -> bool {
    let CertificateError::Other(other) = fault else {
        return false;
    };
    matches!(
        other.0.downcast_ref(),
        Some(webpki::Error::CaUsedAsEndEntity)
    )
}

fn has_wildcard_for(certificate: &[u8], name: &ServerName<'_>) -> Option<bool> {
    let ServerName::DnsName(name) = name else {
        return None;
    };
    let wildcard = format!("*.{}", name.as_ref().split_once('.')?.1);
    let (_, certificate) = x509_parser::parse_x509_certificate(certificate).ok()?;
    let listed = certificate.subject_alternative_name().ok()??;
    Some(listed.value.general_names.iter().any(
        |entry| matches!(entry, GeneralName::DNSName(it) if it.eq_ignore_ascii_case(&wildcard)),
    ))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (parsed, all) = (ParsedCertificate::try_from(own)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            all,
        ) {
            // The dates are checked before this fault can arise.
            Err(Error::InvalidCertificate(fault))
                if is_authority(&fault) && self.pinned.iter().any(|pinned| pinned == own) => {}
            outcome => outcome?,
        }
        if !(self.allows_short_wildcards && has_wildcard_for(own, name) == Some(true)) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use crossplane_pki::{Authority, Profile};
    use rustls::pki_types::pem::PemObject;

    use super::*;

    #[test]
    fn a_star_stands_for_one_label_under_a_trusted_authority() {
        let der = |pem: &str| CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let [trusted, other] = ["a", "b"].map(|name| Authority::generate(name).unwrap());
        let mut roots = RootCertStore::empty();
        roots.add(der(trusted.cert_pem())).unwrap();
        let strict = Verifier::new(roots.clone());
        let verifier = Verifier {
            allows_short_wildcards: true,
            ..Verifier::new(roots)
        };
        for (authority, name, is_trusted) in [
            (&trusted, "plugin.system", true),
            (&trusted, "plugin.other", false),
            (&trusted, "a.plugin.system", false),
            (&trusted, "system", false),
            (&other, "plugin.system", false),
        ] {
            let leaf = der(&authority
                .issue(&Profile::server(["*.system"]))
                .unwrap()
                .cert_pem);
            let asked = ServerName::try_from(name).unwrap();
            let verdict = verifier.verify_server_cert(&leaf, &[], &asked, &[], UnixTime::now());
            assert_eq!(verdict.is_ok(), is_trusted, "{name}");
            let verdict = strict.verify_server_cert(&leaf, &[], &asked, &[], UnixTime::now());
            assert!(verdict.is_err(), "{name}");
        }
    }
}
