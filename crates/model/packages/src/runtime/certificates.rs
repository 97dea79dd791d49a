//! A package's TLS Secrets, which its revisions share and which follow Crossplane's authority.
//!
//! Many packages read their certificates only when they start. So a change that a running pod must
//! see marks the Secret, and the mark, copied into the pod template, restarts it.

use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_api::names::annotations::CERTIFICATES;
use crossplane_object::Unstructured;
use crossplane_pki::{Authority, Bundle, Error, Flaw, Leaf, Profile, service_names};
use serde_json::Value;
use sha2::{Digest, Sha256};

const CERTIFICATE: &str = "tls.crt";
const PRIVATE_KEY: &str = "tls.key";
const AUTHORITIES: &str = "ca.crt";

/// The authority that signs, and all that are trusted beside it.
#[derive(Debug)]
pub struct Issuer {
    authority: Authority,
    trusted: Bundle,
}

/// Whom a certificate is for.
#[derive(Clone, Debug)]
pub enum Holder {
    /// The pods behind a Service.
    Server {
        /// Its name.
        service: String,
        /// Its namespace.
        namespace: String,
    },
    /// A provider, as a client. The name is that of whichever revision first needed it.
    Client(String),
}

impl Issuer {
    /// Reads the authority's Secret. During a rotation, core's own client Secret lists the next
    /// authority and the last one for just as long as they must be trusted.
    pub fn new(root: &Value, of_core: Option<&Value>) -> Result<Self, Error> {
        let authority = Authority::from_pem(&entry(root, CERTIFICATE), &entry(root, PRIVATE_KEY))?;
        let others = Bundle::parse(of_core.map(|it| entry(it, AUTHORITIES)).unwrap_or_default());
        Ok(Self {
            trusted: Bundle::parse(authority.cert_pem()).and(&others),
            authority,
        })
    }

    /// Whether a Secret holds something that this authority has not issued.
    pub fn is_anothers(&self, secret: &Value, now: SystemTime) -> bool {
        let flaw = self
            .authority
            .check(&leaf_in(secret), &Profile::client([""; 0]), now)
            .err();
        secret["data"]
            .as_object()
            .is_some_and(|data| !data.is_empty())
            && matches!(
                flaw,
                Some(
                    Flaw::UnreadableCertificate
                        | Flaw::UnreadableKey
                        | Flaw::KeyMismatch
                        | Flaw::OtherIssuer
                )
            )
    }

    /// Gives `secret` what it should hold. `is_mounted` says whether pods may have read it.
    pub fn fill(
        &self,
        secret: &mut Value,
        holder: &Holder,
        is_mounted: bool,
        now: SystemTime,
    ) -> Result<(), Error> {
        let (required, issued) = match holder {
            Holder::Server { service, namespace } => {
                let names = service_names(service, namespace);
                (Profile::server(&names), Profile::server(&names))
            }
            Holder::Client(name) => (Profile::client([""; 0]), Profile::client([name])),
        };
        let needs_leaf = self
            .authority
            .check(&leaf_in(secret), &required, now)
            .is_err();
        if needs_leaf {
            let leaf = self.authority.issue(&issued.with_rsa_key())?;
            store(secret, CERTIFICATE, &leaf.cert_pem);
            store(secret, PRIVATE_KEY, &leaf.key_pem);
        }
        let present = Bundle::parse(entry(secret, AUTHORITIES));
        let lacks_authority = !present.includes(&self.trusted);
        if lacks_authority || !self.trusted.includes(&present) {
            store(secret, AUTHORITIES, &self.trusted.to_pem());
        }
        if is_mounted && (needs_leaf || lacks_authority) {
            let digest = Sha256::digest(entry(secret, CERTIFICATE) + &entry(secret, AUTHORITIES));
            secret.put(
                &["metadata", "annotations", CERTIFICATES],
                hex::encode(&digest[..4]),
            );
        }
        Ok(())
    }
}

