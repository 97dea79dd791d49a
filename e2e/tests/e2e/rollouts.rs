//! CompositionRollouts: a Composition's edits reach its XRs in steps.

mod accidents;
mod canary;
mod fleet;
mod walkthrough;

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use crossplane_api::names::annotations::APPROVE;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Scope, merged};
use crossplane_testkit::eventually;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::support::{READY, SYNCED};

const AT_ONCE: usize = 8;

/// A platform whose one Composition may have a rollout of the same name.
struct Site<'a> {
    cluster: &'a Cluster,
    platform: Platform,
    name: String,
    rollout: Ref,
}

/// A rollout for the Composition of the same name.
pub fn rollout(name: &str, spec: &Value) -> Value {
    let spec = merged(
        json!({"compositionRef": {"name": name}, "steps": [{"percentage": 100}]}),
        spec,
    );
    json!({"apiVersion": "apiextensions.crossplane.io/v1alpha1", "kind": "CompositionRollout", "metadata": {"name": name}, "spec": spec})
}

/// A spec whose steps all wait for approval, but for the first.
fn gated(percentages: &[u8]) -> Value {
    let step = |(index, it)| json!({"percentage": it, "approval": if index == 0 { "None" } else { "Required" }});
    json!({"steps": percentages.iter().enumerate().map(step).collect::<Value>()})
}

fn revision_of(xr: &Value) -> &str {
    xr.machinery().text("/compositionRevisionRef/name")
}

impl<'a> Site<'a> {
    fn new(cluster: &'a Cluster, name: &str, scope: Scope) -> Result<Self> {
        let composition = format!("{name}-main");
        Ok(Self {
            cluster,
            platform: Platform::scoped(name, scope),
            rollout: Ref::of(&rollout(&composition, &json!({})))?,
            name: composition,
        })
    }

    /// A template for the ConfigMap `app`, which has `data.release`.
    fn app(&self, release: &str) -> Value {
        merged(
            self.platform.config_map("app"),
            &json!({"base": {"data": {"release": release}}}),
        )
    }

    /// A Composition of `app` in this release, and of `db` if that is wanted.
    fn composition(&self, release: &str, has_db: bool) -> Value {
        let db = has_db.then(|| self.platform.config_map("db"));
        self.platform
            .composition("main", [self.app(release)].into_iter().chain(db))
    }

    /// A Composition that drops `db`, and whose `app` is ready only if its XR has this value.
    fn fussy(&self, release: &str, value: &str) -> Value {
        let check = json!({"type": "MatchString", "fieldPath": "data.value", "matchString": value});
        self.platform.composition(
            "main",
            [merged(
                self.app(release),
                &json!({"readinessChecks": [check]}),
            )],
        )
    }

    /// Installs the platform with release 1 of its Composition, and so many XRs.
    async fn populate(&self, count: usize) -> Result<()> {
        self.platform.install(self.cluster).await?;
        self.cluster.apply(&self.composition("1", true)).await?;
        self.create(count).await
    }

    async fn create(&self, count: usize) -> Result<()> {
        let create = async |number| {
            self.cluster
                .apply(
                    &self
                        .platform
                        .composite(&format!("app-{number}"), json!({"value": "1"})),
                )
                .await
                .map(drop)
        };
        stream::iter(0..count)
            .map(create)
            .buffer_unordered(AT_ONCE)
            .try_collect::<()>()
            .await?;
        self.until_released("1", count).await.map(drop)
    }

    /// Creates the rollout, and waits until it has found its stable revision.
    async fn stage(&self, spec: &Value) -> Result<Value> {
        self.cluster.apply(&rollout(&self.name, spec)).await?;
        self.until("Complete", 0).await
    }

    /// Waits for a phase, with this step as the last that has begun.
    async fn until(&self, phase: &str, step: u8) -> Result<Value> {
        let is_there = |it: &Value| {
            it["status"]["phase"] == phase
                && it["status"]["step"] == step
                && it["status"]["observedGeneration"] == it["metadata"]["generation"]
        };
        self.cluster
            .until(
                &self.rollout,
                &format!("to be {phase} after step {step}"),
                is_there,
            )
            .await
    }

    async fn approve(&self, step: u8) -> Result<Value> {
        let waiting = self.until("AwaitingApproval", step - 1).await?;
        let approval = format!("{}/{step}", waiting.text("/status/candidateRevision"));
        self.cluster
            .patch(
                &self.rollout,
                json!({"metadata": {"annotations": {APPROVE: approval}}}),
            )
            .await
    }

    async fn xrs(&self) -> Result<Vec<Value>> {
        self.cluster
            .list(&self.platform.api_version(), "XApp")
            .await
    }

    /// The names of the XRs whose `app` has this release.
    async fn released(&self, release: &str) -> Result<BTreeSet<String>> {
        let all = self.platform.config_maps(self.cluster).await?;
        let own = all.iter().filter(|it| it["data"]["release"] == release);
        Ok(own
            .map(|it| it.text("/metadata/ownerReferences/0/name").to_owned())
            .collect())
    }

    /// Waits until just so many XRs have a release, and are ready and current with it.
    async fn until_released(&self, release: &str, count: usize) -> Result<BTreeSet<String>> {
        eventually(
            &format!("{count} XRs to have release {release}"),
            || async {
                let names = self.released(release).await?;
                ensure!(names.len() == count, "{} have it", names.len());
                for xr in self
                    .xrs()
                    .await?
                    .iter()
                    .filter(|it| names.contains(it.text("/metadata/name")))
                {
                    let is_current = xr.condition("Synced")["observedGeneration"]
                        == xr["metadata"]["generation"];
                    ensure!(
                        is_current && xr.state("Ready") == READY && xr.state("Synced") == SYNCED,
                        "{xr:#}"
                    );
                }
                Ok(names)
            },
        )
        .await
    }

    /// How many of the ConfigMaps `db` there are.
    async fn databases(&self) -> Result<usize> {
        let all = self.platform.config_maps(self.cluster).await?;
        Ok(all
            .iter()
            .filter(|it| it["data"]["template"] == "db")
            .count())
    }

    fn xr(&self, name: &str) -> Result<Ref> {
        Ref::of(&self.platform.composite(name, json!({})))
    }
}
