//! One call of a function, from the cache or over the network.

use std::collections::HashMap;
use std::error::Error as _;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossplane_api::protocol::function::{RunFunctionRequest, RunFunctionResponse};
use crossplane_api::protocol::inspector::step_meta::Context;
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{Code, Status};

use crate::bulkhead::Bulkhead;
use crate::cache::{Cache, CacheSettings};
use crate::error::root_cause;
use crate::inspector::Inspector;
use crate::metrics::Calls;
use crate::pool::{Engaged, Network, Pool};
use crate::{Caller, Endpoint, Error, Identify, message};

const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
const V1BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";

/// How often a request is sent if connections break under it. It may be what kills the pods.
const MOST_SENDS: usize = 3;
/// How often a caller that waits looks whether the function has come up.
const READINESS_POLL: Duration = Duration::from_millis(250);
/// After how long without a call a function's connections are let go.
const IDLE_LIMIT: Duration = Duration::from_mins(15);

/// How functions are called.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What is asked of every call.
    pub limits: Limits,
    /// Where responses are kept, if they are.
    pub cache: Option<CacheSettings>,
    /// The socket of a pipeline inspector, if there is one.
    pub inspector: Option<PathBuf>,
}

/// Bounds on calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The longest call of a caller that does not wait.
    pub timeout: Duration,
    /// How many calls such callers may have with one function at a time.
    pub calls_at_once: usize,
    /// The most bytes in a request or a response.
    pub message_size: usize,
    /// The most levels in an object of a response.
    pub nesting: usize,
}

/// A function, and where to call it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Its name.
    pub function: String,
    /// The image that it runs, if that is known.
    pub package: String,
    /// Its address.
    pub endpoint: Endpoint,
}

/// A replica's connections to functions.
pub struct Client {
    pub(crate) limits: Limits,
    pub(crate) inspector: Option<Inspector>,
    pub(crate) network: Network,
    cache: Option<Arc<Cache>>,
    metrics: Calls,
    /// By name, each with the time of its last call.
    functions: Mutex<HashMap<String, (Arc<Function>, Instant)>>,
}

struct Function {
    target: Target,
    pool: Pool,
    bulkhead: Bulkhead,
    speaks_beta: AtomicBool,
}

/// How one sending of a request has ended, other than with a response.
enum Miss {
    /// The connection has failed, for this reason.
    Broken(String),
    Failed(Error),
}

impl Client {
    /// Nothing is connected to until it is called.
    pub fn new(settings: Settings, identify: Identify, registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("function_run_function");
        Self {
            limits: settings.limits,
            inspector: settings.inspector.map(|it| Inspector::new(it, registry)),
            network: Network::new(identify),
            cache: settings.cache.map(|it| Arc::new(Cache::new(it, registry))),
            metrics: Calls::register(registry),
            functions: Mutex::default(),
        }
    }

    /// The largest request that it sends, in bytes.
    pub fn message_size(&self) -> usize {
        self.limits.message_size
    }

    /// Gives the function's response to a request that has been [sealed](message::seal) with `tag`.
    pub(crate) async fn call(
        &self,
        target: &Target,
        (tag, request): (&str, &RunFunctionRequest),
        caller: &Caller,
        time_left: Duration,
    ) -> Result<RunFunctionResponse, Error> {
        // An Operation's call is made for its effect. A function with no package is being edited.
        let is_pure = matches!(caller.subject, Context::CompositionMeta(_));
        let cache = (self.cache.as_ref()).filter(|_| is_pure && !target.package.is_empty());
        if let Some(cache) = cache
            && let Some(response) = cache.read(target, tag).await
        {
            return Ok(response);
        }

        let function = self.function(target);
        let (place, limit) = if caller.waits {
            (None, time_left)
        } else {
            let place = function.bulkhead.enter().await?;
            (Some(place), time_left.min(self.limits.timeout))
        };
        let began = Instant::now();
        self.metrics.requested(target, function.method());
        let outcome = self.deliver(&function, request, caller.waits, limit).await;
        (self.metrics).answered(target, function.method(), &outcome, began.elapsed());
        if let Some(place) = place {
            place.leave(outcome.as_ref().err());
        }

        let mut response = outcome?;
        message::normalise(&mut response, self.limits.nesting)?;
        if let Some(cache) = cache {
            cache.write(target, tag, &response).await;
        }
        Ok(response)
    }

