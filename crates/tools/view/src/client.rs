//! A person's way to the API server, which unlike a replica's may lead through a proxy.

use std::env;
use std::net::IpAddr;

use crossplane_runtime::{ConnectError, Metrics};
use http::Uri;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioExecutor;
use kube::Config;
use kube::client::{Body, ConfigExt};
use prometheus_client::registry::Registry;
use tower::ServiceBuilder;

use crate::Error;

/// A client that honours the kubeconfig's `proxy-url`, or else `HTTPS_PROXY` and `NO_PROXY`.
pub fn client(config: &Config) -> Result<kube::Client, Error> {
    let Some(proxy) = proxy(config)? else {
        let metrics = Metrics::register(&mut Registry::default());
        return Ok(crossplane_runtime::connect(config, &metrics)?);
    };
    Ok(by_way_of(&proxy, config).map_err(ConnectError::from)?)
}

fn proxy(config: &Config) -> Result<Option<Intercept>, Error> {
    // kube takes the variable where the kubeconfig states nothing, but does not heed `NO_PROXY`.
    let is_ambient = |url: &Uri| {
        let variables = ["HTTPS_PROXY", "https_proxy"].map(env::var);
        variables
            .iter()
            .flatten()
            .any(|it| it.parse::<Uri>().is_ok_and(|it| it == *url))
    };
    let server = &config.cluster_url;
    match &config.proxy_url {
        Some(stated) if !is_ambient(stated) => {
            let matcher = Matcher::builder().all(stated.to_string()).build();
            matcher.intercept(server).map(Some).ok_or(Error::Proxy)
        }
        Some(_) if !is_loopback(server) => Ok(Matcher::from_env().intercept(server)),
        _ => Ok(None),
    }
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

fn by_way_of(proxy: &Intercept, config: &Config) -> Result<kube::Client, kube::Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    let url = proxy.uri().clone();
    if matches!(url.scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(url, tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return over(config.rustls_https_connector_with_connector(socks)?, config);
    }
    // As for kubectl, the kubeconfig's authority must vouch for a proxy that speaks TLS.
    let mut tunnel = Tunnel::new(url, config.rustls_https_connector_with_connector(tcp)?);
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    over(
        config.rustls_https_connector_with_connector(tunnel)?,
        config,
    )
}

fn over(
    connector: impl Connect + Clone + Send + Sync + 'static,
    config: &Config,
) -> Result<kube::Client, kube::Error> {
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(tower::BoxError::from)
        .service(Client::builder(TokioExecutor::new()).build::<_, Body>(connector));
    Ok(kube::Client::new(service, config.default_namespace.clone()))
}
