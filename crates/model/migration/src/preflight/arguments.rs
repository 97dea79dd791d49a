//! Checks of the arguments and variables that core and the RBAC manager are started with.

use super::command::{Command, is_true};
use super::inventory::Inventory;
use super::report::{Findings, listed};
use crate::Release;

const CORE: [&str; 2] = ["core", "start"];
const INIT: [&str; 2] = ["core", "init"];
const RBAC: [&str; 2] = ["rbac", "start"];

const CORE_OF_BOTH: &str = "c ca-bundle-path cache-dir d debug enable-dependency-version-downgrades \
    enable-dependency-version-upgrades enable-deployment-runtime-configs enable-function-response-cache \
    enable-realtime-compositions enable-signature-verification enable-ssa-claims enable-usages enable-webhooks \
    health-probe-port l leader-election max-concurrent-package-establishers max-reconcile-rate metrics-port n \
    namespace package-runtime poll-interval profile s service-account sync-interval tls-client-certs-dir \
    tls-client-secret-name tls-server-certs-dir tls-server-secret-name user-agent webhook-enabled webhook-port \
    xfn-cache-dir xfn-cache-max-ttl xpkg-cache-dir";
const CORE_OF_V2: &str = "circuit-breaker-burst circuit-breaker-cooldown circuit-breaker-refill-rate \
    enable-custom-to-managed-resource-conversion enable-operations enable-pipeline-inspector \
    enable-provider-deletion-protection max-concurrent-reconciles min-poll-interval pipeline-inspector-socket \
    restrict-namespaced-events watch-cache-namespaced";
const CORE_OF_V2_5: &str = "enable-composition-revision-gc enable-function-controlled-deletion \
    enable-pipeline-oci-references";
const CORE_OF_V1: &str = "enable-composition-functions enable-composition-functions-extra-resources \
    enable-composition-revisions enable-composition-webhook-schema-validation enable-external-secret-stores \
    r registry";
const RBAC_OF_BOTH: &str = "d debug l leader-election max-reconcile-rate poll-interval profile \
    provider-clusterrole s sync-interval";
/// Our chart passes these from its values, and upstream's chart takes its place.
const OF_OUR_CHART: &str = "deletion-brake-threshold replicas";

/// What a release's flag parser makes of a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Acceptance {
    /// The pod would start. Each notice names a flag that has no effect, or could not be checked.
    Accepted {
        notices: Vec<String>,
    },
    Refused {
        reason: String,
    },
}

/// Gives a command to our own flag parser, which only the program's crate has.
pub type DryRun = fn(&Command) -> Acceptance;

pub(super) fn check(cluster: &Inventory, to: Release, dry_run: DryRun, findings: &mut Findings) {
    let (mut refused, mut inert) = (Vec::new(), Vec::new());
    let mut commands = [cluster.cores(), cluster.commands(RBAC)].concat();
    // Init's arguments are the chart's own, and a move to upstream takes upstream's chart.
    if to == Release::Ours {
        commands.extend(cluster.commands(INIT));
    }
    for command in commands {
        let acceptance = match to {
            Release::Ours => dry_run(&command),
            _ => acceptance_by_upstream(command, to),
        };
        let subject = |detail| command.subject().with(detail);
        match acceptance {
            Acceptance::Accepted { notices } => inert.extend(notices.into_iter().map(subject)),
            Acceptance::Refused { reason } => refused.push(subject(reason)),
        }
    }
    findings.breaks(
        "arguments",
        refused,
        &format!("The pods of {to} would not start with these arguments."),
        "Take them out of the chart's `args` or `rbacManager.args`, before the move or with it.",
    );
    findings.changes(
        "inert-arguments",
        inert,
        "These are accepted, but have no effect or could not be checked.",
        None,
    );

    let cores = cluster.cores().into_iter();
    let unelected = cores.clone().filter(|it| {
        let spec = &it.deployment["spec"];
        // Both sides must elect, and upstream does not unless it is told to.
        let by_default = (cluster.release(), to) == (Some(Release::Ours), Release::Ours);
        let elects = it.setting(&["l", "leader-election"], "LEADER_ELECTION");
        !elects.map_or(by_default, is_true)
            && spec["strategy"]["type"] != "Recreate"
            && spec["replicas"] != 0
    });
    findings.breaks(
        "leader-election",
        unelected.map(Command::subject).collect(),
        "Leader election is off, or would be, so the old pod and the new one would reconcile at once.",
        "Set `leaderElection: true`, and let that roll out.",
    );
    if to != Release::Ours {
        let withholds = |it: &Command| it.flags().iter().any(|it| it.0 == "claim-only-metadata");
        findings.changes(
            "claim-only-metadata",
            cores.clone().filter(withholds).map(Command::subject).collect(),
            "Upstream copies a claim's tracking labels and annotations to its composite resource, which a GitOps tool may then prune.",
            Some("Keep the tool from pruning composite resources."),
        );
        findings.changes(
            "chart",
            cores.filter(|it| it.is_of_our_chart()).map(Command::subject).collect(),
            "This chart passes flags that upstream does not know, so changing only the image would not work.",
            Some("Move by `helm rollback`, or by an upgrade to upstream's chart."),
        );
    }
}

/// A refusal names the flags that upstream does not know, or knows only to refuse, but never their values.
fn acceptance_by_upstream(command: Command, to: Release) -> Acceptance {
    let is_core = command.arguments().take(2).eq(CORE);
    let (known, known_if_off) = match (is_core, to) {
        (true, Release::V1_20) => ([CORE_OF_BOTH, CORE_OF_V1], "enable-environment-configs"),
        (true, _) => (
            [CORE_OF_BOTH, CORE_OF_V2],
            "enable-composition-webhook-schema-validation enable-external-secret-stores",
        ),
        (false, Release::V1_20) => ([RBAC_OF_BOTH, "r registry"], ""),
        (false, _) => ([RBAC_OF_BOTH, "max-concurrent-reconciles"], ""),
    };
    let has = |names: &str, name| names.split_whitespace().any(|it| it == name);
    let flags = command.flags().into_iter().filter(|&(name, value)| {
        let is_accepted = known.iter().any(|names| has(names, name))
            || has(CORE_OF_V2_5, name) && is_core && to == Release::V2_5
            || has(known_if_off, name) && value.is_some_and(|it| !is_true(it))
            || has(OF_OUR_CHART, name) && command.is_of_our_chart();
        !is_accepted
    });
    let mut refused: Vec<_> = flags
        .map(|(name, _)| format!("{}{name}", if name.len() == 1 { "-" } else { "--" }))
        .collect();
    let runtime = command.setting(&["package-runtime"], "PACKAGE_RUNTIME");
    if is_core && runtime.is_some_and(|it| !takes_runtime(to, it)) {
        refused.push("this value of --package-runtime".to_owned());
    }
    match listed(refused) {
        Some(reason) => Acceptance::Refused { reason },
        None => Acceptance::Accepted {
            notices: Vec::new(),
        },
    }
}

/// v2 also takes a runtime for each kind, but not beside one for all.
fn takes_runtime(release: Release, value: &str) -> bool {
    matches!(value, "Deployment" | "External")
        || release.is_v2() && (value.is_empty() || value.split(';').all(|it| it.contains('=')))
}
