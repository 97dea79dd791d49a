//! The objects and addresses that a request brings, in the place of a cluster.

use std::collections::{HashMap, HashSet};

use crossplane_api::common::SecretReference;
use crossplane_api::protocol::Struct;
use crossplane_api::protocol::function::{ResourceSelector, SchemaSelector};
use crossplane_api::protocol::render::FunctionInput;
use crossplane_composition::pipeline::Function;
use crossplane_composition::pipeline::schema;
use crossplane_functions::{Cause, Endpoint, FunctionInputs, ResolvedFunction};
use crossplane_object::Unstructured;
use crossplane_packages::callee::Callee;
use crossplane_packages::pinned::Pinned;
use parking_lot::Mutex;
use serde_json::Value;

use super::error::Error;
use super::messages::all_to_json;
use crate::selector::selects;

pub struct Given {
    endpoints: HashMap<String, Endpoint>,
    pub objects: Vec<Value>,
    documents: Vec<Value>,
    /// The selectors that were asked for. The CLI fetches what they select, and renders again.
    pub asked_resources: Mutex<Vec<Struct>>,
    pub asked_schemas: Mutex<Vec<Struct>>,
}

impl Given {
    pub fn new(
        functions: &[FunctionInput],
        resources: &[Struct],
        credentials: &[Struct],
        schemas: &[Struct],
    ) -> Result<Self, Error> {
        // The CLI gives a pinned function under its reference, with or without a tag.
        let key = |name: &str| {
            Pinned::parse(name).map_or_else(|_| name.to_owned(), |it| it.revision_name().to_owned())
        };
        let endpoint =
            |FunctionInput { name, address }: &FunctionInput| match Endpoint::parse(address) {
                Ok(endpoint) => Ok((key(name), endpoint.without_tls())),
                Err(error) => Err(Error::Address(name.clone(), error)),
            };
        let mut objects = all_to_json(resources, "required resources")?;
        for mut secret in all_to_json(credentials, "credentials")? {
            secret.put_default(&["apiVersion"], "v1");
            secret.put_default(&["kind"], "Secret");
            objects.push(secret);
        }
        Ok(Self {
            endpoints: functions.iter().map(endpoint).collect::<Result<_, _>>()?,
            objects,
            documents: all_to_json(schemas, "required schemas")?,
            asked_resources: Mutex::default(),
            asked_schemas: Mutex::default(),
        })
    }

    fn secret_at(&self, namespace: &str, name: &str) -> Option<&Value> {
        (self.of_kind("v1", "Secret"))
            .find(|it| it.name() == name && it.namespace().unwrap_or_default() == namespace)
    }

    /// The last that was given comes first.
    fn of_kind<'a>(&'a self, api_version: &str, kind: &str) -> impl Iterator<Item = &'a Value> {
        (self.objects.iter().rev())
            .filter(move |it| it.api_version() == api_version && it.kind() == kind)
    }
}

impl FunctionInputs for Given {
    async fn target(&self, function: &Function) -> Result<ResolvedFunction, Cause> {
        let callee = Callee::of(function)?;
        let endpoint = self.endpoints.get(callee.name());
        Ok(ResolvedFunction {
            function: callee.name().to_owned(),
            package: String::new(),
            endpoint: endpoint
                .ok_or("it is not among the given functions")?
                .clone(),
        })
    }

    async fn secret(&self, at: &SecretReference) -> Result<Option<Value>, Cause> {
        Ok(self.secret_at(&at.namespace, &at.name).cloned())
    }

    async fn resources(&self, selector: &ResourceSelector) -> Result<Vec<Value>, Cause> {
        remember(&self.asked_resources, &selector.to_json());
        let selected = self
            .of_kind(&selector.api_version, &selector.kind)
            .filter(|it| selects(selector, it));
        // An object can be given twice, as observed and as required.
        let mut seen = HashSet::new();
        Ok(selected
            .filter(|it| seen.insert((it.namespace(), it.name())))
            .cloned()
            .collect())
    }

    async fn schema(&self, selector: &SchemaSelector) -> Result<Option<Value>, Cause> {
        remember(&self.asked_schemas, &selector.to_json());
        let of_kind = |document| schema::of_kind(document, &selector.api_version, &selector.kind);
        Ok(self.documents.iter().find_map(of_kind))
    }
}

fn remember(asked: &Mutex<Vec<Struct>>, selector: &Value) {
    let (mut asked, selector) = (asked.lock(), selector.into());
    if !asked.contains(&selector) {
        asked.push(selector);
    }
}
