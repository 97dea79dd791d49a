//! XRs that are created, edited, resized and deleted, and what must become of their resources.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossplane_api::names::annotations::{DEPENDS_ON, ON_REMOVAL, PREVENT_DESTROY};
use crossplane_e2e::audit::Write;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, merged, status_code};
use crossplane_testkit::eventually;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::verdict::{self, Asked, CHAIN, KEPT, OPTIONAL, OWNER};

/// So many XRs have `prevent-destroy` on their optional resource, from first to last.
const PROTECTED: usize = 3;
const MOST_ALIVE: usize = 30;
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Default)]
struct Composite {
    value: String,
    is_large: bool,
    is_protected: bool,
    asked: Asked,
}

impl Composite {
    fn object(&self, platform: &Platform, name: &str) -> Value {
        let composition = if self.is_large {
            "soak-large"
        } else {
            "soak-small"
        };
        let mut spec = json!({"value": self.value, "compositionRef": {"name": composition}});
        if self.is_protected {
            spec["note"] = "true".into();
        }
        platform.composite(name, spec)
    }

    /// Whether its Composition has dropped a resource that may not go.
    fn is_held(&self) -> bool {
        self.is_protected && !self.is_large
    }
}

/// The large Composition's templates. The last is the optional one, which `spec.note` marks.
fn templates(platform: &Platform) -> [Value; 4] {
    let annotated = |name, key: &str, value: &str| {
        merged(
            platform.config_map(name),
            &json!({"base": {"metadata": {"annotations": {key: value}}}}),
        )
    };
    let mut optional = annotated(OPTIONAL, DEPENDS_ON, CHAIN[1]);
    let mark = json!({"fromFieldPath": "spec.note", "toFieldPath": format!("metadata.annotations[{PREVENT_DESTROY}]")});
    optional["patches"] = [optional.items("/patches"), &[mark]].concat().into();
    [
        annotated(KEPT, ON_REMOVAL, "Keep"),
        platform.config_map(CHAIN[0]),
        annotated(CHAIN[1], DEPENDS_ON, CHAIN[0]),
        optional,
    ]
}

pub struct Workload {
    platform: Platform,
    random: fastrand::Rng,
    composites: BTreeMap<String, Composite>,
    steps: usize,
}

impl Workload {
    pub async fn install(cluster: &Cluster, random: fastrand::Rng) -> Result<Self> {
        let platform = Platform::new("soak");
        platform.install(cluster).await?;
        let all = templates(&platform);
        for (name, templates) in [("small", &all[..3]), ("large", &all)] {
            cluster
                .apply(&platform.composition(name, templates.to_vec()))
                .await?;
        }
        let mut composites = BTreeMap::new();
        for number in 0..PROTECTED {
            let name = format!("protected-{number}");
            let composite = Composite {
                value: "0".into(),
                is_large: true,
                is_protected: true,
                ..Composite::default()
            };
            let xr = cluster.apply(&composite.object(&platform, &name)).await?;
            let is_listed =
                |it: &Value| !it.items("/status/crossplane/protectedResources").is_empty();
            cluster.until(&xr, "to be protected", is_listed).await?;
            composites.insert(name, composite);
        }
        Ok(Self {
            platform,
            random,
            composites,
            steps: 0,
        })
    }

    /// Makes one change, trying until it is known to be stored.
    pub async fn step(&mut self, cluster: &Cluster) -> Result<()> {
        tokio::time::sleep(PAUSE).await;
        self.steps += 1;
        let alive: Vec<_> = self.alive().map(|(name, _)| name.clone()).collect();
        let chosen = alive.get(self.random.usize(..MOST_ALIVE)).cloned();
        let name = chosen
            .clone()
            .unwrap_or_else(|| format!("app-{}", self.steps));
        let composite = self.composites.entry(name.clone()).or_default();
        let cascade = if self.random.bool() {
            "Foreground"
        } else {
            "Background"
        };
        let options = json!({"propagationPolicy": cascade});
        match self.random.u8(..10) {
            0 if composite.is_protected => {
                // This is refused, or fails. If it is not, the XR is missed at the end.
                let xr = Ref::of(&composite.object(&self.platform, &name))?;
                cluster.delete_with(&xr, &options).await.ok();
            }
            0 if chosen.is_some() => composite.asked.deleted = Some(Timestamp::now()),
            1..4 => {
                if composite.is_large && !composite.is_protected {
                    composite.asked.shrunk.push(Timestamp::now());
                }
                composite.is_large ^= true;
            }
            _ => {}
        }
        composite.value = self.steps.to_string();

        let object = composite.object(&self.platform, &name);
        let is_deleted = composite.asked.deleted.is_some();
        eventually("a change to be stored", || async {
            if !is_deleted {
                return cluster.apply_now(&object).await.map(drop);
            }
            match cluster.delete_with(&Ref::of(&object)?, &options).await {
                Err(error) if status_code(&error) != Some(404) => Err(error),
                _ => Ok(()),
            }
        })
        .await
    }