/// What the pod template says about these Secrets, once any of them has changed under a pod.
pub fn mark<'a>(secrets: impl IntoIterator<Item = &'a Value>) -> Option<String> {
    let marks: Vec<_> = secrets
        .into_iter()
        .filter_map(|it| it.annotation(CERTIFICATES))
        .collect();
    (!marks.is_empty()).then(|| marks.join("-"))
}

/// What the API server must trust of a server's Secret, in base64.
///
/// That is the certificate itself, as upstream has it, until one is replaced under a pod. From then
/// on it is the authorities, which also cover the pods that still serve the last one.
pub fn ca_bundle(secret: &Value) -> Option<&str> {
    let key = if secret.annotation(CERTIFICATES).is_some() {
        AUTHORITIES
    } else {
        CERTIFICATE
    };
    secret.text(&["data", key])
}

/// The authorities that a Secret's holder trusts, as PEM.
pub fn authorities(secret: &Value) -> String {
    entry(secret, AUTHORITIES)
}

/// The bytes under one key of a Secret.
pub fn bytes(secret: &Value, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.text(&["data", key])?).ok()
}

fn leaf_in(secret: &Value) -> Leaf {
    Leaf {
        cert_pem: entry(secret, CERTIFICATE),
        key_pem: entry(secret, PRIVATE_KEY),
    }
}

fn entry(secret: &Value, key: &str) -> String {
    String::from_utf8_lossy(&bytes(secret, key).unwrap_or_default()).into_owned()
}

fn store(secret: &mut Value, key: &str, text: &str) {
    secret.put(&["data", key], BASE64_STANDARD.encode(text));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn issuer(signs: &Authority, trusted: &[&Authority]) -> Issuer {
        let (mut root, mut of_core) = (json!({}), json!({}));
        store(&mut root, CERTIFICATE, signs.cert_pem());
        store(&mut root, PRIVATE_KEY, signs.key_pem());
        store(
            &mut of_core,
            AUTHORITIES,
            &trusted.iter().map(|it| it.cert_pem()).collect::<String>(),
        );
        Issuer::new(&root, Some(&of_core)).unwrap()
    }

    #[test]
    fn a_rotation_restarts_pods_when_they_must_trust_or_serve_something_new() {
        let [old, new] = ["old", "new"].map(|name| Authority::generate(name).unwrap());
        let holder = Holder::Server {
            service: "p".into(),
            namespace: "ns".into(),
        };
        let mut secret = json!({});
        issuer(&old, &[&old])
            .fill(&mut secret, &holder, false, SystemTime::now())
            .unwrap();
        assert!(entry(&secret, PRIVATE_KEY).starts_with("-----BEGIN RSA PRIVATE KEY"));
        assert_eq!(
            (mark([&secret]), ca_bundle(&secret)),
            (None, secret["data"][CERTIFICATE].as_str())
        );

        let is_anothers = |signs, secret| issuer(signs, &[]).is_anothers(secret, SystemTime::now());
        assert!(
            is_anothers(&new, &secret)
                && !is_anothers(&old, &secret)
                && !is_anothers(&new, &Value::Null)
        );

        for (issuer, restarts, reissues) in [
            (issuer(&old, &[&old]), false, false),
            (issuer(&old, &[&old, &new]), true, false),
            (issuer(&new, &[&old, &new]), true, true),
            (issuer(&new, &[&new]), false, false),
        ] {
            let before = secret.clone();
            issuer
                .fill(&mut secret, &holder, true, SystemTime::now())
                .unwrap();
            assert_eq!(mark([&secret]) != mark([&before]), restarts);
            assert_eq!(
                entry(&secret, CERTIFICATE) != entry(&before, CERTIFICATE),
                reissues
            );
        }
        assert_eq!(
            ca_bundle(&secret).unwrap(),
            BASE64_STANDARD.encode(new.cert_pem())
        );
    }
}
