//! What a claim does to its XR.

use crossplane_api::names::field_managers;
use crossplane_composition::claim::{self, Binding};
use crossplane_composition::composite::Reference;
use crossplane_composition::naming;
use crossplane_composition::object::Unstructured;
use serde_json::Value;

use super::{Stop, not_served, refusal};
use crate::apply::{Manager, server_side};
use crate::catalogue::Definition;
use crate::world::World;

/// Makes a claim and its XR agree. Returns the XR, unless the claim is left alone.
pub async fn bind(
    world: &mut World<'_>,
    claim: &Value,
    definition: &Definition,
) -> Result<Option<Reference>, Stop> {
    if claim.is_paused() || claim.is_deleting() {
        return Ok(None);
    }
    let spec = &definition.xrd.spec;
    let r#type = spec.composite_type().unwrap_or_default();
    let reference = definition.reference(None, &name_of_composite(world, claim, definition).await?);
    let mut live = world.get(&reference).await?.as_deref().cloned();
    if let Some(Binding::Taken(other)) = live.as_ref().map(|xr| claim::binding(claim, xr)) {
        return Err(format!("{reference} is claimed by {other}").into());
    }
    let pair = claim::pair(claim, spec, &r#type, &reference.name, live.as_ref());
    world.put(pair.claim, Some(claim));

    if let Some(xr) = &mut live
        && let Some(patch) = claim::field_manager_upgrade(xr)
    {
        json_patch::merge(xr, &patch);
    }
    let shape = world.shape(&r#type.api_version, &r#type.kind).await?;
    let shape = shape.ok_or_else(|| not_served(&r#type.api_version, &r#type.kind))?;
    let manager = Manager::named(field_managers::CLAIM);
    let xr = server_side(live.as_ref(), manager, &pair.composite, &shape.schema);
    (world.store(xr, live.as_ref(), &shape)).map_err(|problems| refusal(&reference, problems))?;
    Ok(Some(reference))
}

async fn name_of_composite(
    world: &World<'_>,
    claim: &Value,
    definition: &Definition,
) -> Result<String, Stop> {
    if let Some(name) = claim::composite_name(claim) {
        return Ok(name.to_owned());
    }
    // A claim as its author wrote it goes with an XR as it was observed.
    if !world.source.is_cluster() {
        let any = definition.reference(None, "");
        let all = world.list(&any.api_version, &any.kind, None).await?;
        if let Some(own) = all
            .iter()
            .find(|it| claim::binding(claim, it) == Binding::Own)
        {
            return Ok(own.name().to_owned());
        }
    }
    for name in naming::candidates(claim.name(), claim.uid(), "") {
        let holder = world.get(&definition.reference(None, &name)).await?;
        if holder.is_none_or(|xr| claim::binding(claim, &xr) == Binding::Own) {
            return Ok(name);
        }
    }
    Err(Stop::from(
        "every name for its composite resource is taken".to_owned(),
    ))
}

/// Whether an object is deleted along with `owner`.
pub fn goes_with(object: &Value, owner: &Value) -> bool {
    object.is_controlled_by(owner) || claim::binding(owner, object) == Binding::Own
}