    fn alive(&self) -> impl Iterator<Item = (&String, &Composite)> {
        self.composites
            .iter()
            .filter(|(_, composite)| composite.asked.deleted.is_none())
    }

    /// Succeeds if exactly the wanted XRs and resources exist, ready and up to date.
    pub async fn has_converged(&self, cluster: &Cluster) -> Result<()> {
        let composites = cluster.list(&self.platform.api_version(), "XApp").await?;
        let states = composites.iter().map(|it| {
            (
                it.text("/metadata/name"),
                it.state("Ready"),
                it.state("Synced"),
            )
        });
        let wanted = self.alive().map(|(name, composite)| {
            let synced = if composite.is_held() {
                "False/DeletionHeld"
            } else {
                "True/ReconcileSuccess"
            };
            (
                name.as_str(),
                "True/Available".to_owned(),
                synced.to_owned(),
            )
        });
        ensure_same("XRs", states, wanted)?;

        let mut config_maps = self.platform.config_maps(cluster).await?;
        // A kept resource outlives its XR, and has no owner then.
        config_maps.retain(|it| it["data"]["template"] != KEPT || !it.text(OWNER).is_empty());
        let found = config_maps.iter().map(|it| {
            let [owner, template, value] =
                [OWNER, "/data/template", "/data/value"].map(|pointer| it.text(pointer));
            (
                owner,
                template,
                self.is_updated(owner, template).then_some(value),
            )
        });
        let wanted = self.alive().flat_map(|(name, composite)| {
            let has_optional = composite.is_large || composite.is_protected;
            let templates = CHAIN
                .into_iter()
                .chain([KEPT])
                .filter(move |it| has_optional || *it != OPTIONAL);
            templates.map(move |template| {
                (
                    name.as_str(),
                    template,
                    self.is_updated(name, template)
                        .then_some(composite.value.as_str()),
                )
            })
        });
        let distinct = ensure_same("resources", found, wanted)?;
        ensure!(config_maps.len() == distinct, "a resource exists twice");
        Ok(())
    }

    /// A resource whose deletion is held has no template, and so keeps an earlier value.
    fn is_updated(&self, owner: &str, template: &str) -> bool {
        template != OPTIONAL || !self.composites.get(owner).is_some_and(Composite::is_held)
    }

    /// What the audit log shows to have gone wrong with the resources.
    pub fn wrongs(&self, writes: &[Write]) -> Vec<String> {
        let is_ours = |it: &&Write| {
            it.succeeded && it.resource == "configmaps" && it.namespace == self.platform.namespace()
        };
        let asked = self
            .composites
            .iter()
            .map(|(name, it)| (name.as_str(), &it.asked));
        verdict::wrongs(writes.iter().filter(is_ours), &asked.collect())
    }
}

/// Compares two sets, and returns their size.
fn ensure_same<T: Ord + fmt::Debug>(
    what: &str,
    found: impl Iterator<Item = T>,
    wanted: impl Iterator<Item = T>,
) -> Result<usize> {
    let (found, wanted): (BTreeSet<_>, BTreeSet<_>) = (found.collect(), wanted.collect());
    let differences: Vec<_> = found.symmetric_difference(&wanted).collect();
    ensure!(differences.is_empty(), "{what} differ: {differences:?}");
    Ok(found.len())
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} changes to {} XRs", self.steps, self.composites.len())
    }
}
