//! Checks of the arguments and variables that core and the RBAC manager are started with.

use crossplane_object::Unstructured;
use serde_json::Value;

use super::report::{Findings, listed};
use super::{Inventory, Subject};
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
const CORE_OF_V1: &str = "enable-composition-functions enable-composition-functions-extra-resources \
    enable-composition-revisions enable-composition-webhook-schema-validation enable-external-secret-stores \
    r registry";
const RBAC_OF_BOTH: &str = "d debug l leader-election max-reconcile-rate poll-interval profile \
    provider-clusterrole s sync-interval";

/// Gives a command to our own parser. It answers with what would have no effect, or with its refusal.
pub type Rehearse = fn(&Command) -> Result<Vec<String>, String>;

/// How a Deployment starts one of its containers.
#[derive(Clone, Copy, Debug)]
pub struct Command<'a> {
    pub(super) deployment: &'a Value,
    container: &'a Value,
}

impl<'a> Command<'a> {
    pub(super) fn of(deployment: &'a Value, words: [&str; 2]) -> Option<Self> {
        let pod = &deployment["spec"]["template"]["spec"];
        let containers = (pod.items(&["containers"]).iter()).chain(pod.items(&["initContainers"]));
        let mut commands = containers.map(|container| Self {
            deployment,
            container,
        });
        commands.find(|it| it.arguments().take(2).eq(words))
    }

    /// Its arguments, from the subcommand on.
    pub fn arguments(self) -> impl Iterator<Item = &'a str> {
        let words =
            (self.container.items(&["command"]).iter()).chain(self.container.items(&["args"]));
        let words = words.filter_map(Value::as_str);
        words.skip_while(|it| !matches!(*it, "core" | "rbac"))
    }

    /// The value of a variable, if the Deployment spells it out.
    pub fn variable(self, name: &str) -> Option<&'a str> {
        let mut variables = self.container.items(&["env"]).iter();
        variables.rfind(|it| it["name"] == name)?.text(&["value"])
    }

    /// Each flag's name and value. The command takes nothing but flags, so a bare word is a value.
    fn flags(self) -> Vec<(&'a str, Option<&'a str>)> {
        let mut flags: Vec<(&str, Option<&str>)> = Vec::new();
        for argument in self.arguments().skip(2) {
            if let Some(long) = argument.strip_prefix("--") {
                let parts = long.split_once('=');
                flags.push(parts.map_or((long, None), |(name, value)| (name, Some(value))));
            } else if let Some(short) = argument.strip_prefix('-') {
                let parts = short.split_at_checked(1);
                let parts = parts.filter(|it| it.0.starts_with(char::is_alphabetic));
                flags.extend(parts.map(|(name, rest)| (name, rest.strip_prefix('='))));
            } else if let Some((_, value)) = flags.last_mut() {
                value.get_or_insert(argument);
            }
        }
        flags
    }

    /// What is set by the last flag with one of these names, or else by the variable.
    fn setting(self, names: &[&str], variable: &str) -> Option<&'a str> {
        let given = self.flags().into_iter().rfind(|it| names.contains(&it.0));
        let value = given.map(|it| it.1.unwrap_or("true"));
        value.or_else(|| self.variable(variable))
    }

    pub(super) fn serves_only_webhooks(self) -> bool {
        (self.setting(&["webhooks-only"], "WEBHOOKS_ONLY")).is_some_and(is_true)
    }

    /// Our chart alone tells a replica its Deployment.
    fn is_of_our_chart(self) -> bool {
        self.variable("POD_DEPLOYMENT").is_some()
    }

    pub(super) fn subject(self) -> Subject {
        Subject::of(self.deployment)
    }
}

fn is_true(value: &str) -> bool {
    matches!(
        &*value.to_lowercase(),
        "true" | "1" | "yes" | "t" | "y" | "on"
    )
}

pub(super) fn check(cluster: &Inventory, to: Release, rehearse: Rehearse, findings: &mut Findings) {
    let (mut refused, mut inert) = (Vec::new(), Vec::new());
    let mut commands = [cluster.cores(), cluster.commands(RBAC)].concat();
    // Init's arguments are the chart's own, and a move to upstream takes upstream's chart.
    if to == Release::Ours {
        commands.extend(cluster.commands(INIT));
    }
    for command in commands {
        let verdict = match to {
            Release::Ours => rehearse(&command),
            _ => refused_by_upstream(command, to).map_or(Ok(Vec::new()), Err),
        };
        match verdict {
            Ok(notices) => inert.extend(notices.into_iter().map(|it| command.subject().with(it))),
            Err(refusal) => refused.push(command.subject().with(refusal)),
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

/// The flags that it does not know, or knows only to refuse. Their values are never repeated.
fn refused_by_upstream(command: Command, to: Release) -> Option<String> {
    let is_core = command.arguments().take(2).eq(CORE);
    let (known, known_if_off) = match (is_core, to) {
        (true, Release::V1) => ([CORE_OF_BOTH, CORE_OF_V1], "enable-environment-configs"),
        (true, _) => (
            [CORE_OF_BOTH, CORE_OF_V2],
            "enable-composition-webhook-schema-validation enable-external-secret-stores",
        ),
        (false, Release::V1) => ([RBAC_OF_BOTH, "r registry"], ""),
        (false, _) => ([RBAC_OF_BOTH, "max-concurrent-reconciles"], ""),
    };
    let has = |names: &str, name| names.split_whitespace().any(|it| it == name);
    let flags = command.flags().into_iter().filter(|&(name, value)| {
        let is_accepted = known.iter().any(|names| has(names, name))
            || has(known_if_off, name) && value.is_some_and(|it| !is_true(it))
            || name == "replicas" && command.is_of_our_chart();
        !is_accepted
    });
    let mut refused: Vec<_> = flags
        .map(|(name, _)| format!("{}{name}", if name.len() == 1 { "-" } else { "--" }))
        .collect();
    let runtime = command.setting(&["package-runtime"], "PACKAGE_RUNTIME");
    if is_core && runtime.is_some_and(|it| !takes_runtime(to, it)) {
        refused.push("this value of --package-runtime".to_owned());
    }
    listed(refused)
}

/// v2 also takes a runtime for each kind, but not beside one for all.
fn takes_runtime(release: Release, value: &str) -> bool {
    matches!(value, "Deployment" | "External")
        || release == Release::V2
            && (value.is_empty() || value.split(';').all(|it| it.contains('=')))
}
