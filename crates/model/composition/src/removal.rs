//! Why a composed resource is deleted.
//!
//! A function says only what it wants. The cause of a deletion is whatever has changed in its
//! [`Inputs`] since it last wanted the resource.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use crossplane_api::condition::types;
use crossplane_object::{ANNOTATIONS, LABELS, Unstructured, generation, status};
use serde_json::Value;

use crate::composite::WRITTEN_BY_CORE;

/// The kinds of cause. Of several, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The XR itself is deleted.
    Composite,
    /// The XR was edited.
    Spec,
    /// The XR uses another revision.
    Revision,
    /// A function has been upgraded, or answers differently.
    Function,
    /// Something that a step requires has changed.
    Input,
    /// The change came while another replica led, or none.
    Unknown,
}

impl Cause {
    pub const ALL: [Self; 6] = [
        Self::Composite,
        Self::Spec,
        Self::Revision,
        Self::Function,
        Self::Input,
        Self::Unknown,
    ];

    /// The cause's name in logs and metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Composite => "composite",
            Self::Spec => "spec",
            Self::Revision => "revision",
            Self::Function => "function",
            Self::Input => "input",
            Self::Unknown => "unknown",
        }
    }
}

/// The cause of one deletion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub cause: Cause,
    text: String,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Reason {
    /// Kubernetes deletes the resource along with its XR.
    pub fn composite_deleted() -> Self {
        Self {
            cause: Cause::Composite,
            text: "the composite resource is deleted".to_owned(),
        }
    }

    /// In `mode: Resources` nothing but a revision can drop a resource.
    pub fn no_template(revision: &str) -> Self {
        Self {
            cause: Cause::Revision,
            text: format!("CompositionRevision {revision} has no template for it"),
        }
    }
}

/// A digest that tells, within one process, whether something has changed.
pub fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// What the steps of one run were given, apart from the XR and its resources.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Provenance {
    /// The package of each step's function, by the step's name.
    pub(crate) packages: Vec<(String, String)>,
    /// A digest of each thing that was fetched, by its description.
    pub(crate) fetched: Vec<(String, u64)>,
    /// The step that first wanted each resource, by the resource's name.
    pub(crate) origins: Vec<(String, String)>,
}

/// What a pipeline's answer depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inputs {
    /// `None` for a spec of which it is known only that it was another.
    spec: Option<u64>,
    metadata: u64,
    revision: String,
    /// `None` for a run that another replica made.
    provenance: Option<Provenance>,
}

impl Inputs {
    /// The inputs of a complete run.
    pub fn of(xr: &Value, revision: &str, provenance: &Provenance) -> Self {
        Self {
            provenance: Some(provenance.clone()),
            ..Self::without_run(xr, revision)
        }
    }

    /// What a stored XR, which refers to this `revision`, tells of its last reconcile.
    pub fn recalled(xr: &Value, revision: &str) -> Self {
        let synced = status::find(&xr["status"], types::SYNCED);
        let is_edited = generation::is_outdated(synced.and_then(|it| it.observed_generation), xr);
        let mut inputs = Self::without_run(xr, revision);
        inputs.spec.take_if(|_| is_edited);
        inputs
    }

    fn without_run(xr: &Value, revision: &str) -> Self {
        let fields = xr["spec"].as_object().into_iter().flatten();
        let spec = fields.filter(|(name, _)| !WRITTEN_BY_CORE.contains(&name.as_str()));
        Self {
            spec: Some(digest(spec.collect::<Vec<_>>())),
            metadata: digest([xr.at(LABELS), xr.at(ANNOTATIONS)]),
            revision: revision.to_owned(),
            provenance: None,
        }
    }

    /// Why the run with these inputs drops the resource `name` that was wanted `earlier`.
    /// `dropped_by` is the step that took it out, if an earlier step still wanted it.
    pub fn reason(&self, earlier: &Self, name: &str, dropped_by: Option<&str>) -> Reason {
        let origin = (earlier.provenance.as_ref()).and_then(|it| lookup(&it.origins, name));
        let what = match (dropped_by, origin) {
            (Some(step), _) => format!("pipeline step {step:?} drops it"),
            (None, Some(step)) => format!("pipeline step {step:?} no longer wants it"),
            (None, None) => "no pipeline step wants it".to_owned(),
        };
        let (causes, changes): (Vec<_>, Vec<_>) = self.changes_since(earlier).into_iter().unzip();
        let (cause, why) = match causes.first() {
            Some(&cause) => (cause, format!("after {}", changes.join(", and "))),
            None if earlier.provenance.is_some() => (
                Cause::Function,
                "though the spec, the revision and what the steps require are unchanged".to_owned(),
            ),
            None => (
                Cause::Unknown,
                "after a change from before this replica led".to_owned(),
            ),
        };
        Reason {
            cause,
            text: format!("{what}, {why}"),
        }
    }

    /// Whether a function, or something that one requires, has changed since the `earlier` run.
    pub fn has_outside_change(&self, earlier: &Self) -> bool {
        let changes = self.changes_since(earlier);
        changes
            .iter()
            .any(|(cause, _)| matches!(cause, Cause::Function | Cause::Input))
    }

