//! One reconcile of an XR.

use std::time::Duration;

use crossplane_api::apiextensions::composition::CompositionSpec;
use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_api::condition::Condition;
use crossplane_api::protocol::Struct;
use crossplane_api::protocol::render::{CompositeInput, CompositeOutput};
use crossplane_composition::adoption::Adoption;
use crossplane_composition::composed::Observed;
use crossplane_composition::composite::Composite;
use crossplane_composition::method::CompiledRevision;
use crossplane_composition::pipeline::{Existing, Part, Plan, Run};
use crossplane_composition::secret::Details;
use crossplane_composition::{composed, secret, selection};
use crossplane_functions::{Caller, Client, StepError};
use crossplane_object::{Reference, Unstructured, group_of, status};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use sha1::{Digest, Sha1};

use crate::internal::given::Given;
use crate::internal::{Error, describe, event, fatal_only, told, tree, trees};

const COMPOSE: &str = "ComposeResources";

pub async fn render(
    client: &Client,
    input: CompositeInput,
    budget: Duration,
) -> Result<(CompositeOutput, Option<StepError>), Error> {
    let composition = tree(input.composition.as_ref(), "Composition")?;
    let spec = CompositionSpec::deserialize(&composition["spec"]);
    let method =
        CompiledRevision::new(&spec.map_err(|error| Error::Undecodable("Composition", error))?)?;
    let CompiledRevision::Functions { steps, .. } = &method else {
        return Err(Error::NoPipeline);
    };
    let mut xr = composite(&input)?;
    if let Some(conditions) = standstill(xr.object()) {
        let status = concluded(xr.object(), xr.object()["status"].clone(), conditions);
        let composite_resource = Some(with_status(xr.object().clone(), status));
        return Ok((
            CompositeOutput {
                composite_resource,
                ..CompositeOutput::default()
            },
            None,
        ));
    }
    let candidate = Deserialize::deserialize(&composition);
    let candidate = candidate.map_err(|error| Error::Undecodable("Composition", error))?;
    selection::check_kind(&candidate, &xr)?;
    if xr.is_legacy() {
        selection::check_type(&candidate, &xr)?;
    }
    xr.set_composition(composition.name());
    secret::assign(&mut xr, method.secret_namespace());
    let observed = trees(&input.observed_resources, "observed resources")?;
    if !observed.is_empty() {
        xr.set_references(observed.iter().map(Reference::to).collect());
    }

    let mut given = Given::new(
        &input.functions,
        &input.required_resources,
        &input.credentials,
        &input.required_schemas,
    )?;
    given
        .objects
        .splice(..0, observed.iter().chain([xr.object()]).cloned());
    let existing = existing(xr.object(), observed)?;
    let details = existing
        .resources()
        .map(|(name, it)| (name, given.published(it)));
    let own = if xr.is_legacy() {
        given.published(xr.object())
    } else {
        Details::new()
    };
    let mut run = Run::new(Some(existing.state(xr.object(), own, details.collect())));
    let caller = Caller::composite(xr.object(), composition.name(), budget).waiting();
    let fatal = fatal_only(client.run(steps, &mut run, &caller, &given).await)?;

    let notes = run.notes().iter();
    let mut output = CompositeOutput {
        events: notes
            .map(|it| told(it, it.reason.as_deref().unwrap_or(COMPOSE)))
            .collect(),
        required_resources: given.asked_resources.into_inner(),
        required_schemas: given.asked_schemas.into_inner(),
        ..CompositeOutput::default()
    };
    let mut status = xr.object()["status"].clone();
    let (conditions, rendered) = if let Some(fatal) = &fatal {
        output.events.push(event(true, COMPOSE, describe(fatal)));
        (
            vec![status::unsynced(&describe(fatal))],
            xr.object().clone(),
        )
    } else {
        let before = std::mem::replace(&mut status, run.status_fields().into());
        status.copy_from(&before, &["conditions"]);
        let plan = Plan::new(xr.object(), existing, &run)?;
        (carry_out(plan, &mut xr, &mut output)?, written_part(&xr))
    };
    status = concluded(xr.object(), status, vec![status::responsive(None)]);
    run.set_conditions(
        &mut status,
        xr.is_legacy(),
        fatal.is_none(),
        Timestamp::now(),
    );
    output.composite_resource = Some(with_status(
        rendered,
        concluded(xr.object(), status, conditions),
    ));
    Ok((output, fatal))
}

