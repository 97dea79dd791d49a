//! One reconcile of an XR.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::composition::CompositionSpec;
use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_api::condition::types;
use crossplane_api::names::labels::COMPOSITION_NAME;
use crossplane_api::names::{finalizers, label_value};
use crossplane_api::protocol::render::{CompositeInput, CompositeOutput};
use crossplane_composition::compiled::CompiledRevision;
use crossplane_composition::composite::Composite;
use crossplane_composition::{secret, state};
use crossplane_engine::memory::{
    self, API_VERSION, Catalogue, MemoryStore, MemorySubject, REVISION, XrdEntry, stable_uid,
};
use crossplane_engine::plan::{Action, Plan};
use crossplane_engine::reasons::{COMPOSE, DELETION_HELD};
use crossplane_engine::{
    Engine, LeaderState, NoSecretStores, Options, Overlap, StatusSchema, Subject, UpstreamCli,
};
use crossplane_engine::{Outcome, composite};
use crossplane_functions::{Client, StepError};
use crossplane_object::{Reference, Unstructured, group_of};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, fatal_only};
use super::given::Given;
use super::messages::{all_to_json, describe, event, to_json};
use super::session::{GivenObjects, Session};

const RECORDED_POLICY: &[&str] = &[state::FIELD, "deletionPolicy"];

pub async fn render(
    client: &Client,
    input: CompositeInput,
    budget: Duration,
    follows_deletion_policy: bool,
) -> Result<(CompositeOutput, Option<StepError>), Error> {
    let composition = to_json(input.composition.as_ref(), "Composition")?;
    let (mut catalogue, compiled) = catalogue_with(&composition)?;
    let observed = all_to_json(&input.observed_resources, "observed resources")?;
    let (mut xr, scope) = composite_with(&input, &observed, (composition.name(), &compiled))?;
    let follows_deletion_policy = follows_deletion_policy && scope != Scope::LegacyCluster;
    if follows_deletion_policy {
        record_deletion_policy(&mut xr, &composition);
    }
    let assumed = XrdEntry::assumed(xr.api_version(), xr.kind(), scope);
    catalogue.define(assumed.map_err(|error| Error::Undecodable("composite resource", error))?);

    let mut given = Given::new(
        &input.functions,
        &input.required_resources,
        &input.credentials,
        &input.required_schemas,
    )?;
    let objects = GivenObjects::new(given.objects.iter().chain(&observed).chain([&xr]));
    given
        .objects
        .splice(..0, observed.iter().chain([&xr]).cloned());
    let session = Session {
        client,
        given: &given,
        budget,
        transcript: Mutex::default(),
    };
    let options = Options {
        upstream_cli: Some(UpstreamCli {
            composition: composition.name(),
        }),
        follows_deletion_policy,
        status_schema: StatusSchema {
            has_state: follows_deletion_policy,
            ..StatusSchema::default()
        },
        ..Options::default()
    };
    let engine = Engine {
        store: &MemoryStore::new(objects, catalogue),
        functions: &session,
        secret_stores: &NoSecretStores,
        observer: &session,
        leader_state: &LeaderState::default(),
        overlap: &Overlap::default(),
        options,
    };
    let mut subject = MemorySubject::from(Arc::new(xr.clone()));
    let result = Box::pin(composite::reconcile(&engine, &mut subject)).await;
    memory::finish(&mut subject, result.as_ref().err(), options);

    let transcript = session.transcript.into_inner();
    let fatal = fatal_only(transcript.failed_step.map_or(Ok(()), Err))?;
    let mut output = CompositeOutput {
        events: [transcript.results, transcript.warnings].concat(),
        required_resources: given.asked_resources.into_inner(),
        required_schemas: given.asked_schemas.into_inner(),
        ..CompositeOutput::default()
    };
    let (mut rendered, mut status) = (xr.clone(), xr["status"].clone());
    match (result, &fatal) {
        (_, Some(fatal)) => output.events.push(event(true, COMPOSE, describe(fatal))),
        (Err(failure), None) => return Err(Error::Reconcile(failure.error)),
        (Ok(Outcome::Paused | Outcome::Deleted), None) => {}
        (Ok(Outcome::Reconciled { unsynced, .. }), None) => {
            match unsynced {
                Some(it) if it.is_held => {
                    output.events.push(event(true, DELETION_HELD, it.message));
                }
                Some(it) => return Err(Error::Resources(it.message)),
                None => {}
            }
            list_resources(
                &mut output,
                transcript.plan.as_deref(),
                &transcript.deleted,
                &observed,
            );
            (rendered, status) = (
                written_part(subject.object(), scope),
                transcript.status_fields.into(),
            );
        }
    }
    status.copy_from(subject.status(), &["claimConditionTypes"]);
    if follows_deletion_policy {
        status.copy_from(subject.status(), RECORDED_POLICY);
    }
    status.put(&["conditions"], conditions(&xr, subject.status()));
    rendered.put(&["status"], status);
    output.composite_resource = Some((&rendered).into());
    Ok((output, fatal))
}

