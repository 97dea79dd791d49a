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
use crossplane_engine::memory::Catalogue;
use crossplane_engine::memory::not_served;
use crossplane_engine::memory::structural;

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
            (report.errors).extend(structural(&version["schema"]["openAPIV3Schema"], &field));
        }
        Ok::<_, Invalid>(report)
    };
    check().unwrap_or_else(Report::from)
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
