//! What the TLS Secrets should hold, given what they do hold.
//!
//! Each function returns the Secret to store, or nothing if the present one can stay. Keys, labels
//! and annotations that are not ours are kept: Helm owns these Secrets.

use std::time::SystemTime;

use crossplane_pki::{Authority, Error, Leaf, Profile};
use k8s_openapi::{ByteString, api::core::v1::Secret};

/// The key of a certificate.
pub(crate) const CERTIFICATE: &str = "tls.crt";
/// The key of a certificate's private key.
pub(crate) const PRIVATE_KEY: &str = "tls.key";
/// The key of the authority that a leaf's holder trusts.
pub(crate) const AUTHORITY: &str = "ca.crt";

/// The authority's own name, whatever its Secret is called.
const AUTHORITY_NAME: &str = "crossplane-root-ca";

/// What is asked of a leaf.
pub(crate) struct Wanted {
    /// An existing leaf stays if it is good for this.
    pub required: Profile,
    /// A new leaf is made for this.
    pub issued: Profile,
}

/// Reads the authority in `secret`.
pub(crate) fn load_authority(secret: &Secret) -> Result<Authority, Error> {
    Authority::from_pem(&text(secret, CERTIFICATE), &text(secret, PRIVATE_KEY))
}

/// Fills `secret` with a new authority, unless it has one that can still sign.
///
/// One that cannot be read is an error: it may be the only copy of something that others trust.
pub(crate) fn with_authority(secret: &Secret, now: SystemTime) -> Result<Option<Secret>, Error> {
    let name = &secret.metadata.name;
    match [CERTIFICATE, PRIVATE_KEY].map(|key| text(secret, key).is_empty()) {
        [true, true] => {}
        [false, false] if load_authority(secret)?.expires() > now => return Ok(None),
        [false, false] => tracing::warn!(secret = name, "Replacing an expired authority"),
        _ => tracing::warn!(
            secret = name,
            "Replacing an authority that has only one half"
        ),
    }
    let authority = Authority::generate(AUTHORITY_NAME)?;
    let entries = [
        (CERTIFICATE, authority.cert_pem()),
        (PRIVATE_KEY, authority.key_pem()),
    ];
    Ok(Some(with_entries(secret, &entries)))
}

/// Fills `secret` with a leaf from `authority`, unless it has a good one.
pub(crate) fn with_leaf(
    secret: &Secret,
    authority: &Authority,
    wanted: &Wanted,
    now: SystemTime,
) -> Result<Option<Secret>, Error> {
    let mut entries = Vec::new();
    // A bundle that holds further authorities is somebody's rotation under way.
    if !text(secret, AUTHORITY).contains(authority.cert_pem().trim()) {
        entries.push((AUTHORITY, authority.cert_pem()));
    }

    let present = Leaf {
        cert_pem: text(secret, CERTIFICATE),
        key_pem: text(secret, PRIVATE_KEY),
    };
    let issued;
    if let Err(flaw) = authority.check(&present, &wanted.required, now) {
        if !present.cert_pem.is_empty() {
            tracing::warn!(secret = secret.metadata.name, %flaw, "Replacing a certificate");
        }
        issued = authority.issue(&wanted.issued)?;
        entries.extend([
            (CERTIFICATE, issued.cert_pem.as_str()),
            (PRIVATE_KEY, &issued.key_pem),
        ]);
    }
    Ok((!entries.is_empty()).then(|| with_entries(secret, &entries)))
}

/// The value at `key`, which is empty if there is none.
pub(crate) fn text(secret: &Secret, key: &str) -> String {
    let value = secret.data.as_ref().and_then(|data| data.get(key));
    value
        .map(|value| String::from_utf8_lossy(&value.0).into_owned())
        .unwrap_or_default()
}

pub(crate) fn with_entries(secret: &Secret, entries: &[(&str, &str)]) -> Secret {
    let mut secret = secret.clone();
    let entries = entries
        .iter()
        .map(|(key, value)| ((*key).into(), ByteString((*value).into())));
    secret.data.get_or_insert_default().extend(entries);
    secret
}

