//! A person's way to the API server, which unlike a replica's may lead through a proxy.

use std::env;

use crossplane_net::Proxy;
use crossplane_runtime::{Metrics, connect_through};
use http::Uri;
use kube::Config;
use prometheus_client::registry::Registry;

use crate::Error;

/// A client that honours the kubeconfig's `proxy-url`, or else `HTTPS_PROXY` and `NO_PROXY`.
pub fn client(config: &Config) -> Result<kube::Client, Error> {
    let metrics = Metrics::register(&mut Registry::default());
    Ok(connect_through(proxy(config)?, config, &metrics)?)
}

fn proxy(config: &Config) -> Result<Proxy, Error> {
    match &config.proxy_url {
        None => Ok(Proxy::default()),
        // kube takes the variable where the kubeconfig states nothing, but does not heed `NO_PROXY`.
        Some(url) if is_from_environment(url) => Ok(Proxy::from_environment()),
        Some(url) => Some(Proxy::for_all(&url.to_string()))
            .filter(|proxy| proxy.applies_to(&config.cluster_url))
            .ok_or(Error::Proxy),
    }
}

fn is_from_environment(url: &Uri) -> bool {
    let variables = ["HTTPS_PROXY", "https_proxy"].map(env::var);
    let mut values = variables.iter().flatten();
    values.any(|value| value.parse::<Uri>().is_ok_and(|it| it == *url))
}
