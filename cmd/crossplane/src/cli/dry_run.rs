//! What our parser makes of the command line of another core's pod.

use crossplane_migration::preflight::{Acceptance, Command};
use crossplane_runtime::kubeconfig::Environment;

use super::{commands, invocation};

/// Parses a container's command as a pod of ours would.
pub fn dry_run(command: &Command) -> Acceptance {
    let arguments: Vec<_> = command.arguments().map(str::to_owned).collect();
    let (words, given) = arguments.split_at_checked(2).unwrap_or_default();
    let root = commands::command();
    let subcommand = words
        .iter()
        .try_fold(&root, |it, word| it.find_subcommand(word));
    // The container's variables are not this process's, so they become flags. Its arguments come later and override them.
    let flags = subcommand
        .into_iter()
        .chain([&root])
        .flat_map(clap::Command::get_arguments);
    let variables = flags.filter_map(|flag| {
        let value = command.variable(flag.get_env()?.to_str()?)?;
        Some(format!("--{}={value}", flag.get_long()?))
    });
    // Only the kubelet knows what `$(NAME)` stands for, so a flag with such a value is left out.
    let (mut line, mut unchecked) = (words.to_vec(), Vec::new());
    for argument in variables.chain(given.iter().cloned()) {
        if !argument.contains("$(") {
            line.push(argument);
            continue;
        }
        let flag = match argument.split_once('=') {
            Some((flag, _)) if flag.starts_with('-') => Some(flag.to_owned()),
            _ => line.pop_if(|it| it.starts_with('-') && !it.contains('=')),
        };
        let flag = flag.as_deref().unwrap_or("an argument");
        unchecked.push(format!("{flag} was not checked: it refers to a variable"));
    }
    let in_pod = Environment {
        in_pod: true,
        ambient_kubeconfig: command
            .variable("KUBECONFIG")
            .is_some_and(|it| !it.is_empty()),
    };
    let line = ["crossplane".to_owned()].into_iter().chain(line);
    let matches = without_variables(root).try_get_matches_from(line);
    match matches.and_then(|it| invocation::interpret(&it, in_pod)) {
        Ok(invocation) => Acceptance::Accepted {
            notices: [invocation.notices, unchecked].concat(),
        },
        Err(error) => {
            let message = error.to_string();
            let first = message.lines().next().unwrap_or_default();
            let reason = first.trim_start_matches("error: ").to_owned();
            Acceptance::Refused { reason }
        }
    }
}

