//! How a replica's counts reach the leader: as a ConfigMap that is written once, added to the
//! AdmissionRollout's status, and then deleted. So it outlives both the replica and the leader.

use crossplane_api::apiextensions::admission::{AdmissionRollout, RuleStatus, Tally};
use crossplane_api::names::labels;
use crossplane_object::Unstructured;
use k8s_openapi::Resource;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::staging::Staged;
use crate::tally;

/// The chart's policies let any replica create ConfigMaps with such names.
const NAME_PREFIX: &str = "admission-report-";

/// What one replica has seen of one rule at one step, since it last reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    rollout: String,
    uid: String,
    digest: String,
    step: i32,
    tally: Tally,
}

impl Report {
    /// A report about a rule as it is staged now.
    pub fn new(staged: &Staged, tally: Tally) -> Self {
        Self {
            rollout: staged.rollout.clone(),
            uid: staged.uid.clone(),
            digest: staged.plan.digest.clone(),
            step: staged.step,
            tally,
        }
    }

    /// Counts a review into the reports that a replica has yet to send.
    pub fn note(unsent: &mut Vec<Self>, staged: &Staged, tally: Tally) {
        let key = (&staged.uid, &staged.plan.digest, staged.step);
        match unsent
            .iter_mut()
            .find(|it| (&it.uid, &it.digest, it.step) == key)
        {
            Some(report) => tally::add(&mut report.tally, tally),
            None => unsent.push(Self::new(staged, tally)),
        }
    }

    /// The ConfigMap, which goes with its AdmissionRollout. `unique` makes its name.
    pub fn record(&self, namespace: &str, unique: u64) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "namespace": namespace,
                "name": format!("{NAME_PREFIX}{unique:016x}"),
                "labels": {labels::ADMISSION_REPORT_OF: self.uid},
                "ownerReferences": [{
                    "apiVersion": AdmissionRollout::API_VERSION,
                    "kind": AdmissionRollout::KIND,
                    "name": self.rollout,
                    "uid": self.uid,
                }],
            },
            "data": {"report": json!(self).to_string()},
        })
    }

    /// Reads such a ConfigMap.
    pub fn read(record: &Value) -> Option<Self> {
        serde_json::from_str(record.text(&["data", "report"])?).ok()
    }

    /// Adds the report to the status of its rule, unless that rule has been edited since.
    pub fn add_to(mut self, rules: &mut [RuleStatus]) {
        if let Some(status) = rules.iter_mut().find(|it| it.digest == self.digest) {
            // Refusals under a step that was rolled back say nothing against the step before it.
            if self.step > status.step {
                self.tally.refused_objects.clear();
            }
            tally::add(&mut status.reviews, self.tally);
        }
    }
}
