//! From what a revision has rendered to a plan. It only reads, so `explain` can call it too.

use crossplane_composition::adoption::Adoption;
use crossplane_composition::arrange::arrange;
use crossplane_composition::composed::Observed;
use crossplane_composition::composite::Composite;
use crossplane_composition::rendered::Rendered;

use crate::error::StoreError;
use crate::invariants;
use crate::place::place;
use crate::plan::{self, Plan, ReferenceOrder};
use crate::reader::Reader;

/// What a plan is drafted for.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    pub xr: &'a Composite,
    pub observed: &'a [Observed],
    pub adoption: &'a Adoption,
    /// Why the revision is not for this version of the XR, if it is not.
    pub version_mismatch: Option<&'a str>,
    pub reference_order: ReferenceOrder,
    /// Whether the brake is to know that what changes is not the doing of the XR's user.
    pub is_unrequested: bool,
    /// Whether a new resource waits until those that it depends on are ready.
    pub delays_creation: bool,
}

/// A plan that the brake has yet to see.
#[derive(Debug)]
pub struct Draft {
    pub plan: Plan,
    /// A warning for each resource that asked for another namespace than it may have.
    pub overruled: Vec<String>,
}

/// Arranges, places and plans. This fails only with a conflict.
pub async fn draft(
    reader: &impl Reader,
    mut rendered: Rendered,
    situation: Situation<'_>,
) -> Result<Draft, StoreError> {
    let Situation {
        observed,
        adoption,
        is_unrequested,
        delays_creation,
        ..
    } = situation;
    let xr = situation.xr.object();
    let stored = situation.xr.order();
    let order = arrange(
        &mut rendered.desired,
        xr,
        observed,
        &stored,
        delays_creation,
    );
    let placement = place(
        reader,
        xr,
        rendered.desired,
        observed,
        adoption,
        is_unrequested,
    )
    .await?;
    let plan = plan::plan(plan::Inputs {
        xr,
        observed,
        desired: placement.resources,
        retained: rendered.retained,
        dropped: rendered.dropped,
        version_mismatch: situation.version_mismatch,
        order,
        reference_order: situation.reference_order,
    });
    debug_assert_eq!(invariants::check(&plan, xr, observed), Ok(()));
    Ok(Draft {
        plan,
        overruled: placement.overruled,
    })
}
