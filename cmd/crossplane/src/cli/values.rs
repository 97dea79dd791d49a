//! Flag values as upstream spells them, so that `args` written for it mean the same here.

use std::env;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction};
use crossplane_packages::reference::Reference;
use crossplane_webhooks::Limits;
use http::Uri;

/// More than any control plane is served by, and few enough that a typo cannot swamp a machine.
const MAX_REPLICAS: usize = 32;

/// Where Crossplane 1 looks for a package whose reference names no registry.
pub const DEFAULT_REGISTRY: &str = "xpkg.crossplane.io";

/// Makes a switch also take a value, as in `--enable-webhooks=false`.
pub fn go_style_switch(arg: Arg) -> Arg {
    if !matches!(arg.get_action(), ArgAction::SetTrue) {
        return arg;
    }
    let arg = match arg.get_default_values() {
        [] => arg.default_value("false").hide_default_value(true),
        _ => arg,
    };
    arg.action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("true")
        .value_name("BOOL")
        .value_parser(BoolishValueParser::new())
        .hide_possible_values(true)
}

/// The variable to read for a flag that has two: the older one only if it alone is set.
pub fn either_variable(current: &'static str, older: &'static str) -> &'static str {
    match (env::var_os(current), env::var_os(older)) {
        (None, Some(_)) => older,
        _ => current,
    }
}

/// A duration in Go's syntax.
pub fn duration(text: &str) -> Result<Duration> {
    let signed = crossplane_gocompat::duration::parse(text)
        .context("write a duration such as 500ms, 30s or 1h30m")?;
    signed.try_into().context("it must not be negative")
}

/// A duration in Go's syntax that is not zero.
pub fn interval(text: &str) -> Result<Duration> {
    let interval = duration(text)?;
    ensure!(!interval.is_zero(), "it must be longer than zero");
    Ok(interval)
}

/// How often something is repeated. As upstream has it, zero is never, for which a year stands in.
pub fn period(text: &str) -> Result<Duration> {
    let period = duration(text)?;
    Ok(if period.is_zero() {
        Duration::from_hours(24 * 365)
    } else {
        period
    })
}

/// A timeout that the API server and the client library both honour.
pub fn watch_timeout(text: &str) -> Result<Duration> {
    let timeout = duration(text)?;
    ensure!(
        (1..=290).contains(&timeout.as_secs()),
        "it must be from 1s to 290s"
    );
    Ok(timeout)
}

/// A number of replicas.
pub fn replica_count(text: &str) -> Result<NonZeroUsize> {
    count_up_to(MAX_REPLICAS, text)
}

/// A depth of JSON that can be parsed.
pub fn nesting(text: &str) -> Result<usize> {
    count_up_to(Limits::MAX_NESTING, text).map(NonZeroUsize::get)
}

/// A depth of the objects that functions return.
pub fn function_nesting(text: &str) -> Result<usize> {
    count_up_to(crossplane_api::protocol::DEEPEST_NESTING, text).map(NonZeroUsize::get)
}

fn count_up_to(limit: usize, text: &str) -> Result<NonZeroUsize> {
    let count = text
        .parse()
        .ok()
        .filter(|count: &NonZeroUsize| count.get() <= limit);
    count.with_context(|| format!("it must be a whole number from 1 to {limit}"))
}

/// A finite number above zero.
pub fn positive(text: &str) -> Result<f64> {
    let number: f64 = text.parse()?;
    ensure!(
        number.is_finite() && number > 0.0,
        "it must be a number above zero"
    );
    Ok(number)
}

/// A number of bytes, with one of Kubernetes' binary suffixes or none.
pub fn bytes(text: &str) -> Result<usize> {
    let (digits, unit) = [("Ki", 1 << 10), ("Mi", 1 << 20), ("Gi", 1 << 30)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))
        .unwrap_or((text, 1));
    let size = digits
        .parse::<usize>()
        .ok()
        .and_then(|count| count.checked_mul(unit));
    size.filter(|size| *size > 0)
        .context("write a size above zero, such as 65536, 512Ki or 32Mi")
}

/// The name of a namespace or a Service.
pub fn dns_label(text: &str) -> Result<String> {
    ensure!(
        text.len() <= 63 && is_label(text),
        "use up to 63 lower-case letters, digits and inner hyphens"
    );
    Ok(text.to_owned())
}

