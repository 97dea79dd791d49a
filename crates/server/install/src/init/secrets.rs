//! What the TLS Secrets should hold, given what they do hold.
//!
//! Each function returns the Secret to store, or nothing if the present one can stay. Keys, labels
//! and annotations that are not ours are kept: Helm owns these Secrets.

use std::time::{Duration, SystemTime};

use crossplane_api::names::annotations::ROTATE;
use crossplane_pki::{Authority, Bundle, Error, Leaf, Profile};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use crate::init::trust;
use crate::init::trust::Phase;

/// The key of a certificate.
pub(crate) const CERTIFICATE: &str = "tls.crt";
/// The key of a certificate's private key.
pub(crate) const PRIVATE_KEY: &str = "tls.key";
/// The key of the authority that a leaf's holder trusts.
pub(crate) const AUTHORITY: &str = "ca.crt";

/// The keys of an authority that is trusted already, and will sign once all have heard of it.
const NEXT: [&str; 2] = ["next.crt", "next.key"];

/// An authority is rotated this long before its end: after any other tool would have renewed it.
pub(crate) const ROTATE_BEFORE: Duration = Duration::from_hours(14 * 24);

/// What the annotation for a rotation says once the next authority is in the API servers' files.
const SWITCH: &str = "switch";

/// A rotation stops waiting for that annotation when the authority has only this long to live.
const HOLD_UNTIL: Duration = Duration::from_hours(24);

/// The authority's own name, whatever its Secret is called.
const AUTHORITY_NAME: &str = "crossplane-root-ca";

/// What is asked of a leaf.
pub(crate) struct LeafProfiles {
    /// An existing leaf stays if it is good for this.
    pub required: Profile,
    /// A new leaf is made for this.
    pub issued: Profile,
}

/// Reads the authority in `secret`.
pub(crate) fn load_authority(secret: &Secret) -> Result<Authority, Error> {
    Authority::from_pem(&text(secret, CERTIFICATE), &text(secret, PRIVATE_KEY))
}

/// The authorities in `secret`: the one that signs, and the one that is about to.
pub(crate) fn trusted(secret: &Secret) -> Bundle {
    Bundle::parse(text(secret, CERTIFICATE)).and(&Bundle::parse(text(secret, NEXT[0])))
}

/// Fills `secret` with a new authority unless it has one that can still sign, or else takes the next
/// step of its rotation.
///
/// One that cannot be read is an error: it may be the only copy of something that others trust.
pub(crate) fn with_authority(
    secret: &Secret,
    phase: Phase,
    now: SystemTime,
) -> Result<Option<Secret>, Error> {
    let name = &secret.metadata.name;
    match [CERTIFICATE, PRIVATE_KEY].map(|key| text(secret, key).is_empty()) {
        [true, true] => {}
        [false, false] => {
            if let Ok(left) = load_authority(secret)?.expires().duration_since(now) {
                return rotated(secret, phase, left);
            }
            tracing::warn!(secret = name, "Replacing an expired authority");
        }
        _ => tracing::warn!(
            secret = name,
            "Replacing an authority that has only one half"
        ),
    }
    let authority = Authority::generate(AUTHORITY_NAME)?;
    Ok(Some(holding(
        secret,
        [CERTIFICATE, PRIVATE_KEY],
        &authority,
    )))
}

/// The phase to use for an authority of which files on the API servers hold a copy. We cannot add the
/// next authority to those files, so it is announced, but signs only once the user says that they have it.
pub(crate) fn held_for_files(secret: &Secret, phase: Phase, now: SystemTime) -> Phase {
    let may_switch = secret
        .annotations()
        .get(ROTATE)
        .is_some_and(|it| it == SWITCH)
        || load_authority(secret).is_ok_and(|it| it.expires() < now + HOLD_UNTIL);
    if phase != Phase::Quiet || may_switch {
        return phase;
    }
    if !text(secret, NEXT[0]).is_empty() {
        tracing::warn!(
            secret = secret.metadata.name,
            "The next authority is waiting: add next.crt to the admission files, and then set the annotation {ROTATE}={SWITCH}"
        );
    }
    Phase::Repair
}

fn rotated(secret: &Secret, phase: Phase, left: Duration) -> Result<Option<Secret>, Error> {
    let is_due = left < ROTATE_BEFORE
        || secret
            .annotations()
            .get(ROTATE)
            .is_some_and(|it| it == "true");
    let next = Authority::from_pem(&text(secret, NEXT[0]), &text(secret, NEXT[1]));
    Ok(match (next, phase) {
        (Err(_), Phase::Repair | Phase::Quiet) if is_due => {
            tracing::info!(
                secret = secret.metadata.name,
                "Announcing the next authority"
            );
            Some(holding(secret, NEXT, &Authority::generate(AUTHORITY_NAME)?))
        }
        (Ok(next), Phase::Quiet) => {
            tracing::info!(
                secret = secret.metadata.name,
                "Changing to the next authority"
            );
            let mut secret = holding(secret, [CERTIFICATE, PRIVATE_KEY], &next);
            let data = secret.data.get_or_insert_default();
            data.retain(|key, _| !NEXT.contains(&key.as_str()));
            secret.annotations_mut().remove(ROTATE);
            Some(secret)
        }
        _ => None,
    })
}

fn holding(secret: &Secret, [certificate, key]: [&str; 2], authority: &Authority) -> Secret {
    with_entries(
        secret,
        &[
            (certificate, authority.cert_pem()),
            (key, authority.key_pem()),
        ],
    )
}

/// Fills `secret` with a leaf from `authority` unless it has a good one, and with whom to trust.
///
/// A new leaf that no peer would accept is an error, so the present one stays.
pub(crate) fn with_leaf(
    secret: &Secret,
    authority: &Authority,
    trusted: &Bundle,
    wanted: &LeafProfiles,
    phase: Phase,
    now: SystemTime,
) -> Result<Option<Secret>, Error> {
    let present = Leaf {
        cert_pem: text(secret, CERTIFICATE),
        key_pem: text(secret, PRIVATE_KEY),
    };
    let flaw = match authority.check(&present, &wanted.required, now) {
        Ok(()) => {
            let verified = authority.verify(&present, &wanted.required, now);
            verified.err().map(|it| it.to_string())
        }
        Err(flaw) => Some(flaw.to_string()),
    };
    // A leaf that is replaced now is served a while longer, so its authority has to stay.
    let phase = if flaw.is_none() { phase } else { Phase::Repair };
    let bundle = trust::revised(&Bundle::parse(text(secret, AUTHORITY)), trusted, phase);
    let bundle = bundle.map(|bundle| bundle.to_pem());
    let mut entries = Vec::from_iter(bundle.as_deref().map(|pem| (AUTHORITY, pem)));

    let issued;
    if let Some(flaw) = flaw {
        issued = authority.issue_verified(&wanted.issued)?;
        if !present.cert_pem.is_empty() {
            tracing::warn!(secret = secret.metadata.name, %flaw, "Replacing a certificate");
        }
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
mod tests;
