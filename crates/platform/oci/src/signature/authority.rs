//! Whom a user trusts.

/// A trusted signer, and what it must have signed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Authority {
    /// A name for use in messages.
    pub name: String,
    /// Who must have signed.
    pub signer: Signer,
    /// Types of statement, as URIs or by cosign's short names. If there are any, all of them must
    /// be attested, in place of a signature.
    pub predicate_types: Vec<String>,
}

/// A way to recognise a signer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Signer {
    /// The holder of a key.
    Key {
        /// The public key.
        pem: Vec<u8>,
        /// The hash that was signed, such as `sha256`.
        hash_algorithm: String,
    },
    /// The holder of a short-lived certificate.
    Keyless {
        /// The certificate must match one of these.
        identities: Vec<Identity>,
        /// Accepts a certificate without proof that it is in a certificate transparency log.
        ignore_sct: bool,
    },
}

/// Whom a certificate names, and who vouched for them.
///
/// A pattern takes the place of the exact value, and empty text is the same as none. If the issuer
/// or the subject is left open, any will do, but one of the two must be given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The OIDC issuer.
    pub issuer: Option<String>,
    /// A Go regular expression for the issuer. It is not anchored.
    pub issuer_pattern: Option<String>,
    /// The email address or URI in the certificate.
    pub subject: Option<String>,
    /// A Go regular expression for the subject. It is not anchored.
    pub subject_pattern: Option<String>,
}
