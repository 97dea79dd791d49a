//! Names that are stored on objects or selected on.
//!
//! Providers, tools and the objects of a running control plane depend on every one of them.

mod fit;

pub use self::fit::{
    LONGEST_LABEL, LONGEST_NAME, is_dns_label, is_subdomain, label_value, service_name, with_suffix,
};

/// Label keys. Where the value is an object's name, it is that name's [`label_value`].
pub mod labels {
    /// On a composite resource and all that it composes: the name of the outermost composite.
    pub const COMPOSITE: &str = "crossplane.io/composite";
    /// On a claimed composite resource and all that it composes: the claim's name.
    pub const CLAIM_NAME: &str = "crossplane.io/claim-name";
    /// On a claimed composite resource and all that it composes: the claim's namespace.
    pub const CLAIM_NAMESPACE: &str = "crossplane.io/claim-namespace";
    /// On a revision: its Composition's name.
    pub const COMPOSITION_NAME: &str = "crossplane.io/composition-name";
    /// On a revision: the first 63 characters of its Composition's hash.
    pub const COMPOSITION_HASH: &str = "crossplane.io/composition-hash";
    /// `"true"` on an object that a Usage protects from deletion.
    pub const IN_USE: &str = "crossplane.io/in-use";
    /// On the record of a refused deletion: the UID of the object that was to be deleted.
    pub const DELETION_ATTEMPT_OF: &str = "usage.crossplane.io/deletion-attempt-of";
    /// On a replica's report of reviews: the UID of the AdmissionRollout that it is for.
    pub const ADMISSION_REPORT_OF: &str = "apiextensions.crossplane.io/admission-report-of";
    /// On an entry of a secret store: the UID of the object that published it.
    pub const OWNER_UID: &str = "secret.crossplane.io/owner-uid";
    /// On a package's revision: the package's name.
    pub const PACKAGE: &str = "pkg.crossplane.io/package";
    /// On a function's pods, and on a revision that a step has pinned: the Function's name.
    pub const FUNCTION: &str = "pkg.crossplane.io/function";
    /// On a package's pods: the revision's name.
    pub const REVISION: &str = "pkg.crossplane.io/revision";
    /// On a provider's revision: the family whose members may use each other's kinds.
    pub const PROVIDER_FAMILY: &str = "pkg.crossplane.io/provider-family";
    /// On an Operation: the CronOperation that created it.
    pub const CRON_OPERATION: &str = "ops.crossplane.io/cronoperation";
    /// On an Operation, and on the record of what has been run: their WatchOperation.
    pub const WATCH_OPERATION: &str = "ops.crossplane.io/watchoperation";
    /// On a ClusterRole, followed by the name of a role that takes in its rules.
    pub const AGGREGATE_TO_PREFIX: &str = "rbac.crossplane.io/aggregate-to-";
}

/// Annotation keys.
pub mod annotations {
    /// How the prefix ends of an annotation that keeps a field for another version of its kind.
    pub const KEPT_FIELDS_DOMAIN: &str = ".conversion.crossplane.io";

    /// Whether an annotation keeps a field for another version. It belongs to the object that bears it.
    pub fn is_kept_field(key: &str) -> bool {
        key.split_once('/')
            .is_some_and(|(prefix, _)| prefix.ends_with(KEPT_FIELDS_DOMAIN))
    }

