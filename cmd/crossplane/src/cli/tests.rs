use crossplane_leader::Timings;
use crossplane_runtime::kubeconfig::Environment;

use super::invocation::Invocation;
use super::replica::ReplicaFlags;
use super::*;

const LAPTOP: Environment = Environment {
    in_pod: false,
    ambient_kubeconfig: true,
};
const POD: Environment = Environment {
    in_pod: true,
    ambient_kubeconfig: false,
};
const POD_WITH_KUBECONFIG: Environment = Environment {
    in_pod: true,
    ambient_kubeconfig: true,
};

fn invoke(line: &str, environment: Environment) -> Result<Invocation, clap::Error> {
    parse(
        ["crossplane"].into_iter().chain(line.split_whitespace()),
        environment,
    )
}

fn start(flags: &str, environment: Environment) -> Invocation {
    invoke(&format!("core start {flags}"), environment).unwrap()
}

fn flags_of(invocation: Invocation) -> Box<StartFlags> {
    match invocation.action {
        Action::Replica(flags) | Action::Supervise { flags, .. } => flags,
        _ => panic!("not a start"),
    }
}

#[test]
fn the_situation_follows_from_the_flags_and_the_environment() {
    for (flags, environment, supervises) in [
        ("", LAPTOP, true),
        ("--kubeconfig=file", LAPTOP, true),
        ("--local", POD, true),
        ("--local", POD_WITH_KUBECONFIG, true),
        ("--tls-server-certs-dir=dir", POD, false),
        (
            "--webhook-enabled=false --leader-election=false",
            POD,
            false,
        ),
        (
            "--standalone --kubeconfig=file --enable-webhooks=false",
            LAPTOP,
            false,
        ),
    ] {
        let action = start(flags, environment).action;
        assert_eq!(
            matches!(action, Action::Supervise { .. }),
            supervises,
            "{flags}"
        );
    }
}

#[test]
fn what_cannot_work_is_refused_with_its_remedy() {
    for (line, environment, words) in [
        ("core start --replicas=0", LAPTOP, "from 1 to 32"),
        (
            "core start --replica=3",
            LAPTOP,
            "a similar argument exists: '--replicas'",
        ),
        (
            "core start --local --kubeconfig=file",
            LAPTOP,
            "cannot be used with",
        ),
        ("core start --standalone", LAPTOP, "--kubeconfig"),
        (
            "core start --leader-election=false",
            LAPTOP,
            "pass --replicas=1",
        ),
        ("core start -l=false --replicas=2", POD, "pass --replicas=1"),
        (
            "core start --lease-duration=2s",
            LAPTOP,
            "at least the margin (1s) plus twice",
        ),
        ("core start --poll-interval=10", LAPTOP, "such as 500ms"),
        ("core start --watch-timeout=5m", LAPTOP, "from 1s to 290s"),
        (
            "core start --webhook-url=https://example.org",
            LAPTOP,
            "--kubeconfig",
        ),
        (
            "core start --metrics-port=8080 --health-probe-port=8082",
            LAPTOP,
            "both use port 8082",
        ),
        (
            "core start --enable-webhooks=false --metrics-port=8081",
            POD,
            "both use port 8081",
        ),
        (
            "rbac start --health-probe-bind-address=:8080",
            POD,
            "both use port 8080",
        ),
        (
            "rbac start --metrics-port=1 --metrics-bind-address=:2",
            POD,
            "give the port once",
        ),
        ("rbac start", LAPTOP, "may be production"),
        ("core start --webhooks-only", LAPTOP, "is for one replica"),
        ("core start", POD, "--tls-server-certs-dir"),
        (
            "core start",
            POD_WITH_KUBECONFIG,
            "KUBECONFIG is set, but is never used",
        ),
        ("core admission-manifests --out=d", LAPTOP, "--ca-file"),
        (
            "core admission-manifests --out=d --check",
            LAPTOP,
            "may be production",
        ),
        (
            "core admission-manifests --out=d --url=https://a --ca-file=f --kubeconfig=k",
            LAPTOP,
            "need --check",
        ),
        (
            "core init --webhook-ca-secret-name=crossplane-tls-server",
            POD,
            "overwrites",
        ),
        (
            "core start --webhook-ca-secret-name=crossplane-root-ca",
            POD,
            "overwrites",
        ),
        ("core init", LAPTOP, "may be production"),
        (
            "core init --tls-ca-secret-name=crossplane-tls-server",
            POD,
            "different names",
        ),
    ] {
        let error = invoke(line, environment).err().expect(line).to_string();
        assert!(error.contains(words), "{line}: {error}");
    }
}

