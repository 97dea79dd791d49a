//! The objects that upstream wrote for the same packages; see `tests/recorded-packages`.

use anyhow::{Context, Result, bail, ensure};
use crossplane_e2e::{
    Cluster, NAMESPACE, ObjectExt, Package, Ref, Rig, crd, merged, parse_yaml, pkg,
};
use crossplane_pki::Profile;
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::object;
use crate::support::authority;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recorded-packages");
const RECORDED_REGISTRY: &str = "10.200.0.1:5000";

fn read(name: &str, replacements: &[(String, String)]) -> Result<Value> {
    let recorded = std::fs::read_to_string(format!("{FOLDER}/{name}.yaml"))?;
    let text = replacements
        .iter()
        .fold(recorded, |text, (from, to)| text.replace(from, to));
    parse_yaml(&text)?.pop().context("the file is empty")
}

fn results(scenario: &Value) -> impl Iterator<Item = &Value> {
    scenario
        .items("/steps")
        .iter()
        .flat_map(|step| step.items("/results"))
}

/// A document of which only the title is recorded, made from what became of it in some scenario.
fn document(title: &str) -> Result<Value> {
    let scenarios = ["provider", "provider-upgrade-rollback", "function"].map(|it| read(it, &[]));
    let scenarios = scenarios.into_iter().collect::<Result<Vec<_>>>()?;
    let [api_version, kind, name] = title
        .split(' ')
        .collect::<Vec<_>>()
        .try_into()
        .ok()
        .context("a bad title")?;
    let became = |kind: &str, name: Option<&str>| {
        let is_it = |it: &&Value| {
            it["kind"] == kind && name.is_none_or(|name| it["metadata"]["name"] == name)
        };
        scenarios.iter().flat_map(results).find(is_it).cloned()
    };
    let (target, result) = (
        Ref::new(api_version, kind, name),
        match kind {
            "Provider" | "Function" => became(&format!("{kind}Revision"), None)
                .map(|it| merged(it, &json!({"spec": null}))),
            "CustomResourceDefinition" => became("ManagedResourceDefinition", Some(name))
                .or(Some(crd("input.example.org", "Input"))),
            _ => became(kind, None),
        },
    );
    let result = result.context("nothing became of it")?;
    let fields = json!({"metadata": {"annotations": result["metadata"]["annotations"]}, "spec": result["spec"], "webhooks": result["webhooks"]});
    let mut document = merged(
        merged(json!({}), &fields),
        &json!({"spec": {"state": null}}),
    );
    if kind == "CustomResourceDefinition" && result["metadata"]["labels"].is_object() {
        document["metadata"]["labels"] = result["metadata"]["labels"].clone();
    }
    if let Some(schema) = document.pointer_mut("/spec/versions/0/schema") {
        *schema = json!({"openAPIV3Schema": {"type": "object"}});
    }
    if let Some(client) = document.pointer_mut("/webhooks/0/clientConfig") {
        *client = json!({"service": {"name": "packaged", "namespace": "packaged", "path": client["service"]["path"]}});
    }
    Ok(object(&target, document))
}

/// Pushes a scenario's packages, and returns it with our registry and digests in the place of upstream's.
async fn publish(registry: &Registry, name: &str) -> Result<Value> {
    let mut replacements = vec![(RECORDED_REGISTRY.to_owned(), registry.address())];
    let scenario = read(name, &replacements)?;
    for recorded in scenario.items("/packages") {
        let whole = |it: &Value| it.as_str().map_or(Ok(it.clone()), document);
        let documents = recorded
            .items("/contents")
            .iter()
            .map(whole)
            .collect::<Result<Vec<_>>>()?;
        let image = Package::new("")
            .describing(&documents[0])
            .with(documents[1..].to_vec())
            .image("");
        image.push(recorded.text("/reference")).await?;
        let (source, _) = recorded
            .text("/reference")
            .rsplit_once(':')
            .context("no tag")?;
        for tag in scenario["tags"][source].as_array().into_iter().flatten() {
            image.push(&format!("{source}:{}", tag.text(""))).await?;
        }
        replacements.push((
            recorded.text("/digest")[7..19].to_owned(),
            image.digest()[7..19].to_owned(),
        ));
    }
    read(name, &replacements)
}

