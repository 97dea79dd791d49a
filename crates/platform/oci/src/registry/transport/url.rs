//! Building URLs, and judging those that a server names.

use std::net::IpAddr;

use http::Uri;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::registry::repository::address;

/// What servers leave unescaped in a `Location`, although a request may not hold it.
const UNSENDABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

pub(crate) fn encode(fields: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields)
        .finish()
}

/// `host[:port]`, the only part of a URL that may be shown: the rest can be signed or secret.
pub(crate) fn host(url: &Uri) -> String {
    let host = url.host().unwrap_or_default();
    url.port()
        .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"))
}

pub(crate) fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

pub(crate) fn same_origin(one: &Uri, other: &Uri) -> bool {
    let origin = |url: &Uri| {
        let port = url
            .port_u16()
            .unwrap_or(if is_https(url) { 443 } else { 80 });
        (is_https(url), url.host().map(str::to_ascii_lowercase), port)
    };
    origin(one) == origin(other)
}

/// Where `reference` leads from `base`, or else what is wrong with that place.
pub(crate) fn follow(base: &Uri, reference: &str, may_drop_tls: bool) -> Result<Uri, &'static str> {
    let url = resolve(base, reference).ok_or("an invalid URL")?;
    if is_https(base) && !is_https(&url) && !may_drop_tls {
        return Err("a plain-HTTP URL");
    }
    // Clouds hand out credentials at such addresses.
    let link_local = match url.host().and_then(address) {
        Some(IpAddr::V4(address)) => address.is_link_local(),
        Some(IpAddr::V6(address)) => {
            address.is_unicast_link_local() || address.segments().starts_with(&[0xfd00, 0xec2])
        }
        // The resolver reads a number in any base as an address.
        None => url
            .host()
            .and_then(|it| it.trim_end_matches('.').rsplit('.').next())
            .is_some_and(|last| {
                last.bytes().all(|it| it.is_ascii_digit()) || last.to_lowercase().starts_with("0x")
            }),
    };
    if link_local && !same_origin(base, &url) {
        return Err("a link-local address");
    }
    Ok(url)
}

fn resolve(base: &Uri, reference: &str) -> Option<Uri> {
    let reference = reference.split('#').next()?;
    let reference = utf8_percent_encode(reference, UNSENDABLE).to_string();
    let (scheme, authority, path) = (base.scheme_str()?, base.authority()?, base.path());
    let text = if reference.split(['/', '?']).next()?.contains(':') {
        reference
    } else if reference.starts_with("//") {
        format!("{scheme}:{reference}")
    } else if reference.starts_with('/') {
        format!("{scheme}://{authority}{reference}")
    } else if reference.starts_with('?') {
        format!("{scheme}://{authority}{path}{reference}")
    } else {
        format!(
            "{scheme}://{authority}{}/{reference}",
            path.rsplit_once('/')?.0
        )
    };
    let url: Uri = text.parse().ok()?;
    matches!(url.scheme_str()?, "http" | "https").then_some(url)
}
