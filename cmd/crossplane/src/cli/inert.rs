//! Upstream's flags that do nothing in this release.
//!
//! They are accepted, and their values checked, so that existing `args` go on working. Each one
//! that is given is reported at start.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args};

use super::StartFlags;
use super::values::duration;

const HEADING: &str = "Accepted for upstream's sake, without effect in this release";

const ALWAYS_ON: &str = "this is always on";
const BUILT_IN: &str = "the manifests are built into the program";

/// The inert flags of `core start`. The help text of each is the reason.
pub fn of_start() -> Vec<Arg> {
    vec![
        switch("enable-composition-functions", ALWAYS_ON),
        switch("enable-composition-functions-extra-resources", ALWAYS_ON),
        switch("enable-ssa-claims", ALWAYS_ON),
        switch("enable-composition-revisions", ALWAYS_ON),
        switch(
            "enable-environment-configs",
            "EnvironmentConfigs are read by a function",
        ),
        switch("watch-cache-namespaced", "every namespace is watched"),
        text("profile", "there is no Go runtime to profile"),
    ]
}

/// The inert flags of `core init`.
pub fn of_init() -> Vec<Arg> {
    vec![
        text("crds-path", BUILT_IN)
            .alias("cr-ds-path")
            .env("CRDS_PATH"),
        text("webhook-configurations-path", BUILT_IN).env("WEBHOOK_CONFIGS_PATH"),
    ]
}

/// The inert flags of `rbac start`.
pub fn of_rbac() -> Vec<Arg> {
    vec![
        text("poll-interval", "roles are watched").value_parser(duration),
        text("profile", "there is no Go runtime to profile"),
    ]
}

/// The flags of `core start` that a supervisor uses and a single replica does not.
pub fn of_replica(knows_deployment: bool) -> Vec<Arg> {
    let state = ("state_dir", "only a supervisor keeps state");
    let count = (
        "replicas",
        "name this replica's Deployment with --deployment",
    );
    if knows_deployment {
        explained(&[state])
    } else {
        explained(&[state, count])
    }
}

/// The flags of `core start` that a single replica uses and a supervisor does not.
pub fn of_supervisor() -> Vec<Arg> {
    const FILES: &str = "a supervisor keeps its replicas' files in --state-dir";
    const PODS: &str = "a supervisor's replicas are not pods";
    const LOOPBACK: &str = "a supervisor's replicas serve everything, on loopback";
    explained(&[
        ("tls_server_certs_dir", FILES),
        ("lock_file", FILES),
        ("deployment", PODS),
        ("pod_name", PODS),
        ("webhook_service_name", PODS),
        ("webhook_service_namespace", PODS),
        ("webhook_service_port", PODS),
        ("webhook_owner", PODS),
        ("own_webhook_owner", PODS),
        ("webhook_host", PODS),
        ("webhook_ca_secret_name", PODS),
        ("external_server_certificate", PODS),
        ("webhook_bind_address", LOOPBACK),
        ("metrics_bind_address", LOOPBACK),
        ("health_probe_bind_address", LOOPBACK),
        ("enable_metrics", LOOPBACK),
    ])
}

/// Flags that `core start` declares, each with the reason for which it does nothing.
fn explained(reasons: &[(&str, &'static str)]) -> Vec<Arg> {
    let start = StartFlags::augment_args(clap::Command::new("start"));
    let explain = |flag: &Arg| {
        let (_, reason) = reasons.iter().find(|(id, _)| flag.get_id() == id)?;
        Some(flag.clone().help(reason))
    };
    let flags: Vec<_> = start.get_arguments().filter_map(explain).collect();
    debug_assert_eq!(flags.len(), reasons.len(), "a reason names no flag");
    flags
}

/// A sentence for each of `flags` that was given, as an argument or as a variable.
pub fn notices(flags: &[Arg], matches: &ArgMatches) -> Vec<String> {
    let notice = |flag: &Arg| {
        let name = match matches.value_source(flag.get_id().as_str())? {
            ValueSource::CommandLine => format!("--{}", flag.get_long()?),
            ValueSource::EnvVariable => flag.get_env()?.display().to_string(),
            _ => return None,
        };
        Some(format!("{name} has no effect: {}", flag.get_help()?))
    };
    flags.iter().filter_map(notice).collect()
}

fn text(name: &'static str, reason: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .value_name("VALUE")
        .help(reason)
        .help_heading(HEADING)
        .hide_short_help(true)
}

fn switch(name: &'static str, reason: &'static str) -> Arg {
    text(name, reason).action(ArgAction::SetTrue)
}