/// Leaves out of both sides what the recording does, and what only a controller manager or we add.
fn normalised(mut object: Value, entries: &[String]) -> Value {
    let is_ours = |manager: &String| manager.contains("crossplane");
    let describe = |it: &Value| match it.as_str() {
        Some(recorded) => recorded.to_owned(),
        None => ["/manager", "/operation", "/subresource"]
            .map(|field| it.text(field))
            .join(" ")
            .trim()
            .to_owned(),
    };
    let mut managers: Vec<_> = object
        .items("/metadata/managedFields")
        .iter()
        .map(describe)
        .filter(is_ours)
        .collect();
    managers.sort();
    managers.dedup();
    let mut dropped = json!({"metadata": {"uid": null, "creationTimestamp": null, "resourceVersion": null, "generation": null, "managedFields": managers}});
    match object.text("/kind") {
        "Deployment" | "Service" | "CustomResourceDefinition" => dropped["status"] = Value::Null,
        "Provider" | "Function" | "Configuration" => {
            dropped["status"] = json!({"observedGeneration": null});
        }
        "Lock" => dropped["metadata"]["managedFields"] = Value::Null,
        _ => {}
    }
    if object["kind"] == "Deployment" {
        dropped["metadata"]["annotations"] = Value::Null;
    }
    // v2.3 starts a provider that has no active API, where later releases wait.
    if object["spec"]["replicas"] == 0 {
        dropped["spec"] = json!({"replicas": 1});
    }
    object = merged(object, &dropped);
    let conditions = object.pointer_mut("/status/conditions");
    for condition in conditions
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        if condition["reason"] == "AwaitingActivation" {
            condition["reason"] = "HealthyPackageRevision".into();
        }
    }

    let mut tidy = |pointer, order: &str, dropped: &[&str], keeps: &dyn Fn(&Value) -> bool| {
        let Some(Value::Array(items)) = object.pointer_mut(pointer) else {
            return;
        };
        items.retain(keeps);
        items.sort_by_key(|it| it.text(order).to_owned());
        for item in items.iter_mut().filter_map(Value::as_object_mut) {
            item.retain(|field, _| !dropped.contains(&field.as_str()));
        }
    };
    tidy("/metadata/ownerReferences", "/name", &["uid"], &|_| true);
    tidy(
        "/status/conditions",
        "/type",
        &["lastTransitionTime", "observedGeneration", "message"],
        // The recordings are of v2.3, which lacks this condition and the rule below.
        &|it| it["type"] != "RuntimeActive",
    );
    tidy("/rules", "/nothing", &[], &|it| {
        it["apiGroups"] != json!(["events.k8s.io"])
    });
    tidy("/packages", "/name", &[], &|it| {
        entries.iter().any(|name| it["name"] == **name)
    });
    tidy(
        "/spec/template/spec/containers/0/env",
        "/nothing",
        &[],
        &|it| it["name"] != "METRICS_BIND_ADDRESS",
    );
    object
}

/// Where two objects first differ. A recorded `<...>` stands for any value, or for a Secret's certificate.
fn difference(actual: &Value, recorded: &Value, secrets: &[Value]) -> Option<String> {
    let inner = |at: String, actual, recorded| {
        Some(format!("/{at}{}", difference(actual, recorded, secrets)?))
    };
    match (actual, recorded) {
        (_, Value::String(text)) if text.starts_with('<') && !actual.is_null() => {
            let name = text
                .strip_prefix("<tls.crt of Secret ")?
                .trim_end_matches('>');
            let secret = secrets.iter().find(|it| it["metadata"]["name"] == name);
            secret
                .is_none_or(|it| it["data"]["tls.crt"] != *actual)
                .then(|| format!(" is not {text}"))
        }
        (Value::Object(ours), Value::Object(theirs)) => ours
            .keys()
            .chain(theirs.keys())
            .find_map(|key| inner(key.clone(), &actual[key], &recorded[key])),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            (0..ours.len()).find_map(|index| inner(index.to_string(), &ours[index], &theirs[index]))
        }
        _ => (actual != recorded).then(|| format!(" is {actual}, not {recorded}")),
    }
}

async fn replay(cluster: &Cluster, registry: &Registry, name: &str) -> Result<()> {
    for step in publish(registry, name).await?.items("/steps") {
        for input in step.items("/apply") {
            cluster.apply(input).await?;
        }
        let revisions = step
            .items("/results")
            .iter()
            .filter(|it| it.text("/kind").ends_with("Revision"));
        let revisions: Vec<_> = revisions.map(Ref::of).collect::<Result<_>>()?;
        let names: Vec<_> = revisions.iter().map(|it| it.name.clone()).collect();
        eventually(&format!("the results of {name}"), || async {
            for deployment in cluster
                .list("apps/v1", "Deployment")
                .await?
                .iter()
                .filter(|it| it.items("/status/conditions").is_empty())
            {
                cluster.stand_in_for_pods(&Ref::of(deployment)?).await?;
            }
            let secrets = cluster.list("v1", "Secret").await?;
            for recorded in step.items("/results") {
                let target = Ref::of(recorded)?;
                let [actual, recorded] = [cluster.get(&target).await?, recorded.clone()]
                    .map(|it| normalised(it, &names));
                if let Some(difference) = difference(&actual, &recorded, &secrets) {
                    bail!("{target}: {difference}");
                }
            }
            Ok(())
        })
        .await?;
        for deleted in step.items("/deleted") {
            let name = deleted
                .text("")
                .strip_prefix("Deployment/")
                .context("only Deployments go")?;
            cluster
                .until_gone(&Ref::new("apps/v1", "Deployment", name).within(NAMESPACE))
                .await?;
        }
    }
    Ok(())
}

