//! What is known of Kubernetes' own kinds with no cluster to ask.

use crossplane_object::group_of;
use crossplane_object::problem::{did_you_mean, nearest};

/// Those of Kubernetes' own kinds that have no namespace.
const CLUSTER_SCOPED: [&str; 27] = [
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "DeviceClass",
    "FlowSchema",
    "GatewayClass",
    "IngressClass",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttributesClass",
    "VolumeSnapshotClass",
    "VolumeSnapshotContent",
];

/// All kinds of the groups that Compositions use most, and that seldom gain one.
#[rustfmt::skip]
const KINDS: [(&str, &[&str]); 5] = [
    ("v1", &[
        "ConfigMap", "Endpoints", "Event", "LimitRange", "Namespace", "Node", "PersistentVolume", "PersistentVolumeClaim", "Pod",
        "PodTemplate", "ReplicationController", "ResourceQuota", "Secret", "Service", "ServiceAccount",
    ]),
    ("apps/v1", &["ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("batch/v1", &["CronJob", "Job"]),
    ("policy/v1", &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"]),
];

pub fn is_namespaced(kind: &str) -> bool {
    !CLUSTER_SCOPED.contains(&kind)
}

/// Why Kubernetes does not serve a kind, if it is sure not to.
pub fn objection(api_version: &str, kind: &str) -> Option<String> {
    let is_group = |it: &str| group_of(it) == group_of(api_version);
    let (version, kinds) = KINDS.iter().find(|(it, _)| is_group(it))?;
    if *version == api_version && kinds.contains(&kind) {
        return None;
    }
    let advice = match KINDS.iter().find(|(_, it)| it.contains(&kind)) {
        Some((version, _)) => format!("; it is in {version}"),
        None => did_you_mean(nearest(kind, kinds.iter().copied())),
    };
    Some(format!("Kubernetes has no {kind} in {api_version}{advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_misspelt_kind_or_version_is_named_with_the_right_one() {
        for (api_version, kind, expected) in [
            ("apps/v1", "Deployment", None),
            ("autoscaling/v2", "HorizontalPodAutoscaler", None),
            (
                "apps/v1",
                "Deploymnet",
                Some(r#"did you mean "Deployment""#),
            ),
            ("v1", "Deployment", Some("it is in apps/v1")),
            ("apps/v1beta1", "Deployment", Some("it is in apps/v1")),
        ] {
            match (objection(api_version, kind), expected) {
                (Some(said), Some(words)) => assert!(said.contains(words), "{said}"),
                (said, _) => assert_eq!(said.as_deref(), expected, "{kind}"),
            }
        }
    }
}
