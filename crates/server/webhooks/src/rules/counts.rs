//! What a replica has seen of each rule: for its metrics, and for the leader.

use std::time::Duration;

use crossplane_admission::cohort::Member;
use crossplane_admission::report::Report;
use crossplane_admission::staging::Staged;
use crossplane_admission::tally::Finding;
use crossplane_admission::{Mode, Rule, rule, tally};
use crossplane_runtime::{Kind, ReplicaWriter, describe};
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::time::sleep;

/// How often counts are sent. A replica that stops loses those of one interval.
const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, EncodeLabelSet, Eq, Hash, PartialEq)]
struct Labels {
    rule: &'static str,
    mode: &'static str,
    finding: &'static str,
}

#[derive(Default)]
pub(super) struct Counts {
    reviews: Family<Labels, Counter>,
    unsent: Mutex<Vec<Report>>,
}

impl Counts {
    pub fn register(&self, registry: &mut Registry) {
        registry.register(
            "crossplane_admission_reviews",
            "Evaluations of a rule, by the object's mode and what was found",
            self.reviews.clone(),
        );
    }

    pub fn note(
        &self,
        rule: Rule,
        staged: Option<&Staged>,
        member: &Member,
        mode: Mode,
        finding: &Finding,
    ) {
        let labels = Labels {
            rule: rule::name(rule),
            mode: match mode {
                Mode::Off => "Off",
                Mode::Audit => "Audit",
                Mode::Warn => "Warn",
                Mode::Enforce => "Enforce",
            },
            finding: match finding {
                Finding::Sound => "sound",
                Finding::Objection(_) => "objection",
                Finding::Undecided => "undecided",
            },
        };
        self.reviews.get_or_create(&labels).inc();
        if let Some(staged) = staged {
            Report::note(
                &mut self.unsent.lock(),
                staged,
                tally::of(&member.object, mode, finding),
            );
        }
    }

    /// A report whose answer was lost may be counted twice. That is the lesser harm: a step is taken
    /// back by the number of different objects, which a second copy does not raise.
    pub async fn send(&self, writer: &ReplicaWriter, namespace: &str) {
        let kind = Kind::namespaced::<ConfigMap>();
        loop {
            sleep(INTERVAL).await;
            let reports = std::mem::take(&mut *self.unsent.lock());
            for record in reports
                .iter()
                .map(|it| it.record(namespace, fastrand::u64(..)))
            {
                let mut is_logged = false;
                while let Err(error) = writer.create(&kind, &record).await
                    && !error.is_conflict()
                {
                    if !std::mem::replace(&mut is_logged, true) {
                        tracing::warn!(
                            error = describe(&error),
                            "Cannot report on an AdmissionRollout"
                        );
                    }
                    sleep(INTERVAL).await;
                }
            }
        }
    }
}
