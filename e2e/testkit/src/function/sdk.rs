//! As much of an SDK as the tests' functions need.

use crossplane_api::protocol::function;
use crossplane_api::protocol::function::{
    Ready, Resource, RunFunctionRequest, RunFunctionResponse, Severity,
};
use serde_json::Value;

/// Reading a request, as an SDK lets a function do.
pub trait RequestExt {
    /// A response that wants what the step before wanted.
    fn reply(&self) -> RunFunctionResponse;
    /// The observed XR.
    fn composite(&self) -> Value;
    /// An observed resource, or null.
    fn resource(&self, name: &str) -> Value;
    /// The step's input.
    fn settings(&self) -> Value;
    /// The objects that were fetched under a name.
    fn required(&self, name: &str) -> Vec<Value>;
}

fn tree(resource: Option<&Resource>) -> Value {
    resource
        .and_then(|it| it.resource.as_ref()?.to_json().ok())
        .unwrap_or_default()
}

impl RequestExt for RunFunctionRequest {
    fn reply(&self) -> RunFunctionResponse {
        RunFunctionResponse {
            desired: self.desired.clone(),
            context: self.context.clone(),
            ..RunFunctionResponse::default()
        }
    }

    fn composite(&self) -> Value {
        tree(self.observed.as_ref().and_then(|it| it.composite.as_ref()))
    }

    fn resource(&self, name: &str) -> Value {
        tree(self.observed.as_ref().and_then(|it| it.resources.get(name)))
    }

    fn settings(&self) -> Value {
        self.input
            .as_ref()
            .and_then(|it| it.to_json().ok())
            .unwrap_or_default()
    }

    fn required(&self, name: &str) -> Vec<Value> {
        let items = self
            .required_resources
            .get(name)
            .into_iter()
            .flat_map(|it| &it.items);
        items.map(|it| tree(Some(it))).collect()
    }
}

/// Building a response.
pub trait ResponseExt {
    /// Adds a desired resource, which is ready.
    #[must_use]
    fn wanting(self, name: &str, object: &Value) -> Self;
    /// Adds a result.
    #[must_use]
    fn saying(self, severity: Severity, message: &str) -> Self;
    /// Sets the TTL.
    #[must_use]
    fn lasting(self, seconds: i64) -> Self;
    /// The desired XR.
    fn composite(&mut self) -> &mut Resource;
}

impl ResponseExt for RunFunctionResponse {
    fn wanting(mut self, name: &str, object: &Value) -> Self {
        let resource = Resource {
            resource: Some(object.into()),
            ready: Ready::True.into(),
            ..Resource::default()
        };
        self.desired
            .get_or_insert_default()
            .resources
            .insert(name.to_owned(), resource);
        self
    }

    fn saying(mut self, severity: Severity, message: &str) -> Self {
        self.results.push(function::Result {
            severity: severity.into(),
            message: message.to_owned(),
            ..function::Result::default()
        });
        self
    }

    fn lasting(mut self, seconds: i64) -> Self {
        self.meta.get_or_insert_default().ttl =
            Some(crossplane_api::protocol::Duration { seconds, nanos: 0 });
        self
    }

    fn composite(&mut self) -> &mut Resource {
        self.desired
            .get_or_insert_default()
            .composite
            .get_or_insert_default()
    }
}
