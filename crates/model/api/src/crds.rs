//! The CustomResourceDefinitions of every kind in this crate.

mod definition;
mod kubernetes;
mod structural;
#[cfg(test)]
mod tests;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

use self::definition::{Column, Definition};
use crate::apiextensions::{admission, composition, environment, managed, rollout, usage, xrd};
use crate::pkg::{image_config, lock, package, revision, runtime};
use crate::{ops, protection, secrets};

/// Every core CRD, with each version that any supported release of upstream serves.
pub fn all() -> Vec<CustomResourceDefinition> {
    definitions().map(Definition::whole).collect()
}

/// The same without schemas and subresources, which take a while to make.
pub fn outlines() -> Vec<CustomResourceDefinition> {
    definitions().map(Definition::outline).collect()
}

fn definitions() -> impl Iterator<Item = Definition> {
    [composing(), protecting(), operating(), packaging()]
        .into_iter()
        .flatten()
}

fn composing() -> Vec<Definition> {
    let composite_type = || {
        [
            Column::text("XR-KIND", ".spec.compositeTypeRef.kind"),
            Column::text("XR-APIVERSION", ".spec.compositeTypeRef.apiVersion"),
            Column::age(),
        ]
    };
    vec![
        Definition::of::<xrd::Xrd>()
            .also::<xrd::v2::CompositeResourceDefinition>()
            .short_names(&["xrd", "xrds"])
            .columns([
                Column::condition("Established"),
                Column::condition("Offered"),
                Column::age(),
            ]),
        Definition::of::<composition::Composition>()
            .short_names(&["comp"])
            .columns(composite_type()),
        Definition::of::<composition::CompositionRevision>()
            .also_as("v1beta1")
            .short_names(&["comprev"])
            .columns([Column::text("REVISION", ".spec.revision")])
            .columns(composite_type()),
        Definition::of::<rollout::CompositionRollout>()
            .requiring_spec()
            .columns([
                Column::text("COMPOSITION", ".spec.compositionRef.name"),
                Column::text("PHASE", ".status.phase"),
                Column::new("STEP", "integer", ".status.step"),
                Column::new("UPDATED", "integer", ".status.counts.updated"),
                Column::new("TOTAL", "integer", ".status.counts.total"),
                Column::condition("Synced"),
                Column::age(),
                Column::text("STABLE", ".status.stableRevision").wide(),
                Column::text("CANDIDATE", ".status.candidateRevision").wide(),
            ]),
        Definition::of::<environment::EnvironmentConfig>()
            .also_as("v1alpha1")
            .short_names(&["envcfg"])
            .columns([Column::age()]),
        Definition::of::<managed::ManagedResourceDefinition>()
            .short_names(&["mrd", "mrds"])
            .columns([
                Column::text("STATE", ".spec.state"),
                Column::condition("Established"),
                Column::age(),
            ]),
        Definition::of::<managed::ManagedResourceActivationPolicy>()
            .short_names(&["mrap"])
            .columns([Column::age()]),
        Definition::of::<secrets::StoreConfig>()
            .requiring_spec()
            .categories(&["crossplane", "store"])
            .columns([
                Column::age(),
                Column::text("TYPE", ".spec.type"),
                Column::text("DEFAULT-SCOPE", ".spec.defaultScope"),
            ]),
    ]
}

fn protecting() -> Vec<Definition> {
    let legacy = Definition::of::<usage::Usage>()
        .stored_as("v1alpha1")
        .deprecated(
            "this Usage is deprecated; use ClusterUsage or Usage in protection.crossplane.io",
        );
    let usages = [
        legacy,
        Definition::of::<protection::Usage>(),
        Definition::of::<protection::ClusterUsage>(),
    ]
    .map(|usage| {
        usage.requiring_spec().columns([
            Column::text(
                "DETAILS",
                r".metadata.annotations.crossplane\.io/usage-details",
            ),
            Column::condition("Ready"),
            Column::age(),
        ])
    });
    let rollout = Definition::of::<admission::AdmissionRollout>().columns([
        Column::condition("Synced"),
        Column::condition("RolledOut"),
        Column::age(),
    ]);
    usages.into_iter().chain([rollout]).collect()
}

fn operating() -> Vec<Definition> {
    let history = || {
        [
            Column::new("LAST SCHEDULE", "date", ".status.lastScheduleTime"),
            Column::new("LAST SUCCESS", "date", ".status.lastSuccessfulTime"),
            Column::age(),
        ]
    };
    vec![
        Definition::of::<ops::Operation>()
            .short_names(&["ops"])
            .columns([
                Column::condition("Synced"),
                Column::condition("Succeeded"),
                Column::age(),
            ]),
        Definition::of::<ops::CronOperation>()
            .short_names(&["cronops"])
            .columns([
                Column::text("SCHEDULE", ".spec.schedule"),
                Column::condition("Synced"),
                Column::condition("Scheduling"),
            ])
            .columns(history()),
        Definition::of::<ops::WatchOperation>()
            .short_names(&["watchops"])
            .columns([
                Column::text("KIND", ".spec.watch.kind"),
                Column::new("COUNT", "integer", ".status.watchingResources"),
                Column::condition("Synced"),
                Column::condition("Watching"),
            ])
            .columns(history()),
    ]
}

fn packaging() -> Vec<Definition> {
    let package = |definition: Definition| {
        definition.categories(&["crossplane", "pkg"]).columns([
            Column::condition("Installed"),
            Column::condition("Healthy"),
            Column::text("PACKAGE", ".spec.package"),
            Column::age(),
        ])
    };
    let runtime = || {
        vec![
            Column::condition("RuntimeHealthy").headed("RUNTIME-HEALTHY"),
            Column::condition("RuntimeActive").headed("RUNTIME-ACTIVE"),
        ]
    };
    let revision = |definition: Definition, runtime: Vec<Column>| {
        definition
            .categories(&["crossplane", "pkgrev"])
            .columns([Column::condition("RevisionHealthy").headed("HEALTHY")])
            .columns(runtime)
            .columns([
                Column::text("IMAGE", ".spec.image"),
                Column::text("STATE", ".spec.desiredState"),
                Column::age(),
                Column::text("REVISION", ".spec.revision").wide(),
                Column::text("DEP-FOUND", ".status.foundDependencies").wide(),
                Column::text("DEP-INSTALLED", ".status.installedDependencies").wide(),
            ])
    };
    vec![
        package(Definition::of::<package::Configuration>()),
        package(Definition::of::<package::Provider>()),
        package(Definition::of::<package::Function>().also_as("v1beta1")),
        revision(
            Definition::of::<revision::ConfigurationRevision>(),
            Vec::new(),
        ),
        revision(Definition::of::<revision::ProviderRevision>(), runtime()),
        revision(
            Definition::of::<revision::FunctionRevision>().also_as("v1beta1"),
            runtime(),
        ),
        Definition::of::<lock::Lock>()
            .categories(&[])
            .columns([Column::age()]),
        Definition::of::<image_config::ImageConfig>().columns([Column::age()]),
        Definition::of::<runtime::DeploymentRuntimeConfig>().columns([Column::age()]),
        Definition::of::<runtime::ControllerConfig>()
            .categories(&[])
            .deprecated("ControllerConfig is deprecated; use DeploymentRuntimeConfig")
            .columns([Column::age()]),
    ]
}
