//! Building URLs, and judging those that a server names.

use std::net::IpAddr;

use http::Uri;
use url::Url;

/// Why a URL that a server has named is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsafeUrl {
    #[error("an invalid URL")]
    Invalid,
    #[error("a plain-HTTP URL")]
    PlainHttp,
    /// Clouds hand out credentials at such addresses.
    #[error("a link-local address")]
    LinkLocal,
}

/// A query, or the body of a form.
pub fn encode(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish()
}

/// `host[:port]`, the only part of a URL that may be shown: the rest can be signed or secret.
pub fn host(url: &Uri) -> String {
    let host = url.host().unwrap_or_default();
    url.port()
        .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

/// The address that a URL's host spells out, if the host is not a name.
pub fn address(host: &str) -> Option<IpAddr> {
    let bare = host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'));
    let address: IpAddr = bare.unwrap_or(host).parse().ok()?;
    Some(address.to_canonical())
}

pub fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

/// Whether the scheme, the host and the port all agree.
pub fn same_origin(one: &Uri, other: &Uri) -> bool {
    let origin = |url: &Uri| {
        let port = url
            .port_u16()
            .unwrap_or(if is_https(url) { 443 } else { 80 });
        (is_https(url), url.host().map(str::to_ascii_lowercase), port)
    };
    origin(one) == origin(other)
}

/// Where `reference`, which the server at `base` has sent, leads.
pub fn follow(base: &Uri, reference: &str, may_drop_tls: bool) -> Result<Uri, UnsafeUrl> {
    let url = resolve(base, reference).ok_or(UnsafeUrl::Invalid)?;
    if is_https(base) && !is_https(&url) && !may_drop_tls {
        return Err(UnsafeUrl::PlainHttp);
    }
    if url.host().and_then(address).is_some_and(is_link_local) && !same_origin(base, &url) {
        return Err(UnsafeUrl::LinkLocal);
    }
    Ok(url)
}

/// An address that the resolver would take in another spelling, such as hexadecimal, comes out in
/// the usual one.
fn resolve(base: &Uri, reference: &str) -> Option<Uri> {
    let url = Url::parse(&base.to_string()).ok()?.join(reference).ok()?;
    let is_http = matches!(url.scheme(), "http" | "https");
    url.as_str().parse().ok().filter(|_| is_http)
}

fn is_link_local(address: IpAddr) -> bool {
    const EC2_METADATA: [u16; 2] = [0xfd00, 0xec2];
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_unicast_link_local() || address.segments().starts_with(&EC2_METADATA)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::UnsafeUrl::{Invalid, LinkLocal, PlainHttp};
    use super::*;

    #[test]
    fn urls_from_a_server_are_resolved_and_judged() {
        const SIGNED: &str = "https://store.test:8443/a%2Fb//c?sig=a%2Bb~%3D&at=1:2/3";
        let base = "https://registry.test/v2/a/tags/list?n=1".parse().unwrap();
        for (reference, expected) in [
            ("/b?c=d:e", Ok("https://registry.test/b?c=d:e")),
            (
                "?last=v1",
                Ok("https://registry.test/v2/a/tags/list?last=v1"),
            ),
            ("more#part", Ok("https://registry.test/v2/a/tags/more")),
            ("//store.test/a b", Ok("https://store.test/a%20b")),
            (SIGNED, Ok(SIGNED)),
            ("http://registry.test/", Err(PlainHttp)),
            ("https://[fe80::1]/", Err(LinkLocal)),
            ("https://[fd00:ec2::1]/", Err(LinkLocal)),
            ("https://[::ffff:169.254.0.1]/", Err(LinkLocal)),
            ("https://0xa9fe0001/", Err(LinkLocal)),
            ("https://169.254.1/", Err(LinkLocal)),
            ("https://169.254.0.1./", Err(LinkLocal)),
            ("ftp://store.test/a", Err(Invalid)),
        ] {
            let url = follow(&base, reference, false).map(|url| url.to_string());
            assert_eq!(url, expected.map(str::to_owned), "{reference}");
        }
    }
}
