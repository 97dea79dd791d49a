//! Whether a peer would accept a leaf. A good signature is not enough: the authority has limits too.

use std::time::SystemTime;

use rustls::client::verify_server_name;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use time::OffsetDateTime;
use webpki::{EndEntityCert, KeyUsage, anchor_from_trusted_cert};
use x509_parser::certificate::X509Certificate;

use crate::leaf::Usage;
use crate::{Bundle, Profile};

/// Why a peer would refuse a leaf, although its authority signed it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("the authority is valid only from {} to {}", .0.date(), .1.date())]
    OutOfDate(OffsetDateTime, OffsetDateTime),
    #[error("the authority's key usage or extended key usage does not allow such a certificate")]
    Usage,
    #[error("the authority's name constraints do not allow all of {}", .0.join(", "))]
    Names(Vec<String>),
    #[error("the certificate lacks the chain of its authority")]
    Chain,
    #[error("the certificate does not verify: {0}")]
    Other(String),
}

/// Whether a client that dials `host` would find that name on a certificate, whoever signed it.
pub fn covers(cert_pem: &str, host: &str) -> bool {
    let verify = || {
        let der = CertificateDer::from_pem_slice(cert_pem.as_bytes()).ok()?;
        let parsed = ParsedCertificate::try_from(&der).ok()?;
        verify_server_name(&parsed, &ServerName::try_from(host).ok()?).ok()
    };
    verify().is_some()
}

/// Checks `served`, a leaf and its chain. `authorities` are `signer` and whatever came with it.
pub(crate) fn verify(
    served: &Bundle,
    signer: &X509Certificate<'_>,
    authorities: &Bundle,
    profile: &Profile,
    now: SystemTime,
) -> Result<(), Rejection> {
    check_signer(signer, profile.usage, now)?;
    if !served.includes(&authorities.intermediates()) {
        return Err(Rejection::Chain);
    }
    let served: Vec<_> = served.der().map(CertificateDer::from).collect();
    for (index, anchor) in authorities.der().enumerate() {
        match verify_under(&anchor.into(), &served, profile.usage, now) {
            Err(webpki::Error::NameConstraintViolation) => {
                return Err(Rejection::Names(profile.names.clone()));
            }
            // Those after the signer need not be above it at all.
            Err(error) if index == 0 => return Err(Rejection::Other(error.to_string())),
            _ => {}
        }
    }
    Ok(())
}

/// What Go, and so an API server, asks of a trusted certificate, and webpki does not.
fn check_signer(
    signer: &X509Certificate<'_>,
    usage: Usage,
    now: SystemTime,
) -> Result<(), Rejection> {
    let validity = signer.validity();
    let [start, end] = [validity.not_before, validity.not_after].map(|it| it.to_datetime());
    if start > now || end < now {
        return Err(Rejection::OutOfDate(start, end));
    }
    let may_sign =
        (signer.key_usage()).is_ok_and(|it| it.is_none_or(|it| it.value.key_cert_sign()));
    let may_vouch = signer.extended_key_usage().is_ok_and(|usages| {
        usages.is_none_or(|usages| match usage {
            Usage::Server => usages.value.any || usages.value.server_auth,
            Usage::Client => usages.value.any || usages.value.client_auth,
        })
    });
    (may_sign && may_vouch)
        .then_some(())
        .ok_or(Rejection::Usage)
}

