//! What a claim does to its XR.

use crossplane_api::names::field_managers;
use crossplane_composition::claim;
use crossplane_composition::claim::Binding;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::{Stop, failure, not_served, refusal};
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
    claim::check_request(claim, &r#type.kind, &reference.name, live.as_ref()).map_err(failure)?;
    let mut pair = claim::pair(claim, spec, &r#type, &reference.name, live.as_ref());
    let withheld = &world.settings.withheld;
    withheld.leave_out(&pair.claim, &mut pair.composite);
    world.put(pair.claim, Some(claim));

    if let Some((xr, patch)) = live.as_mut().zip(pair.handover) {
        json_patch::merge(xr, &patch);
    }
    if let Some(xr) = &mut live
        && let Some(patch) = claim::field_manager_upgrade(xr)
    {
        json_patch::merge(xr, &patch);
    }
    let shape = world.shape(&r#type.api_version, &r#type.kind).await?;
    let shape = shape.ok_or_else(|| not_served(&r#type.api_version, &r#type.kind))?;
    let manager = Manager::named(field_managers::CLAIM);
    let mut xr = server_side(live.as_ref(), manager, &pair.composite, &shape.schema);
    if let Some(patch) = withheld.leftovers(claim, &xr) {
        json_patch::merge(&mut xr, &patch);
    }
    (world.store(xr, live.as_ref(), &shape)).map_err(|problems| refusal(&reference, problems))?;
    Ok(Some(reference))
}

async fn name_of_composite(
    world: &World<'_>,
    claim: &Value,
    definition: &Definition,
) -> Result<String, Stop> {
    let asked = claim::composite_name(claim);
    if let Some(name) = asked
        && (world.get(&definition.reference(None, name)).await?)
            .is_some_and(|xr| claim::is_bound(claim, &xr))
    {
        return Ok(name.to_owned());
    }
    let bound = world.left_behind(claim, definition).await?;
    if let Some(name) = bound.or(asked.map(str::to_owned)) {
        return Ok(name);
    }
    for name in claim::candidates(claim) {
        let holder = world.get(&definition.reference(None, &name)).await?;
        if holder.is_none_or(|xr| claim::binding(claim, &xr) == Binding::Own) {
            return Ok(name);
        }
    }
    Err(Stop::from(
        "every name for its composite resource is taken".to_owned(),
    ))
}
