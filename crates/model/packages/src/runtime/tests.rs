use crossplane_api::names::labels;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::deployment::Shape;
use super::paths::POD;
use super::*;
use crate::contents::Meta;

fn revision(package_type: PackageType) -> Value {
    json!({
        "kind": package_type.revision_kind(),
        "metadata": {"name": "p-1", "uid": "1", "labels": {labels::PACKAGE: "p"}},
        "spec": {"image": "a.org/p:v1", "tlsServerSecretName": "p-tls-server", "packagePullSecrets": [{"name": "own"}]},
    })
}

fn runtime<'a>(package_type: PackageType, revision: &'a Value, pod: &Value) -> Runtime<'a> {
    Runtime {
        package_type,
        namespace: "ns",
        revision,
        image: "a.org/p:v1".to_owned(),
        pull_secret: Some("added"),
        config: json!({"deploymentTemplate": {"spec": {"template": {"spec": pod}}}}),
        controller_config: Value::Null,
        enabled_apis: None,
        awaits_activation: false,
    }
}

fn on_host(ports: &Value, env: &Value) -> Value {
    json!({"hostNetwork": true, "containers": [{"name": "sidecar"}, {"name": "package-runtime", "ports": ports, "env": env}]})
}

fn container(deployment: &Value) -> &Value {
    &deployment.at(POD)["containers"][0]
}

fn variables<'a>(deployment: &'a Value, name: &str) -> Vec<&'a Value> {
    let all = container(deployment).items(&["env"]).iter();
    all.filter(|it| it["name"] == name)
        .map(|it| &it["value"])
        .collect()
}

#[test]
fn a_moved_port_is_told_to_the_process_unless_its_user_has_done_so() {
    let revision = revision(PackageType::Provider);
    let ports = json!([{"name": "webhook", "containerPort": 9444}, {"name": "metrics", "containerPort": 8090}]);
    let pod = on_host(
        &ports,
        &json!([{"name": "WEBHOOK_PORT", "value": "theirs"}]),
    );
    let moved = runtime(PackageType::Provider, &revision, &pod)
        .deployment(None, None, None)
        .unwrap();
    assert_eq!(variables(&moved, "WEBHOOK_PORT"), ["theirs"]);
    assert_eq!(variables(&moved, "METRICS_BIND_ADDRESS"), [":8090"]);
    assert_eq!(
        moved["spec"]["template"]["metadata"]["annotations"]["prometheus.io/port"],
        "8090"
    );

    let usual = runtime(PackageType::Provider, &revision, &Value::Null)
        .deployment(None, None, None)
        .unwrap();
    assert!(variables(&usual, "WEBHOOK_PORT").is_empty());
}

#[test]
fn a_functions_endpoint_and_service_follow_its_port() {
    let revision = revision(PackageType::Function);
    let pod = on_host(
        &json!([{"name": "grpc", "containerPort": 9500}]),
        &json!([]),
    );
    let runtime = runtime(PackageType::Function, &revision, &pod);
    assert_eq!(runtime.endpoint(), "dns:///p.ns:9500");
    assert_eq!(runtime.service(None)["spec"]["ports"][0]["port"], 9500);
    assert_eq!(
        variables(&runtime.deployment(None, None, None).unwrap(), "GRPC_PORT"),
        ["9500"]
    );
}

