//! The rules that an AdmissionRollout can stage, as every replica applies them.

mod counts;
mod survey;

use std::sync::Arc;
use std::time::Duration;

use crossplane_admission::cohort::Member;
use crossplane_admission::staging::Staged;
use crossplane_admission::tally::Finding;
use crossplane_admission::{Mode, Rule, rule, staging};
use crossplane_api::apiextensions::admission::AdmissionRollout;
use crossplane_runtime::{Cache, Caches, Kind, Object, Reader, ReplicaWriter, View};
use kube_core::admission::Operation;
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use self::counts::Counts;
pub use self::survey::SurveyError;
use crate::handlers::{Checks, Submission, derived, unavailable};
use crate::{Options, Verdict};

/// How long a review waits for the AdmissionRollouts while their watch is down.
const TIME_TO_READ: Duration = Duration::from_secs(1);

/// Evaluates the rules, stages what they find, and counts it. Cheap to clone.
#[derive(Clone)]
pub struct Rules(Arc<Shared>);

struct Shared {
    rollouts: Cache,
    checks: Checks,
    counts: Counts,
    reader: Reader,
    writer: ReplicaWriter,
}

impl Rules {
    /// What is large comes from `caches`, which the controllers share. All else is asked through `client`.
    pub fn new(caches: &Caches, client: kube::Client, options: Options) -> Self {
        Self(Arc::new(Shared {
            rollouts: caches.watch(&Kind::cluster::<AdmissionRollout>(), View::Whole),
            checks: Checks::new(caches, client.clone(), options),
            counts: Counts::default(),
            reader: Reader::new(client.clone()),
            writer: ReplicaWriter::new(client),
        }))
    }

    /// Adds the counts of reviews to the metrics.
    pub fn register(&self, registry: &mut Registry) {
        self.0.counts.register(registry);
    }

    /// Sends the counts to the leader, by way of `namespace`. Never returns.
    pub async fn report(self, namespace: String) {
        self.0.counts.send(&self.0.writer, &namespace).await;
    }

    /// The verdict of one rule, in the mode that the object gets.
    pub(crate) async fn apply(&self, rule: Rule, submission: &Submission) -> Verdict {
        let request = &submission.request;
        let Some(rollouts) = self.rollouts().await else {
            return self.apply_unstaged(rule, submission).await;
        };
        let staged = staging::in_force(rule, rollouts.iter().flat_map(|it| it.iter()));
        let member = match request.operation {
            Operation::Delete if staged.is_some() => {
                let member = self.0.checks.guards.member(&request.old_object);
                let Ok(Ok(member)) = timeout(TIME_TO_READ, member).await else {
                    return self.apply_unstaged(rule, submission).await;
                };
                member
            }
            Operation::Delete => Member::of(&request.old_object),
            _ => Member::of(&request.object),
        };
        let mode = staging::mode(rule, staged, &member);
        if mode == Mode::Off {
            return Verdict::allow();
        }
        let verdict = self.0.checks.run(rule, submission).await;
        if !request.dry_run {
            self.0
                .counts
                .note(rule, staged, &member, mode, &finding(&verdict));
        }
        soften(verdict, rule, mode)
    }

    /// Applies a rule whose mode for this object is unknown. A deletion that may be forbidden has to
    /// wait, since it cannot be undone. A write gets the rule's default mode.
    async fn apply_unstaged(&self, rule: Rule, submission: &Submission) -> Verdict {
        let verdict = self.0.checks.run(rule, submission).await;
        match &verdict.refusal {
            Some(refusal) if rule::guards_deletion(rule) => unavailable(&format!(
                "cannot tell yet whether {} is enforced: {}",
                rule::name(rule),
                refusal.message
            )),
            _ => soften(verdict, rule, rule::default_mode(rule)),
        }
    }

    /// The valid AdmissionRollouts, unless they have never been read. While the API server is away,
    /// the cached ones are nearer the truth than the defaults are.
    async fn rollouts(&self) -> Option<Vec<Arc<Vec<Staged>>>> {
        let cache = &self.0.rollouts;
        let objects = match timeout(TIME_TO_READ, cache.list()).await {
            Ok(Ok(objects)) => objects,
            // Without the CRD there are none.
            Ok(Err(error)) if error.has_code(404) => Vec::new(),
            _ => cache.has_listed().then(|| cache.held())?,
        };
        let read = |it: &Arc<Object>| derived(it, |tree| staging::read(tree).unwrap_or_default());
        Some(objects.iter().filter_map(|it| read(it).ok()).collect())
    }
}

fn finding(verdict: &Verdict) -> Finding {
    match &verdict.refusal {
        None => Finding::Sound,
        Some(status) if status.code == 503 => Finding::Undecided,
        Some(status) => Finding::Objection(status.message.clone()),
    }
}

fn soften(mut verdict: Verdict, rule: Rule, mode: Mode) -> Verdict {
    match mode {
        Mode::Off | Mode::Audit => return Verdict::allow(),
        Mode::Warn => {
            if let Some(refusal) = verdict.refusal.take() {
                let warning = format!("{} (not enforced): {}", rule::name(rule), refusal.message);
                verdict.warnings.insert(0, warning);
            }
        }
        Mode::Enforce => {}
    }
    verdict
}