#[cfg(test)]
mod tests {
    use std::{sync::LazyLock, time::Duration};

    use super::*;

    const YEAR: Duration = Duration::from_hours(365 * 24);

    static OURS: LazyLock<Authority> = LazyLock::new(|| Authority::generate("ours").unwrap());
    static OTHER: LazyLock<Authority> = LazyLock::new(|| Authority::generate("ours").unwrap());

    fn secret(entries: &[(&str, &str)]) -> Secret {
        with_entries(
            &with_entries(&Secret::default(), &[("foreign", "kept")]),
            entries,
        )
    }

    fn wanted(required: &str) -> Wanted {
        Wanted {
            required: Profile::server([required]),
            issued: Profile::server([required, "extra"]),
        }
    }

    fn leaf_secret(authority: &Authority) -> Secret {
        let filled = with_leaf(&secret(&[]), authority, &wanted("name"), SystemTime::now());
        filled.unwrap().unwrap()
    }

    #[test]
    fn an_authority_is_replaced_only_if_it_cannot_sign() {
        let now = SystemTime::now();
        let whole = secret(&[
            (CERTIFICATE, OURS.cert_pem()),
            (PRIVATE_KEY, OURS.key_pem()),
        ]);
        assert_eq!(with_authority(&whole, now).unwrap(), None);
        assert_eq!(
            with_authority(&whole, OURS.expires() - YEAR / 365).unwrap(),
            None
        );

        let half = secret(&[(CERTIFICATE, OURS.cert_pem()), (PRIVATE_KEY, "")]);
        for (present, now) in [(&secret(&[]), now), (&half, now), (&whole, now + 11 * YEAR)] {
            let filled = with_authority(present, now).unwrap().unwrap();
            assert_ne!(load_authority(&filled).unwrap().cert_pem(), OURS.cert_pem());
            assert_eq!(text(&filled, "foreign"), "kept");
        }
    }

    #[test]
    fn an_unreadable_authority_is_never_overwritten() {
        for key in ["not a key", OTHER.key_pem()] {
            let broken = secret(&[(CERTIFICATE, OURS.cert_pem()), (PRIVATE_KEY, key)]);
            assert!(with_authority(&broken, SystemTime::now()).is_err());
        }
    }

    #[test]
    fn a_flawed_leaf_is_replaced() {
        let now = SystemTime::now();
        let good = leaf_secret(&OURS);
        let cases = [
            ("another authority's", leaf_secret(&OTHER), "name", now),
            ("for another name", good.clone(), "other", now),
            (
                "near its end",
                good.clone(),
                "name",
                now + 10 * YEAR - YEAR / 52,
            ),
            ("expired", good.clone(), "name", now + 11 * YEAR),
            (
                "without its key",
                with_entries(&good, &[(PRIVATE_KEY, "")]),
                "name",
                now,
            ),
        ];
        for (case, present, name, at) in cases {
            let filled = with_leaf(&present, &OURS, &wanted(name), at)
                .unwrap()
                .expect(case);
            assert_ne!(
                text(&filled, CERTIFICATE),
                text(&present, CERTIFICATE),
                "{case}"
            );
            assert_eq!(text(&filled, AUTHORITY), OURS.cert_pem(), "{case}");
            assert_eq!(text(&filled, "foreign"), "kept", "{case}");
            assert_eq!(
                with_leaf(&filled, &OURS, &wanted(name), now).unwrap(),
                None,
                "{case}"
            );
        }
    }

    #[test]
    fn a_good_leaf_stays_and_comes_to_trust_its_authority() {
        let now = SystemTime::now();
        let good = leaf_secret(&OURS);
        let bundle = [OTHER.cert_pem(), OURS.cert_pem()].concat();
        let rotating = with_entries(&good, &[(AUTHORITY, &bundle)]);
        assert_eq!(
            with_leaf(&rotating, &OURS, &wanted("name"), now).unwrap(),
            None
        );

        let distrustful = with_entries(&good, &[(AUTHORITY, "")]);
        assert_eq!(
            with_leaf(&distrustful, &OURS, &wanted("name"), now).unwrap(),
            Some(good)
        );
    }
}