    fn changes_since(&self, earlier: &Self) -> Vec<(Cause, String)> {
        let mut changes = Vec::new();
        if self.spec != earlier.spec {
            changes.push((Cause::Spec, "an edit of the spec".to_owned()));
        }
        if self.revision != earlier.revision {
            let revision = &self.revision;
            changes.push((
                Cause::Revision,
                format!("the move to CompositionRevision {revision}"),
            ));
        }
        if let Some((now, then)) = self.provenance.as_ref().zip(earlier.provenance.as_ref()) {
            changes.extend(
                changed(&now.packages, &then.packages).map(|(step, package)| {
                    let text = format!("the function of step {step:?} became {package}");
                    (Cause::Function, text)
                }),
            );
            changes.extend(
                changed(&now.fetched, &then.fetched)
                    .map(|(what, _)| (Cause::Input, format!("a change to {what}"))),
            );
        }
        // Tools stamp annotations on each sync, so these are blamed only when nothing else is.
        if changes.is_empty() && self.metadata != earlier.metadata {
            changes.push((
                Cause::Spec,
                "an edit of the labels or annotations".to_owned(),
            ));
        }
        changes
    }
}

fn lookup<'a, T>(entries: &'a [(String, T)], key: &str) -> Option<&'a T> {
    entries.iter().find(|(it, _)| it == key).map(|(_, it)| it)
}

/// The entries that had another value. One that is new follows from some other change.
fn changed<'a, T: PartialEq>(
    now: &'a [(String, T)],
    then: &'a [(String, T)],
) -> impl Iterator<Item = &'a (String, T)> {
    (now.iter()).filter(|(key, value)| lookup(then, key).is_some_and(|it| it != value))
}

#[cfg(test)]
mod tests {
    use crossplane_api::protocol::function::{Resource, RunFunctionResponse, State};
    use crossplane_fuzz::recorded::typed;
    use serde_json::json;

    use super::*;
    use crate::pipeline::Run;
    use crate::pipeline::Step;

    #[derive(Clone, Copy)]
    struct Scene {
        size: u8,
        tier: u8,
        revision: &'static str,
        package: &'static str,
        config: u64,
        /// Whether each of two steps has `db` in its answer.
        wants: [bool; 2],
    }

    const BEFORE: Scene = Scene {
        size: 1,
        tier: 1,
        revision: "r1",
        package: "f:v1",
        config: 1,
        wants: [true; 2],
    };
    const AFTER: Scene = Scene {
        wants: [false; 2],
        ..BEFORE
    };

    impl Scene {
        fn xr(self) -> Value {
            let synced =
                json!({"type": "Synced", "status": "True", "reason": "R", "observedGeneration": 1});
            json!({
                "metadata": {"generation": self.size, "labels": {"tier": self.tier}},
                "spec": {"size": self.size, "resourceRefs": self.wants},
                "status": {"conditions": [synced]},
            })
        }

        fn play(self) -> (Inputs, Run) {
            let mut run = Run::new(None);
            for (name, wants) in ["make", "filter"].into_iter().zip(self.wants) {
                let step = Step::from(&typed(&json!({"step": name, "functionRef": {"name": "f"}})));
                let db = wants.then(|| ("db".to_owned(), Resource::default()));
                let desired = Some(State {
                    composite: None,
                    resources: db.into_iter().collect(),
                });
                let response = RunFunctionResponse {
                    desired,
                    ..Default::default()
                };
                run.calls(&step, if name == "make" { self.package } else { "" });
                run.take(&step, response).unwrap();
            }
            run.fetched("ConfigMap flags".to_owned(), self.config);
            (Inputs::of(&self.xr(), self.revision, run.provenance()), run)
        }
    }

    #[test]
    fn the_cause_is_what_has_changed_since_the_resource_was_wanted() {
        #[rustfmt::skip]
        let table = [
            (Scene { size: 2, tier: 2, ..AFTER }, Cause::Spec, "\"make\" no longer wants it, after an edit of the spec"),
            (Scene { tier: 2, ..AFTER }, Cause::Spec, "labels or annotations"),
            (Scene { revision: "r2", ..AFTER }, Cause::Revision, "CompositionRevision r2"),
            (Scene { package: "f:v2", ..AFTER }, Cause::Function, "step \"make\" became f:v2"),
            (Scene { config: 2, tier: 2, ..AFTER }, Cause::Input, "a change to ConfigMap flags"),
            (Scene { size: 2, config: 2, ..AFTER }, Cause::Spec, "the spec, and a change to ConfigMap flags"),
            (AFTER, Cause::Function, "are unchanged"),
            (Scene { wants: [true, false], ..AFTER }, Cause::Function, "\"filter\" drops it, though the spec, the revision and what the steps require are unchanged"),
        ];
        for (scene, cause, ending) in table {
            let (inputs, run) = scene.play();
            let reason = inputs.reason(&BEFORE.play().0, "db", run.dropped_by("db"));
            assert_eq!(reason.cause, cause, "{reason}");
            assert!(reason.to_string().ends_with(ending), "{reason}");
        }
    }

    #[test]
    fn a_new_leader_blames_only_what_the_stored_composite_shows() {
        for (scene, cause) in [
            (Scene { size: 2, ..AFTER }, Cause::Spec),
            (
                Scene {
                    revision: "r2",
                    ..AFTER
                },
                Cause::Revision,
            ),
            (Scene { config: 2, ..AFTER }, Cause::Unknown),
        ] {
            let (inputs, run) = scene.play();
            let earlier = Inputs::recalled(&scene.xr(), "r1");
            assert_eq!(
                inputs.reason(&earlier, "db", run.dropped_by("db")).cause,
                cause
            );
        }
    }
}