#[test]
fn upstreams_arguments_parse_and_those_without_effect_say_so() {
    let invocation = start(
        "--debug -n other -s 2h --max-reconcile-rate 7 --enable-realtime-compositions=false \
         --enable-usages --enable-dependency-version-downgrades --enable-operations --enable-ssa-claims --cache-dir /cache --tls-server-certs-dir /tls",
        POD,
    );
    assert!(invocation.log.debug);
    assert_eq!(
        invocation.notices,
        ["--enable-ssa-claims has no effect: this is always on",]
    );
    let flags = flags_of(invocation);
    let settings = flags.replica.reconciling.settings();
    assert_eq!(flags.installation.namespace, "other");
    assert_eq!(settings.sync_interval.as_secs(), 7200);
    assert_eq!(
        (settings.workers, settings.realtime_compositions),
        (7, false)
    );
}

#[test]
fn a_supervisor_passes_on_what_tunes_a_replica_and_nothing_else() {
    let flags = "--replicas 2 --metrics-port 9000 -d -l --lease-duration 9s --max-reconcile-rate=7";
    let Action::Supervise { passed_on, .. } = start(flags, LAPTOP).action else {
        panic!("not a supervisor");
    };
    assert_eq!(
        passed_on,
        [
            "--leader-election=true",
            "--lease-duration=9s",
            "--max-concurrent-reconciles=7",
            "--debug=true"
        ]
    );
}

#[test]
fn the_defaults_are_those_of_the_libraries() {
    let ReplicaFlags {
        election,
        reconciling,
        admission,
        ..
    } = flags_of(start("", LAPTOP)).replica;
    assert_eq!(election.timings(), Ok(Timings::default()));
    assert_eq!(
        reconciling.settings(),
        crossplane_controllers::Settings::default()
    );
    let server = crossplane_webhooks::Settings::default();
    assert_eq!(format!("{:?}", admission.settings()), format!("{server:?}"));
}

#[test]
fn each_listener_can_move_and_metrics_can_give_up_their_port() {
    let flags = "--tls-server-certs-dir=dir --bind-address=::1 --webhook-bind-address=10.0.0.1:1 \
                 --enable-metrics=false --health-probe-port=8080";
    let addresses = flags_of(start(flags, POD)).addresses().unwrap();
    let show = |listen: Listen| format!("{} {}", listen.ip.unwrap(), listen.port);
    assert_eq!(addresses.webhooks.map(show).unwrap(), "10.0.0.1 1");
    assert_eq!(show(addresses.probes), "::1 8080");
    assert_eq!(addresses.metrics, None);
}

#[test]
fn a_supervisor_reports_and_withholds_what_only_a_pod_can_use() {
    let notices = start("--enable-metrics=false", LAPTOP).notices;
    assert!(
        notices[0].starts_with("--enable-metrics has no effect"),
        "{notices:?}"
    );
    assert_eq!(withheld_variables().len(), inert::of_supervisor().len());
}

#[test]
fn the_rbac_manager_takes_upstreams_arguments() {
    let line = "rbac start --debug -l -s 2h --max-reconcile-rate 3 --provider-clusterrole=a:b";
    let Action::RbacManager(flags) = invoke(line, POD).unwrap().action else {
        panic!("not the RBAC manager");
    };
    assert_eq!(flags.settings().workers, 3);
}
