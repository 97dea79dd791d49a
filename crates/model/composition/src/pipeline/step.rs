//! One step, and the calls that it takes until its function has all that it asks for.

use std::fmt;

use crossplane_api::apiextensions::composition::{
    FunctionCredentialsSource, PipelineStep, RequiredResourceSelector,
};
use crossplane_api::common::SecretReference;
use crossplane_api::protocol::Struct;
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_api::protocol::function::{
    MatchLabels, Requirements, ResourceSelector, RunFunctionResponse, SchemaSelector, Severity,
};

/// Functions count on this many calls.
const MOST_CALLS: u8 = 6;

/// How a step names its function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Function {
    /// The name of a Function, from `functionRef`.
    Installed(String),
    /// A package with its digest, from `function`.
    Pinned(String),
}

impl From<&PipelineStep> for Function {
    fn from(step: &PipelineStep) -> Self {
        let installed = || Self::Installed(step.function_ref.clone().unwrap_or_default().name);
        step.function.clone().map_or_else(installed, Self::Pinned)
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Installed(text) | Self::Pinned(text)) = self;
        f.write_str(text)
    }
}

/// A step, ready to be sent.
#[derive(Debug)]
pub struct Step {
    pub name: String,
    pub function: Function,
    /// The Secrets to send, each with the name under which the function finds it.
    pub credentials: Vec<(String, SecretReference)>,
    /// What is fetched for every call, the first included.
    pub requirements: Requirements,
    pub(super) input: Option<Struct>,
}

impl From<&PipelineStep> for Step {
    fn from(step: &PipelineStep) -> Self {
        let secrets = (step.credentials.iter())
            .filter(|it| it.source == FunctionCredentialsSource::Secret)
            .filter_map(|it| Some((it.name.clone(), it.secret_ref.clone()?)));
        let required = step.requirements.clone().unwrap_or_default();
        let schemas = required.required_schemas.into_iter().map(|it| {
            let (api_version, kind) = (it.api_version, it.kind);
            (it.requirement_name, SchemaSelector { api_version, kind })
        });
        Self {
            name: step.step.clone(),
            function: step.into(),
            credentials: secrets.collect(),
            requirements: Requirements {
                resources: required
                    .required_resources
                    .into_iter()
                    .map(selector)
                    .collect(),
                schemas: schemas.collect(),
                ..Requirements::default()
            },
            input: step.input.as_ref().map(Struct::from),
        }
    }
}

fn selector(required: RequiredResourceSelector) -> (String, ResourceSelector) {
    let labels = required.match_labels;
    let by_labels = (!labels.is_empty()).then_some(Match::MatchLabels(MatchLabels { labels }));
    let selector = ResourceSelector {
        api_version: required.api_version,
        kind: required.kind,
        namespace: required.namespace,
        r#match: required.name.map(Match::MatchName).or(by_labels),
    };
    (required.requirement_name, selector)
}

/// A function went on asking for other things.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("its requirements were still changing after {MOST_CALLS} calls")]
pub struct Unsettled;

/// Calls one step's function again until its requirements stop changing.
#[derive(Debug, Default)]
pub struct RequirementsLoop {
    calls: u8,
    asked: Option<Requirements>,
}

impl RequirementsLoop {
    /// How many responses there have been.
    pub fn calls(&self) -> u8 {
        self.calls
    }

    /// Whether the last call was given these.
    pub fn has_supplied(&self, requirements: &Requirements) -> bool {
        self.asked.as_ref() == Some(requirements)
    }

    /// What to fetch for another call, or `None` if this response is the step's last.
    pub fn advance(
        &mut self,
        step: &Step,
        response: &RunFunctionResponse,
    ) -> Result<Option<Requirements>, Unsettled> {
        self.calls += 1;
        let is_fatal = (response.results.iter()).any(|it| it.severity() == Severity::Fatal);
        if is_fatal || response.requirements == self.asked {
            return Ok(None);
        }
        if self.calls >= MOST_CALLS {
            return Err(Unsettled);
        }
        self.asked.clone_from(&response.requirements);
        let (mut all, asked) = (
            step.requirements.clone(),
            self.asked.clone().unwrap_or_default(),
        );
        all.extra_resources = asked.extra_resources;
        all.resources.extend(asked.resources);
        all.schemas.extend(asked.schemas);
        Ok(Some(all))
    }
}
