//! A package's revisions: which is active, how they are numbered, and which have to go.

use crossplane_api::names::annotations::DECLARED_APIS;
use crossplane_api::names::{label_value, labels};
use crossplane_api::pkg::API_VERSION;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::{ControlledByAnother, Unstructured};
use serde_json::{Value, json};

use crate::conditions::is_established;
use crate::digest;
use crate::names::tls_secret;
use crate::revision::{STATE, State, has_own_certificate, number};

/// The fields of a package's spec that its revisions have too.
const INHERITED: [&str; 10] = [
    "packagePullSecrets",
    "packagePullPolicy",
    "ignoreCrossplaneConstraints",
    "skipDependencyResolution",
    "commonLabels",
    "commonAnnotations",
    "runtimeConfigRef",
    "controllerConfigRef",
    "includedAPIs",
    "excludedAPIs",
];

/// The revision that stands for what a package asks for, unless that has changed. Its tag need not be
/// resolved again, so a tag that has moved since upgrades nothing.
pub fn installed<'a>(package: &Value, revisions: &'a [Value], resolved: &str) -> Option<&'a str> {
    let newest = newest(revisions)?;
    let is_same = newest["spec"]["image"] == package["spec"]["package"]
        && package
            .text(&["status", "resolvedPackage"])
            .is_none_or(|it| it == resolved);
    // What is left when the current revision has been deleted may be of an older image with this tag.
    let is_current = newest.text(STATE) != Some("Inactive")
        || package["status"]["currentRevision"] == newest.name();
    (is_same && is_current).then(|| newest.name())
}

/// The revision with the highest number.
pub fn newest(revisions: &[Value]) -> Option<&Value> {
    revisions.iter().max_by_key(|it| number(it))
}

/// One write, to be made in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Update {
        live: Value,
        edited: Value,
    },
    /// Makes the current revision.
    Create(Value),
    /// Deletes a revision that is past the history limit.
    Delete(Value),
}

/// A package, and the revision that its image calls for.
#[derive(Clone, Copy, Debug)]
pub struct History<'a> {
    pub package_type: PackageType,
    pub package: &'a Value,
    /// The name of the revision that the image calls for.
    pub current: &'a str,
    /// The hexadecimal digest of that image, if it has just been resolved.
    pub digest: Option<&'a str>,
    /// Whether we run the package's pods, and so issue its certificates.
    pub is_run_here: bool,
}

