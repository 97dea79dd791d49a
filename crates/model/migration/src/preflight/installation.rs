//! Checks of what init needs, and of what the chart has installed around core.

use crossplane_api::crds;
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::command::Command;
use super::report::{Findings, detailed, listed, those};
use super::{Inventory, Subject};
use crate::Release;
use crate::guard::{Field, REVISION_CRD, XRD_CRD};

/// The minor version from which an API server can judge the rollback guard's conditions.
const OLDEST_KUBERNETES: u32 = 30;

pub(super) fn check(cluster: &Inventory, to: Release, findings: &mut Findings) {
    if to == Release::Ours {
        for_ours(cluster, findings);
    } else {
        for_upstreams_init(cluster, to, findings);
        for_upstreams_chart(cluster, findings);
    }
    let crossing = cluster
        .release()
        .is_some_and(|it| (it == Release::V1_20) != (to == Release::V1_20));
    findings.changes(
        "metric-names",
        cores_that(cluster, |_| crossing),
        "The metrics that v1.20 names `composition_*` are `function_*` and `engine_*` here and in v2.",
        Some("Adjust dashboards and alerts."),
    );
    if let Some(authority) = cluster
        .authority
        .as_ref()
        .filter(|_| cluster.cores().is_empty())
    {
        findings.changes(
            "no-deployment",
            vec![authority.secret.clone()],
            "No Deployment runs core in the namespace of this Secret, so neither its version nor its arguments were checked.",
            None,
        );
    }
}

fn cores_that(cluster: &Inventory, holds: impl Fn(Command) -> bool) -> Vec<Subject> {
    let cores = cluster.cores().into_iter();
    cores
        .filter(|it| holds(*it))
        .map(Command::subject)
        .collect()
}

/// The core CRDs that list a stored version for which `is_odd`, given our own CRD of that name.
fn storing(cluster: &Inventory, is_odd: impl Fn(&Value, &str) -> bool) -> Vec<Subject> {
    let ours: Vec<_> = crds::outlines().iter().map(|it| json!(it)).collect();
    detailed(cluster.all("CustomResourceDefinition"), |crd| {
        let own = ours.iter().find(|it| it.name() == crd.name())?;
        let stored = crd.items(&["status", "storedVersions"]).iter();
        listed(
            stored
                .filter_map(Value::as_str)
                .filter(|it| is_odd(own, it)),
        )
    })
}

fn version<'a>(crd: &'a Value, name: &str) -> Option<&'a Value> {
    let mut versions = crd.items(&["spec", "versions"]).iter();
    versions.find(|it| it["name"] == name)
}

fn for_ours(cluster: &Inventory, findings: &mut Findings) {
    let too_old = cluster.kubernetes.iter().filter(|version| {
        let minor = version
            .strip_prefix("v1.")
            .and_then(|it| it.split('.').next());
        minor.is_some_and(|it| it.parse().is_ok_and(|it: u32| it < OLDEST_KUBERNETES))
    });
    let server = |version: &String| Subject {
        kind: "Kubernetes".to_owned(),
        namespace: None,
        name: version.clone(),
        detail: None,
    };
    findings.breaks(
        "kubernetes-version",
        too_old.map(server).collect(),
        &format!("This core needs Kubernetes 1.{OLDEST_KUBERNETES}. On an older one the rollback guard is missing, or refuses every update of a CRD."),
        "Upgrade Kubernetes.",
    );
    let losses = cluster.losses.all().iter();
    findings.breaks(
        "dropped-fields",
        losses.map(|it| Subject::at(&it.example).with(it.what())).collect(),
        "The cluster's CRDs have something that ours lack, and these objects, among others, use it. Init would stop before it replaces any CRD.",
        &format!("Take it out of the objects, or use a newer release of this program. To go on and lose it: {}", cluster.losses.consenting()),
    );
    let flawed = cluster.authority.iter();
    findings.breaks(
        "authority",
        flawed
            .filter_map(|it| Some(it.secret.clone().with(it.flaw.as_ref()?)))
            .collect(),
        "Init cannot use this certificate authority, so no new pod would start.",
        "Repair it, or empty the Secret to get a new one.",
    );
    findings.changes(
        "stored-versions",
        storing(cluster, |own, name| {
            version(own, name).is_none_or(|it| it["storage"] != true)
        }),
        "Objects may be stored in these old versions. Init stores each again as it is.",
        None,
    );
    if cluster.release() == Some(Release::Ours) {
        return;
    }
    findings.changes(
        "chart",
        cores_that(cluster, |_| true),
        "Core's pods are replaced: by three, under our chart's defaults. The rollback guard is registered, and stays after an uninstall.",
        Some("Drop any chart value that pins upstream's image, and leave `webhooks.separateDeployment` for a later upgrade."),
    );
    findings.changes(
        "rights",
        cores_that(cluster, |_| cluster.release() == Some(Release::V1_20)),
        "The chart of v1.20 gives core no rights over the kinds of v2. Without them no Usage can be released.",
        Some("Our chart gives them. To change only the image, first add the ClusterRole in docs/starting/migrating.md."),
    );
    findings.changes(
        "host-network",
        cores_that(cluster, |it| it.deployment["spec"]["template"]["spec"]["hostNetwork"] == true),
        "On the host's network each replica needs a node of its own, and our chart stops an old pod before it starts a new one.",
        Some("Set `replicas` to no more than the nodes that you have."),
    );
    let covers_core = |budget: &Value| {
        cluster.cores().iter().any(|core| {
            let pod = &core.deployment["spec"]["template"];
            let mut wanted = budget["spec"]["selector"]["matchLabels"]
                .as_object()
                .into_iter()
                .flatten();
            wanted.all(|(key, value)| pod.label(key) == value.as_str())
        })
    };
    findings.changes(
        "disruption-budget",
        those(cluster.all("PodDisruptionBudget"), covers_core),
        "Our chart has a PodDisruptionBudget too, and a pod with two cannot be evicted.",
        Some("Set `podDisruptionBudget.enabled: false`, or delete yours."),
    );
}

