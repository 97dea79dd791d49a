//! Taking a pipeline through its steps.

use std::collections::BTreeMap;
use std::time::Duration;

use crossplane_api::common::SecretReference;
use crossplane_api::protocol::function::credentials::Source;
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_api::protocol::function::{
    CredentialData, Credentials, Requirements, Resource, ResourceSelector, Resources,
    RunFunctionRequest, Schema, SchemaSelector,
};
use crossplane_api::protocol::inspector::StepMeta;
use crossplane_composition::pipeline::{Function, RequirementsLoop, Run, Step};
use crossplane_composition::removal::digest;
use crossplane_composition::secret;
use crossplane_net::trace;
use crossplane_object::Unstructured;
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;

use crate::{Caller, Cause, Client, Error, ResolvedFunction, StepError, inspector, message};

/// Schemas cannot be watched, so one that is missing is looked for this often.
const SCHEMA_POLL: Duration = Duration::from_mins(1);

/// Where a pipeline finds its functions, and what they ask for.
pub trait FunctionInputs: Sync {
    /// Where to call a function.
    fn target(
        &self,
        function: &Function,
    ) -> impl Future<Output = Result<ResolvedFunction, Cause>> + Send;

    /// A Secret, if it exists.
    fn secret(
        &self,
        at: &SecretReference,
    ) -> impl Future<Output = Result<Option<Value>, Cause>> + Send;

    /// The objects that a selector selects, in any order.
    fn resources(
        &self,
        selector: &ResourceSelector,
    ) -> impl Future<Output = Result<Vec<Value>, Cause>> + Send;

    /// The OpenAPI schema of a kind, if it is known.
    fn schema(
        &self,
        selector: &SchemaSelector,
    ) -> impl Future<Output = Result<Option<Value>, Cause>> + Send;
}

/// What the steps of one run have in common.
struct Runner<'a, S> {
    client: &'a Client,
    caller: &'a Caller,
    surroundings: &'a S,
    began: Instant,
    trace_id: String,
}

impl Client {
    /// Calls the steps in turn. After a failure, `run` has what was said until then.
    pub async fn run(
        &self,
        steps: &[Step],
        run: &mut Run,
        caller: &Caller,
        surroundings: &impl FunctionInputs,
    ) -> Result<(), StepError> {
        let runner = Runner {
            client: self,
            caller,
            surroundings,
            began: Instant::now(),
            trace_id: inspector::new_id(),
        };
        let failed = |step: &Step, error| StepError {
            step: step.name.clone(),
            function: step.function.to_string(),
            error,
        };
        // No step has an effect unless all can be called.
        let mut targets = Vec::new();
        for step in steps {
            let target = surroundings.target(&step.function).await;
            targets.push(target.map_err(|cause| failed(step, Error::Unlocated(cause)))?);
        }
        for (index, (step, target)) in (0..).zip(steps.iter().zip(targets)) {
            let span = tracing::info_span!(
                target: trace::TARGET,
                "step",
                otel.name = format!("step {}", step.name),
                otel.kind = "client",
                crossplane.function = %step.function,
            );
            let outcome = runner.step(index, step, &target, run);
            let outcome = outcome.instrument(span.clone()).await;
            if let Err(error) = &outcome {
                let kind = if error.is_answer() {
                    "fatal"
                } else {
                    "unanswered"
                };
                trace::fail(&span, kind);
            }
            outcome.map_err(|error| failed(step, error))?;
        }
        Ok(())
    }
}