impl History<'_> {
    /// What to do, given the revisions that have the package's label and are not external.
    pub fn plan(&self, revisions: &[Value]) -> Result<Vec<Step>, ControlledByAnother> {
        let live = revisions.iter().find(|it| it.name() == self.current);
        let is_other = |it: &&Value| {
            it.name() != self.current && it.check_controllable_by(self.package).is_ok()
        };
        let mut others: Vec<_> = revisions.iter().filter(is_other).collect();
        others.sort_by_key(|it| number(it));

        let mut steps = Vec::new();
        for &other in &others {
            let mut edited = other.clone();
            // Also one that was never activated, which would stay in the Lock beside its successor.
            if State::of(other) != State::Inactive {
                edited.put(STATE, "Inactive");
            }
            // A restored one owns nothing. Any other orphan must not become surplus.
            if other.controller().is_none() && other.items(&["status", "objectRefs"]).is_empty() {
                edited.set_controller(self.package)?;
            }
            if edited != *other {
                let live = other.clone();
                steps.push(Step::Update { live, edited });
            }
        }
        let edited = self.revision(live, others.last().copied())?;
        match live {
            None => steps.push(Step::Create(edited)),
            Some(live) if *live != edited => steps.push(Step::Update {
                live: live.clone(),
                edited,
            }),
            Some(_) => {}
        }
        if steps.is_empty() {
            steps.extend(self.surplus(&others).map(|it| Step::Delete(it.clone())));
        }
        Ok(steps)
    }

    fn revision(
        &self,
        live: Option<&Value>,
        predecessor: Option<&Value>,
    ) -> Result<Value, ControlledByAnother> {
        let package = self.package;
        let mut revision = live.cloned().unwrap_or_else(|| {
            json!({
                "apiVersion": API_VERSION, "kind": self.package_type.revision_kind(),
                "metadata": {"name": self.current}, "spec": {"desiredState": ""},
            })
        });
        revision.set_controller(package)?;
        revision.put(
            &["metadata", "labels", labels::PACKAGE],
            label_value(package.name()),
        );
        revision.put(&["spec", "image"], package["spec"]["package"].clone());
        for field in INHERITED {
            revision.copy_from(package, &["spec", field]);
        }
        revision.copy_from(package, &["metadata", "annotations", DECLARED_APIS]);
        if let Some(hex) = self.digest {
            digest::record(&mut revision, hex);
        }
        let highest_other = predecessor.map_or(0, number);
        if number(&revision) <= highest_other {
            revision.put(&["spec", "revision"], highest_other.saturating_add(1));
        }
        if package.text(&["spec", "revisionActivationPolicy"]) != Some("Manual") {
            revision.put(STATE, "Active");
        }
        if self.is_run_here {
            let holder = match live.or(predecessor) {
                Some(model) if has_own_certificate(model) => self.current,
                _ => package.name(),
            };
            revision.put(
                &["spec", "tlsServerSecretName"],
                tls_secret(holder, "server"),
            );
            if self.package_type == PackageType::Provider {
                revision.put(
                    &["spec", "tlsClientSecretName"],
                    tls_secret(package.name(), "client"),
                );
            }
        }
        Ok(revision)
    }

    /// A revision goes only once it has made sure that the package owns its objects too. An orphan
    /// cannot, and may be their last owner.
    fn surplus<'r>(&self, oldest_first: &[&'r Value]) -> impl Iterator<Item = &'r Value> {
        let limit = self.package["spec"]["revisionHistoryLimit"].as_u64();
        let kept = limit
            .and_then(|it| usize::try_from(it).ok())
            .filter(|it| *it > 0);
        let count = oldest_first
            .len()
            .saturating_sub(kept.unwrap_or(usize::MAX));
        oldest_first.iter().take(count).copied().filter(|it| {
            !it.is_deleting() && it.is_controlled_by(self.package) && is_established(it)
        })
    }
}

/// What to do about the revisions of a Function whose package has been taken out of its spec.
pub fn retire(function: &Value, revisions: &[Value]) -> Vec<Step> {
    let is_running =
        |it: &&Value| it.is_controlled_by(function) && State::of(it) != State::Inactive;
    let deactivate = |live: &Value| {
        let (live, mut edited) = (live.clone(), live.clone());
        edited.put(STATE, "Inactive");
        Step::Update { live, edited }
    };
    revisions
        .iter()
        .filter(is_running)
        .map(deactivate)
        .collect()
}