fn for_upstreams_init(cluster: &Inventory, to: Release, findings: &mut Findings) {
    let unsuited = cluster.authority.iter().filter(|it| !it.suits_upstream);
    findings.breaks(
        "authority",
        unsuited.map(|it| it.secret.clone()).collect(),
        "Upstream reads an authority's key only as RSA in PKCS#1 form, so its init would fail.",
        "Annotate the Secret with crossplane.io/rotate=true and wait for the rotation to end, or convert an RSA key with `openssl rsa -traditional`.",
    );
    findings.breaks(
        "stored-versions",
        storing(cluster, |own, name| {
            let is_dropped = match own.name() {
                REVISION_CRD => to.is_v2() && name == "v1beta1",
                "environmentconfigs.apiextensions.crossplane.io" => to.is_v2() && name == "v1alpha1",
                XRD_CRD => to == Release::V1_20 && name == "v2",
                _ => false,
            };
            is_dropped || version(own, name).is_none()
        }),
        &format!("Objects may be stored in these versions, which {to} does not have. The API server would refuse its CRDs, and its init would fail."),
        "Restart a pod of the core that runs now. Its init migrates them.",
    );
    for field in Field::ALL.into_iter().filter(|it| it.is_dropped_by(to)) {
        let mut crds = field.crds().iter().filter_map(|name| cluster.crd(name));
        let is_kept = crds.any(|it| field.is_in(it) && !field.is_lifted_on(it));
        findings.breaks(
            "rollback-guard",
            detailed(cluster.all("ValidatingWebhookConfiguration"), |it| {
                let is_armed = it.items(&["webhooks"]).iter().any(|it| it["name"] == field.webhook());
                (is_armed && is_kept).then(|| format!("guards {}", field.path()))
            }),
            "The rollback guard would stop upstream's init.",
            &format!("Our leader disarms it once nothing uses the field. If none runs any more, or to go on all the same: {}", field.lifting()),
        );
    }
}

fn for_upstreams_chart(cluster: &Inventory, findings: &mut Findings) {
    findings.breaks(
        "fence",
        those(cluster.all("ValidatingAdmissionPolicyBinding"), |it| {
            it["spec"]["paramRef"]["name"] == "crossplane-leader-election-core"
                && it.items(&["spec", "validationActions"]).contains(&"Deny".into())
        }),
        "For as long as the server-side fence is there, it refuses writes of upstream's init and of its webhook.",
        "Set `fencing.serverSide: false`.",
    );
    let mut separate = cluster.commands(["core", "start"]);
    separate.retain(|it| it.serves_only_webhooks());
    findings.breaks(
        "separate-webhooks",
        separate.into_iter().map(Command::subject).collect(),
        "Upstream cannot serve webhooks from pods of their own. Under its chart these pods and their rights go while calls still reach them.",
        "Set `webhooks.separateDeployment: false`, and let that roll out.",
    );
    let services = those(cluster.all("Service"), |it| {
        cluster
            .cores()
            .iter()
            .any(|core| it.name() == format!("{}-admission", core.deployment.name()))
    });
    findings.breaks(
        "admission-files",
        [cores_that(cluster, |it| it.variable("WEBHOOK_HOSTS").is_some()), services].concat(),
        "Files on the API servers may register the webhooks, and would stay. Their calls would fail, so no object in use could be deleted, and other writes would wait up to 10 s.",
        "Remove crossplane.yaml from each API server, and then `admissionFiles` from the chart's values.",
    );
    findings.changes(
        "own-certificate",
        cores_that(cluster, |it| {
            let variables = ["EXTERNAL_SERVER_CERTIFICATE", "WEBHOOK_CA_SECRET_NAME"];
            variables.iter().any(|name| it.variable(name).is_some())
        }),
        "Upstream's chart takes no certificate or authority of yours. It serves what crossplane-tls-server holds, fills that if it is empty, and never renews it.",
        None,
    );
}
