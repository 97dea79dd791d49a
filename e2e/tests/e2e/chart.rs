//! What the chart renders. No cluster is needed.

use std::fs;

use anyhow::{Context, Result};
use crossplane_e2e::{CHART, ObjectExt, parse_yaml, run};
use serde_json::{Value, json};

struct Rendered(Vec<Value>);

async fn render(values: &str) -> Result<Rendered> {
    let args = [
        "template",
        "release",
        CHART,
        "--namespace=ns",
        "--kube-version=1.34.0",
        "--set",
        values,
    ];
    Ok(Rendered(parse_yaml(&run("helm", &args).await?)?))
}

impl Rendered {
    fn get(&self, kind: &str, name: &str) -> Result<&Value> {
        let found = self
            .0
            .iter()
            .find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
        found.with_context(|| format!("there is no {kind} {name}"))
    }

    fn pod(&self, deployment: &str) -> Result<&Value> {
        Ok(&self.get("Deployment", deployment)?["spec"]["template"])
    }
}

fn variables<'a>(pod: &'a Value, name: &str) -> Vec<&'a str> {
    let all = pod.items("/spec/containers/0/env").iter();
    all.filter(|it| it["name"] == name)
        .map(|it| it.text("/value"))
        .collect()
}

#[tokio::test]
async fn it_keeps_upstreams_names_and_selectors() -> Result<()> {
    let rendered = render("nameOverride=n,customLabels.app=other").await?;
    for (kind, names) in [
        ("Deployment", "n n-rbac-manager"),
        ("Service", "n-webhooks"),
        (
            "Secret",
            "crossplane-root-ca crossplane-tls-server crossplane-tls-client",
        ),
        ("ServiceAccount", "n rbac-manager"),
        ("ClusterRoleBinding", "n n-rbac-manager n-admin"),
        (
            "ClusterRole",
            "n n:system:aggregate-to-crossplane n-rbac-manager n:allowed-provider-permissions",
        ),
        (
            "ClusterRole",
            "n-admin n-edit n-view n-browse n:aggregate-to-admin n:aggregate-to-browse",
        ),
    ] {
        for name in names.split(' ') {
            rendered.get(kind, name)?;
        }
    }
    for name in ["n", "n-rbac-manager"] {
        let selector = &rendered.get("Deployment", name)?["spec"]["selector"]["matchLabels"];
        assert_eq!(*selector, json!({"app": name, "release": "release"}));
        assert_eq!(rendered.pod(name)?["metadata"]["labels"]["app"], name);
    }
    assert_eq!(
        rendered.get("Service", "n-webhooks")?["spec"]["selector"],
        json!({"app": "n", "release": "release"})
    );
    Ok(())
}

#[tokio::test]
async fn by_default_three_replicas_are_spread_and_budgeted_but_one_is_not_held() -> Result<()> {
    let default = render("").await?;
    assert_eq!(
        default.get("Deployment", "crossplane")?["spec"]["replicas"],
        3
    );
    assert_eq!(
        default.get("PodDisruptionBudget", "crossplane")?["spec"]["maxUnavailable"],
        1
    );
    let spread = default
        .pod("crossplane")?
        .items("/spec/topologySpreadConstraints")
        .iter();
    assert_eq!(
        spread
            .map(|it| &it["whenUnsatisfiable"])
            .collect::<Vec<_>>(),
        ["ScheduleAnyway"; 2]
    );
    assert!(
        render("replicas=1")
            .await?
            .get("PodDisruptionBudget", "crossplane")
            .is_err()
    );
    Ok(())
}

