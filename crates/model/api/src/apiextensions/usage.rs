//! The Usage of Crossplane 1.

use crate::condition::ConditionedStatus;
use crate::kind::kind;
use crate::protection::ClusterUsageSpec;

kind! {
    /// A Usage blocks the deletion of a cluster-scoped object. New manifests should use the
    /// ClusterUsage of `protection.crossplane.io`, which has the same fields.
    #[api(group = "apiextensions.crossplane.io", version = "v1beta1")]
    #[resource(plural = "usages", scope = ClusterResourceScope)]
    pub struct Usage {
        spec: ClusterUsageSpec,
        status: Option<ConditionedStatus>,
    }
}
