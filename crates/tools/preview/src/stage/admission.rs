//! What the webhooks would say, short of what they ask an API server.

use crossplane_api::apiextensions::composition::Composition;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_composition::validation::schemas::{Mode, Served};
use crossplane_composition::validation::{consent, lifecycle, schemas, structure};
use crossplane_object::Unstructured;
use crossplane_object::problem::{Invalid, Problem, Report};
use crossplane_rollout::{CompositionRollout, Plan};
use crossplane_schema::validation::{definitions, doubts, mappings};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::world::World;
use crossplane_engine::StoreError;
use crossplane_engine::memory::{
    API_VERSION, COMPOSITION, Catalogue, doubtful_rules, not_served, structural,
};

fn decode<K: DeserializeOwned>(object: &Value) -> Result<K, Invalid> {
    K::deserialize(object)
        .map_err(|error| Problem::invalid("spec", format!("cannot be read: {error}")).into())
}

pub fn xrd(object: &Value) -> Report {
    let check = || {
        let xrd: Xrd = decode(object)?;
        let crds = definitions(&xrd)?;
        let mut report = mappings(&xrd);
        report.warnings.extend(doubts(&xrd));
        // The claim's CRD has the same schemas.
        let crd = json!(crds.first().map(|(_, crd)| crd));
        for (index, version) in crd.items(&["spec", "versions"]).iter().enumerate() {
            let field = format!("spec.versions[{index}].schema.openAPIV3Schema");
            let schema = &version["schema"]["openAPIV3Schema"];
            report.errors.extend(structural(schema, &field));
            report.warnings.extend(doubtful_rules(schema, &field));
        }
        Ok::<_, Invalid>(report)
    };
    check().unwrap_or_else(Report::from)
}

/// What is wrong with a Composition, whatever the schemas of the kinds that it names.
pub fn structure_of(object: &Value) -> Report {
    let check = || structure(&decode::<Composition>(object)?.spec);
    let mut report = check().err().map(Report::from).unwrap_or_default();
    if let Some(shape) = Catalogue::default().shape(API_VERSION, COMPOSITION) {
        report.errors.extend(shape.conform(&mut object.clone()));
    }
    report
}

pub async fn composition(object: &Value, world: &World<'_>) -> Result<Report, StoreError> {
    let well_formed = || {
        let composition: Composition = decode(object)?;
        structure(&composition.spec)?;
        lifecycle(&composition.spec)?;
        consent(object)?;
        Ok::<_, Invalid>((Mode::of(&composition)?, composition.spec))
    };
    let (mode, spec) = match well_formed() {
        Err(invalid) => return Ok(invalid.into()),
        Ok(parts) => parts,
    };
    let mut served = Served::new();
    for kind in schemas::kinds(&spec) {
        if let Some(shape) = world.store.shape(&kind.api_version, &kind.kind).await? {
            let has_crd = shape.is_known && !shape.is_native;
            served.insert(kind, has_crd.then(|| shape.schema.clone()));
        }
    }
    Ok(schemas::check(&spec, mode, &served))
}

pub fn rollout(object: &Value) -> Report {
    let check = || {
        let rollout: CompositionRollout = decode(object)?;
        Plan::read(&rollout.spec).map_err(|it| Problem::invalid(it.field, it.message))?;
        Ok::<_, Invalid>(Report::default())
    };
    check().unwrap_or_else(Report::from)
}

/// Puts an XR or a claim into the version that its controller reads, if only the name differs.
pub fn to_referenceable(object: &mut Value, catalogue: &Catalogue) -> Result<(), Problem> {
    let (api_version, kind) = (object.api_version(), object.kind());
    let definition =
        (catalogue.composite(api_version, kind)).or(catalogue.claim(api_version, kind));
    let Some(definition) = definition else {
        return Ok(());
    };
    let wanted = definition.reference(None, "").api_version;
    if wanted == api_version {
        return Ok(());
    }
    if definition.is_assumed || catalogue.shape(api_version, kind).is_none() {
        return Err(Problem::invalid(
            "apiVersion",
            not_served(api_version, kind),
        ));
    }
    if definition.xrd.spec.converts() {
        let message = format!("a preview converts nothing, so write the object as {wanted}");
        return Err(Problem::invalid("apiVersion", message));
    }
    object.put(&["apiVersion"], wanted);
    Ok(())
}