    /// On a composed resource: the name of the template or function output that made it.
    pub const COMPOSITION_RESOURCE_NAME: &str = "crossplane.io/composition-resource-name";
    /// The name of a resource in the system outside Kubernetes.
    pub const EXTERNAL_NAME: &str = "crossplane.io/external-name";
    /// Exactly `"true"` stops an object from being reconciled.
    pub const PAUSED: &str = "crossplane.io/paused";
    /// With the value `true`, the guards let an object be deleted though it is in use.
    pub const ALLOW_DELETION: &str = "crossplane.io/allow-deletion";
    /// On an object that has no controller: the `KIND/NAME` of the composite resource that may take it.
    pub const ALLOW_ADOPTION: &str = "crossplane.io/allow-adoption";
    /// On an XRD: the fields, versions and `claimNames` that an edit may drop though they are in use.
    /// On a Composition or a composite resource: patterns for the resources that the brake lets go.
    pub const ALLOW_REMOVAL: &str = "crossplane.io/allow-removal";
    /// With any value but `false`, nobody deletes the object, or what would take it along.
    pub const PREVENT_DESTROY: &str = "crossplane.io/prevent-destroy";
    /// On a composed resource: `Keep` has it released where it would be deleted.
    pub const ON_REMOVAL: &str = "crossplane.io/on-removal";
    /// On a composed resource: the names that it had in its Composition before, separated by commas.
    pub const RENAMED_FROM: &str = "crossplane.io/renamed-from";
    /// On a composed resource: the names of those that it needs, separated by commas.
    pub const DEPENDS_ON: &str = "crossplane.io/depends-on";
    /// Core puts `"true"` on a composed resource that another depends on, until it is its turn to go.
    pub const DEPENDED_ON: &str = "crossplane.io/depended-on";
    /// Core puts on a resource that it has released the UID of the composite resource that had it.
    pub const RELEASED_BY: &str = "crossplane.io/released-by";
    /// Core gives this a new value with each change to a nested composite resource or claim that the
    /// user of the one above did not ask for.
    pub const UNREQUESTED_CHANGE: &str = "crossplane.io/unrequested-change";
    /// Core puts `"true"` on a CompositionRevision that it has found without an owner, as after a restore.
    pub const ADOPTED: &str = "crossplane.io/adopted";
    /// Core puts `"true"` on a Function or a FunctionRevision that it has made for a pipeline's step.
    pub const PINNED: &str = "pkg.crossplane.io/pinned";
    /// On a CompositionRollout: the `REVISION/STEP` that a person has approved.
    pub const APPROVE: &str = "crossplane.io/approve";
    /// On a CompositionRollout: the candidate that a person wants rolled back.
    pub const UNDO: &str = "crossplane.io/undo";
    /// Core keeps on a CompositionRollout as much of its status as a restore must bring back.
    pub const CHECKPOINT: &str = "crossplane.io/rollout-checkpoint";
    /// On a FunctionRevision in local mode: the loopback address that stands in for its Service.
    pub const LOCAL_ADDRESS: &str = "crossplane.io/local-address";
    /// Core keeps on a CompositionRevision the name of the CompositionRollout that has yet to release it.
    pub const UNRELEASED: &str = "crossplane.io/unreleased-by";
    /// On an XRD that has lost its `claimNames`: the plural of the claims, until their CRD has gone.
    pub const WITHDRAWN_CLAIMS: &str = "crossplane.io/withdrawn-claims";
    /// On a composite resource: how often to reconcile it, as a Go duration.
    pub const POLL_INTERVAL: &str = "crossplane.io/poll-interval";
    /// On a Composition: `warn`, `loose` or `strict` checking against its resources' schemas.
    pub const SCHEMA_AWARE_VALIDATION_MODE: &str =
        "crossplane.io/composition-schema-aware-validation-mode";
    /// On a Usage: its reason, or what uses what.
    pub const USAGE_DETAILS: &str = "crossplane.io/usage-details";
    /// On a Usage: the object that it has labelled, as JSON. It loses the label if `of` is edited.
    pub const USAGE_LABELLED: &str = "usage.crossplane.io/labelled";
    /// On a Usage: the UID of the user that it has made its owner. That ends if `by` is edited.
    pub const USAGE_OWNER: &str = "usage.crossplane.io/owner";
    /// On any object: the other namespaces whose Usages may name it, separated by commas, or `*`.
    pub const ALLOW_USAGES_FROM: &str = "crossplane.io/allow-usages-from";
    /// On an object whose deletion a Usage refused: the propagation policy that was asked for.
    pub const DELETION_ATTEMPT: &str = "usage.crossplane.io/deletion-attempt-with-policy";
    /// Beside [`DELETION_ATTEMPT`]: the object's UID, which tells it from a copy of it.
    pub const DELETION_ATTEMPT_OF: &str = super::labels::DELETION_ATTEMPT_OF;
    /// `"true"` on a StoreConfig lets objects take over the entries of owners that are not in this cluster.
    pub const ADOPT_ORPHANS: &str = "secret.crossplane.io/adopt-orphans";
    /// `"true"` on the authority's Secret asks for a new authority.
    pub const ROTATE: &str = "crossplane.io/rotate";
    /// On a package's TLS Secrets and pods: changes when the pods must start anew to read them.
    pub const CERTIFICATES: &str = "pkg.crossplane.io/certificates";
    /// On a package's revision whose name does not show it: the digest of its image.
    pub const DIGEST: &str = "pkg.crossplane.io/digest";
    /// On a provider that was installed for other packages: the digest of the `includedAPIs` that they declare.
    pub const DECLARED_APIS: &str = "pkg.crossplane.io/declared-apis";
    /// In a package's own description: the `includedAPIs` of its dependencies, as JSON by source.
    pub const INCLUDED_APIS: &str = "pkg.crossplane.io/included-apis";
    /// On a CRD that takes no new objects: `Sealed` or `Stub`.
    pub const SEALED: &str = "pkg.crossplane.io/sealed";
    /// On the ManagedResourceDefinition of a kind that is left out: its versions with their schemas,
    /// as JSON that is compressed with gzip and encoded as base64.
    pub const PACKED_VERSIONS: &str = "pkg.crossplane.io/packed-versions";
    /// On a provider's pods: changes when they must start anew for their APIs.
    pub const API_RESTARTS: &str = "pkg.crossplane.io/api-restarts";
    /// On a WatchOperation's Operation, followed by what it tells of the object that changed.
    pub const WATCHED_RESOURCE_PREFIX: &str = "ops.crossplane.io/watched-resource-";
}