#[test]
fn a_deployment_in_any_releases_shape_stands_until_its_inputs_change() {
    let revision = revision(PackageType::Provider);
    let pod = on_host(
        &json!([{"name": "metrics", "containerPort": 8090}]),
        &json!([]),
    );
    let (before, meta) = (
        runtime(PackageType::Provider, &revision, &pod),
        Meta::default(),
    );
    for shape in [Shape::V2_3, Shape::V2_0, Shape::V1_20] {
        let unannounced =
            json!({"spec": {"template": {"spec": {"containers": [pod["containers"][1]]}}}});
        let mut live = before.shaped(shape, Some(&unannounced), None, None);
        assert!(variables(&live, "METRICS_BIND_ADDRESS").is_empty());
        live["spec"]["template"]["spec"]["containers"][0]["terminationMessagePolicy"] =
            json!("File");
        assert_eq!(
            before.deployment(Some(&live), Some(&meta), None),
            None,
            "{shape:?}"
        );
        let restarted = before
            .deployment(Some(&live), Some(&meta), Some("rotated"))
            .unwrap();
        assert_eq!(container(&restarted)["env"], container(&live)["env"]);
        let after = Runtime {
            image: "b.org/p:v1".to_owned(),
            ..before.clone()
        };
        assert!(after.deployment(Some(&live), Some(&meta), None).is_some());

        live["spec"]["template"]["spec"]["containers"][0]["args"] =
            json!(["--no-longer-asked-for"]);
        assert!(before.deployment(Some(&live), Some(&meta), None).is_some());
    }
}

#[test]
fn a_controller_config_is_applied_last() {
    let revision = revision(PackageType::Provider);
    let spec = json!({
        "replicas": 2, "image": "theirs", "serviceAccountName": "account", "nodeSelector": {"a": "b"}, "args": [],
        "env": [{"name": "LAST", "value": "1"}], "podSecurityContext": {"fsGroup": 1}, "metadata": {"labels": {"l": "1"}},
    });
    let runtime = Runtime {
        controller_config: json!({"metadata": {"annotations": {"role": "r"}}, "spec": spec}),
        ..runtime(PackageType::Provider, &revision, &Value::Null)
    };
    let deployment = runtime.deployment(None, None, None).unwrap();
    let expected = json!({"metadata": {"annotations": {"role": "r"}}, "spec": {"replicas": 2, "template": {
        "metadata": {"labels": {"l": "1", labels::REVISION: "p-1"}, "annotations": null},
        "spec": {
            "serviceAccountName": "account", "nodeSelector": {"a": "b"}, "securityContext": {"fsGroup": 1, "runAsUser": null},
            "imagePullSecrets": [{"name": "own"}, {"name": "added"}],
        },
    }}});
    assert!(is_covered(&deployment, &expected), "{deployment:#}");
    assert_eq!(
        (
            &container(&deployment)["image"],
            container(&deployment).get("args")
        ),
        (&json!("theirs"), None)
    );
    assert_eq!(
        container(&deployment).items(&["env"]).last().unwrap()["name"],
        "LAST"
    );
    assert_eq!(
        runtime.account("account", None, None).annotation("role"),
        Some("r")
    );
}

#[test]
fn an_account_that_the_user_keeps_is_not_written() {
    let revision = revision(PackageType::Provider);
    let name = |pod| {
        runtime(PackageType::Provider, &revision, &pod)
            .account_name()
            .map(str::to_owned)
    };
    assert_eq!(name(json!({})).as_deref(), Some("p-1"));
    assert_eq!(name(json!({"serviceAccountName": "theirs"})), None);
}

#[test]
fn only_another_package_that_wants_the_same_port_of_its_node_is_a_conflict() {
    let deployment = |package: &str, pod: &Value| {
        let mut revision = revision(PackageType::Provider);
        revision.put(&["metadata", "labels", labels::PACKAGE], package);
        runtime(PackageType::Provider, &revision, pod)
            .deployment(None, None, None)
            .unwrap()
    };
    let moved = |metrics| {
        on_host(
            &json!([{"name": "webhook", "containerPort": 9444}, {"name": "metrics", "containerPort": metrics}]),
            &json!([]),
        )
    };
    let own = deployment("a", &moved(8090));
    let harmless = [
        own.clone(),
        deployment("b", &json!({"hostNetwork": true})),
        deployment("c", &Value::Null),
    ];
    assert_eq!(port_conflict(&own, &harmless), None);
    let conflict = port_conflict(&own, &[deployment("d", &moved(8091))]).unwrap();
    assert!(
        conflict
            .message
            .starts_with("Deployment p-1 also wants 9444/TCP of its node")
    );
}