#[tokio::test]
async fn probes_annotations_and_variables_follow_the_ports() -> Result<()> {
    let rendered = render(
        "hostNetwork=true,webhooks.port=1,readiness.port=2,readiness.bindAddress=::1,metrics.enabled=true,metrics.port=3,\
         metrics.bindAddress=podIP,rbacManager.metrics.port=4,extraEnvVarsCrossplane.LOCK_FILE=/mine",
    )
    .await?;
    let (core, rbac) = (
        rendered.pod("crossplane")?,
        rendered.pod("crossplane-rbac-manager")?,
    );
    for (name, value) in [
        ("WEBHOOK_PORT", "1"),
        ("HEALTH_PROBE_PORT", "2"),
        ("HEALTH_PROBE_BIND_ADDRESS", "::1"),
        ("METRICS_BIND_ADDRESS", "$(POD_ADDRESS)"),
        ("LOCK_FILE", "/mine"),
    ] {
        assert_eq!(variables(core, name), [value]);
    }
    assert_eq!(
        core.text("/spec/containers/0/readinessProbe/httpGet/host"),
        "::1"
    );
    assert_eq!(
        [core, rbac].map(|pod| pod.text("/metadata/annotations/prometheus.io~1port")),
        ["3", "4"]
    );
    assert_eq!(core["spec"]["dnsPolicy"], "ClusterFirstWithHostNet");
    assert_eq!(
        rendered.get("Deployment", "crossplane")?["spec"]["strategy"]["rollingUpdate"]["maxSurge"],
        0
    );

    let closed = render("metrics.serve=false,readiness.port=8080").await?;
    assert_eq!(
        variables(closed.pod("crossplane")?, "ENABLE_METRICS"),
        ["false"]
    );
    Ok(())
}

#[tokio::test]
async fn what_cannot_work_is_refused_with_its_remedy() {
    for (values, words) in [
        ("leaderElection=false", "set replicas=1"),
        (
            "rbacManager.replicas=2,rbacManager.leaderElection=false",
            "set rbacManager.replicas=1",
        ),
        (
            "replicas=1,leaderElection=false,fencing.serverSide=true",
            "needs leaderElection",
        ),
        (
            "webhooks.port=8080",
            "metrics.port and webhooks.port are both 8080",
        ),
        (
            "hostNetwork=true,rbacManager.hostNetwork=true",
            "and rbacManager.metrics.port are both",
        ),
        ("readiness.bindAddress=127.0.0.1", "could not reach"),
        ("webhooks.port=70000", "/webhooks/port"),
        (
            "webhooks.enabled=false,webhooks.separateDeployment=true",
            "needs webhooks.enabled",
        ),
        (
            "metrics.serve=false,metrics.enabled=true",
            "nothing to scrape",
        ),
        ("serviceAccount.create=false", "serviceAccount.name"),
        (
            "certificates.secretName=crossplane-tls-server",
            "choose another name",
        ),
        ("fencing.serverside=true", "serverside"),
        (
            "hostNetwork=true,webhooks.separateDeployment=true",
            "nodes of their own",
        ),
        ("admissionFiles.url=http://a", "https://HOST"),
        ("admissionFiles.url=https://a/path", "https://HOST"),
        ("admissionFiles.url=https://a..b", "https://HOST"),
        ("admissionFiles.url=https://[1.2.3.4]", "https://HOST"),
        ("admissionFiles.url=https://10.0.0.256", "no IPv4 address"),
        (
            "admissionFiles.url=https://a,admissionFiles.service.type=NodePort,admissionFiles.service.sourceRanges={192.0.2.0/24}",
            "type to LoadBalancer",
        ),
        (
            "admissionFiles.service.clusterIP=192.0.2.1",
            "type to ClusterIP",
        ),
        ("admissionFiles.service.nodePort=30443", "type to NodePort"),
        (
            "admissionFiles.url=https://192.0.2.1,admissionFiles.service.type=ClusterIP,admissionFiles.service.clusterIP=192.0.2.2",
            "not the address in",
        ),
        ("admissionFiles.url=https://a:70000", "65535"),
        ("admissionFiles.service.type=NodePort", "set that too"),
        (
            "admissionFiles.url=https://a,webhooks.enabled=false",
            "needs webhooks.enabled",
        ),
        (
            "certificates.authoritySecretName=crossplane-root-ca",
            "choose another name",
        ),
        (
            "certificates.authoritySecretName=a,certificates.secretName=b",
            "would sign nothing",
        ),
        (
            "certificates.authoritySecretName=a,certificates.secretName=a,certificates.certManager.enabled=true",
            "would overwrite the authority",
        ),
        ("deletionBrake.threshold=-1", "/deletionBrake/threshold"),
        ("deletionBrake.threshold=few", "/deletionBrake/threshold"),
        ("deletionBrake.treshold=0", "treshold"),
        ("fencing=null", "--reset-then-reuse-values"),
    ] {
        let error = render(values).await.err().expect(values).to_string();
        let (_, complaint) = error.split_once("failed:").unwrap();
        assert!(complaint.contains(words), "{values}: {complaint}");
    }
}

