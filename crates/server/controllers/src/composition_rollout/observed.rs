//! What a rollout's reconcile reads: the Composition, its revisions and its XRs.

use std::sync::Arc;

use crossplane_api::apiextensions::composition::Composition;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::label_value;
use crossplane_composition::composite::Selector;
use crossplane_composition::hash::Hashes;
use crossplane_composition::selection::{Candidate, choose_revision, is_settled};
use crossplane_engine::Freshness;
use crossplane_object::group_of;
use crossplane_rollout::progress::Revisions;
use crossplane_rollout::{CompositionRollout, Fleet, Gate, Member, gate};
use crossplane_runtime::{Cache, During, Error, Failure, Key, Object, ReconcileContext};
use crossplane_schema::definition::Api;

use crate::context::Context;

/// The reason of the events about a failed reconcile.
pub const ROLL_OUT: &str = "RollOut";

pub struct Observed {
    pub composition: Arc<Object>,
    pub revisions: Vec<(Arc<Candidate>, Arc<Object>)>,
    /// The revision that holds the Composition's present content.
    pub latest: Arc<Candidate>,
    pub xrd: Arc<Xrd>,
    /// The cache of the Composition's kind of XR.
    pub composites: Cache,
    members: Vec<Arc<Member>>,
}

impl Observed {
    /// `None` while the Composition's present content has no revision. The XRs always come from the cache.
    pub async fn read(
        context: &Context,
        ctx: &ReconcileContext,
        name: &str,
        freshness: Freshness,
    ) -> Result<Option<Self>, Failure> {
        let (composition, revisions) = history(context, ctx, name, freshness)
            .await
            .during(ROLL_OUT)?;
        let refuse = |why: &str| Failure::because(ROLL_OUT, format!("Composition {name} {why}"));
        let composition = composition.ok_or_else(|| refuse("does not exist"))?;
        if composition.is_deleting() {
            return Err(refuse("is being deleted"));
        }
        let own: Arc<Candidate> = composition.shared(Object::decode).during(ROLL_OUT)?;
        let hashes = composition.shared(|it| it.decode::<Composition>().map(|it| Hashes::of(&it)));
        let candidates = revisions.iter().map(|(it, _)| &**it);
        let is_settled = is_settled(&own, &*hashes.during(ROLL_OUT)?, candidates.clone());
        let (true, Ok(latest)) = (
            is_settled,
            choose_revision(&own, &Selector::default(), candidates),
        ) else {
            return Ok(None);
        };

        let defined = definition(context, &own).await.during(ROLL_OUT)?;
        let (xrd, composites) =
            defined.ok_or_else(|| refuse("is for a kind that no XRD has established"))?;
        let member = |xr: &Arc<Object>| {
            xr.shared(|it| it.truncated().map(|it| Member::of(it, xrd.spec.scope)))
        };
        let members = composites.list().await.during(ROLL_OUT)?;
        Ok(Some(Self {
            members: members
                .iter()
                .map(member)
                .collect::<Result<_, _>>()
                .during(ROLL_OUT)?,
            latest: Arc::clone(&revisions[latest].0),
            composition,
            revisions,
            xrd,
            composites,
        }))
    }

    pub fn fleet(&self) -> Fleet<'_> {
        let members = self.members.iter().map(Arc::as_ref);
        Fleet::new(
            members,
            &self.xrd.spec,
            self.composition.key().name(),
            &self.latest,
        )
    }

    pub fn revisions(&self) -> Revisions<'_> {
        Revisions {
            all: self.revisions.iter().map(|(it, _)| &**it).collect(),
            latest: &self.latest,
        }
    }
}

type History = (Option<Arc<Object>>, Vec<(Arc<Candidate>, Arc<Object>)>);

async fn history(
    context: &Context,
    ctx: &ReconcileContext,
    name: &str,
    freshness: Freshness,
) -> Result<History, Error> {
    let (caches, key, label) = (&context.caches, Key::cluster(name), label_value(name));
    let (composition, revisions) = if freshness == Freshness::Live {
        (
            caches.compositions.read_live(&key).await?,
            caches.revisions.list_indexed_live(&label).await?,
        )
    } else {
        (
            ctx.read(&caches.compositions, &key).await?,
            ctx.list_indexed(&caches.revisions, &label).await?,
        )
    };
    let decoded = revisions
        .into_iter()
        .map(|it| Ok((it.shared(Object::decode)?, it)));
    Ok((composition, decoded.collect::<Result<_, Error>>()?))
}

/// The XRD of a Composition's XRs, and their cache.
async fn definition(
    context: &Context,
    composition: &Candidate,
) -> Result<Option<(Arc<Xrd>, Cache)>, Error> {
    let r#type = &composition.composite_type;
    for object in context.caches.xrds.list().await? {
        let xrd: Arc<Xrd> = object.shared(Object::decode)?;
        if xrd.spec.group == group_of(&r#type.api_version) && xrd.spec.names.kind == r#type.kind {
            let served = object.shared(|it| it.value().map(|it| Api::Composite.reported(&it)))?;
            return Ok((*served)
                .as_ref()
                .map(|it| (xrd, context.caches.instances(it))));
        }
    }
    Ok(None)
}

/// Why a rollout may not go on, if its Composition has another. This fails for any but the one that XRs go by.
pub async fn rival(
    context: &Context,
    ctx: &ReconcileContext,
    rollout: &CompositionRollout,
) -> Result<Option<String>, Failure> {
    let (composition, own) = (&rollout.spec.composition_ref.name, ctx.key().name());
    let all = ctx
        .list_indexed(&context.caches.rollouts, composition)
        .await
        .during(ROLL_OUT)?;
    let gates = all.iter().map(|it| it.shared(Object::decode::<Gate>));
    let gates = gates.collect::<Result<Vec<_>, _>>().during(ROLL_OUT)?;
    let Some(other) = gates
        .iter()
        .map(|it| &it.name)
        .filter(|it| *it != own)
        .min()
    else {
        return Ok(None);
    };
    let message = format!(
        "Composition {composition} has CompositionRollout {other} too, and no composite resource moves until one of them is deleted"
    );
    if gate::in_force(gates).is_some_and(|it| it.name == own) {
        return Ok(Some(message));
    }
    Err(Failure::because(ROLL_OUT, message))
}
