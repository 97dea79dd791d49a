//! Creating, loading and issuing from a certificate authority.

use std::fmt;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, RsaKeySize,
};
use time::OffsetDateTime;
use x509_parser::der_parser::parse_der;
use x509_parser::pem::{Pem, parse_x509_pem};

use crate::leaf::{Flaw, Leaf, Profile};
use crate::{Bundle, Rejection, acceptance, leaf};

/// Ten years, as upstream's certificates have: after a rollback nothing renews ours.
const LIFETIME: Duration = Duration::from_hours(10 * 365 * 24);

/// How far a peer's clock may be behind ours.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// Why an authority could not be created, loaded or used.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the authority's certificate is not a PEM-encoded X.509 certificate")]
    UnreadableCertificate,
    /// The key cannot be parsed. The parser's message is left out, as it may quote the key.
    #[error("the authority's key is not a PEM-encoded private key")]
    UnreadableKey,
    #[error("the certificate is not that of an authority")]
    NotAnAuthority,
    #[error("the authority's key does not belong to its certificate")]
    KeyMismatch,
    #[error("cannot generate a key")]
    GenerateKey(#[source] rcgen::Error),
    #[error("cannot put the requested names in a certificate")]
    Names(#[source] rcgen::Error),
    #[error("cannot sign a certificate")]
    Sign(#[source] rcgen::Error),
    /// A leaf would name another issuer, since rcgen keeps one value of each attribute.
    #[error(
        "the authority's subject, {0}, repeats an attribute, which is not supported; use an \
         intermediate authority whose subject has each only once"
    )]
    Subject(String),
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// A certificate authority, with its private key.
pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: Pem,
    expires: OffsetDateTime,
    cert_pem: String,
    key_pem: String,
}

impl Authority {
    /// Creates an authority that upstream can also issue from: it reads nothing but an RSA key in
    /// PKCS#1 form.
    pub fn generate(name: &str) -> Result<Self, Error> {
        let (key, key_pem) = rsa_key()?;
        let mut params = params(name, vec![name.to_owned()])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let certificate = params.self_signed(&key).map_err(Error::Sign)?;
        Self::from_pem(&certificate.pem(), &key_pem)
    }

    /// Loads an authority whose key is in PKCS#1, PKCS#8 or SEC1 form.
    pub fn from_pem(cert_pem: &str, key_pem: &str) -> Result<Self, Error> {
        let key = KeyPair::from_pem(key_pem).map_err(|_| Error::UnreadableKey)?;
        let (_, certificate) =
            parse_x509_pem(cert_pem.as_bytes()).map_err(|_| Error::UnreadableCertificate)?;
        let parsed = certificate
            .parse_x509()
            .map_err(|_| Error::UnreadableCertificate)?;
        if !parsed.is_ca() {
            return Err(Error::NotAnAuthority);
        }
        if !leaf::holds_key(&parsed, &key) {
            return Err(Error::KeyMismatch);
        }
        Ok(Self {
            issuer: Issuer::from_ca_cert_der(&certificate.contents.as_slice().into(), key)
                .map_err(|_| Error::UnreadableCertificate)?,
            expires: parsed.validity().not_after.to_datetime(),
            certificate,
            cert_pem: cert_pem.to_owned(),
            key_pem: key_pem.to_owned(),
        })
    }

    /// The certificate, byte for byte as it was loaded.
    pub fn cert_pem(&self) -> &str {
        &self.cert_pem
    }

    /// The private key, byte for byte as it was loaded.
    pub fn key_pem(&self) -> &str {
        &self.key_pem
    }

    /// When the authority expires, and trust in its leaves with it.
    pub fn expires(&self) -> SystemTime {
        self.expires.into()
    }

