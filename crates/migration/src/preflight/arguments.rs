//! Checks of the arguments and variables that core and the RBAC manager are started with.

use crossplane_composition::object::Unstructured;
use serde_json::Value;

use super::report::{Findings, listed};
use super::{Inventory, Subject};
use crate::Release;

const CORE: [&str; 2] = ["core", "start"];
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
        let mut commands = (pod.items(&["containers"]).iter()).map(|container| Self {
            deployment,
            container,
        });
        commands.find(|it| it.arguments().take(2).eq(words))
    }

    /// Its arguments, from the subcommand on.
    pub fn arguments(self) -> impl Iterator<Item = &'a str> {
        let arguments = self.container.items(&["args"]).iter();
        arguments.filter_map(Value::as_str)
    }

    /// The value of a variable, if the Deployment spells it out.
    pub fn variable(self, name: &str) -> Option<&'a str> {
        let mut variables = self.container.items(&["env"]).iter();
        variables.rfind(|it| it["name"] == name)?.text(&["value"])
    }

    /// Each flag's name, and the value that is joined to it.
    fn flags(self) -> impl Iterator<Item = (&'a str, Option<&'a str>)> {
        self.arguments().filter_map(|argument| {
            if let Some(long) = argument.strip_prefix("--") {
                return Some(
                    long.split_once('=')
                        .map_or((long, None), |(a, b)| (a, Some(b))),
                );
            }
            let short = argument.strip_prefix('-')?.get(..1)?;
            short
                .starts_with(char::is_alphabetic)
                .then_some((short, None))
        })
    }

    /// What a switch is set to, by its last flag or else by its variable.
    pub(super) fn is_on(self, flag: &str, variable: Option<&str>) -> Option<bool> {
        let given = self.flags().filter(|it| it.0 == flag).last();
        let value = given.map(|it| it.1.unwrap_or("true"));
        value.or_else(|| self.variable(variable?)).map(is_true)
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
    matches!(&*value.to_lowercase(), "true" | "1" | "yes")
}

pub(super) fn check(cluster: &Inventory, to: Release, rehearse: Rehearse, findings: &mut Findings) {
    let (mut refused, mut inert) = (Vec::new(), Vec::new());
    for command in [cluster.cores(), cluster.commands(RBAC)].concat() {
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
        let (spec, by_default) = (
            &it.deployment["spec"],
            cluster.release() == Some(Release::Ours),
        );
        let elects = (it.is_on("l", None)).or(it.is_on("leader-election", Some("LEADER_ELECTION")));
        !elects.unwrap_or(by_default)
            && spec["strategy"]["type"] != "Recreate"
            && spec["replicas"] != 0
    });
    findings.breaks(
        "leader-election",
        unelected.map(Command::subject).collect(),
        "Leader election is off, so the old pod and the new one would reconcile at once.",
        "Set `leaderElection: true`, and let that roll out.",
    );
    if to != Release::Ours {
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
    let flags = command.flags().filter(|&(name, value)| {
        let is_accepted = known.iter().any(|names| has(names, name))
            || has(known_if_off, name) && value.is_some_and(|it| !is_true(it))
            || name == "replicas" && command.is_of_our_chart();
        !is_accepted
    });
    let mut refused: Vec<_> = flags
        .map(|(name, _)| format!("{}{name}", if name.len() == 1 { "-" } else { "--" }))
        .collect();
    let mut values = command
        .arguments()
        .chain(command.variable("PACKAGE_RUNTIME"));
    if to == Release::V1
        && values
            .any(|it| it.contains("=External") && !it.starts_with("--package-runtime=External"))
    {
        refused.push("--package-runtime for each kind".to_owned());
    }
    listed(refused)
}
