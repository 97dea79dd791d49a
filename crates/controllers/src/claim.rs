//! The controller of one XRD's claims.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::{field_managers, finalizers, labels};
use crossplane_cluster::{
    Cache, During, Error, Failure, Key, Kind, Next, Pass, Propagation, Reconciler, Running,
    Selection, Spec, Subject,
};
use crossplane_composition::claim::{self, Binding};
use crossplane_composition::definition::Api;
use crossplane_composition::object::Unstructured;
use crossplane_composition::{cause, generation, naming, secret, status};
use jiff::Timestamp;
use serde_json::Value;

use crate::Withheld;
use crate::context::{Context, LONGEST_BACKOFF, honour_pause, release, report, role_of, tree};
use crate::stores::Publisher;

const BIND: &str = "BindCompositeResource";
const DELETE: &str = "DeleteCompositeResource";
const PROPAGATE: &str = "PropagateConnectionSecret";

pub fn start(context: &Arc<Context>, xrd: &Key, cache: Cache, event_source: &str) -> Running {
    let crd = Key::cluster(&format!(
        "{}.{}",
        cache.kind().plural(),
        cache.kind().group()
    ));
    let spec = Spec {
        name: format!("claim/{xrd}"),
        event_source: event_source.to_owned(),
        cache,
        longest_backoff: LONGEST_BACKOFF,
        role_of: |kind: &Kind, is_own| match kind.group() {
            _ if is_own => "Claim",
            "" | "apiextensions.crossplane.io" => role_of(kind, is_own),
            _ => "CompositeResource",
        },
    };
    context.driver.start(
        spec,
        Claims {
            context: Arc::clone(context),
            xrd: xrd.clone(),
            crd,
        },
    )
}

struct Claims {
    context: Arc<Context>,
    xrd: Key,
    /// That of the claims.
    crd: Key,
}

impl Reconciler for Claims {
    async fn reconcile(&self, pass: &Pass, subject: &mut Subject) -> Result<Next, Failure> {
        let caches = &self.context.caches;
        let has_generation = crate::generation::begin(pass, &caches.crds, &self.crd, subject);
        let has_generation = has_generation.await.during(BIND)?;
        if honour_pause(pass, subject) {
            return Ok(Next::OnChange);
        }
        let (stored, xrd) = caches.xrd(pass, &self.xrd, BIND).await?;
        let served = stored
            .shared(|xrd| xrd.value().map(|xrd| Api::Composite.reported(&xrd)))
            .during(BIND)?;
        // An XRD that is deleted in the foreground can lose the CRD of its XRs before its claims have gone.
        let is_api_gone = stored.is_deleting()
            && pass
                .read_surely(&caches.crds, &self.xrd)
                .await
                .during(BIND)?
                .is_none();
        let composites = served
            .as_ref()
            .as_ref()
            .filter(|_| !is_api_gone)
            .map(|served| (served.type_reference(), caches.instances(served)));

        let is_unbound = claim::composite_name(subject.object()).is_none();
        match (composites, subject.object().is_deleting()) {
            (composites, true) if composites.is_some() || is_api_gone || is_unbound => {
                let composites = composites.map(|(_, cache)| cache);
                let is_waiting = delete_composite(pass, subject, composites).await;
                if !is_waiting.during(DELETE)? {
                    self.let_go(pass, subject).await?;
                }
                report(subject, status::synced());
                report(subject, status::deleting());
            }
            (Some((r#type, _)), false)
                if !claim::can_pair(subject.object(), &xrd.spec, &r#type) =>
            {
                return Err(Failure::because(
                    BIND,
                    format!(
                        "XRD {} is changing its referenceable version, and its composite resource is at {}",
                        self.xrd, r#type.api_version
                    ),
                ));
            }
            (Some((r#type, cache)), false) => {
                let withheld = &self.context.withheld;
                let xr = bind(pass, subject, &xrd, &r#type, &cache, withheld).await?;
                self.conclude(pass, subject, &xr, has_generation).await?;
            }
            _ => {
                return Err(Failure::because(
                    BIND,
                    format!(
                        "XRD {} has not established its composite resource",
                        self.xrd
                    ),
                ));
            }
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        report(subject, status::unsynced(message));
    }
}

impl Claims {
    async fn let_go(&self, pass: &Pass, subject: &mut Subject) -> Result<(), Failure> {
        if subject.object().has_finalizer(finalizers::CLAIM) {
            let publisher = Publisher::new(pass, &self.context, DELETE);
            let unpublished = Box::pin(publisher.unpublish(subject)).await;
            unpublished.inspect_err(|_| report(subject, status::deleting()))?;
        }
        let released = release(pass, subject, finalizers::CLAIM);
        released.await.during(DELETE)
    }

    /// A claim is ready only once its Secret is in place.
    async fn conclude(
        &self,
        pass: &Pass,
        subject: &mut Subject,
        xr: &Value,
        has_generation: bool,
    ) -> Result<(), Failure> {
        let (secrets, ready) = (&self.context.caches.secrets, claim::readiness(xr));
        let publisher = Publisher::new(pass, &self.context, PROPAGATE);
        let before = subject.status.clone();
        claim::mirror_status(&mut subject.status, xr, Timestamp::now());
        if has_generation {
            subject.status.copy_from(&before, &[generation::FIELD]);
        }
        if ready.is_true()
            && secret::address(subject.object()).is_some()
            && let Some(at) = secret::address(xr)
        {
            let source = tree(
                pass.read_surely(secrets, &Key::namespaced(at.namespace, at.name))
                    .await,
            )
            .during(PROPAGATE)?;
            let source = source.ok_or_else(|| {
                Failure::because(
                    PROPAGATE,
                    format!("{} {} has not written its Secret", xr.kind(), xr.name()),
                )
            })?;
            publisher.check_connection_secret(subject.object()).await?;
            crate::secret::publish(pass, secrets, subject, PROPAGATE, |claim, at, live| {
                secret::of_claim(claim, at, live, xr, &source)
            })
            .await?;
        }
        if ready.is_true() {
            Box::pin(publisher.copy(subject, xr)).await?;
        }
        report(subject, status::synced());
        report(subject, cause::steady(ready, &before));
        if has_generation && generation::has_caught_up(xr) {
            let claim = subject.object().clone();
            generation::reach(&mut subject.status, &claim);
        }
        Ok(())
    }
}

/// Makes the claim and its XR agree, and returns the XR.
async fn bind(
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
    // Before an XR is made, a write or a live read must show that the claim is not being deleted by now.
    if live.is_none() && pair.claim == *subject.object() {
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
async fn delete_composite(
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