    /// Issues a certificate for a new key: ECDSA P-256, unless the profile asks for RSA.
    pub fn issue(&self, profile: &Profile) -> Result<Leaf, Error> {
        let (key, key_pem) = if profile.is_rsa {
            rsa_key()?
        } else {
            let key = KeyPair::generate().map_err(Error::GenerateKey)?;
            let pem = key.serialize_pem();
            (key, pem)
        };
        // OpenSSL takes a leaf with its issuer's subject for self-signed, so each has its own.
        let subject = profile.names.first().map_or("", String::as_str);
        let mut params = params(subject, profile.names.clone())?;
        if let Some(group) = &profile.group {
            params
                .distinguished_name
                .push(DnType::OrganizationName, group);
        }
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![profile.usage.into()];
        params.use_authority_key_identifier_extension = true;
        let certificate = params.signed_by(&key, &self.issuer).map_err(Error::Sign)?;
        self.check_named_in(certificate.der())?;
        let chain = Bundle::parse(&self.cert_pem).intermediates();
        Ok(Leaf {
            cert_pem: certificate.pem() + &chain.to_pem(),
            key_pem,
        })
    }

    /// Issues a certificate, unless a peer would refuse it.
    pub fn issue_verified(&self, profile: &Profile) -> Result<Leaf, Error> {
        let leaf = self.issue(profile)?;
        self.verify(&leaf, profile, SystemTime::now())?;
        Ok(leaf)
    }

    /// Checks that a peer who trusts this authority, or its root, would accept `leaf` at `now`.
    pub fn verify(&self, leaf: &Leaf, profile: &Profile, now: SystemTime) -> Result<(), Rejection> {
        let signer = self.certificate.parse_x509();
        let signer = signer.map_err(|error| Rejection::Other(error.to_string()))?;
        let [served, authorities] = [&leaf.cert_pem, &self.cert_pem].map(Bundle::parse);
        acceptance::verify(&served, &signer, &authorities, profile, now)
    }

    fn check_named_in(&self, leaf: &[u8]) -> Result<(), Error> {
        let own = self.certificate.parse_x509();
        let own = own.map_err(|_| Error::UnreadableCertificate)?;
        match x509_parser::parse_x509_certificate(leaf) {
            Ok((_, leaf)) if leaf.issuer() == own.subject() => Ok(()),
            _ => Err(Error::Subject(own.subject().to_string())),
        }
    }

    /// Checks that `leaf` can stay: it matches its key, is signed by this authority, fits `profile`
    /// and has more than [`RENEW_BEFORE`](crate::RENEW_BEFORE) left at `now`.
    pub fn check(&self, leaf: &Leaf, profile: &Profile, now: SystemTime) -> Result<(), Flaw> {
        let authority = self.certificate.parse_x509();
        leaf.check(&authority.map_err(|_| Flaw::OtherIssuer)?, profile, now)
    }
}

impl fmt::Debug for Authority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Authority")
            .field("expires", &self.expires)
            .finish_non_exhaustive()
    }
}

fn params(common_name: &str, names: Vec<String>) -> Result<CertificateParams, Error> {
    let now = OffsetDateTime::now_utc();
    let mut params = CertificateParams::new(names).map_err(Error::Names)?;
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params.not_before = now - CLOCK_SKEW;
    params.not_after = now + LIFETIME;
    Ok(params)
}

fn rsa_key() -> Result<(KeyPair, String), Error> {
    let key = KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048)
        .map_err(Error::GenerateKey)?;
    let pem = pkcs1_pem(&key).ok_or(Error::UnreadableKey)?;
    Ok((key, pem))
}

/// Unwraps an RSA key from PKCS#8, the only form that rcgen writes: a sequence of a version, an
/// algorithm and the PKCS#1 key.
fn pkcs1_pem(key: &KeyPair) -> Option<String> {
    let (_, pkcs8) = parse_der(key.serialized_der()).ok()?;
    let pkcs1 = pkcs8.as_sequence().ok()?.get(2)?.as_slice().ok()?;
    Some(crate::bundle::encode("RSA PRIVATE KEY", pkcs1))
}
