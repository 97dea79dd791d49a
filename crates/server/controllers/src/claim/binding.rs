//! A claim's writes to its XR: finding or making it, keeping it up to date, and deleting it.

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::field_managers;
use crossplane_composition::claim;
use crossplane_composition::claim::Binding;
use crossplane_object::Unstructured;
use crossplane_object::status::enumerate;
use crossplane_reconcile::{tell_of_deletion, to_json};
use crossplane_runtime::{
    Cache, During, Error, Failure, Key, Object, Propagation, ReconcileContext, Selection, Subject,
};
use serde_json::Value;

use super::{BIND, DELETE};
use crate::Withheld;

/// Makes the claim and its XR agree, and returns the XR.
pub async fn bind(
    ctx: &ReconcileContext,
    subject: &mut Subject,
    xrd: &Xrd,
    r#type: &TypeReference,
    composites: &Cache,
    withheld: &Withheld,
) -> Result<Value, Failure> {
    let (name, live) = find(ctx, subject.object(), &r#type.kind, composites).await?;
    let mut pair = claim::pair(subject.object(), &xrd.spec, r#type, &name, live.as_ref());
    withheld.leave_out(&pair.claim, &mut pair.composite);
    let is_in_doubt = match &live {
        // Before an XR is made, a write or a live read must show that the claim is not being deleted by now.
        None => pair.claim == *subject.object(),
        // A change can make the XR delete a resource, and the XR cannot tell that the claim's copy was wrong.
        Some(xr) => {
            pair.handover.is_some()
                || (ctx.writer()).would_apply(
                    composites,
                    xr,
                    field_managers::CLAIM,
                    &pair.composite,
                )
        }
    };
    if is_in_doubt {
        subject.confirm(ctx).await.during(BIND)?;
    }
    subject.save(ctx, &pair.claim).await.during(BIND)?;

    let is_new = live.is_none();
    let xr = async {
        let live = match live {
            Some(mut live) => {
                if let Some(patch) = &pair.handover {
                    live = ctx.writer().merge(composites, live, patch).await?;
                }
                Some(upgrade_field_managers(ctx, composites, live).await?)
            }
            None => None,
        };
        let applied = ctx
            .writer()
            .apply(composites, live, field_managers::CLAIM, &pair.composite)
            .await?;
        let xr = upgrade_field_managers(ctx, composites, applied).await?;
        match withheld.leftovers(&pair.claim, &xr) {
            Some(patch) => ctx.writer().merge(composites, xr, &patch).await,
            None => Ok(xr),
        }
    };
    let xr = xr.await.during(BIND)?;
    if is_new {
        ctx.inform(BIND, format!("Created {} {name}", r#type.kind));
    }
    Ok(xr)
}

/// The name of the claim's XR, and that XR if it exists. A claim that has one keeps it for life.
async fn find(
    ctx: &ReconcileContext,
    claim: &Value,
    kind: &str,
    composites: &Cache,
) -> Result<(String, Option<Value>), Failure> {
    let found = |xr: Value| (xr.name().to_owned(), Some(xr));
    let asked = claim::composite_name(claim);
    let named = match read_named(ctx, claim, composites).await.during(BIND)? {
        Some(xr) if claim::is_bound(claim, &xr) => return Ok(found(xr)),
        other => other,
    };
    let verdict = asked.map_or(Ok(()), |name| {
        claim::check_request(claim, kind, name, named.as_ref())
    });
    // Only a claim that is about to get a second XR is worth a live list. One that is refused, or
    // that has stored a name of its own making, may try again and again.
    let is_live = verdict.is_ok()
        && claim::was_bound(claim)
        && !asked.is_some_and(|name| claim::has_made(claim, name));
    let mut bound = bound(claim, composites, is_live).await.during(BIND)?;
    bound.retain(|xr| !xr.is_deleting());
    if bound.len() > 1 {
        let message = format!("{}; name one in spec.resourceRef", several(&bound));
        return Err(Failure::because(BIND, message));
    }
    if let Some(xr) = bound.pop() {
        ctx.follow(composites, &Key::of(&xr));
        if asked.is_some_and(|it| it != xr.name()) {
            let message = format!(
                "Restored spec.resourceRef, since the claim is bound to {kind} {} for life",
                xr.name()
            );
            ctx.warn(BIND, message);
        }
        return Ok(found(xr));
    }
    verdict.during(BIND)?;
    if let Some(name) = asked {
        return Ok((name.to_owned(), named));
    }
    for name in claim::candidates(claim) {
        let holder = to_json(ctx.read(composites, &Key::cluster(&name)).await).during(BIND)?;
        if (holder.as_ref()).is_none_or(|xr| claim::binding(claim, xr) == Binding::Own) {
            return Ok((name, holder));
        }
    }
    Err(Failure::because(
        BIND,
        "every name that was tried for the composite resource is taken",
    ))
}

/// An earlier control plane followed edits of `resourceRef`, and users keep an XR by removing its
/// claim's finalizer. Nothing tells which of the XRs that came of that is still wanted.
fn several(composites: &[Value]) -> String {
    let names = enumerate(composites.iter().map(Unstructured::name).collect());
    format!("several composite resources name this claim ({names})")
}

/// The XR that the claim's `resourceRef` names, whosever it is.
async fn read_named(
    ctx: &ReconcileContext,
    claim: &Value,
    composites: &Cache,
) -> Result<Option<Value>, Error> {
    let key = claim::composite_name(claim).map(Key::cluster);
    match key.filter(|it| composites.kind().can_have(it)) {
        Some(key) => {
            let xr = ctx.get_confirming_absence(composites, &key).await?;
            xr.map(|xr| tree_for(claim, &xr)).transpose()
        }
        None => Ok(None),
    }
}

/// The XRs that are bound to the claim, by name, whatever its `resourceRef` says. Each is read live,
/// since that of a namesake which has just been deleted may not look deleted yet.
async fn bound(claim: &Value, composites: &Cache, is_live: bool) -> Result<Vec<Value>, Error> {
    let selection = Selection::new(composites.kind(), None, claim::marks(claim).into());
    let mut all = Vec::new();
    if is_live {
        for xr in composites.list_selected_live(&selection).await? {
            all.push(tree_for(claim, &xr)?);
        }
    } else {
        for cached in composites.list_selected(&selection).await? {
            if claim::is_bound(claim, &tree_for(claim, &cached)?)
                && let Some(xr) = composites.read_live(cached.key()).await?
            {
                all.push(tree_for(claim, &xr)?);
            }
        }
    }
    all.retain(|xr| claim::is_bound(claim, xr));
    all.sort_by(|one, other| one.name().cmp(other.name()));
    Ok(all)
}

/// An XR that is nested too deeply to read must not keep its claim from deleting it.
fn tree_for(claim: &Value, xr: &Object) -> Result<Value, Error> {
    if claim.is_deleting() {
        xr.truncated()
    } else {
        xr.value()
    }
}

async fn upgrade_field_managers(
    ctx: &ReconcileContext,
    composites: &Cache,
    xr: Value,
) -> Result<Value, Error> {
    match claim::field_manager_upgrade(&xr) {
        Some(patch) => ctx.writer().merge(composites, xr, &patch).await,
        None => Ok(xr),
    }
}

/// Deletes the claim's XR, and says whether the claim has to wait for it.
pub async fn delete_composite(
    ctx: &ReconcileContext,
    subject: &Subject,
    composites: &Cache,
) -> Result<bool, Error> {
    let claim = subject.object();
    let is_own = |xr: &Value| claim::binding(claim, xr) == Binding::Own;
    let mut named = read_named(ctx, claim, composites).await?;
    if let Some(xr) = named.as_ref().filter(|xr| !is_own(xr)) {
        named = to_json(composites.read_live(&Key::of(xr)).await)?;
    }
    let mut own = named.filter(is_own);
    if own.is_none() && claim::was_bound(claim) {
        let mut bound = bound(claim, composites, true).await?;
        if bound.len() > 1 {
            ctx.warn(
                DELETE,
                format!("None is deleted, since {}", several(&bound)),
            );
            return Ok(false);
        }
        own = bound.pop();
    }
    let Some(xr) = own else {
        return Ok(false);
    };

    let is_waiting = claim::deletes_in_foreground(claim);
    ctx.follow(composites, &Key::of(&xr));
    if !xr.is_deleting() {
        let propagation = if is_waiting {
            Propagation::Foreground
        } else {
            Propagation::Background
        };
        subject.confirm(ctx).await?;
        ctx.writer().delete(composites, &xr, propagation).await?;
        let object = format!("{} {}", xr.kind(), xr.name());
        tell_of_deletion(ctx, subject, DELETE, &object, "its claim was deleted");
    }
    Ok(is_waiting)
}