#[tokio::test]
async fn the_values_of_an_earlier_chart_give_the_same_objects() -> Result<()> {
    let absent =
        "deletionBrake=null,webhooks.guardPolicy=null,certificates.authoritySecretName=null";
    for (values, section) in [
        ("certificates.certManager.enabled=true", "admissionFiles"),
        ("admissionFiles.url=https://a", "admissionFiles.service"),
    ] {
        let reused = render(&format!("{values},{absent},{section}=null")).await?;
        assert_eq!(reused.0, render(values).await?.0);
    }
    Ok(())
}

#[tokio::test]
async fn the_brakes_threshold_may_be_0_and_yields_to_a_users_own_flag() -> Result<()> {
    const FLAG: &str = "--deletion-brake-threshold";
    for (values, expected) in [
        (String::new(), "=3"),
        ("deletionBrake.threshold=0".into(), "=0"),
        ("deletionBrake.threshold=null".into(), "=3"),
        ("deletionBrake.threshold=2000000".into(), "=2000000"),
        (format!("deletionBrake.threshold=5,args[0]={FLAG}=0"), "=0"),
        (format!("args[0]={FLAG},args[1]=7"), " 7"),
    ] {
        let rendered = render(&values).await?;
        let args = rendered.pod("crossplane")?.items("/spec/containers/0/args");
        let args: Vec<_> = args.iter().map(|it| it.text("")).collect();
        assert_eq!(
            args.join(" "),
            format!("core start --replicas=3 {FLAG}{expected}")
        );
    }
    Ok(())
}

#[tokio::test]
async fn cert_manager_fills_the_secret_that_the_pods_mount() -> Result<()> {
    let rendered = render("certificates.certManager.enabled=true").await?;
    let certificate = &rendered.get("Certificate", "crossplane-webhooks")?["spec"];
    let pod = rendered.pod("crossplane")?;
    assert_eq!(
        certificate["dnsNames"],
        json!(["crossplane-webhooks.ns.svc"])
    );
    assert_eq!(
        pod["spec"]["volumes"][0]["secret"]["secretName"],
        certificate["secretName"]
    );
    assert_eq!(variables(pod, "EXTERNAL_SERVER_CERTIFICATE"), ["true"]);
    rendered
        .get("Issuer", certificate.text("/issuerRef/name"))
        .map(drop)
}

#[tokio::test]
async fn the_url_of_admission_files_is_exposed_and_put_on_the_certificate() -> Result<()> {
    for (url, service, host, pointer, expected) in [
        (
            "[fd00::a]:9443",
            "ClusterIP",
            "fd00::a",
            "/clusterIP",
            json!("fd00::a"),
        ),
        (
            "192.0.2.1:30443/",
            "NodePort",
            "192.0.2.1",
            "/ports/0/nodePort",
            json!(30443),
        ),
        (
            "Hooks.example.org",
            "LoadBalancer",
            "hooks.example.org",
            "/ports/0/port",
            json!(443),
        ),
    ] {
        let values = format!(
            "admissionFiles.url=https://{url},admissionFiles.service.type={service},\
             certificates.authoritySecretName=early,webhooks.separateDeployment=true"
        );
        let rendered = render(&values).await?;
        let spec = |name| anyhow::Ok(&rendered.get("Service", name)?["spec"]);
        let (exposed, inner) = (spec("crossplane-admission")?, spec("crossplane-webhooks")?);
        assert_eq!(exposed.pointer(pointer), Some(&expected));
        assert_eq!(exposed["selector"], inner["selector"]);
        let pod = rendered.pod("crossplane")?;
        for (name, value) in [("WEBHOOK_HOSTS", host), ("WEBHOOK_CA_SECRET_NAME", "early")] {
            assert_eq!(variables(pod, name), [value]);
            let of_init = pod.items("/spec/initContainers/0/env");
            assert!(of_init.contains(&json!({"name": name, "value": value})));
        }

        let managed = render(&format!("{values},certificates.certManager.enabled=true")).await?;
        let certificate = &managed.get("Certificate", "crossplane-webhooks")?["spec"];
        let list = if service == "LoadBalancer" {
            "/dnsNames"
        } else {
            "/ipAddresses"
        };
        assert!(certificate.items(list).contains(&json!(host)));
        let issuer = managed.get("Issuer", certificate.text("/issuerRef/name"))?;
        assert_eq!(issuer["spec"]["ca"]["secretName"], "early");
        assert!(
            managed
                .get("Certificate", "crossplane-webhooks-ca")
                .is_err()
        );
    }
    Ok(())
}

