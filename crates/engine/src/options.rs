//! What differs between the callers of the engine.

use crossplane_composition::state;
use crossplane_object::generation;
use jiff::Timestamp;
use serde_json::Value;

/// The settings of one reconcile.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// How many levels of XRs may compose one another.
    pub max_composite_depth: usize,
    /// How many XRs of one Composition may lose resources within an hour without consent. A caller
    /// that sees only a part of a cluster has no brake.
    pub brake_threshold: Option<usize>,
    /// Whether a Composition's `deletionPolicy` is recorded and followed.
    pub follows_deletion_policy: bool,
    pub status_schema: StatusSchema,
    /// While the circuit breaker slows the subject down, what keeps it busy.
    pub slowed_by: Option<&'a str>,
    /// The time of conditions. A preview stops it, so that its output repeats.
    pub clock: fn() -> Timestamp,
    /// Set for `internal render` alone.
    pub upstream_cli: Option<UpstreamCli<'a>>,
}

impl Options<'_> {
    /// The default of [`Self::max_composite_depth`].
    pub const MAX_COMPOSITE_DEPTH: usize = 8;
    /// The [`Self::brake_threshold`] of a cluster whose flags do not set it.
    pub const BRAKE_THRESHOLD: usize = 3;
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self {
            max_composite_depth: Self::MAX_COMPOSITE_DEPTH,
            brake_threshold: None,
            follows_deletion_policy: false,
            status_schema: StatusSchema::default(),
            slowed_by: None,
            clock: Timestamp::now,
            upstream_cli: None,
        }
    }
}

/// Which of Crossplane's optional status fields the subject's CRD has. It lacks one whose name the
/// user's own schema takes, and a CRD from upstream lacks both until it is updated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StatusSchema {
    /// `status.observedGeneration`.
    pub has_generation: bool,
    /// `status.crossplane`.
    pub has_state: bool,
}

impl StatusSchema {
    /// Reads a generated CRD.
    pub fn of(crd: &Value) -> Self {
        Self {
            has_generation: generation::is_kept_in(crd),
            has_state: state::is_kept_in(crd),
        }
    }
}

/// How a reconcile for upstream's CLI differs from one in a cluster. These are all the differences.
#[derive(Clone, Copy, Debug)]
pub struct UpstreamCli<'a> {
    /// The Composition to use, whatever the XR selects. Its one revision has the same name.
    pub composition: &'a str,
}

impl Options<'_> {
    /// The CLI's user has vouched for the observed resources and their Secrets by passing them.
    pub(crate) fn trusts_observed(&self) -> bool {
        self.upstream_cli.is_some()
    }

    /// The CLI shows functions an XR without a revision, and without a finalizer unless it is being deleted.
    pub(crate) fn marks_composite(&self) -> bool {
        self.upstream_cli.is_none()
    }

    /// The CLI lists what a Composition for another version of the XR would delete, and does not warn.
    pub(crate) fn minds_other_version(&self) -> bool {
        self.upstream_cli.is_none()
    }

    /// The CLI prints what one run of the functions wants.
    pub(crate) fn may_run_again(&self) -> bool {
        self.upstream_cli.is_none()
    }

    /// The CLI prints every resource that the functions want, whatever it depends on.
    pub(crate) fn delays_creation(&self) -> bool {
        self.upstream_cli.is_none()
    }

    /// The CLI prints an XR without the resources that it lists as deleted.
    pub(crate) fn awaits_deletions(&self) -> bool {
        self.upstream_cli.is_none()
    }

    /// The CLI lists the observed resources in the order of its files, which no release has chosen.
    pub(crate) fn keeps_older_order(&self) -> bool {
        self.upstream_cli.is_none()
    }

    /// The CLI has no place for an XR's connection Secret.
    pub(crate) fn publishes_details(&self) -> bool {
        self.upstream_cli.is_none()
    }
}
