//! A Composition's `deletionPolicy`.

use anyhow::{Result, ensure};
use crossplane_api::names::annotations::ON_REMOVAL;
use crossplane_api::protocol::function::{RunFunctionRequest, Severity};
use crossplane_e2e::{ObjectExt, Ref, Rig, Role, Scope, merged, shared};
use crossplane_testkit::function::{Answer, RequestExt, ResponseExt};
use serde_json::{Value, json};

use super::{Mode, Site, controller, ensure_intact, pending, set_finalizer};
use crate::pipelines::config_maps;
use crate::support::{set_value, until_failed};

const RECORD: &str = "/status/crossplane/deletionPolicy";

/// Wants `db`. For a deleted XR it also wants a kept `backup`, and nothing once that is done.
#[expect(clippy::unnecessary_wraps, reason = "a function's logic may fail")]
fn back_up(request: &RunFunctionRequest) -> Answer {
    let xr = request.composite();
    let with_db = config_maps(request, &["db"]);
    if !xr.is_deleting() {
        return Ok(with_db);
    }
    if xr["spec"]["value"] == "broken" {
        return Ok(request.reply().saying(Severity::Fatal, "the vault is full"));
    }
    let db = request.resource("db");
    if db.is_null() || db.is_deleting() || request.resource("backup")["data"]["done"] == "yes" {
        return Ok(request.reply());
    }
    let metadata =
        json!({"namespace": db["metadata"]["namespace"], "annotations": {ON_REMOVAL: "Keep"}});
    Ok(with_db.wanting(
        "backup",
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}),
    ))
}

fn with_policy(composition: Value, policy: &str) -> Value {
    merged(composition, &json!({"spec": {"deletionPolicy": policy}}))
}

/// A ready XR whose pipeline is [`back_up`].
struct Case {
    role: Role,
    xr: Ref,
    db: Ref,
}

impl Case {
    async fn new(site: &Site<'_>, name: &str, policy: &str) -> Result<Self> {
        let role = Role::new(&format!("{}-{name}", site.platform.namespace()), back_up);
        let composition = site.platform.pipeline(name, [role.step()]);
        site.cluster
            .apply(&with_policy(composition, policy))
            .await?;
        let xr = site.ready(name).await?;
        let db = site.cluster.composed(&xr, "db").await?;
        Ok(Self { role, xr, db })
    }

    /// Waits for the XR to go, and fails if its function was asked about that.
    async fn until_gone_unasked(&self, site: &Site<'_>) -> Result<()> {
        site.cluster.until_gone(&self.xr).await?;
        let was_asked = self
            .role
            .requests()
            .iter()
            .any(|it| it.composite().is_deleting());
        ensure!(!was_asked, "the pipeline ran for the deleted {}", self.xr);
        Ok(())
    }

    /// Checks that the XR has recorded no policy, and goes while its resource cannot.
    async fn is_ignored(&self, site: &Site<'_>) -> Result<()> {
        assert_eq!(site.cluster.get(&self.xr).await?.pointer(RECORD), None);
        set_finalizer(site.cluster, &self.db, true).await?;
        site.cluster.delete(&self.xr).await?;
        self.until_gone_unasked(site).await?;
        set_finalizer(site.cluster, &self.db, false).await.map(drop)
    }
}

#[tokio::test]
async fn a_policy_decides_how_an_xr_ends() -> Result<()> {
    let cluster = shared().await?;
    let (site, legacy) = tokio::try_join!(
        Site::install(&cluster, "policy", Mode::Resources, Scope::Namespaced),
        Site::install(
            &cluster,
            "legacy-policy",
            Mode::Pipeline,
            Scope::LegacyCluster
        ),
    )?;
    tokio::try_join!(
        foreground_keeps_the_xr_and_runs_no_function(&site),
        a_pipeline_takes_a_backup_and_holds_the_xr_while_it_fails(&site),
        cascades_skip_the_pipeline(&site),
        only_a_policy_that_is_set_makes_a_revision(&site),
        async {
            Case::new(&legacy, "ignored", "Pipeline")
                .await?
                .is_ignored(&legacy)
                .await
        },
    )
    .map(drop)
}