fn verify_under(
    anchor: &CertificateDer<'_>,
    served: &[CertificateDer<'_>],
    usage: Usage,
    now: SystemTime,
) -> Result<(), webpki::Error> {
    let (leaf, chain) = served.split_first().ok_or(webpki::Error::BadDer)?;
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let now = now.duration_since(SystemTime::UNIX_EPOCH);
    let usage = match usage {
        Usage::Server => KeyUsage::server_auth(),
        Usage::Client => KeyUsage::client_auth(),
    };
    EndEntityCert::try_from(leaf)?
        .verify_for_usage(
            provider.signature_verification_algorithms.all,
            &[anchor_from_trusted_cert(anchor)?],
            chain,
            UnixTime::since_unix_epoch(now.unwrap_or_default()),
            usage,
            None,
            None,
        )
        .map(drop)
}

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa,
        Issuer, KeyPair, KeyUsagePurpose, NameConstraints, date_time_ymd,
    };

    use super::*;
    use crate::{Authority, Error, Leaf};

    type Edit = fn(&mut CertificateParams);

    fn params(name: &str, edit: Edit) -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        edit(&mut params);
        params
    }

    fn root(edit: Edit) -> Authority {
        let key = KeyPair::generate().unwrap();
        let certificate = params("root", edit).self_signed(&key).unwrap();
        Authority::from_pem(&certificate.pem(), &key.serialize_pem()).unwrap()
    }

    /// An authority whose certificate is followed by that of `root`.
    fn below(root: &Authority) -> Authority {
        let root_key = KeyPair::from_pem(root.key_pem()).unwrap();
        let issuer = Issuer::from_ca_cert_pem(root.cert_pem(), root_key).unwrap();
        let key = KeyPair::generate().unwrap();
        let certificate = params("below", |_| {}).signed_by(&key, &issuer).unwrap();
        Authority::from_pem(&(certificate.pem() + root.cert_pem()), &key.serialize_pem()).unwrap()
    }

    fn only_svc(params: &mut CertificateParams) {
        params.name_constraints = Some(NameConstraints {
            permitted_subtrees: vec![GeneralSubtree::DnsName("svc".into())],
            excluded_subtrees: Vec::new(),
        });
    }

    #[test]
    fn no_leaf_is_issued_that_its_authority_cannot_vouch_for() {
        let profile = Profile::server(["a.svc", "a"]);
        for (authority, words) in [
            (
                root(|it| it.not_after = date_time_ymd(2001, 2, 3)),
                "to 2001-02-03",
            ),
            (
                root(|it| it.not_before = date_time_ymd(3001, 2, 3)),
                "from 3001-02-03",
            ),
            (
                root(|it| it.key_usages = vec![KeyUsagePurpose::CrlSign]),
                "key usage",
            ),
            (
                root(|it| it.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth]),
                "key usage",
            ),
            (root(only_svc), "do not allow all of a.svc, a"),
            (below(&root(only_svc)), "do not allow all of a.svc, a"),
        ] {
            let error = authority.issue_verified(&profile).unwrap_err().to_string();
            assert!(error.contains(words), "{words}: {error}");
        }
        let allowed = below(&root(only_svc)).issue_verified(&Profile::server(["a.svc"]));
        assert!(allowed.is_ok(), "{allowed:?}");
    }

    #[test]
    fn a_subject_that_cannot_be_copied_is_an_error() {
        // To rcgen this is another attribute than the common name, though it has that one's number.
        let twice = root(|it| {
            let common_name = DnType::CustomDnType(vec![2, 5, 4, 3]);
            it.distinguished_name.push(common_name, "again");
        });
        let error = twice.issue(&Profile::server(["a"])).unwrap_err();
        assert!(matches!(error, Error::Subject(_)), "{error}");
    }

    #[test]
    fn the_leaf_of_an_intermediate_carries_the_way_to_the_root() {
        let (root, profile, now) = (root(|_| {}), Profile::server(["a"]), SystemTime::now());
        let authority = below(&root);
        let leaf = authority.issue_verified(&profile).unwrap();
        let served = Bundle::parse(&leaf.cert_pem);
        let served: Vec<_> = served.der().map(CertificateDer::from).collect();
        let anchor = pem::parse(root.cert_pem()).unwrap().into_contents().into();
        assert_eq!(served.len(), 2);
        assert_eq!(verify_under(&anchor, &served, Usage::Server, now), Ok(()));

        let bare = Leaf {
            cert_pem: crate::bundle::encode("CERTIFICATE", &served[0]),
            ..leaf
        };
        assert_eq!(
            authority.verify(&bare, &profile, now),
            Err(Rejection::Chain)
        );
    }
}
