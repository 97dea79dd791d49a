//! Issues the certificates in a package's TLS Secrets.

use std::time::SystemTime;

use crossplane_packages::runtime::certificates::{
    AUTHORITIES, CERTIFICATE, PRIVATE_KEY, entry, mark_changed, store,
};
use crossplane_pki::{Authority, Bundle, Error, Flaw, Leaf, Profile, service_names};
use serde_json::Value;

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
    Server { service: String, namespace: String },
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
    pub fn is_from_other_issuer(&self, secret: &Value, now: SystemTime) -> bool {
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
            mark_changed(secret);
        }
        Ok(())
    }
}

fn leaf_in(secret: &Value) -> Leaf {
    Leaf {
        cert_pem: entry(secret, CERTIFICATE),
        key_pem: entry(secret, PRIVATE_KEY),
    }
}

#[cfg(test)]
mod tests {
    use crossplane_packages::runtime::certificates::{ca_bundle, mark};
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

        let is_from_other_issuer =
            |signs, secret| issuer(signs, &[]).is_from_other_issuer(secret, SystemTime::now());
        assert!(
            is_from_other_issuer(&new, &secret)
                && !is_from_other_issuer(&old, &secret)
                && !is_from_other_issuer(&new, &Value::Null)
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
        assert_eq!(ca_bundle(&secret), secret["data"][AUTHORITIES].as_str());
        assert_eq!(entry(&secret, AUTHORITIES), new.cert_pem());
    }
}