/// Finalizers.
pub mod finalizers {
    /// On an XRD, until its composite resources and their CRD are gone.
    pub const DEFINED: &str = "defined.apiextensions.crossplane.io";
    /// On an XRD, until its claims and their CRD are gone.
    pub const OFFERED: &str = "offered.apiextensions.crossplane.io";
    /// On a composite resource.
    pub const COMPOSITE: &str = "composite.apiextensions.crossplane.io";
    /// On a claim, until it has deleted its composite resource.
    pub const CLAIM: &str = "finalizer.apiextensions.crossplane.io";
    /// On a Usage, until it has released what it protects.
    pub const USAGE: &str = "usage.apiextensions.crossplane.io";
    /// On a package's revision, until it has left the Lock.
    pub const REVISION: &str = "revision.pkg.crossplane.io";
    /// On a WatchOperation.
    pub const WATCH_OPERATION: &str = "watchoperation.ops.crossplane.io";
    /// On the Lock, while it has entries.
    pub const LOCK: &str = "lock.pkg.crossplane.io";
}

/// Field managers. Under another name, the fields that an earlier control plane applied would
/// never be pruned.
pub mod field_managers {
    /// For writes other than server-side apply.
    pub const CROSSPLANE: &str = "crossplane";
    /// Applies a composite resource's references and status.
    pub const COMPOSITE: &str = "apiextensions.crossplane.io/composite";
    /// Applies a claim to its composite resource.
    pub const CLAIM: &str = "apiextensions.crossplane.io/claim";
    /// Applies composed resources, followed by `/` and a hash that identifies the composite.
    pub const COMPOSED_PREFIX: &str = "apiextensions.crossplane.io/composed";
    /// Applies what an Operation wants, followed by its UID.
    pub const OPERATION_PREFIX: &str = "ops.crossplane.io/operation/";
    /// Applies a package's Deployment, Service and ServiceAccount, in Crossplane 2.4 and later.
    pub const RUNTIME: &str = "pkg.crossplane.io/runtime";
    /// Applies the CRD of a ManagedResourceDefinition.
    pub const MANAGED: &str = "apiextensions.crossplane.io/managed";
    /// Applies the ClusterUsages that protect a provider while it has resources.
    pub const MANAGED_PROTECTION: &str = "apiextensions.crossplane.io/managed-protection";
}

/// Categories of the CRDs that an XRD defines, as in `kubectl get composite`.
pub mod categories {
    /// Every kind of composite resource.
    pub const COMPOSITE: &str = "composite";
    /// Every kind of claim.
    pub const CLAIM: &str = "claim";
}

/// The `type` of a connection Secret.
pub const CONNECTION_SECRET_TYPE: &str = "connection.crossplane.io/v1alpha1";
