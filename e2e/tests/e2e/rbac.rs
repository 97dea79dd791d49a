//! The RBAC manager.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Process, Ref, Rig, crossplane, merged};
use crossplane_testkit::eventually;
use rustix::process::Signal;
use serde_json::json;

const CONTROLLER: &str = "rbac/compositeresourcedefinition.apiextensions.crossplane.io";

#[tokio::test]
async fn roles_follow_their_xrd_are_restored_and_are_not_rewritten_by_a_successor() -> Result<()> {
    let (rig, platform) = (Rig::start().await?, Platform::new("rbac"));
    let mut init = crossplane()?;
    init.args(["rbac", "init", "--kubeconfig"])
        .arg(rig.server().kubeconfig());
    assert!(Process::spawn("rbac init", init)?.exited().await?.success());
    let start = async || rig.rbac_manager(&["-s=200ms"]).await;
    let first = start().await?;
    first.until_leading(true).await?;
    let second = start().await?;

    let xrd = rig
        .apply(&merged(
            platform.xrd(),
            &json!({"spec": {"claimNames": null}}),
        ))
        .await?;
    let role = |suffix| {
        let name = format!("crossplane:composite:{}:aggregate-to-{suffix}", xrd.name);
        Ref::new("rbac.authorization.k8s.io/v1", "ClusterRole", &name)
    };
    let browse = rig.until_present(&role("browse")).await?;
    assert_eq!(
        browse.text("/metadata/ownerReferences/0/uid"),
        rig.get(&xrd).await?.uid()
    );
    rig.apply(&platform.xrd()).await?;
    rig.until_field(&role("view"), "/rules/1/resources/0", "apps")
        .await?;

    rig.patch(
        &role("view"),
        json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}),
    )
    .await?;
    rig.until_field(&role("view"), "/rules/0/verbs/0", "get")
        .await?;
    rig.delete(&role("edit")).await?;
    rig.until_present(&role("edit")).await?;

    first.process.signal(Signal::TERM)?;
    eventually("the successor to resync", || async {
        ensure!(second.endpoints.metrics().await?.reconciles(CONTROLLER) > 3.0);
        Ok(())
    })
    .await?;
    assert!(second.writes().is_empty(), "{:#?}", second.writes());
    let lease = Ref {
        name: "crossplane-leader-election-rbac".to_owned(),
        ..Ref::lease()
    };
    assert!(
        rig.get(&lease)
            .await?
            .text("/spec/holderIdentity")
            .ends_with(&format!("_{}", second.process.pid()))
    );
    Ok(())
}
