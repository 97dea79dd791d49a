//! The flags that say how functions are called.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use crossplane_functions::{CacheSettings, Endpoint, Limits, Settings};

use super::values::{bytes, dns_name, duration, function_nesting, interval};

#[derive(Args)]
#[command(next_help_heading = "Functions")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Calling {
    /// Call this function here, installed or not; without TLS on loopback. Can be repeated
    #[arg(long, value_name = "NAME=HOST:PORT", value_parser = named_endpoint)]
    function_endpoint: Vec<(String, Endpoint)>,

    /// The longest that a Composition's function may take for one call
    #[arg(long, default_value = "1m", value_name = "DURATION", value_parser = interval)]
    function_timeout: Duration,

    #[command(flatten)]
    messages: Messages,

    /// The folder with core's tls.crt, tls.key and ca.crt [default: read --tls-client-secret-name]
    #[arg(long, env = "TLS_CLIENT_CERTS_DIR", value_name = "DIR")]
    pub tls_client_certs_dir: Option<PathBuf>,

    /// Run Operations, CronOperations and WatchOperations (alpha)
    #[arg(long)]
    pub enable_operations: bool,

    /// Install and call the packages that steps pin by digest, in `function` (alpha)
    #[arg(long)]
    pub enable_pipeline_oci_references: bool,

    /// Keep responses for as long as their TTL says (alpha)
    #[arg(long)]
    enable_function_response_cache: bool,

    /// Where they are kept [default: /cache/xfn; under a supervisor, in --state-dir]
    #[arg(long, env = "XFN_CACHE_DIR", value_name = "DIR")]
    pub xfn_cache_dir: Option<PathBuf>,

    /// The longest that one is kept, or 0 for no limit
    #[arg(long, env = "XFN_CACHE_MAX_TTL", default_value = "24h", value_name = "DURATION", value_parser = duration)]
    xfn_cache_max_ttl: Duration,

    /// How much of them is kept. Stay below the size limit of the volume
    #[arg(long, default_value = "256Mi", value_name = "BYTES", value_parser = bytes)]
    xfn_cache_size: usize,

    /// Tell a pipeline inspector of every call (alpha)
    #[arg(long)]
    enable_pipeline_inspector: bool,

    /// Where the inspector listens
    #[arg(
        long,
        env = "PIPELINE_INSPECTOR_SOCKET",
        default_value = "/var/run/pipeline-inspector/socket",
        value_name = "FILE"
    )]
    pipeline_inspector_socket: PathBuf,
}

#[derive(Args)]
struct Messages {
    /// The largest request to a function, and the largest response
    #[arg(long, default_value = "64Mi", value_name = "BYTES", value_parser = bytes)]
    max_function_message_size: usize,

    /// The deepest nesting in an object that a function returns
    #[arg(long, default_value = "128", value_name = "N", value_parser = function_nesting)]
    max_function_nesting: usize,
}

#[derive(Args)]
pub struct RenderFlags {
    /// How long the functions may take in all, to come up too
    #[arg(long, default_value = "2m", value_name = "DURATION", value_parser = interval)]
    pub timeout: Duration,

    #[command(flatten)]
    messages: Messages,
}

impl Calling {
    /// `workers` is how many XRs of a kind are reconciled at once.
    pub fn settings(&self, workers: usize) -> Settings {
        let cache = CacheSettings {
            folder: self
                .xfn_cache_dir
                .clone()
                .unwrap_or_else(|| "/cache/xfn".into()),
            longest_ttl: Some(self.xfn_cache_max_ttl).filter(|ttl| !ttl.is_zero()),
            size_limit: self.xfn_cache_size as u64,
        };
        Settings {
            limits: self
                .messages
                .limits(self.function_timeout, workers.div_ceil(2)),
            cache: self.enable_function_response_cache.then_some(cache),
            inspector: self
                .enable_pipeline_inspector
                .then(|| self.pipeline_inspector_socket.clone()),
        }
    }

    pub fn endpoints(&self, namespace: &str) -> BTreeMap<String, Endpoint> {
        secured(&self.function_endpoint, namespace)
    }
}

/// Off this machine, a function must have the certificate that it would have if it were installed.
pub fn secured(given: &[(String, Endpoint)], namespace: &str) -> BTreeMap<String, Endpoint> {
    let secure = |(name, endpoint): (String, Endpoint)| {
        let endpoint = if endpoint.is_loopback() {
            endpoint.without_tls()
        } else {
            endpoint.known_as(format!("{name}.{namespace}"))
        };
        (name, endpoint)
    };
    given.iter().cloned().map(secure).collect()
}

impl RenderFlags {
    pub fn settings(&self) -> Settings {
        Settings {
            limits: self.messages.limits(self.timeout, 1),
            cache: None,
            inspector: None,
        }
    }
}

impl Messages {
    fn limits(&self, timeout: Duration, calls_at_once: usize) -> Limits {
        Limits {
            timeout,
            calls_at_once,
            message_size: self.max_function_message_size,
            nesting: self.max_function_nesting,
        }
    }
}

pub fn named_endpoint(text: &str) -> Result<(String, Endpoint)> {
    let (name, address) = text
        .split_once('=')
        .context("it must have the form NAME=HOST:PORT")?;
    Ok((dns_name(name)?, Endpoint::parse(address)?))
}
