//! Signature Version 4, for a POST without a query.

use aws_lc_rs::hmac;

use super::keys::Keys;
use crate::registry::Digest;

pub(super) struct Signable<'a> {
    pub(super) region: &'a str,
    pub(super) service: &'a str,
    /// As in `x-amz-date`.
    pub(super) time: &'a str,
    pub(super) path: &'a str,
    /// In lower case, and sorted by name.
    pub(super) headers: &'a [(&'static str, &'a str)],
    pub(super) body: &'a str,
}

impl Signable<'_> {
    /// The value of the `Authorization` header.
    pub(super) fn authorization(&self, keys: &Keys) -> String {
        let Self {
            region,
            service,
            time,
            path,
            headers,
            body,
        } = self;
        let names = headers
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(";");
        let lines: Vec<_> = headers
            .iter()
            .map(|(name, value)| format!("{name}:{value}\n"))
            .collect();
        let canonical = format!(
            "POST\n{path}\n\n{}\n{names}\n{}",
            lines.concat(),
            hash(body)
        );

        let day = time.split('T').next().unwrap_or_default();
        let scope = format!("{day}/{region}/{service}/aws4_request");
        let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(&canonical));
        let secret = format!("AWS4{}", keys.secret_access_key).into_bytes();
        let key = scope.split('/').fold(secret, |key, part| sign(&key, part));
        format!(
            "AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={names}, Signature={}",
            keys.access_key_id,
            hex::encode(sign(&key, &statement))
        )
    }
}

fn hash(text: &str) -> String {
    Digest::of(text.as_bytes()).hex().to_owned()
}

fn sign(key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
        .as_ref()
        .to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `post-vanilla` of AWS's test suite for signers.
    #[test]
    fn agrees_with_the_published_example() {
        let keys = Keys {
            access_key_id: "AKIDEXAMPLE".into(),
            secret_access_key: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY".into(),
            token: None,
        };
        let time = "20150830T123600Z";
        let request = Signable {
            region: "us-east-1",
            service: "service",
            time,
            path: "/",
            headers: &[("host", "example.amazonaws.com"), ("x-amz-date", time)],
            body: "",
        };
        assert_eq!(
            request.authorization(&keys),
            "AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_request, \
             SignedHeaders=host;x-amz-date, \
             Signature=5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b"
        );
    }
}
