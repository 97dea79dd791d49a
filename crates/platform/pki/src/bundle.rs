//! A list of certificates, such as the authorities that a client trusts.

use std::time::SystemTime;

use x509_parser::pem::Pem;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// Why some text is of no use as the authorities to trust. No message quotes the text, which
/// may be a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Untrustworthy {
    #[error("it holds no certificate in PEM, which is plain text that begins with {BEGIN}")]
    NoCertificate,
    /// A certificate, counted from 1, cannot be parsed.
    #[error("certificate {0} in it is damaged or cut short")]
    Damaged(usize),
    #[error(
        "none of its certificates is that of an authority (CA:TRUE); a server's own would stop \
         matching at its next renewal"
    )]
    NoAuthority,
    #[error("every authority in it has expired")]
    Expired,
}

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

    /// Reads the authorities in a user's file, and leaves out its leaves and keys. Unlike
    /// [`Self::parse`] it skips no damaged certificate, which may be the one that is needed.
    pub fn authorities(text: &str, now: SystemTime) -> Result<Self, Untrustworthy> {
        let mut found = Vec::new();
        for (index, rest) in text.split(BEGIN).skip(1).enumerate() {
            let read = || {
                let (body, _) = rest.split_once(END)?;
                let body: String = body.split_whitespace().collect();
                let der = pem::parse(format!("{BEGIN}\n{body}\n{END}\n"))
                    .ok()?
                    .into_contents();
                let (_, parsed) = x509_parser::parse_x509_certificate(&der).ok()?;
                let expires = parsed.validity().not_after.to_datetime().into();
                Some(parsed.is_ca().then(|| Certificate {
                    der: der.clone(),
                    expires,
                }))
            };
            found.extend(read().ok_or(Untrustworthy::Damaged(index + 1))?);
        }
        match found.iter().map(|authority| authority.expires).max() {
            None if text.contains(BEGIN) => Err(Untrustworthy::NoAuthority),
            None => Err(Untrustworthy::NoCertificate),
            Some(last) if last < now => Err(Untrustworthy::Expired),
            Some(_) => Ok(Self::default().and_all(found.into_iter())),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether this bundle has all certificates of `other`.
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

    /// The earliest expiry among the certificates.
    pub fn expires(&self) -> Option<SystemTime> {
        self.0.iter().map(|certificate| certificate.expires).min()
    }

    /// The certificates as PEM text.
    pub fn to_pem(&self) -> String {
        let block = |certificate: &Certificate| encode("CERTIFICATE", &certificate.der);
        self.0.iter().map(block).collect()
    }

    /// The certificates that are not roots, which a server has to show after its own.
    pub(crate) fn intermediates(&self) -> Self {
        let is_intermediate = |certificate: &&Certificate| {
            x509_parser::parse_x509_certificate(&certificate.der)
                .is_ok_and(|(_, it)| it.is_ca() && it.subject() != it.issuer())
        };
        Self(self.0.iter().filter(is_intermediate).cloned().collect())
    }

    pub(crate) fn der(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(|certificate| certificate.der.as_slice())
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
    use crate::{Authority, Profile};

    #[test]
    fn a_users_file_must_hold_a_whole_and_current_authority() {
        let authority = Authority::generate("a").unwrap();
        let (pem, now) = (authority.cert_pem(), SystemTime::now());
        let leaf = authority.issue(&Profile::server(["a"])).unwrap().cert_pem;
        let indented = pem.replace('\n', "  \r\n\t");
        let later = authority.expires() + crate::RENEW_BEFORE;
        for (text, at, expected) in [
            (["\u{feff}", &indented, &leaf, pem].concat(), now, Ok(pem)),
            (
                authority.key_pem().into(),
                now,
                Err(Untrustworthy::NoCertificate),
            ),
            (
                [pem, &pem[..200]].concat(),
                now,
                Err(Untrustworthy::Damaged(2)),
            ),
            (
                [&pem[..200], pem].concat(),
                now,
                Err(Untrustworthy::Damaged(1)),
            ),
            (leaf, now, Err(Untrustworthy::NoAuthority)),
            (pem.into(), later, Err(Untrustworthy::Expired)),
        ] {
            let read = Bundle::authorities(&text, at).map(|bundle| bundle.to_pem());
            assert_eq!(read, expected.map(String::from));
        }
    }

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
