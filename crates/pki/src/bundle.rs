//! A list of certificates, such as the authorities that a client trusts.

use std::time::SystemTime;

use x509_parser::pem::Pem;

/// Distinct certificates, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle(Vec<Certificate>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Certificate {
    der: Vec<u8>,
    expires: SystemTime,
}

impl Bundle {
    /// Reads the certificates in PEM text. Whatever else is there, a key above all, is left out.
    pub fn parse(text: impl AsRef<[u8]>) -> Self {
        let blocks = Pem::iter_from_buffer(text.as_ref()).map_while(Result::ok);
        Self::default().and_all(blocks.filter_map(|block| {
            let expires = block
                .parse_x509()
                .ok()?
                .validity()
                .not_after
                .to_datetime()
                .into();
            Some(Certificate {
                der: block.contents,
                expires,
            })
        }))
    }

    /// Whether it has no certificate.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has all certificates of `other`.
    pub fn includes(&self, other: &Self) -> bool {
        other
            .0
            .iter()
            .all(|certificate| self.0.contains(certificate))
    }

    /// These certificates, and then those of `other`.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        self.clone().and_all(other.0.iter().cloned())
    }

    /// When the first of them to end does so.
    pub fn expires(&self) -> Option<SystemTime> {
        self.0.iter().map(|certificate| certificate.expires).min()
    }

    /// The certificates as PEM text.
    pub fn to_pem(&self) -> String {
        let block = |certificate: &Certificate| encode("CERTIFICATE", &certificate.der);
        self.0.iter().map(block).collect()
    }

    fn and_all(mut self, more: impl Iterator<Item = Certificate>) -> Self {
        for certificate in more {
            if !self.0.contains(&certificate) {
                self.0.push(certificate);
            }
        }
        self
    }
}

pub(crate) fn encode(label: &str, der: &[u8]) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Authority;

    #[test]
    fn a_bundle_holds_each_certificate_once_and_never_a_key() {
        let [a, b] = ["a", "b"].map(|name| Authority::generate(name).unwrap());
        let saved = [
            "# ours\n",
            a.cert_pem(),
            a.key_pem(),
            b.cert_pem(),
            a.cert_pem(),
        ]
        .concat();
        let both = Bundle::parse(saved.replace('\n', "\r\n"));
        assert_eq!(both.to_pem(), [a.cert_pem(), b.cert_pem()].concat());
        assert_eq!(both.expires(), Some(a.expires()));

        let one = Bundle::parse(b.cert_pem());
        assert!(both.includes(&one) && !one.includes(&both));
        assert!(Bundle::parse("no certificate").is_empty());
    }
}