/// The conditions of an XR for which no function is called.
fn standstill(xr: &Value) -> Option<Vec<Condition>> {
    if xr.is_paused() {
        return Some(vec![status::paused(xr)]);
    }
    xr.is_deleting()
        .then(|| vec![status::synced(), status::deleting()])
}

fn concluded(xr: &Value, mut status: Value, conditions: Vec<Condition>) -> Value {
    let (generation, now) = (xr["metadata"]["generation"].as_i64(), Timestamp::now());
    for condition in conditions {
        status::set(
            &mut status,
            condition.with_observed_generation(generation),
            now,
        );
    }
    status
}

fn with_status(mut xr: Value, status: Value) -> Struct {
    xr.put(&["status"], status);
    (&xr).into()
}

/// The CLI prints no more of an XR than this and its status, unless it is asked for all of it.
fn written_part(xr: &Composite) -> Value {
    let mut part = xr.references_alone();
    for path in [
        &["apiVersion"][..],
        &["kind"],
        &["metadata", "name"],
        &["metadata", "namespace"],
    ] {
        part.copy_from(xr.object(), path);
    }
    part
}

/// Puts what would be written into the output, and returns the XR's conditions.
fn carry_out(
    mut plan: Plan,
    xr: &mut Composite,
    output: &mut CompositeOutput,
) -> Result<Vec<Condition>, Error> {
    // Nothing here knows the scope of a kind, so each resource is taken at its word.
    let is_namespaced = |it: &Value| Ok(it.namespace().or(xr.object().namespace()).is_some());
    let overruled = plan.place(xr.object(), is_namespaced).into_iter();
    output
        .events
        .extend(overruled.map(|it| event(true, "NamespaceOverridden", it)));
    let abandoned = (plan.abandoned().into_iter().map(composed::left_behind))
        .chain(plan.replaced().map(composed::superseded));
    output
        .events
        .extend(abandoned.map(|it| event(true, COMPOSE, it)));

    let report = plan.report();
    if let Some((_, problems)) = report.unsynced {
        return Err(Error::Resources(problems));
    }
    output.composed_resources = plan
        .parts
        .iter()
        .filter_map(Part::resource)
        .map(Into::into)
        .collect();
    output.deleted_resources = plan
        .garbage()
        .into_iter()
        .flatten()
        .map(Into::into)
        .collect();
    xr.set_references(plan.references_with(Vec::new()));
    Ok([status::synced()].into_iter().chain(report.ready).collect())
}

fn composite(input: &CompositeInput) -> Result<Composite, Error> {
    let mut object = tree(input.composite_resource.as_ref(), "composite resource")?;
    if object.uid().is_empty() {
        let uid = stable_uid(&object);
        object.put(&["metadata", "uid"], uid);
    }
    let mut scope = object
        .namespace()
        .map_or(Scope::Cluster, |_| Scope::Namespaced);
    if let Some(xrd) = &input.composite_resource_definition {
        let xrd = tree(Some(xrd), "XRD")?;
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
    // Nothing would ever remove a finalizer from a rendered XR.
    let xr = Composite::new(object.clone(), scope);
    let mut labelled = xr.object().clone();
    labelled.copy_from(&object, &["metadata", "finalizers"]);
    Ok(xr.reloaded(labelled))
}

/// The UID that upstream makes up. Generated names come from it, and users keep those in their tests.
pub fn stable_uid(xr: &Value) -> String {
    let namespace = xr.namespace().unwrap_or_default();
    let name = format!(
        "{}, Kind={}\0{namespace}\0{}",
        xr.api_version(),
        xr.kind(),
        xr.name()
    );
    let hash = Sha1::new()
        .chain_update(uuid::Uuid::nil())
        .chain_update(name)
        .finalize();
    uuid::Builder::from_sha1_bytes(std::array::from_fn(|it| hash[it]))
        .into_uuid()
        .to_string()
}

fn existing(xr: &Value, observed: Vec<Value>) -> Result<Existing, Error> {
    let entry = |object: Value| {
        let reference = Reference::to(&object);
        let flaw = if object.check_controllable_by(xr).is_err() {
            "has a controller other than the composite resource"
        } else if xr.namespace().is_some() && xr.namespace() != object.namespace() {
            "is not in the composite resource's namespace"
        } else {
            return Ok(Observed {
                reference,
                object: Some(object),
            });
        };
        Err(Error::Unobservable(Box::new(reference), flaw))
    };
    let entries = observed.into_iter().map(entry).collect::<Result<_, _>>()?;
    Ok(Existing::new(xr, entries, Adoption::unconditional(xr))?)
}
