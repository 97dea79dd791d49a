//! A stand-in for function-patch-and-transform, made of the engine behind `mode: Resources`.

use anyhow::Result;
use crossplane_api::apiextensions::composition::ComposedTemplate;
use crossplane_api::protocol::Struct;
use crossplane_api::protocol::function::{
    Ready, Resource, RunFunctionRequest, RunFunctionResponse,
};
use crossplane_composition::transform::Patterns;
use crossplane_composition::{connection, patch, readiness};
use crossplane_testkit::function::{RequestExt, ResponseExt};
use serde::Deserialize;
use serde_json::json;

pub fn run(request: &RunFunctionRequest) -> Result<RunFunctionResponse> {
    let (xr, mut response) = (request.composite(), request.reply().lasting(60));
    let earlier = response.composite().resource.as_ref().map(Struct::to_json);
    let mut desired_xr = earlier.transpose()?.unwrap_or(json!({}));
    for template in Vec::<ComposedTemplate>::deserialize(&request.settings()["resources"])? {
        let (name, mut object) = (template.name.unwrap_or_default(), template.base);
        patch::apply_from_composite(&template.patches, &Patterns::default(), &xr, &mut object)?;
        let mut desired = Resource {
            resource: Some((&object).into()),
            ..Resource::default()
        };
        if let Some(observed) = request
            .observed
            .as_ref()
            .and_then(|it| it.resources.get(&name))
        {
            let live = request.resource(&name);
            patch::apply_to_composite(
                &template.patches,
                &Patterns::default(),
                &mut desired_xr,
                &live,
            )?;
            let details = connection::extract(
                &live,
                &observed.connection_details,
                &template.connection_details,
            )?;
            response.composite().connection_details.extend(details);
            if readiness::is_ready(&live, &template.readiness_checks)? {
                desired.set_ready(Ready::True);
            }
        }
        response
            .desired
            .get_or_insert_default()
            .resources
            .insert(name, desired);
    }
    response.composite().resource = Some((&desired_xr).into());
    Ok(response)
}