#[test]
fn every_value_is_in_the_schema_and_the_table_and_the_versions_agree() -> Result<()> {
    fn check(path: &str, value: &Value, schema: &Value, table: &str) {
        assert!(schema.is_object(), "{path} is not in the schema");
        if schema["properties"].is_null() {
            return assert!(
                table.contains(&format!("| `{}`", &path[1..])),
                "{path} is not in the table"
            );
        }
        for (name, value) in value.as_object().into_iter().flatten() {
            check(
                &format!("{path}.{name}"),
                value,
                &schema["properties"][name],
                table,
            );
        }
    }

    let read = |file| fs::read_to_string(format!("{CHART}/{file}"));
    let schema = serde_json::from_str(&read("values.schema.json")?)?;
    check(
        "",
        &parse_yaml(&read("values.yaml")?)?[0],
        &schema,
        &read("README.md")?,
    );
    assert_eq!(
        parse_yaml(&read("Chart.yaml")?)?[0]["appVersion"],
        env!("CARGO_PKG_VERSION")
    );
    Ok(())
}

#[tokio::test]
async fn values_as_users_have_them_for_upstream_render_and_their_own_budget_stands() -> Result<()> {
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "theirs"},
        "spec": {"selector": {"matchLabels": {"app": "{{ .Chart.Name }}"}}}});
    let values = json!({
        "replicas": "2", "tolerations": {}, "args": {}, "imagePullSecrets": {}, "extraEnvVarsCrossplane": [],
        "hostNetwork": null, "image": {"pullPolicy": ""}, "rbacManager": {"revisionHistoryLimit": ""},
        "extraVolumesCrossplane": {}, "long-gone": true, "extraObjects": [budget],
    });
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, values.to_string())?;
    let args = [
        "template",
        CHART,
        "--kube-version=1.34.0",
        "--values",
        &file.path().to_string_lossy(),
    ];
    let rendered = Rendered(parse_yaml(&run("helm", &args).await?)?);
    assert_eq!(
        rendered.get("Deployment", "crossplane")?["spec"]["replicas"],
        2
    );
    assert!(rendered.get("PodDisruptionBudget", "crossplane").is_err());
    rendered.get("PodDisruptionBudget", "theirs").map(drop)
}

#[tokio::test]
async fn the_flag_for_secret_stores_brings_the_plugins_certificate() -> Result<()> {
    for (flag, is_on) in [
        ("--enable-external-secret-stores", true),
        ("--enable-external-secret-stores=true", true),
        ("--enable-external-secret-stores=false", false),
    ] {
        let rendered = render(&format!("args[0]={flag}")).await?;
        assert_eq!(rendered.get("Secret", "ess-server-certs").is_ok(), is_on);
        let named = variables(rendered.pod("crossplane")?, "ESS_TLS_SERVER_SECRET_NAME");
        assert_eq!(named == ["ess-server-certs"], is_on, "{flag}");
    }
    Ok(())
}
