//! Which requests go through a proxy.

use std::sync::Arc;

use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::url::address;

/// An `http://`, `https://` or `socks5://` proxy, whose URL may hold a login. The default is none.
#[derive(Clone, Default)]
pub struct Proxy {
    matcher: Option<Arc<Matcher>>,
    skips_loopback: bool,
}

impl Proxy {
    /// [`Self::for_https`] with `HTTPS_PROXY` and `NO_PROXY`, or their lower-case forms.
    pub fn from_environment() -> Self {
        let variable = |name: &str| {
            [name.to_owned(), name.to_lowercase()]
                .into_iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
                .unwrap_or_default()
        };
        Self::for_https(&variable("HTTPS_PROXY"), &variable("NO_PROXY"))
    }

    /// For HTTPS to any host but loopback and those in `no_proxy`. Plain HTTP is for near servers,
    /// such as a cloud's metadata server, whose credentials a proxy must not see.
    pub fn for_https(url: &str, no_proxy: &str) -> Self {
        // Go reads `*.example.org` as `.example.org`.
        let no_proxy = no_proxy.replace("*.", ".");
        let matcher = Matcher::builder().https(url.to_owned()).no(no_proxy);
        Self {
            matcher: Some(Arc::new(matcher.build())),
            skips_loopback: true,
        }
    }

    /// For every request, as a kubeconfig's `proxy-url` is.
    pub fn for_all(url: &str) -> Self {
        Self {
            matcher: Some(Arc::new(Matcher::builder().all(url.to_owned()).build())),
            skips_loopback: false,
        }
    }

    /// Never true if the proxy's own URL cannot be used.
    pub fn applies_to(&self, url: &Uri) -> bool {
        self.intercept(url).is_some()
    }

    pub(crate) fn intercept(&self, url: &Uri) -> Option<Intercept> {
        let host = url.host()?;
        let is_loopback = host == "localhost"
            || host.ends_with(".localhost")
            || address(host).is_some_and(|address| address.is_loopback());
        if is_loopback && self.skips_loopback {
            return None;
        }
        self.matcher.as_ref()?.intercept(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_proxy_for_https_has_exceptions() {
        let proxy = Proxy::for_https("proxy.test:3128", "near.test, *.corp.test,10.0.0.0/8");
        for (url, proxied) in [
            ("https://registry.test", true),
            ("http://metadata.test", false),
            ("https://a.near.test", false),
            ("https://a.corp.test", false),
            ("https://10.1.2.3", false),
            ("https://localhost:5000", false),
            ("https://[::1]:5000", false),
        ] {
            let url = url.parse().unwrap();
            assert_eq!(proxy.applies_to(&url), proxied, "{url}");
            assert!(Proxy::for_all("socks5://proxy.test").applies_to(&url));
            assert!(!Proxy::for_all("ftp://proxy.test").applies_to(&url));
            assert!(!Proxy::default().applies_to(&url));
        }
    }
}