    fn function(&self, target: &Target) -> Arc<Function> {
        let (mut functions, now) = (self.functions.lock(), Instant::now());
        functions.retain(|name, (known, used)| {
            now - *used < IDLE_LIMIT && (*name != target.function || known.target == *target)
        });
        let (function, used) = functions.entry(target.function.clone()).or_insert_with(|| {
            let function = Function {
                target: target.clone(),
                pool: Pool::new(target.endpoint.clone(), self.network.clone()),
                bulkhead: Bulkhead::new(self.limits.calls_at_once),
                speaks_beta: AtomicBool::new(false),
            };
            (Arc::new(function), now)
        });
        *used = now;
        Arc::clone(function)
    }

    async fn deliver(
        &self,
        function: &Function,
        request: &RunFunctionRequest,
        waits: bool,
        limit: Duration,
    ) -> Result<RunFunctionResponse, Error> {
        let deadline = Instant::now() + limit;
        let timed_out = || Error::Timeout(rounded(limit));
        let unreachable = |cause| Error::Unreachable {
            endpoint: function.target.endpoint.authority.to_string(),
            cause,
        };
        let mut sends = 0;
        loop {
            let engaged = match timeout_at(deadline, function.pool.engage()).await {
                Ok(Ok(engaged)) => engaged,
                Ok(Err(_)) if waits && Instant::now() + READINESS_POLL * 2 < deadline => {
                    sleep(READINESS_POLL).await;
                    continue;
                }
                Ok(Err(cause)) => return Err(unreachable(cause)),
                Err(_) => return Err(timed_out()),
            };
            sends += 1;
            let outcome = tokio::select! {
                // The function has the same deadline, and may report it as any kind of error.
                biased;
                () = tokio::time::sleep_until(deadline) => Err(Miss::Failed(timed_out())),
                outcome = self.send(function, &engaged, request, deadline) => outcome,
                cause = engaged.death(), if !waits => Err(Miss::Broken(cause)),
            };
            match outcome {
                Ok(response) => return Ok(response),
                Err(Miss::Broken(cause)) => {
                    engaged.distrust();
                    if waits || sends == MOST_SENDS {
                        return Err(unreachable(cause));
                    }
                }
                Err(Miss::Failed(error)) => {
                    if matches!(error, Error::Timeout(_)) {
                        engaged.distrust();
                    }
                    return Err(error);
                }
            }
        }
    }

    /// Sends a request in the version that last worked, and in the other if that is not served.
    async fn send(
        &self,
        function: &Function,
        engaged: &Engaged,
        request: &RunFunctionRequest,
        deadline: Instant,
    ) -> Result<RunFunctionResponse, Miss> {
        let limit = self.limits.message_size;
        let call = |method| {
            let time_left = deadline.saturating_duration_since(Instant::now());
            (engaged.connection).call(method, request.clone(), time_left, limit)
        };
        let is_unserved = |status: &Status| status.code() == Code::Unimplemented;
        let first = function.method();
        let mut outcome = call(first).await;
        if outcome.as_ref().is_err_and(is_unserved) {
            let other = call(if first == V1 { V1BETA1 } else { V1 }).await;
            if !other.as_ref().is_err_and(is_unserved) {
                function.speaks_beta.store(first == V1, Ordering::Relaxed);
                outcome = other;
            }
        }
        let outcome = outcome.map_err(|status| miss(&status, limit));
        if !matches!(outcome, Err(Miss::Broken(_))) {
            engaged.heard();
        }
        outcome
    }
}

impl Function {
    fn method(&self) -> &'static str {
        if self.speaks_beta.load(Ordering::Relaxed) {
            V1BETA1
        } else {
            V1
        }
    }
}

fn miss(status: &Status, limit: usize) -> Miss {
    // A status that the function has sent has no source.
    if let Some(source) = status.source() {
        return Miss::Broken(root_cause(source));
    }
    // tonic refuses a message by its announced length, and gives that only in words.
    let announced = (status
        .message()
        .strip_suffix(&format!(" bytes, the limit is: {limit} bytes")))
    .and_then(|rest| rest.rsplit(' ').next()?.parse().ok());
    Miss::Failed(match announced {
        Some(size) => Error::TooLarge {
            what: "response",
            size,
            limit,
        },
        None => Error::Refused(status.code(), status.message().to_owned()),
    })
}

/// A limit goes into a status, which should not change with each try.
fn rounded(limit: Duration) -> Duration {
    match limit.as_secs_f64().round() {
        0.0 => limit,
        seconds => Duration::from_secs_f64(seconds),
    }
}
