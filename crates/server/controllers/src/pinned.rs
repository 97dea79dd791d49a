//! Installs the functions that a CompositionRevision's or an Operation's steps pin by digest.

use crossplane_api::pkg::package;
use crossplane_composition::pipeline::Step;
use crossplane_object::Unstructured;
use crossplane_packages::conditions::function_problem;
use crossplane_reconcile::to_json;
use crossplane_runtime::{Cache, During, Failure, Key, Kind, ReconcileContext, View};
use serde_json::Value;

use crate::context::Context;

const INSTALL: &str = "InstallFunctions";

/// Makes `user` an owner of each function that its steps pin. Returns why the first that is not
/// healthy is not.
pub async fn install(
    context: &Context,
    ctx: &ReconcileContext,
    user: &Value,
    steps: &[Step],
) -> Result<Option<String>, Failure> {
    let mut problem = None;
    for pinned in context.functions.pinned_by(steps) {
        let revisions = context.functions.revisions();
        let live = read(ctx, revisions, pinned.revision_name()).await?;
        let wanted = pinned.revision(live.as_ref(), user).during(INSTALL)?;
        let revision = store(ctx, revisions, live, wanted).await?;
        problem = problem.or_else(|| function_problem(&revision));

        let functions = (context.caches).watch(&Kind::cluster::<package::Function>(), View::Whole);
        let live = read(ctx, &functions, pinned.function_name()).await?;
        let wanted = pinned.function(live.as_ref(), user);
        store(ctx, &functions, live, wanted).await?;
    }
    Ok(problem)
}

async fn read(ctx: &ReconcileContext, cache: &Cache, name: &str) -> Result<Option<Value>, Failure> {
    to_json(ctx.get_confirming_absence(cache, &Key::cluster(name)).await).during(INSTALL)
}

/// One that its last user has taken along is made anew when it has gone.
async fn store(
    ctx: &ReconcileContext,
    cache: &Cache,
    live: Option<Value>,
    wanted: Value,
) -> Result<Value, Failure> {
    if wanted.is_deleting() {
        return Ok(wanted);
    }
    let is_new = live.is_none();
    let stored = ctx
        .writer()
        .store(cache, live, &wanted)
        .await
        .during(INSTALL)?;
    if is_new {
        ctx.inform(
            INSTALL,
            format!("Created {} {}", stored.kind(), stored.name()),
        );
    }
    Ok(stored)
}
