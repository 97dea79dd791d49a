//! What a leaf certificate is for, and whether an existing one still serves.

use std::fmt;
use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use rcgen::{ExtendedKeyUsagePurpose, KeyPair};
use time::OffsetDateTime;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;
use x509_parser::pem::parse_x509_pem;

/// A leaf with less than this left is due for replacement.
pub const RENEW_BEFORE: Duration = Duration::from_hours(30 * 24);

/// What a leaf must be good for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub(crate) usage: Usage,
    pub(crate) names: Vec<String>,
    pub(crate) group: Option<String>,
    pub(crate) is_rsa: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    Server,
    Client,
}

impl From<Usage> for ExtendedKeyUsagePurpose {
    fn from(usage: Usage) -> Self {
        match usage {
            Usage::Server => Self::ServerAuth,
            Usage::Client => Self::ClientAuth,
        }
    }
}

impl Profile {
    /// A server known by these DNS names or IP addresses.
    pub fn server(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Usage::Server, names)
    }

    /// A client known by these names. Kubernetes takes the first for the user's name.
    pub fn client(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(Usage::Client, names)
    }

    /// Sets the subject's organization, which Kubernetes takes for the user's group.
    #[must_use]
    pub fn in_group(mut self, group: impl Into<String>) -> Self {
        self.group = Some(group.into());
        self
    }

    /// Gives a new leaf an RSA key in PKCS#1 form, for programs that were built to expect one.
    #[must_use]
    pub fn with_rsa_key(mut self) -> Self {
        self.is_rsa = true;
        self
    }

    fn new(usage: Usage, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            usage,
            names: names.into_iter().map(Into::into).collect(),
            group: None,
            is_rsa: false,
        }
    }
}

/// The names by which pods and the API server know a Service.
pub fn service_names(name: &str, namespace: &str) -> Vec<String> {
    vec![
        name.to_owned(),
        format!("{name}.{namespace}"),
        format!("{name}.{namespace}.svc"),
    ]
}

/// A certificate and its private key.
#[derive(Clone, PartialEq, Eq)]
pub struct Leaf {
    /// The certificate, and then those of any intermediate authorities.
    pub cert_pem: String,
    pub key_pem: String,
}

/// Why a leaf has to be replaced.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("the certificate is not a PEM-encoded X.509 certificate")]
    UnreadableCertificate,
    #[error("the key is not a PEM-encoded private key")]
    UnreadableKey,
    #[error("the key does not belong to the certificate")]
    KeyMismatch,
    #[error("the certificate was signed by another authority")]
    OtherIssuer,
    /// The leaf is a client's where a server's is wanted, or the reverse.
    #[error("the certificate is not meant for this side of a connection")]
    WrongUsage,
    #[error("the certificate does not cover the name {0:?}")]
    MissingName(String),
    #[error("the certificate does not name the group {0:?}")]
    MissingGroup(String),
    #[error("the certificate is not valid yet")]
    NotYetValid,
    /// The leaf has expired, or will within [`RENEW_BEFORE`].
    #[error("the certificate is valid only until {}", .0.date())]
    Ending(OffsetDateTime),
}

impl Leaf {
    pub(crate) fn check(
        &self,
        authority: &X509Certificate<'_>,
        profile: &Profile,
        now: SystemTime,
    ) -> Result<(), Flaw> {
        let (_, pem) =
            parse_x509_pem(self.cert_pem.as_bytes()).map_err(|_| Flaw::UnreadableCertificate)?;
        let certificate = pem.parse_x509().map_err(|_| Flaw::UnreadableCertificate)?;
        let key = KeyPair::from_pem(&self.key_pem).map_err(|_| Flaw::UnreadableKey)?;
        if !holds_key(&certificate, &key) {
            return Err(Flaw::KeyMismatch);
        }
        // All of upstream's authorities have one subject, so the name alone proves nothing.
        let signature = certificate.verify_signature(Some(authority.public_key()));
        if signature.is_err() || certificate.issuer() != authority.subject() {
            return Err(Flaw::OtherIssuer);
        }
        check_profile(&certificate, profile)?;

        let validity = certificate.validity();
        let end = validity.not_after.to_datetime();
        if validity.not_before.to_datetime() > now {
            Err(Flaw::NotYetValid)
        } else if end <= now + RENEW_BEFORE {
            Err(Flaw::Ending(end))
        } else {
            Ok(())
        }
    }
}

impl fmt::Debug for Leaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Leaf")
            .field("cert_pem", &self.cert_pem)
            .finish_non_exhaustive()
    }
}

pub(crate) fn holds_key(certificate: &X509Certificate<'_>, key: &KeyPair) -> bool {
    certificate.public_key().subject_public_key.data == key.public_key_raw()
}

fn check_profile(certificate: &X509Certificate<'_>, profile: &Profile) -> Result<(), Flaw> {
    let usages = certificate
        .extended_key_usage()
        .map_err(|_| Flaw::UnreadableCertificate)?;
    // Without the extension, a certificate is good for anything.
    let usable = usages.is_none_or(|usages| match profile.usage {
        Usage::Server => usages.value.server_auth,
        Usage::Client => usages.value.client_auth,
    });
    if !usable {
        return Err(Flaw::WrongUsage);
    }

    let listed = certificate
        .subject_alternative_name()
        .map_err(|_| Flaw::UnreadableCertificate)?
        .map_or(&[][..], |names| &names.value.general_names);
    let is_missing = |name: &&String| !listed.iter().any(|entry| is_name(entry, name));
    if let Some(name) = profile.names.iter().find(is_missing) {
        return Err(Flaw::MissingName(name.clone()));
    }

    let mut groups = certificate.subject().iter_organization();
    match &profile.group {
        Some(group) if !groups.any(|listed| listed.as_slice() == group.as_bytes()) => {
            Err(Flaw::MissingGroup(group.clone()))
        }
        _ => Ok(()),
    }
}

fn is_name(entry: &GeneralName<'_>, name: &str) -> bool {
    match (entry, name.parse()) {
        (GeneralName::IPAddress(listed), Ok(IpAddr::V4(address))) => *listed == address.octets(),
        (GeneralName::IPAddress(listed), Ok(IpAddr::V6(address))) => *listed == address.octets(),
        (GeneralName::DNSName(listed), Err(_)) => listed.eq_ignore_ascii_case(name),
        _ => false,
    }
}