/// Whether a revision must make way for another of its package. Of two, at most one must.
pub fn is_replaced_by(revision: &Value, other: &Value) -> bool {
    State::of(revision) == State::Inactive || number(revision) < number(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Carries out plans until none is left, and describes the revisions.
    fn settle(revisions: &mut Vec<Value>, spec: &Value, current: &str) -> String {
        let package =
            json!({"kind": "Provider", "metadata": {"name": "p", "uid": "1"}, "spec": spec});
        let history = History {
            package_type: PackageType::Provider,
            package: &package,
            current,
            digest: None,
            is_run_here: true,
        };
        while let Some(step) = history.plan(revisions).unwrap().into_iter().next() {
            let (Step::Create(subject)
            | Step::Delete(subject)
            | Step::Update {
                edited: subject, ..
            }) = &step;
            revisions.retain(|it| it.name() != subject.name());
            if !matches!(step, Step::Delete(_)) {
                let mut stored = subject.clone();
                stored["status"] =
                    json!({"conditions": [{"type": "RevisionHealthy", "status": "True"}]});
                revisions.push(stored);
            }
            assert!(
                revisions
                    .iter()
                    .filter(|it| State::of(it) == State::Active)
                    .count()
                    <= 1
            );
        }
        revisions.sort_by_key(number);
        let describe = |it: &Value| format!("{}{}:{:?}", it.name(), number(it), State::of(it));
        revisions.iter().map(describe).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn upgrades_and_rollbacks_renumber_and_trim_the_history() {
        let (mut revisions, spec) = (Vec::new(), json!({"revisionHistoryLimit": 1}));
        for (current, expected) in [
            ("a", "a1:Active"),
            ("b", "a1:Inactive b2:Active"),
            ("a", "b2:Inactive a3:Active"),
            ("c", "a3:Inactive c4:Active"),
        ] {
            assert_eq!(settle(&mut revisions, &spec, current), expected);
        }
        let unlimited = json!({"revisionHistoryLimit": 0});
        assert_eq!(
            settle(&mut revisions, &unlimited, "d"),
            "a3:Inactive c4:Inactive d5:Active"
        );
    }

    #[test]
    fn a_certificate_for_each_revision_stays_so_and_a_shared_one_too() {
        const SECRET: &[&str] = &["spec", "tlsServerSecretName"];
        for (stored, next) in [
            ("p-tls-server", "p-tls-server"),
            ("a-tls-server", "b-tls-server"),
        ] {
            let mut revisions = Vec::new();
            settle(&mut revisions, &json!({}), "a");
            revisions[0].put(SECRET, stored);
            settle(&mut revisions, &json!({}), "a");
            settle(&mut revisions, &json!({}), "b");
            let secrets: Vec<_> = revisions.iter().filter_map(|it| it.text(SECRET)).collect();
            assert_eq!(secrets, [stored, next]);
        }
    }

    #[test]
    fn a_manual_package_leaves_activation_to_its_user() {
        let (mut revisions, spec) = (Vec::new(), json!({"revisionActivationPolicy": "Manual"}));
        assert_eq!(settle(&mut revisions, &spec, "a"), "a1:Waiting");
        revisions[0].put(STATE, "Active");
        assert_eq!(settle(&mut revisions, &spec, "a"), "a1:Active");
        assert_eq!(settle(&mut revisions, &spec, "b"), "a1:Inactive b2:Waiting");
        assert_eq!(
            settle(&mut revisions, &spec, "c"),
            "a1:Inactive b2:Inactive c3:Waiting"
        );
    }

    #[test]
    fn a_predecessor_with_the_same_tag_does_not_stand_in_for_a_deleted_revision() {
        let package =
            json!({"spec": {"package": "a:v1"}, "status": {"currentRevision": "deleted"}});
        let revision = |state| json!({"metadata": {"name": "old"}, "spec": {"image": "a:v1", "desiredState": state}});
        assert_eq!(installed(&package, &[revision("Inactive")], "a:v1"), None);
        assert_eq!(
            installed(&package, &[revision("Active")], "a:v1"),
            Some("old")
        );
    }

    #[test]
    fn a_revision_that_may_be_the_last_owner_of_its_objects_stays() {
        let (mut revisions, spec) = (Vec::new(), json!({"revisionHistoryLimit": 1}));
        settle(&mut revisions, &spec, "a");
        settle(&mut revisions, &spec, "b");
        revisions[0].unset(&["status"]);
        assert_eq!(
            settle(&mut revisions, &spec, "c"),
            "a1:Inactive b2:Inactive c3:Active"
        );
        revisions[1].unset(&["metadata", "ownerReferences"]);
        revisions[1].put(&["status", "objectRefs"], json!([{"name": "its"}]));
        assert_eq!(
            settle(&mut revisions, &spec, "d"),
            "a1:Inactive b2:Inactive c3:Inactive d4:Active"
        );
    }
}