fn without_variables(command: clap::Command) -> clap::Command {
    let command = command.mut_args(|flag| flag.env(None::<&'static str>));
    command.mut_subcommands(without_variables)
}

#[cfg(test)]
mod tests {
    use crossplane_migration::preflight::{Acceptance, Inventory};
    use serde_json::{Value, json};

    /// Every flag and variable of v2.3.4, v2.4 and v1.20.11, and the flags that v2.5 adds, by command.
    const UPSTREAM: [([&str; 2], &str, &str); 4] = [
        (
            ["core", "start"],
            "-d --debug --profile=:6060 -n a --namespace=a --service-account=a -l --leader-election \
             -r a.org --registry=a.org --ca-bundle-path=/a --user-agent=a -c /a --cache-dir=/a --xpkg-cache-dir=/a \
             --package-runtime=Provider=External;Function=Deployment -s 1h --sync-interval=0 --poll-interval=0s \
             --min-poll-interval=1s --max-reconcile-rate=1 --max-concurrent-reconciles=1 \
             --max-concurrent-package-establishers=1 --circuit-breaker-burst=100.0 --circuit-breaker-refill-rate=0.5 \
             --circuit-breaker-cooldown=5m --enable-webhooks --webhook-enabled=yes --webhook-port=1 --metrics-port=2 \
             --health-probe-port=3 --tls-server-secret-name=a --tls-server-certs-dir=/a --tls-client-secret-name=b \
             --tls-client-certs-dir=/b --enable-dependency-version-upgrades --enable-dependency-version-downgrades \
             --enable-signature-verification --enable-function-response-cache --enable-operations \
             --enable-pipeline-inspector --enable-provider-deletion-protection --xfn-cache-dir=/a --xfn-cache-max-ttl=0 \
             --pipeline-inspector-socket=/a --enable-deployment-runtime-configs --enable-usages --enable-ssa-claims=false \
             --enable-realtime-compositions=0 --enable-custom-to-managed-resource-conversion --restrict-namespaced-events \
             --watch-cache-namespaced --enable-composition-webhook-schema-validation=False --enable-external-secret-stores \
             --enable-composition-revisions --enable-composition-functions --enable-composition-functions-extra-resources \
             --enable-environment-configs=false --enable-pipeline-oci-references --enable-composition-revision-gc \
             --enable-function-controlled-deletion",
            "POD_NAMESPACE POD_SERVICE_ACCOUNT LEADER_ELECTION REGISTRY CA_BUNDLE_PATH USER_AGENT XPKG_CACHE_DIR \
             PACKAGE_RUNTIME ENABLE_WEBHOOKS WEBHOOK_PORT METRICS_PORT HEALTH_PROBE_PORT TLS_SERVER_SECRET_NAME \
             TLS_SERVER_CERTS_DIR TLS_CLIENT_SECRET_NAME TLS_CLIENT_CERTS_DIR XFN_CACHE_DIR XFN_CACHE_MAX_TTL \
             PIPELINE_INSPECTOR_SOCKET",
        ),
        (
            ["core", "init"],
            "-d --provider a/b:v1 --configuration=a.org/b/c --function=a/b:v1,a/c:v1 --activation * -n a --namespace=a \
             --service-account=a --cr-ds-path=/a --webhook-configurations-path=/a --enable-webhooks --webhook-enabled \
             --webhook-service-name=a --webhook-service-namespace=a --webhook-service-port=1 --tlsca-secret-name=a \
             --tls-server-secret-name=b --tls-client-secret-name=c --esstls-server-secret-name=d",
            "POD_NAMESPACE POD_SERVICE_ACCOUNT CRDS_PATH WEBHOOK_CONFIGS_PATH ENABLE_WEBHOOKS WEBHOOK_SERVICE_NAME \
             WEBHOOK_SERVICE_NAMESPACE WEBHOOK_SERVICE_PORT TLS_CA_SECRET_NAME TLS_SERVER_SECRET_NAME \
             TLS_CLIENT_SECRET_NAME ESS_TLS_SERVER_SECRET_NAME",
        ),
        (
            ["rbac", "start"],
            "-d --profile=:6060 --provider-clusterrole=a:b -l --leader-election -r a.org --registry= -s 1h \
             --sync-interval=0 --poll-interval=1m --max-reconcile-rate=1 --max-concurrent-reconciles=1",
            "LEADER_ELECTION REGISTRY",
        ),
        (["rbac", "init"], "--debug", ""),
    ];

    fn dry_run(words: [&str; 2], flags: &str, variables: &Value) -> Acceptance {
        let args: Vec<_> = words.into_iter().chain(flags.split_whitespace()).collect();
        let pod = json!({"containers": [{"args": args, "env": variables}]});
        let mut cluster = Inventory::default();
        cluster.add(json!({"kind": "Deployment", "spec": {"template": {"spec": pod}}}));
        super::dry_run(&cluster.commands(words)[0])
    }

    #[test]
    fn every_flag_and_variable_of_each_release_is_taken() {
        let root = super::commands::command();
        for (words, flags, variables) in UPSTREAM {
            let acceptance = dry_run(words, flags, &Value::Null);
            assert!(
                matches!(acceptance, Acceptance::Accepted { .. }),
                "{acceptance:?}"
            );
            let group = root.find_subcommand(words[0]).unwrap();
            let known = group.find_subcommand(words[1]).unwrap().get_arguments();
            let known: Vec<_> = known.filter_map(clap::Arg::get_env).collect();
            for name in variables.split_whitespace() {
                assert!(known.iter().any(|it| *it == name), "{words:?} {name}");
            }
        }
    }

    #[test]
    fn a_variable_that_would_stop_a_pod_is_found() {
        for (name, words) in [
            ("KUBECONFIG", "is never used"),
            ("LOG_FORMAT", "--log-format"),
            ("METRICS_PORT", "--metrics-port"),
        ] {
            let variables = json!([{"name": name, "value": "odd"}]);
            let acceptance = dry_run(["rbac", "start"], "", &variables);
            assert!(
                matches!(&acceptance, Acceptance::Refused { reason } if reason.contains(words)),
                "{acceptance:?}"
            );
        }
    }
}