/// Lists what is written and deleted. A teardown announces no plan, only what it has `deleted`.
fn list_resources(
    output: &mut CompositeOutput,
    plan: Option<&Plan>,
    deleted: &[Reference],
    observed: &[Value],
) {
    let Some(plan) = plan else {
        let deleted: HashSet<_> = deleted.iter().map(Reference::id).collect();
        let going = observed
            .iter()
            .filter(|it| deleted.contains(&Reference::to(it).id()));
        return output.deleted_resources.extend(going.map(Into::into));
    };
    for step in plan.steps() {
        let written = step.action.change().map(|it| (&it.body).into());
        output.composed_resources.extend(written);
        if let (Action::Delete { .. } | Action::Terminating, Some(live)) =
            (&step.action, &step.live)
        {
            output.deleted_resources.push((&**live).into());
        }
    }
}

/// Gives a deleted XR what its earlier reconciles would have left on it, and its file may lack.
fn record_deletion_policy(xr: &mut Value, composition: &Value) {
    if let Some(policy) = composition
        .text(&["spec", "deletionPolicy"])
        .filter(|_| xr.is_deleting())
    {
        xr.add_finalizer(finalizers::COMPOSITE);
        xr.put(&[&["status"], RECORDED_POLICY].concat(), policy);
    }
}

/// A catalogue with one revision, which has the Composition's name and content.
fn catalogue_with(composition: &Value) -> Result<(Catalogue, CompiledRevision), Error> {
    let undecodable = |error| Error::Undecodable("Composition", error);
    let spec = CompositionSpec::deserialize(&composition["spec"]).map_err(undecodable)?;
    let compiled @ CompiledRevision::Functions { .. } = CompiledRevision::new(&spec)? else {
        return Err(Error::NoPipeline);
    };
    let metadata = json!({"name": composition.name(), "labels": {COMPOSITION_NAME: label_value(composition.name())}});
    let mut revision = json!({"apiVersion": API_VERSION, "kind": REVISION, "metadata": metadata, "spec": composition["spec"]});
    revision.put(&["spec", "revision"], 1);
    let mut catalogue = Catalogue::without_own_kinds();
    catalogue.add(&Arc::new(revision)).map_err(undecodable)?;
    Ok((catalogue, compiled))
}

/// The XR as a cluster would have it, with references to the `observed` resources, and its scope.
fn composite_with(
    input: &CompositeInput,
    observed: &[Value],
    (composition, compiled): (&str, &CompiledRevision),
) -> Result<(Value, Scope), Error> {
    let mut object = to_json(input.composite_resource.as_ref(), "composite resource")?;
    if object.uid().is_empty() {
        let uid = stable_uid(&object);
        object.put(&["metadata", "uid"], uid);
    }
    let mut scope = object
        .namespace()
        .map_or(Scope::Cluster, |_| Scope::Namespaced);
    if let Some(xrd) = &input.composite_resource_definition {
        let xrd = to_json(Some(xrd), "XRD")?;
        let field = |path| xrd.text(path).unwrap_or_default();
        let defined = format!(
            "{}.{}",
            field(&["spec", "names", "kind"]),
            field(&["spec", "group"])
        );
        let given = format!("{}.{}", object.kind(), group_of(object.api_version()));
        if defined != given {
            return Err(Error::OtherDefinition { defined, given });
        }
        let is_legacy = match field(&["spec", "scope"]) {
            "" => xrd.api_version().ends_with("/v1"),
            named => named == "LegacyCluster",
        };
        scope = if is_legacy {
            Scope::LegacyCluster
        } else {
            scope
        };
    }
    for resource in observed {
        let flaw = if resource.name().is_empty() {
            "has no metadata.name"
        } else if resource.check_controllable_by(&object).is_err() {
            "has a controller other than the composite resource"
        } else if object.namespace().is_some() && object.namespace() != resource.namespace() {
            "is not in the composite resource's namespace"
        } else {
            continue;
        };
        return Err(Error::Unobservable(Box::new(Reference::to(resource)), flaw));
    }
    let mut xr = Composite::new(object.clone(), scope);
    // With these edits made already, no write comes before the functions see the XR.
    xr.set_composition(composition);
    secret::assign(&mut xr, compiled.secret_namespace());
    if !observed.is_empty() {
        xr.set_references(observed.iter().map(|it| Reference::to(it).into()).collect());
    }
    let mut xr = xr.object().clone();
    xr.copy_from(&object, &["metadata", "finalizers"]);
    Ok((xr, scope))
}

/// The CLI prints no more of an XR than this and its status, unless it is asked for all of it.
fn written_part(xr: &Value, scope: Scope) -> Value {
    let mut part = Composite::new(xr.clone(), scope).references_alone();
    for path in [
        &["apiVersion"][..],
        &["kind"],
        &["metadata", "name"],
        &["metadata", "namespace"],
    ] {
        part.copy_from(xr, path);
    }
    part
}

/// The conditions in a `status`, as upstream prints them for the `given` XR: at its generation, and
/// in upstream's order. Users keep that output in their tests.
fn conditions(given: &Value, status: &Value) -> Vec<Value> {
    let before = given.items(&["status", "conditions"]);
    let mut all = status.items(&["conditions"]).to_vec();
    for condition in all
        .iter_mut()
        .filter(|it| !before.contains(it) && it.get("observedGeneration").is_some())
    {
        condition.put(&["observedGeneration"], given.generation());
    }
    all.sort_by_key(|condition| match condition.text(&["type"]) {
        _ if before.iter().any(|it| it["type"] == condition["type"]) => 0,
        Some(types::RESPONSIVE) => 1,
        Some(types::SYNCED) => 3,
        Some(types::READY) => 4,
        _ => 2,
    });
    all
}
