//! Telling a pipeline inspector of each call, with secrets left out. No call fails because of
//! the inspector.

use std::error::Error as _;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crossplane_api::protocol::Message;
use crossplane_api::protocol::function::{RunFunctionRequest, RunFunctionResponse};
use crossplane_api::protocol::inspector::{EmitRequestRequest, EmitResponseRequest, StepMeta};
use crossplane_net::grpc::Connection;
use crossplane_runtime::probes::labels;
use prometheus_client::registry::Registry;
use tokio::net::UnixStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::metrics::{Counters, counters};
use crate::{Cause, Error};

const REQUEST: &str = "/crossplane.pipeline.v1alpha1.PipelineInspectorService/EmitRequest";
const RESPONSE: &str = "/crossplane.pipeline.v1alpha1.PipelineInspectorService/EmitResponse";

/// How long a pipeline waits for each report.
const TIMEOUT: Duration = Duration::from_millis(100);
/// The inspector's answers are empty.
const LARGEST_ANSWER: usize = 1024;

pub struct Inspector {
    socket: PathBuf,
    connection: Mutex<Option<Connection>>,
    errors: Counters,
}

/// The id of a run, or of a call.
pub fn new_id() -> String {
    let random = fastrand::u128(..).to_be_bytes();
    uuid::Builder::from_random_bytes(random)
        .into_uuid()
        .to_string()
}

impl Inspector {
    pub fn new(socket: PathBuf, registry: &mut Registry) -> Self {
        let help = "Reports that the pipeline inspector has not taken";
        Self {
            socket,
            connection: Mutex::default(),
            errors: counters(registry, "pipeline_inspector_errors", help),
        }
    }

    /// Reports a request, makes the `call`, and reports its outcome.
    pub async fn around(
        &self,
        mut meta: StepMeta,
        request: &RunFunctionRequest,
        call: impl Future<Output = Result<RunFunctionResponse, Error>>,
    ) -> Result<RunFunctionResponse, Error> {
        let function = meta.function_name.clone();
        meta.timestamp = Some(SystemTime::now().into());
        let report = EmitRequestRequest {
            request: request.redacted().to_string().into(),
            meta: Some(meta.clone()),
        };
        self.emit(REQUEST, report, &function, "request").await;

        let outcome = call.await;
        let mut report = EmitResponseRequest {
            meta: Some(meta),
            ..EmitResponseRequest::default()
        };
        match &outcome {
            Ok(response) => report.response = response.redacted().to_string().into(),
            Err(error) => {
                let cause = error.source().map(|cause| format!(": {cause}"));
                report.error = format!("{error}{}", cause.unwrap_or_default());
            }
        }
        self.emit(RESPONSE, report, &function, "response").await;
        outcome
    }

    async fn emit(
        &self,
        method: &'static str,
        report: impl Message + 'static,
        function: &str,
        what: &str,
    ) {
        let deadline = Instant::now() + TIMEOUT;
        let send = async {
            let connection = self.connect().await?;
            Ok::<(), Cause>(
                connection
                    .call(method, report, deadline, LARGEST_ANSWER)
                    .await?,
            )
        };
        let outcome = timeout_at(deadline, send).await;
        if let Err(error) = outcome.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            tracing::debug!(error, "Cannot report to the pipeline inspector");
            let series = labels(&[("function_name", function), ("type", what)]);
            self.errors.get_or_create(&series).inc();
        }
    }

    async fn connect(&self) -> Result<Connection, Cause> {
        let mut held = self.connection.lock().await;
        if let Some(open) = held.as_ref().filter(|it| it.is_open()) {
            return Ok(open.clone());
        }
        let stream = UnixStream::connect(&self.socket).await?;
        let fresh = Connection::over(stream, "http://localhost").await?;
        Ok(held.insert(fresh).clone())
    }
}
