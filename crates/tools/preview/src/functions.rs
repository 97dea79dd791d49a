//! Where a preview finds functions, and what they ask for.

use std::collections::BTreeMap;
use std::time::Duration;

use crossplane_api::common::SecretReference;
use crossplane_api::names::{label_value, labels};
use crossplane_api::pkg::capability::COMPOSITION;
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_api::protocol::function::{ResourceSelector, SchemaSelector};
use crossplane_composition::pipeline::Function;
use crossplane_composition::secret::Address;
use crossplane_functions::{Cause, Client, Endpoint, FunctionInputs, ResolvedFunction};
use crossplane_object::{Reference, Unstructured};
use crossplane_packages::callee::{Callee, Revision};
use serde_json::Value;

use crate::fields::Baseline;
use crate::forward::Forwarder;
use crate::manifest::Document;
use crate::packages::{self, Opened, Packages};
use crate::source::Source;
use crate::world::{Settings, World};

/// How many XRs are previewed at a time. A client must allow as many calls of one function.
pub const CALLS_AT_ONCE: usize = 16;

/// The means of calling functions.
pub struct Functions {
    pub client: Client,
    /// A function that is among these is called there, whether or not it is installed.
    pub endpoints: BTreeMap<String, Endpoint>,
    /// The way to the installed ones from outside their cluster.
    pub forwarder: Option<Forwarder>,
    /// What pulls and starts the packages among the files.
    pub packages: Option<Packages>,
    /// How long one pipeline may take.
    pub budget: Duration,
}

impl Functions {
    /// Opens the packages among the documents.
    pub(crate) async fn open(
        &self,
        documents: &[Document],
        source: &Source,
        settings: &Settings,
    ) -> Opened {
        packages::open(
            self.packages.as_ref(),
            documents,
            &self.endpoints,
            source,
            settings,
        )
        .await
    }

    pub(crate) fn baseline(&self) -> Baseline {
        if self.endpoints.is_empty() {
            Baseline::Faithful
        } else {
            Baseline::Doubtful
        }
    }
}

pub(crate) struct PreviewInputs<'a> {
    pub functions: &'a Functions,
    pub world: &'a World<'a>,
}

impl PreviewInputs<'_> {
    async fn installed(&self, callee: &Callee<'_>) -> Result<Endpoint, Cause> {
        let (source, name) = (self.world.source, callee.name());
        if !source.is_cluster() {
            let mut started = self.world.started.keys();
            if let Some(longer) = started.find(|it| it.ends_with(&format!("-{name}"))) {
                return Err(format!("the files call it {longer}, as the package manager names a dependency; use that in functionRef").into());
            }
            return Err(format!("add its Function to the files; or run it, and add --function-endpoint {name}=HOST:PORT").into());
        }
        let all = (source.list("pkg.crossplane.io/v1", "FunctionRevision", None)).await?;
        let own = all
            .iter()
            .filter(|it| it.label(labels::PACKAGE) == Some(&label_value(callee.function_name())));
        let own: Vec<_> = own.map(|it| Revision::of(it)).collect();
        let Revision {
            endpoint: address,
            local_address,
            ..
        } = callee.locate(&own, COMPOSITION).map_err(|unusable| {
            format!("{unusable}; or run it, and add --function-endpoint {name}=HOST:PORT")
        })?;
        match self
            .functions
            .forwarder
            .as_ref()
            .filter(|_| local_address.is_none())
        {
            Some(forwarder) => Ok(forwarder.reach(address).await?),
            None => Ok(Endpoint::parse(address)?.via(local_address.as_deref())),
        }
    }
}

impl FunctionInputs for PreviewInputs<'_> {
    async fn target(&self, function: &Function) -> Result<ResolvedFunction, Cause> {
        let callee = Callee::of(function)?;
        let endpoint = match callee
            .given_in(&self.functions.endpoints)
            .or(self.world.started.get(callee.name()))
        {
            Some(endpoint) => endpoint.clone(),
            None => self.installed(&callee).await?,
        };
        Ok(ResolvedFunction {
            function: callee.name().to_owned(),
            package: String::new(),
            endpoint,
        })
    }

    async fn secret(&self, at: &SecretReference) -> Result<Option<Value>, Cause> {
        let (namespace, name) = (&*at.namespace, &*at.name);
        let found = self
            .world
            .get(&Address { namespace, name }.reference())
            .await?;
        Ok(found.as_deref().cloned())
    }

    async fn resources(&self, selector: &ResourceSelector) -> Result<Vec<Value>, Cause> {
        let (api_version, kind) = (&selector.api_version, &selector.kind);
        let shape = self.world.store.shape(api_version, kind).await?;
        let shape =
            shape.ok_or_else(|| crossplane_engine::memory::not_served(api_version, kind))?;
        let mut selector = selector.clone();
        (selector.namespace).take_if(|it| it.is_empty() || shape.is_namespaced == Some(false));
        let candidates = if let Some(Match::MatchName(name)) = &selector.r#match {
            let reference = Reference {
                api_version: api_version.clone(),
                kind: kind.clone(),
                name: name.clone(),
                namespace: selector.namespace.clone().unwrap_or_default(),
            };
            Vec::from_iter(self.world.get(&reference).await?)
        } else {
            (self
                .world
                .store
                .list(api_version, kind, selector.namespace.as_deref()))
            .await?
        };
        Ok((candidates.iter())
            .filter(|it| crate::selector::selects(&selector, it))
            .inspect(|it| self.world.secrets().learn(it))
            .map(|it| Value::clone(it))
            .collect())
    }

    async fn schema(&self, selector: &SchemaSelector) -> Result<Option<Value>, Cause> {
        let SchemaSelector { api_version, kind } = selector;
        match self.world.catalogue().shape(api_version, kind) {
            Some(shape) => Ok(shape.is_known.then_some(shape.schema)),
            None => Ok(self.world.source.schema(api_version, kind).await?),
        }
    }
}
