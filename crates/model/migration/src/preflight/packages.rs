//! Checks of packages and their revisions.

use crossplane_api::condition::types;
use crossplane_object::{Unstructured, status};
use crossplane_packages::reference::{Reference, is_digest};
use serde_json::Value;

use super::Inventory;
use super::report::{Findings, detailed, listed, those};
use crate::Release;

pub(super) const PACKAGES: &[&str] = &["Configuration", "Function", "Provider"];
const OBJECTS: &[&str] = &["status", "objectRefs"];

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    match to {
        Release::Ours => return for_ours(cluster, findings),
        Release::V2_3 | Release::V2_4 | Release::V2_5 => for_v2(cluster, findings),
        Release::V1_20 => for_v1(cluster, findings),
    }
    findings.breaks(
        "api-filters",
        detailed(cluster.all("Provider"), |it| {
            let lists = ["includedAPIs", "excludedAPIs"].into_iter();
            let lists = listed(lists.filter(|list| it["spec"][list].is_array()))?;
            Some(match it["status"]["apis"]["filteredOut"].as_u64() {
                Some(count) => format!("{lists}, leaving out {count} kinds"),
                None => lists,
            })
        }),
        "Upstream drops these lists, and installs at once every kind that its own rules allow. That can overload the API server, and it restarts the providers. It can serve a kind that was left out only once it has fetched the package, since it cannot read the packed schemas.",
        "Remove the lists, one provider at a time. For v2, first name the kinds that you need in an activation policy.",
    );
    if to < Release::V2_4 {
        findings.changes(
            "idle-providers",
            those(active(cluster, "ProviderRevision"), |it| {
                let runtime = status::find(&it["status"], types::RUNTIME_ACTIVE);
                runtime.is_some_and(|it| !it.is_true())
            }),
            &format!("These providers have no pods, since none of their APIs is active. Under {to} they all start."),
            None,
        );
    }
    if cluster.release() == Some(to) {
        return;
    }
    findings.changes(
        "function-services",
        those(active(cluster, "FunctionRevision"), |it| {
            let own = format!("dns:///{}.", it.name());
            let endpoint = it.text(&["status", "endpoint"]);
            endpoint.is_some_and(|it| it.starts_with(&own) != (to == Release::V2_5))
        }),
        "By its design, upstream v2.5 gives each revision of a function a Service and a certificate of its own, and the older releases give them to the Function. These functions may restart to change over.",
        None,
    );
}

fn active<'a>(cluster: &'a Inventory, kind: &str) -> impl Iterator<Item = &'a Value> {
    let revisions = cluster.all(kind).iter();
    revisions.filter(|it| it["spec"]["desiredState"] == "Active")
}

/// Upstream v2 wants a dot in the registry's name.
fn in_registry(text: &str) -> Option<Reference> {
    let reference = Reference::parse(text, "").ok();
    reference.filter(|it| it.registry.contains('.'))
}

fn for_ours(cluster: &Inventory, findings: &mut Findings) {
    if cluster.release() != Some(Release::V1_20) {
        return;
    }
    findings.changes(
        "plain-http",
        detailed(cluster.of_kinds(PACKAGES), |it| {
            // An ImageConfig may have rewritten the reference.
            let resolved = it.text(&["status", "resolvedPackage"]);
            let registry = in_registry(resolved.or(it.text(&["spec", "package"]))?)?.registry;
            let top_label = registry.split(':').next()?.rsplit('.').next();
            (top_label == Some("local")).then_some(registry)
        }),
        "Upstream v1.20 reaches a registry whose name ends in `.local` by plain HTTP if it has no HTTPS. This core does so only if it is told to, and could otherwise not fetch these packages.",
        Some("If a registry has no HTTPS, list it in `--plain-http-registries`, in the chart's `args`."),
    );
}

