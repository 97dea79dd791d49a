use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair,
};
use x509_parser::der_parser::parse_der;

use crate::{Authority, Error, Flaw, Leaf, Profile, RENEW_BEFORE, covers, service_names};

fn authority() -> Authority {
    Authority::generate("crossplane-root-ca").unwrap()
}

/// Upstream gives every certificate, authority or leaf, this subject and this serial.
fn upstream_params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.serial_number = Some(2022.into());
    params.distinguished_name = DistinguishedName::new();
    for (field, value) in [
        (DnType::CountryName, "Earth"),
        (DnType::StateOrProvinceName, "Earth"),
        (DnType::LocalityName, "Earth"),
        (DnType::OrganizationName, "Crossplane"),
        (DnType::CommonName, "Crossplane"),
    ] {
        params.distinguished_name.push(field, value);
    }
    params
}

/// An authority and a leaf for `webhooks` in upstream's shape, with RSA keys in PKCS#1 form.
fn upstream_pair() -> (Authority, Leaf) {
    let rsa_key = || {
        let pem = authority().key_pem().to_owned();
        (KeyPair::from_pem(&pem).unwrap(), pem)
    };
    let (ca_key, ca_key_pem) = rsa_key();
    let mut ca = upstream_params("crossplane-root-ca");
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca_pem = ca.self_signed(&ca_key).unwrap().pem();

    let (key, key_pem) = rsa_key();
    let mut leaf = upstream_params("webhooks");
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    let signed = leaf.signed_by(&key, &Issuer::new(ca, ca_key)).unwrap();
    let cert_pem = signed.pem();
    (
        Authority::from_pem(&ca_pem, &ca_key_pem).unwrap(),
        Leaf { cert_pem, key_pem },
    )
}

#[test]
fn a_new_authority_has_its_key_in_pkcs1_form() {
    let key = pem::parse(authority().key_pem()).unwrap();
    assert_eq!(key.tag(), "RSA PRIVATE KEY");
    // A version and the eight numbers of an RSA key, where PKCS#8 has three fields.
    let (rest, fields) = parse_der(key.contents()).unwrap();
    assert_eq!((rest.len(), fields.as_sequence().unwrap().len()), (0, 9));
}

#[test]
fn upstreams_leaves_stay_and_its_authority_issues_ours() {
    let (ca, theirs) = upstream_pair();
    let profile = Profile::server(["webhooks"]);
    let ours = ca.issue(&profile).unwrap();
    let now = SystemTime::now();
    assert_eq!(ca.check(&theirs, &profile, now), Ok(()));
    assert_eq!(ca.check(&ours, &profile, now), Ok(()));
    for leaf in [&theirs, &ours] {
        assert_eq!(ca.verify(leaf, &profile, now), Ok(()));
    }

    let (namesake, _) = upstream_pair();
    let flaw = namesake.check(&theirs, &profile, now);
    assert_eq!(flaw, Err(Flaw::OtherIssuer));
}

#[test]
fn a_leaf_must_fit_its_profile() {
    let ca = authority();
    let issued = Profile::server(["a.example", "127.0.0.1", "::1"]).in_group("ops");
    let leaf = ca.issue(&issued).unwrap();
    let missing = |name: &str| Err(Flaw::MissingName(name.to_owned()));
    for (profile, expected) in [
        (issued, Ok(())),
        (Profile::server(["A.example", "0::1"]), Ok(())),
        (Profile::server(["a.example", "b"]), missing("b")),
        (Profile::server(["127.0.0.2"]), missing("127.0.0.2")),
        (Profile::client(["a.example"]), Err(Flaw::WrongUsage)),
        (
            Profile::server(["a.example"]).in_group("dev"),
            Err(Flaw::MissingGroup("dev".to_owned())),
        ),
    ] {
        let found = ca.check(&leaf, &profile, SystemTime::now());
        assert_eq!(found, expected, "{profile:?}");
    }
}

#[test]
fn a_leaf_serves_from_an_hour_ago_until_a_month_before_its_end() {
    let ca = authority();
    let profile = Profile::client(["crossplane"]);
    let leaf = ca.issue(&profile).unwrap();
    let at = |time| ca.check(&leaf, &profile, time);
    let (now, day) = (SystemTime::now(), Duration::from_hours(24));

    assert_eq!(at(now - day), Err(Flaw::NotYetValid));
    assert_eq!(at(now - Duration::from_mins(59)), Ok(()));
    assert_eq!(at(ca.expires() - RENEW_BEFORE - day), Ok(()));
    for time in [ca.expires() - RENEW_BEFORE + day, ca.expires() + day] {
        assert!(matches!(at(time), Err(Flaw::Ending(_))));
    }
}

#[test]
fn a_damaged_leaf_is_told_apart() {
    let ca = authority();
    let profile = Profile::server(["webhooks"]);
    let (leaf, other) = (ca.issue(&profile).unwrap(), ca.issue(&profile).unwrap());
    for (cert, key, expected) in [
        ("", leaf.key_pem.as_str(), Flaw::UnreadableCertificate),
        (&leaf.key_pem, &leaf.key_pem, Flaw::UnreadableCertificate),
        (&leaf.cert_pem, "", Flaw::UnreadableKey),
        (&leaf.cert_pem, &other.key_pem, Flaw::KeyMismatch),
    ] {
        let damaged = Leaf {
            cert_pem: cert.to_owned(),
            key_pem: key.to_owned(),
        };
        let found = ca.check(&damaged, &profile, SystemTime::now());
        assert_eq!(found, Err(expected));
    }
}

#[test]
fn a_damaged_authority_is_refused() {
    let ca = authority();
    let leaf = ca.issue(&Profile::server(["webhooks"])).unwrap();
    let load = |cert, key| Authority::from_pem(cert, key).unwrap_err();
    let (cert, key) = (ca.cert_pem(), ca.key_pem());
    assert!(matches!(load("", key), Error::UnreadableCertificate));
    assert!(matches!(load(cert, ""), Error::UnreadableKey));
    assert!(matches!(load(cert, &leaf.key_pem), Error::KeyMismatch));
    let error = load(&leaf.cert_pem, &leaf.key_pem);
    assert!(matches!(error, Error::NotAnAuthority));
}

#[test]
fn debug_output_holds_no_key() {
    let ca = authority();
    let leaf = ca.issue(&Profile::server(["webhooks"])).unwrap();
    let printed = format!("{ca:?} {leaf:?}");
    assert!(!printed.contains("PRIVATE KEY"), "{printed}");
}

#[test]
fn a_services_certificate_covers_its_names_alone() {
    let profile = Profile::server(service_names("hooks", "home"));
    let leaf = authority().issue(&profile).unwrap();
    for (host, expected) in [
        ("hooks", true),
        ("hooks.home", true),
        ("hooks.home.svc", true),
        ("hooks.away.svc", false),
        ("", false),
    ] {
        assert_eq!(covers(&leaf.cert_pem, host), expected, "{host}");
    }
    assert!(!covers("no certificate", "hooks"));
}
