//! Writes the ClusterRoles of an XRD or a provider's revision.

use crossplane_packages::roles::{Role, known};
use crossplane_reconcile::to_json;
use crossplane_runtime::{Cache, During, Failure, Key, ReconcileContext};
use serde_json::Value;

pub const APPLY: &str = "ApplyClusterRoles";

pub async fn apply_roles(
    ctx: &ReconcileContext,
    cache: &Cache,
    owner: &Value,
    roles: &[Role],
) -> Result<(), Failure> {
    for role in roles {
        let live = to_json(ctx.read(cache, &Key::cluster(&role.name)).await).during(APPLY)?;
        let desired = role.stored(owner, live.as_ref()).during(APPLY)?;
        if live.as_ref() != Some(&desired) {
            ctx.writer()
                .store(cache, live, &desired)
                .await
                .during(APPLY)?;
            ctx.inform(APPLY, format!("Applied ClusterRole {}", role.name));
        }
    }
    // This role is not followed, or every change to it would reconcile every revision and XRD.
    let known = to_json(cache.read(&Key::cluster(known::NAME)).await).during(APPLY)?;
    if let Some(grown) = known
        .as_ref()
        .and_then(|it| known::with_kinds_of(it, owner))
    {
        ctx.writer()
            .store(cache, known, &grown)
            .await
            .during(APPLY)?;
    }
    Ok(())
}