async fn foreground_keeps_the_xr_and_runs_no_function(site: &Site<'_>) -> Result<()> {
    let (cluster, case) = (
        site.cluster,
        Case::new(site, "waiting", "Foreground").await?,
    );
    let templates = site.composition("templates", &[site.template("db", &[])]);
    cluster.apply(&with_policy(templates, "Foreground")).await?;
    for xr in [&site.ready("templates").await?, &case.xr] {
        cluster.until_field(xr, RECORD, "Foreground").await?;
        let db = cluster.composed(xr, "db").await?;
        set_finalizer(cluster, &db, true).await?;
        cluster.delete(xr).await?;
        cluster
            .until(&db, "to be deleted", Value::is_deleting)
            .await?;
        let waiting = cluster
            .until(xr, "to wait", |it| {
                pending(it, "db")["operation"] == "Delete"
            })
            .await?;
        assert_eq!(waiting.state("Ready"), "False/Deleting");
        assert_eq!(waiting.resource_refs(), std::slice::from_ref(&db));
        set_finalizer(cluster, &db, false).await?;
        cluster.until_gone(xr).await?;
    }
    case.until_gone_unasked(site).await
}

async fn a_pipeline_takes_a_backup_and_holds_the_xr_while_it_fails(site: &Site<'_>) -> Result<()> {
    let (cluster, Case { xr, db, .. }) = (
        site.cluster,
        Case::new(site, "backed-up", "Pipeline").await?,
    );
    set_finalizer(cluster, &db, true).await?;
    set_value(cluster, &xr, "broken").await?;
    cluster.delete(&xr).await?;
    until_failed(cluster, &xr, &["the vault is full"]).await?;
    ensure_intact(cluster, std::slice::from_ref(&db)).await?;

    set_value(cluster, &xr, "mended").await?;
    let backup = cluster.composed(&xr, "backup").await?;
    assert!(
        !cluster
            .until_field(&db, "/data/value", "mended")
            .await?
            .is_deleting()
    );

    cluster
        .patch(&backup, json!({"data": {"done": "yes"}}))
        .await?;
    cluster
        .until(&db, "to be deleted", Value::is_deleting)
        .await?;
    cluster
        .until(&xr, "to wait", |it| {
            pending(it, "db")["operation"] == "Delete"
        })
        .await?;
    set_finalizer(cluster, &db, false).await?;
    cluster.until_gone(&xr).await?;
    assert_eq!(controller(&cluster.get(&backup).await?), "");
    Ok(())
}

async fn cascades_skip_the_pipeline(site: &Site<'_>) -> Result<()> {
    let cascaded = Case::new(site, "cascaded", "Pipeline").await?;
    site.delete(&cascaded.xr, "Foreground").await?;
    cascaded.until_gone_unasked(site).await?;
    site.cluster.until_gone(&cascaded.db).await?;

    let orphaned = Case::new(site, "orphaned", "Pipeline").await?;
    let before = site.cluster.get(&orphaned.db).await?;
    site.delete(&orphaned.xr, "Orphan").await?;
    orphaned.until_gone_unasked(site).await?;
    let after = site.cluster.get(&orphaned.db).await?;
    assert_eq!(
        (after.uid(), controller(&after), after.is_deleting()),
        (before.uid(), "", false)
    );
    Ok(())
}

/// The replay holds the hash of a Composition without the field to upstream's.
async fn only_a_policy_that_is_set_makes_a_revision(site: &Site<'_>) -> Result<()> {
    const REVISION: &str = "/spec/crossplane/compositionRevisionRef/name";
    let (cluster, plain) = (
        site.cluster,
        site.composition("hashed", &[site.template("db", &[])]),
    );
    assert_eq!(
        cluster
            .apply_now(&plain)
            .await?
            .pointer("/spec/deletionPolicy"),
        None
    );
    let xr = site.ready("hashed").await?;
    let first = cluster.get(&xr).await?.text(REVISION).to_owned();

    cluster
        .apply(&with_policy(plain.clone(), "Foreground"))
        .await?;
    assert_ne!(
        cluster
            .until_field(&xr, RECORD, "Foreground")
            .await?
            .text(REVISION),
        first
    );
    cluster.apply(&plain).await?;
    let is_back = |it: &Value| it.text(REVISION) == first && it.pointer(RECORD).is_none();
    cluster
        .until(&xr, "to be as it was", is_back)
        .await
        .map(drop)
}

#[tokio::test]
async fn without_its_flag_a_policy_only_brings_a_warning() -> Result<()> {
    let rig = Rig::start().await?;
    let [roles, _] = Role::flags()?;
    let _leader = rig.leader(&[&roles]).await?;
    let site = Site::install(&rig, "unflagged", Mode::Pipeline, Scope::Namespaced).await?;
    let case = Case::new(&site, "ignored", "Pipeline").await?;
    rig.until_warning(&case.xr, &["--enable-function-controlled-deletion"])
        .await?;
    case.is_ignored(&site).await
}
