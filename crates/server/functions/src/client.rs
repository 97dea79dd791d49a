//! One call of a function, from the cache or over the network.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossplane_api::protocol::function::{RunFunctionRequest, RunFunctionResponse};
use crossplane_api::protocol::inspector::step_meta::Context;
use crossplane_net::Bulkhead;
use crossplane_net::grpc::{CallOptions, Channel, Connection, Delivery, Identify, Network};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use tokio::time::Instant;
use tonic::{Code, Status};

use crate::cache::Cache;
use crate::inspector::Inspector;
use crate::metrics::Calls;
use crate::{Caller, Error, Limits, ResolvedFunction, Settings, message};

const V1: &str = "/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction";
const V1BETA1: &str = "/apiextensions.fn.proto.v1beta1.FunctionRunnerService/RunFunction";

/// After how long without a call a function's connections are closed.
const IDLE_LIMIT: Duration = Duration::from_mins(15);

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
    target: ResolvedFunction,
    channel: Channel,
    bulkhead: Bulkhead,
    speaks_beta: AtomicBool,
}

impl Client {
    /// No function is connected to before its first call.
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

    /// The largest request that the client sends, in bytes.
    pub fn message_size(&self) -> usize {
        self.limits.message_size
    }

    /// Gives the function's response to a request that has been [sealed](message::seal) with `tag`.
    pub(crate) async fn call(
        &self,
        target: &ResolvedFunction,
        (tag, request): (&str, &RunFunctionRequest),
        caller: &Caller,
        time_left: Duration,
    ) -> Result<RunFunctionResponse, Error> {
        // An Operation's call is made for its effect. A function with no package is being edited.
        let is_pure = matches!(caller.subject, Context::CompositionMeta(_));
        let is_cacheable = is_pure && !target.package.is_empty();
        let cache = self.cache.as_ref().filter(|_| is_cacheable);
        if let Some(cache) = cache
            && let Some(response) = cache.read(target, tag).await
        {
            return Ok(response);
        }

        let function = self.function(target);
        let (permit, delivery, timeout) = if caller.waits {
            (None, Delivery::OnceWhenReady, time_left)
        } else {
            let permit = function.bulkhead.enter().await?;
            let timeout = time_left.min(self.limits.timeout);
            (Some(permit), Delivery::Idempotent, timeout)
        };
        let options = CallOptions {
            delivery,
            timeout,
            largest_response: self.limits.message_size,
        };
        let began = Instant::now();
        self.metrics.requested(target, function.method());
        let outcome = function.call(request, options).await;
        let took = began.elapsed();
        self.metrics
            .answered(target, function.method(), &outcome, took);
        if let Some(permit) = permit {
            let outage = outcome.as_ref().err().filter(|error| error.is_outage());
            permit.finish(outage.map(ToString::to_string));
        }

        let mut response = outcome?;
        message::normalise(&mut response, self.limits.nesting)?;
        if let Some(cache) = cache {
            cache.write(target, tag, &response).await;
        }
        Ok(response)
    }

    fn function(&self, target: &ResolvedFunction) -> Arc<Function> {
        let (mut functions, now) = (self.functions.lock(), Instant::now());
        functions.retain(|name, (known, used)| {
            now - *used < IDLE_LIMIT && (*name != target.function || known.target == *target)
        });
        let (function, used) = functions.entry(target.function.clone()).or_insert_with(|| {
            let function = Function {
                target: target.clone(),
                channel: Channel::new(target.endpoint.clone(), self.network.clone()),
                bulkhead: Bulkhead::new(self.limits.calls_at_once),
                speaks_beta: AtomicBool::new(false),
            };
            (Arc::new(function), now)
        });
        *used = now;
        Arc::clone(function)
    }
}

impl Function {
    async fn call(
        &self,
        request: &RunFunctionRequest,
        options: CallOptions,
    ) -> Result<RunFunctionResponse, Error> {
        let limit = options.largest_response;
        let send = |connection, deadline| self.send(connection, request, deadline, limit);
        Ok(self.channel.call_with(options, send).await?)
    }

    /// Sends a request in the version that last worked, and in the other if that is not served.
    async fn send(
        &self,
        connection: Connection,
        request: &RunFunctionRequest,
        deadline: Instant,
        largest_response: usize,
    ) -> Result<RunFunctionResponse, Status> {
        let call = |method| connection.call(method, request.clone(), deadline, largest_response);
        let is_unserved = |status: &Status| status.code() == Code::Unimplemented;
        let first = self.method();
        let outcome = call(first).await;
        if outcome.as_ref().is_err_and(is_unserved) {
            let other = call(if first == V1 { V1BETA1 } else { V1 }).await;
            if !other.as_ref().is_err_and(is_unserved) {
                self.speaks_beta.store(first == V1, Ordering::Relaxed);
                return other;
            }
        }
        outcome
    }

    fn method(&self) -> &'static str {
        if self.speaks_beta.load(Ordering::Relaxed) {
            V1BETA1
        } else {
            V1
        }
    }
}