impl<S: FunctionInputs> Runner<'_, S> {
    async fn step(
        &self,
        index: i32,
        step: &Step,
        target: &ResolvedFunction,
        run: &mut Run,
    ) -> Result<(), Error> {
        let Self { client, caller, .. } = *self;
        let mut request = run.request(step);
        run.calls(step, &target.package);
        request.credentials = self.credentials(step, run).await?;
        self.supply(&mut request, &step.requirements, run).await?;
        let mut requirements_loop = RequirementsLoop::default();
        loop {
            let tag = message::seal(&mut request, client.limits.message_size)?;
            let time_left = caller.budget.saturating_sub(self.began.elapsed());
            let call = Box::pin(client.call(target, (&tag, &request), caller, time_left));
            let response = match &client.inspector {
                None => call.await?,
                Some(inspector) => {
                    let meta = StepMeta {
                        trace_id: self.trace_id.clone(),
                        span_id: inspector::new_id(),
                        step_index: index,
                        step_name: step.name.clone(),
                        iteration: requirements_loop.calls().into(),
                        function_name: step.function.to_string(),
                        context: Some(caller.subject.clone()),
                        timestamp: None,
                    };
                    inspector.around(meta, &request, call).await?
                }
            };
            let Some(requirements) = requirements_loop.advance(step, &response)? else {
                // A function may give up for want of something, and should run again when that comes.
                if let Some(last) = response
                    .requirements
                    .as_ref()
                    .filter(|it| !requirements_loop.has_supplied(it))
                {
                    self.supply(&mut request, last, run).await.ok();
                }
                if request
                    .required_schemas
                    .values()
                    .any(|it| it.openapi_v3.is_none())
                {
                    run.expire_within(SCHEMA_POLL);
                }
                return Ok(run.take(step, response)?);
            };
            request.context = response.context;
            self.supply(&mut request, &requirements, run).await?;
        }
    }

    async fn credentials(
        &self,
        step: &Step,
        run: &mut Run,
    ) -> Result<BTreeMap<String, Credentials>, Error> {
        let mut all = BTreeMap::new();
        for (name, at) in &step.credentials {
            let missing = || format!("Secret {}/{} does not exist", at.namespace, at.name).into();
            let secret = (self.surroundings.secret(at).await)
                .and_then(|secret| secret.ok_or_else(missing))
                .map_err(|cause| Error::Unfetched(format!("the credentials {name:?}"), cause))?;
            let data = secret::details(&secret);
            run.fetched(
                format!("Secret {}/{}", at.namespace, at.name),
                digest(&data),
            );
            let source = Some(Source::CredentialData(CredentialData { data }));
            all.insert(name.clone(), Credentials { source });
        }
        Ok(all)
    }

    async fn supply(
        &self,
        request: &mut RunFunctionRequest,
        wanted: &Requirements,
        run: &mut Run,
    ) -> Result<(), Error> {
        request.extra_resources = self.resources(&wanted.extra_resources, run).await?;
        request.required_resources = self.resources(&wanted.resources, run).await?;
        request.required_schemas.clear();
        for (name, selector) in &wanted.schemas {
            let schema = (self.surroundings.schema(selector).await).map_err(|cause| {
                Error::Unfetched(format!("the required schema {name:?}"), cause)
            })?;
            let openapi_v3 = schema.as_ref().map(Into::into);
            (request.required_schemas).insert(name.clone(), Schema { openapi_v3 });
        }
        Ok(())
    }

    async fn resources(
        &self,
        selectors: &BTreeMap<String, ResourceSelector>,
        run: &mut Run,
    ) -> Result<BTreeMap<String, Resources>, Error> {
        let mut all = BTreeMap::new();
        for (name, selector) in selectors {
            let mut objects = (self.surroundings.resources(selector).await).map_err(|cause| {
                Error::Unfetched(format!("the required resources {name:?}"), cause)
            })?;
            objects.sort_by_cached_key(|it| {
                format!("{}/{}", it.namespace().unwrap_or_default(), it.name())
            });
            let versions = objects.iter().map(|it| &it["metadata"]["resourceVersion"]);
            run.fetched(selected(selector), digest(versions.collect::<Vec<_>>()));
            let items = objects.iter().map(|object| Resource {
                resource: Some(object.into()),
                ..Resource::default()
            });
            all.insert(
                name.clone(),
                Resources {
                    items: items.collect(),
                },
            );
        }
        Ok(all)
    }
}

/// What a selector selects, for a person.
fn selected(selector: &ResourceSelector) -> String {
    let (kind, namespace) = (&selector.kind, selector.namespace.as_deref());
    let within = namespace.map(|it| format!(" in {it}")).unwrap_or_default();
    match &selector.r#match {
        Some(Match::MatchName(name)) => format!("{kind} {name}{within}"),
        Some(Match::MatchLabels(it)) => format!("a {kind}{within} with the labels {:?}", it.labels),
        None => format!("a {kind}{within}"),
    }
}