fn for_v2(cluster: &Inventory, findings: &mut Findings) {
    let packages = || cluster.of_kinds(PACKAGES);
    let mut short = detailed(packages(), |it| {
        let text = it.text(&["spec", "package"])?;
        let is_whole = in_registry(text).is_some_and(|it| it.source() != text);
        (!is_whole).then(|| text.to_owned())
    });
    short.extend(detailed(cluster.all("Lock"), |lock| {
        let needs = lock.items(&["packages"]).iter().flat_map(|entry| {
            let sources = entry.items(&["dependencies"]).iter();
            let sources = sources.filter_map(|it| it.text(&["package"]));
            let name = entry.text(&["name"]).unwrap_or_default();
            let short = sources.filter(|it| in_registry(it).is_none());
            short.map(move |it| format!("{name} depends on {it}"))
        });
        listed(needs)
    }));
    findings.breaks(
        "short-package-names",
        short,
        "Upstream v2 has no default registry, and wants a registry and a tag or digest in each reference. These packages would turn unhealthy.",
        "Write each `spec.package` in full, and upgrade the packages whose dependencies are not.",
    );
    findings.breaks(
        "controller-config",
        detailed(packages(), |it| {
            let name = it.text(&["spec", "controllerConfigRef", "name"])?;
            Some(format!("uses ControllerConfig {name}"))
        }),
        "Upstream v2 has no ControllerConfig. These packages would restart without its arguments, variables and ServiceAccount.",
        "Move the settings to a DeploymentRuntimeConfig, and remove `controllerConfigRef`.",
    );
    findings.breaks(
        "permission-requests",
        those(active(cluster, "ProviderRevision"), |it| {
            !it.items(&["status", "permissionRequests"]).is_empty()
        }),
        "Upstream v2 ignores a provider's `permissionRequests`, so these would lose the rights that they asked for.",
        "Bind a ClusterRole of your own with those rules to each provider's ServiceAccount.",
    );
    if cluster.release().is_some_and(Release::is_v2) {
        return;
    }
    findings.changes(
        "moving-tags",
        those(packages(), |it| {
            let reference = it.text(&["spec", "package"]).and_then(in_registry);
            it["spec"]["packagePullPolicy"] != "Always"
                && reference.is_some_and(|it| !is_digest(&it.identifier))
        }),
        "Upstream v2 resolves a tag again at every reconcile. A package is upgraded if its tag has moved, and is unhealthy while its registry is away.",
        Some("Name a digest wherever a tag may have moved."),
    );
    findings.changes(
        "function-capabilities",
        those(active(cluster, "FunctionRevision"), |it| {
            it.items(&["status", "capabilities"]).is_empty()
        }),
        "These functions have no recorded capabilities. Under upstream v2, composite resources that use them wait until their packages have been fetched again.",
        None,
    );
}

fn for_v1(cluster: &Inventory, findings: &mut Findings) {
    findings.breaks(
        "v2-package-contents",
        detailed(active(cluster, "ConfigurationRevision"), |revision| {
            let objects = revision.items(OBJECTS).iter();
            let unknown = objects.filter(|it| it.api_version() != "apiextensions.crossplane.io/v1");
            let name =
                |it: &Value| format!("{} {}", it.kind(), it.text(&["name"]).unwrap_or_default());
            listed(unknown.map(name))
        }),
        "Upstream v1.20 cannot read a package with these objects, so it would turn unhealthy.",
        "Install a version of each Configuration that was built for v1.",
    );
    findings.breaks(
        "image-config-runtime",
        those(cluster.all("ImageConfig"), |it| it["spec"]["runtime"].is_object()),
        "Upstream v1.20 drops `spec.runtime`, so the packages that match would restart with another runtime config.",
        "Set `runtimeConfigRef` on those packages, and remove `spec.runtime`.",
    );
    findings.changes(
        "managed-definitions",
        detailed(active(cluster, "ProviderRevision"), |revision| {
            let objects = revision.items(OBJECTS).iter();
            let count = objects.filter(|it| it.kind() == "ManagedResourceDefinition").count();
            (count > 0).then(|| format!("{count} definitions"))
        }),
        "Upstream v1.20 ignores ManagedResourceDefinitions and activation policies, which stay behind. It keeps the CRDs that exist, and installs those of inactive definitions too.",
        Some("Check that the API server has room for every CRD."),
    );
    findings.changes(
        "common-annotations",
        those(cluster.of_kinds(PACKAGES), |it| it["spec"]["commonAnnotations"].is_object()),
        "Upstream v1.20 drops `commonAnnotations`, and takes them off the objects that these packages have installed.",
        None,
    );
}