/// Replays scenarios one after another. With `None`, the default activation policy is deleted.
async fn replay_all(names: &[Option<&str>]) -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    rig.init(&["--activation=*"]).await?;
    let _replicas = (rig.leader(&[]).await?, rig.rbac_manager(&[]).await?);
    let policy = Ref::new(
        "apiextensions.crossplane.io/v1alpha1",
        "ManagedResourceActivationPolicy",
        "default",
    );
    for name in names {
        match name {
            Some(name) => replay(&rig, &registry, name).await?,
            None => drop(rig.delete(&policy).await?),
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_function_and_a_provider_that_is_upgraded_and_rolled_back() -> Result<()> {
    replay_all(&["function", "provider", "provider-upgrade-rollback"].map(Some)).await
}

#[tokio::test]
async fn a_provider_with_a_runtime_config_and_one_that_starts_safely() -> Result<()> {
    replay_all(&[
        Some("provider-host-network"),
        None,
        Some("provider-safe-start"),
    ])
    .await
}

#[tokio::test]
async fn a_configuration_with_dependencies() -> Result<()> {
    replay_all(&[Some("configuration-dependencies")]).await
}

#[tokio::test]
async fn the_runtimes_of_version_1_are_left_untouched() -> Result<()> {
    let (rig, registry) = (Rig::start().await?, Registry::start().await?);
    let scenario = publish(&registry, "v1.20-runtime").await?;
    let step = &scenario["steps"][0];
    let (mut packages, mut revisions) = (Vec::new(), Vec::new());
    for (input, deployment) in step.items("/apply").iter().zip(step.items("/results")) {
        packages.push(rig.apply(input).await?);
        let (package, revision) = (
            input.text("/metadata/name"),
            &deployment["metadata"]["ownerReferences"][0],
        );
        let mut spec =
            json!({"desiredState": "Active", "revision": 1, "image": input["spec"]["package"]});
        spec["tlsServerSecretName"] = format!("{package}-tls-server").into();
        if input["kind"] == "Provider" {
            spec["tlsClientSecretName"] = format!("{package}-tls-client").into();
        }
        let fields =
            json!({"metadata": {"labels": {"pkg.crossplane.io/package": package}}, "spec": spec});
        revisions.push(
            rig.apply_now(&object(
                &pkg(revision.text("/kind"), revision.text("/name")),
                fields,
            ))
            .await?,
        );
    }
    for result in step.items("/results") {
        let mut stored = merged(
            result.clone(),
            &json!({"metadata": {"managedFields": null}, "spec": {"clusterIPs": null}}),
        );
        let owner = &mut stored["metadata"]["ownerReferences"][0];
        owner["uid"] = revisions
            .iter()
            .find(|it| it["kind"] == owner["kind"])
            .context("no owner")?
            .uid()
            .into();
        if stored["spec"]["clusterIP"] == "<allocated>" {
            stored = merged(stored, &json!({"spec": {"clusterIP": null}}));
        }
        rig.create(&stored, "").await?;
    }

    let authority = authority(&rig).await?;
    let server = |name| {
        Profile::server(
            ["", ".crossplane-system", ".crossplane-system.svc"].map(|it| format!("{name}{it}")),
        )
    };
    for (name, profile) in [
        ("nop-tls-server", server("nop")),
        ("pt-tls-server", server("pt")),
        ("nop-tls-client", Profile::client(["nop"])),
    ] {
        let leaf = authority.issue(&profile)?;
        let data = json!({"tls.crt": leaf.cert_pem, "tls.key": leaf.key_pem, "ca.crt": authority.cert_pem()});
        rig.apply(&object(&Ref::own_secret(name), json!({"stringData": data})))
            .await?;
    }

    let leader = rig.leader(&[]).await?;
    for package in &packages {
        rig.stand_in_for_pods(&rig.revision_of(package).await?)
            .await?;
        rig.until_healthy(package).await?;
    }
    let mut writes = leader.writes();
    writes.retain(|it| ["deployments", "services"].contains(&it.resource()));
    ensure!(writes.is_empty(), "{writes:#?}");
    Ok(())
}
