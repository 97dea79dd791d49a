//! A stand-in for Fulcio and its certificate transparency log.

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DistinguishedName,
    DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData, SanType,
    SigningKey, SubjectPublicKeyInfo,
};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::log::describe_log;
use super::{encode, p256_key, sha256};

const ISSUER_EXTENSION: &[u64] = &[1, 3, 6, 1, 4, 1, 57264, 1, 1];
const SCT_EXTENSION: &[u64] = &[1, 3, 6, 1, 4, 1, 11129, 2, 4, 2];

pub struct CertificateAuthority {
    root: CertifiedIssuer<'static, KeyPair>,
    intermediate: CertifiedIssuer<'static, KeyPair>,
    log_key: KeyPair,
}

/// What a certificate is to say.
pub struct Request<'a> {
    pub key_pem: &'a str,
    pub issuer: &'a str,
    pub subject: &'a str,
    pub issued: OffsetDateTime,
    pub with_sct: bool,
}

impl CertificateAuthority {
    pub fn new() -> Self {
        let root = CertifiedIssuer::self_signed(authority("root"), p256_key()).unwrap();
        Self {
            intermediate: CertifiedIssuer::signed_by(authority("issuing"), p256_key(), &root)
                .unwrap(),
            root,
            log_key: p256_key(),
        }
    }

    /// The entries of a trusted root's `certificateAuthorities` and `ctlogs`.
    pub fn describe(&self, url: &str) -> (Value, Value) {
        let chain = [&self.intermediate, &self.root].map(|c| json!({"rawBytes": encode(c.der())}));
        let authority = json!({
            "subject": {"organization": "test", "commonName": "root"},
            "uri": url,
            "certChain": {"certificates": chain},
            "validFor": {"start": "2020-01-01T00:00:00Z"},
        });
        (authority, describe_log(&self.log_key, url))
    }

    /// A chain in PEM form, whose leaf is good for ten minutes.
    pub fn issue(&self, request: &Request) -> [String; 3] {
        let key = SubjectPublicKeyInfo::from_pem(request.key_pem).unwrap();
        let mut leaf = CertificateParams::default();
        leaf.serial_number = Some(1.into());
        leaf.not_before = request.issued - Duration::minutes(1);
        leaf.not_after = request.issued + Duration::minutes(10);
        leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
        leaf.distinguished_name = DistinguishedName::new();
        leaf.use_authority_key_identifier_extension = true;
        let name = request.subject.try_into().unwrap();
        leaf.subject_alt_names = vec![if request.subject.contains("://") {
            SanType::URI(name)
        } else {
            SanType::Rfc822Name(name)
        }];
        let issuer = CustomExtension::from_oid_content(ISSUER_EXTENSION, request.issuer.into());
        leaf.custom_extensions.push(issuer);
        if request.with_sct {
            let draft = leaf.signed_by(&key, &self.intermediate).unwrap();
            let (_, draft) = x509_parser::parse_x509_certificate(draft.der()).unwrap();
            let list = self.timestamp_list(draft.tbs_certificate.as_ref(), request.issued);
            leaf.custom_extensions
                .push(CustomExtension::from_oid_content(SCT_EXTENSION, list));
        }
        let leaf = leaf.signed_by(&key, &self.intermediate).unwrap();
        [leaf.pem(), self.intermediate.pem(), self.root.pem()]
    }

    /// RFC 6962, sections 3.2 and 3.3.
    fn timestamp_list(&self, certificate: &[u8], time: OffsetDateTime) -> Vec<u8> {
        const V1: &[u8] = &[0];
        const PRECERTIFICATE: &[u8] = &[0, 1];
        const NO_EXTENSIONS: &[u8] = &[0, 0];
        const ECDSA_SHA256: &[u8] = &[4, 3];
        const OCTET_STRING: &[u8] = &[4];
        let millis = (time.unix_timestamp() * 1000).to_be_bytes();
        let issuer = sha256(&self.intermediate.key().subject_public_key_info());
        let certificate = sized(3, certificate);
        let signed = [
            V1,
            &[0],
            &millis,
            PRECERTIFICATE,
            issuer.as_slice(),
            &certificate,
            NO_EXTENSIONS,
        ];
        let signature = sized(2, &self.log_key.sign(&signed.concat()).unwrap());
        let log = sha256(&self.log_key.subject_public_key_info());
        let timestamp = [
            V1,
            log.as_slice(),
            &millis,
            NO_EXTENSIONS,
            ECDSA_SHA256,
            &signature,
        ];
        let list = sized(2, &sized(2, &timestamp.concat()));
        assert!(list.len() < 128, "DER would need a longer length");
        [OCTET_STRING, &sized(1, &list)].concat()
    }
}

fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

/// `content` after its length, which takes `width` bytes.
fn sized(width: usize, content: &[u8]) -> Vec<u8> {
    let length = content.len().to_be_bytes();
    [&length[length.len() - width..], content].concat()
}