/// The name of any other object.
pub fn dns_name(text: &str) -> Result<String> {
    ensure!(
        text.len() <= 253 && text.split('.').all(is_label),
        "use up to 253 lower-case letters, digits, and inner hyphens and dots"
    );
    Ok(text.to_owned())
}

/// A DNS name or an IP address, as a certificate holds it.
pub fn host(text: &str) -> Result<String> {
    let bracketed = text.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let address = match bracketed {
        Some(inner) => inner.parse::<Ipv6Addr>().map(IpAddr::V6),
        None => text.parse(),
    };
    if let Ok(address) = address {
        return Ok(address.to_string());
    }
    let name = text.to_ascii_lowercase();
    // A name that ends in a number is a mistyped address.
    let last = name.rsplit('.').next().unwrap_or_default();
    ensure!(
        name.len() <= 253
            && name.split('.').all(|label| dns_label(label).is_ok())
            && !last.bytes().all(|byte| byte.is_ascii_digit()),
        "write a DNS name or an IP address, with no scheme or port"
    );
    Ok(name)
}

fn is_label(text: &str) -> bool {
    !text.is_empty()
        && text.trim_matches('-') == text
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// The host of a registry. An empty one, as a chart may render, is the default.
pub fn registry(text: &str) -> Result<String> {
    let host = if text.is_empty() {
        DEFAULT_REGISTRY
    } else {
        text
    };
    Reference::parse("any", host)
        .ok()
        .context("write a host name, with a port or none")?;
    Ok(host.to_owned())
}

/// A reference to a package's image.
pub fn package(text: &str) -> Result<String> {
    Reference::parse(text, "")?;
    Ok(text.to_owned())
}

/// A URL at which the API server can call webhooks.
pub fn webhook_url(text: &str) -> Result<Uri> {
    const SHAPE: &str = "write it as https://HOST or https://HOST:PORT";
    let url: Uri = text.parse().context(SHAPE)?;
    let host = url.host().filter(|host| !host.is_empty()).context(SHAPE)?;
    let port = url.port_u16().filter(|port| *port > 0);
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    ensure!(
        text.strip_suffix('/').unwrap_or(text) == format!("https://{host}{port}"),
        SHAPE
    );
    ensure!(
        self::host(host).is_ok(),
        "its host must be a DNS name, an IPv4 address, or an IPv6 address in brackets"
    );
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_suffixes() {
        assert_eq!(bytes("7").unwrap(), 7);
        assert_eq!(bytes("512Ki").unwrap(), 512 * 1024);
        assert_eq!(bytes("32Mi").unwrap(), 32 * 1024 * 1024);
        for wrong in ["", "0", "Mi", "-1", "1.5Mi", "32MB", "99999999999999Gi"] {
            assert!(bytes(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_webhook_url_is_https_and_an_address_alone() {
        for right in [
            "https://example.org",
            "https://Hooks-1.example.org",
            "https://10.0.0.1:9443/",
            "https://[::1]:9443",
        ] {
            assert!(webhook_url(right).is_ok(), "{right}");
        }
        let wrong = [
            "example.org",
            "http://example.org",
            "https://:9443",
            "https://[1.2.3.4]:9443",
            "https://[zz]",
            "https://[fe80::1%25eth0]",
            "https://a;b",
            "https://*.a",
            "https://a..b",
            "https://a_b",
            "https://-a",
            "https://a.",
            "https://10.0.0.256",
            "https://10.0.1",
            "https://example.org:0",
            "https://example.org:99999",
            "https://user@example.org",
            "https://example.org/path",
            "https://example.org?query",
            "https://example.org#fragment",
        ];
        for wrong in wrong {
            assert!(webhook_url(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_host_is_a_name_or_an_address_alone() {
        assert_eq!(host("Hooks.example.org").unwrap(), "hooks.example.org");
        assert_eq!(host("[fd00:0::1]").unwrap(), "fd00::1");
        for wrong in [
            "",
            "https://a",
            "a:9443",
            "10.0.0.1:9443",
            "a b",
            "[::1",
            &"a".repeat(64),
        ] {
            assert!(host(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn names_cannot_leave_their_place_in_a_url() {
        assert!(dns_label("crossplane-system").is_ok());
        assert!(dns_name("tls.server-1").is_ok());
        assert!(dns_label("a.b").is_err());
        for wrong in ["", "..", "a/b", "a?b", "-a", "a-", "A", &"a".repeat(254)] {
            assert!(
                dns_label(wrong).is_err() && dns_name(wrong).is_err(),
                "{wrong}"
            );
        }
    }
}
