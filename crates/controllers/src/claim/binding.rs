//! A claim's writes to its XR: finding or making it, keeping it up to date, and deleting it.

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::{field_managers, labels};
use crossplane_cluster::{
    Cache, During, Error, Failure, Key, Pass, Propagation, Selection, Subject,
};
use crossplane_composition::claim::{self, Binding};
use crossplane_composition::naming;
use crossplane_composition::object::Unstructured;
use serde_json::Value;

use super::BIND;
use crate::Withheld;
use crate::context::tree;

/// Makes the claim and its XR agree, and returns the XR.
pub async fn bind(
    pass: &Pass,
    subject: &mut Subject,
    xrd: &Xrd,
    r#type: &TypeReference,
    composites: &Cache,
    withheld: &Withheld,
) -> Result<Value, Failure> {
    let (name, live) = match claim::composite_name(subject.object()) {
        Some(name) => (
            name.to_owned(),
            tree(pass.read_surely(composites, &Key::cluster(name)).await).during(BIND)?,
        ),
        None => choose_name(pass, subject.object(), composites).await?,
    };
    if let Some(Binding::Taken(other)) =
        live.as_ref().map(|xr| claim::binding(subject.object(), xr))
    {
        return Err(Failure::because(
            BIND,
            format!("{} {name} is claimed by {other}", r#type.kind),
        ));
    }

    let mut pair = claim::pair(subject.object(), &xrd.spec, r#type, &name, live.as_ref());
    withheld.leave_out(&pair.claim, &mut pair.composite);
    let is_in_doubt = match &live {
        // Before an XR is made, a write or a live read must show that the claim is not being deleted by now.
        None => pair.claim == *subject.object(),
        // A change can make the XR delete a resource, and the XR cannot tell that the claim's copy was wrong.
        Some(xr) => {
            (pass.writer()).would_apply(composites, xr, field_managers::CLAIM, &pair.composite)
        }
    };
    if is_in_doubt {
        subject.confirm(pass).await.during(BIND)?;
    }
    subject.save(pass, &pair.claim).await.during(BIND)?;

    let is_new = live.is_none();
    let xr = async {
        let live = match live {
            Some(live) => Some(upgrade_field_managers(pass, composites, live).await?),
            None => None,
        };
        let applied = pass
            .writer()
            .apply(composites, live, field_managers::CLAIM, &pair.composite)
            .await?;
        let xr = upgrade_field_managers(pass, composites, applied).await?;
        match withheld.leftovers(&pair.claim, &xr) {
            Some(patch) => pass.writer().merge(composites, xr, &patch).await,
            None => Ok(xr),
        }
    };
    let xr = xr.await.during(BIND)?;
    if is_new {
        pass.inform(BIND, format!("Created {} {name}", r#type.kind));
    }
    Ok(xr)
}

/// The first of the claim's names that is free, or that its XR has already.
async fn choose_name(
    pass: &Pass,
    claim: &Value,
    composites: &Cache,
) -> Result<(String, Option<Value>), Failure> {
    if let Some(xr) = left_behind(claim, composites).await.during(BIND)? {
        return Ok((xr.name().to_owned(), Some(xr)));
    }
    for name in naming::candidates(claim.name(), claim.uid(), "") {
        let holder = tree(pass.read(composites, &Key::cluster(&name)).await).during(BIND)?;
        if holder
            .as_ref()
            .is_none_or(|xr| claim::binding(claim, xr) == Binding::Own)
        {
            return Ok((name, holder));
        }
    }
    Err(Failure::because(
        BIND,
        "every name that was tried for the composite resource is taken",
    ))
}

/// The XR that names a claim which has lost its reference, as one does that comes back from Git.
async fn left_behind(claim: &Value, composites: &Cache) -> Result<Option<Value>, Error> {
    let marks = [
        (labels::CLAIM_NAME, claim.name()),
        (
            labels::CLAIM_NAMESPACE,
            claim.namespace().unwrap_or_default(),
        ),
    ];
    let marks = marks.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let selection = Selection::new(composites.kind(), None, marks.into());
    let is_own = |xr: &Value| claim::binding(claim, xr) == Binding::Own && !xr.is_deleting();
    for cached in composites.list_selected(&selection).await? {
        // That of a namesake which has just been deleted may not look deleted yet.
        if let Some(xr) = tree(composites.read_live(cached.key()).await)?.filter(is_own) {
            return Ok(Some(xr));
        }
    }
    Ok(None)
}

async fn upgrade_field_managers(
    pass: &Pass,
    composites: &Cache,
    xr: Value,
) -> Result<Value, Error> {
    match claim::field_manager_upgrade(&xr) {
        Some(patch) => pass.writer().merge(composites, xr, &patch).await,
        None => Ok(xr),
    }
}

/// Deletes the XR only if it names the claim in turn, and says whether the claim has to wait for it.
pub async fn delete_composite(
    pass: &Pass,
    subject: &Subject,
    composites: Option<Cache>,
) -> Result<bool, Error> {
    let mut is_waiting = false;
    if let Some((composites, name)) = composites.zip(claim::composite_name(subject.object())) {
        let key = Key::cluster(name);
        let mut xr = tree(pass.read_surely(&composites, &key).await)?;
        let is_own = |xr: &Value| claim::binding(subject.object(), xr) == Binding::Own;
        if xr.as_ref().is_some_and(|xr| !is_own(xr)) {
            xr = tree(composites.read_live(&key).await)?;
        }
        if let Some(xr) = xr.filter(is_own) {
            is_waiting = claim::deletes_in_foreground(subject.object());
            if !xr.is_deleting() {
                subject.confirm(pass).await?;
                let propagation = if is_waiting {
                    Propagation::Foreground
                } else {
                    Propagation::Background
                };
                pass.writer().delete(&composites, &xr, propagation).await?;
            }
        }
    }
    Ok(is_waiting)
}
