//! The controller of AdmissionRollouts, which adds up the replicas' reports and takes the steps.

use crossplane_admission::progress::Need;
use crossplane_admission::report::Report;
use crossplane_admission::staging::Staged;
use crossplane_admission::{Rule, configuration, progress, rule, staging};
use crossplane_api::apiextensions::admission::{
    AdmissionRollout, AdmissionRolloutStatus, Phase, RuleStatus, Tally,
};
use crossplane_api::condition::types;
use crossplane_api::names::labels;
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::{CoreCaches, all_to_json, controller, set_condition};
use crossplane_runtime::{
    Cache, Caches, During, Error, Failure, Kind, Next, Propagation, ReconcileContext, Reconciler,
    Running, Subject, View,
};
use crossplane_webhooks::Rules;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::Context;

const NAME: &str = "rollout/admissionrollout.apiextensions.crossplane.io";
const STAGE: &str = "StageRules";
const COUNT: &str = "CountReviews";
const SCAN: &str = "ScanObjects";

/// What the controller of AdmissionRollouts needs of a replica.
#[derive(Clone)]
pub struct Rollouts {
    all: Cache,
    reports: Cache,
    namespace: String,
    rules: Rules,
}

impl Rollouts {
    /// Starts to watch AdmissionRollouts, and the reports that replicas leave in `namespace`.
    pub fn watch(caches: &Caches, namespace: &str, rules: Rules) -> Self {
        let reports = Kind::namespaced::<ConfigMap>().within(namespace);
        Self {
            all: caches.watch(&Kind::cluster::<AdmissionRollout>(), View::Whole),
            reports: caches.watch(&reports, View::Labelled(labels::ADMISSION_REPORT_OF)),
            namespace: namespace.to_owned(),
            rules,
        }
    }

    pub(crate) fn start(&self, context: &Context) -> Running {
        let reconciler = RolloutReconciler {
            rollouts: self.clone(),
            caches: context.caches.clone(),
        };
        context
            .driver
            .start(controller(NAME, &self.all), reconciler)
    }
}

struct RolloutReconciler {
    rollouts: Rollouts,
    caches: CoreCaches,
}

impl RolloutReconciler {
    /// Counts each report once: its name is stored with the counts, and only then is it deleted.
    /// Returns the names to store.
    async fn count(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        counted: &[String],
        rules: &mut [RuleStatus],
    ) -> Result<Vec<String>, Error> {
        let (reports, uid) = (&self.rollouts.reports, subject.object().uid());
        // A cache that lags could show one whose name has been dropped, or lack one that still needs it.
        let cached = ctx.list_indexed(reports, uid).await?;
        if cached.is_empty() && counted.is_empty() {
            return Ok(Vec::new());
        }
        let records = all_to_json(reports.list_indexed_live(uid).await)?;
        let is_counted = |record: &&Value| counted.iter().any(|name| name == record.name());
        let (old, fresh): (Vec<_>, Vec<_>) = records.iter().partition(is_counted);
        if !old.is_empty() {
            let (confirmed, writer) = (subject.confirm(ctx).await?, ctx.writer());
            for record in old {
                writer
                    .delete(&confirmed, reports, record, Propagation::Background)
                    .await?;
            }
        }
        for report in fresh.iter().copied().filter_map(Report::read) {
            report.add_to(rules);
        }
        Ok(fresh.iter().map(|it| it.name().to_owned()).collect())
    }

    /// Nobody must take a rule for enforced when no API server asks about it.
    async fn check_registered(&self, ctx: &ReconcileContext, rule: Rule) -> Result<(), Failure> {
        let name = configuration::registering(rule);
        let stored = self.caches.registration(ctx, name).await.during(STAGE)?;
        if stored.is_some_and(|it| !it.items(&["webhooks"]).is_empty()) {
            return Ok(());
        }
        let rule = rule::name(rule);
        let message = format!(
            "rule {rule} has no effect, since ValidatingWebhookConfiguration {name} has no webhooks"
        );
        Err(Failure::because(STAGE, message))
    }

    async fn advance(
        &self,
        ctx: &ReconcileContext,
        staged: &Staged,
        status: &mut RuleStatus,
    ) -> Result<Need, Failure> {
        let (plan, before, mut after) = (&staged.plan, status.step, status.clone());
        self.check_registered(ctx, plan.rule()).await?;
        let mut need = progress::advance(plan, &mut after, None, Timestamp::now());
        if need == Need::Survey {
            let survey = self.rollouts.rules.survey(plan.rule()).await.during(SCAN)?;
            need = progress::advance(plan, &mut after, Some(&survey), Timestamp::now());
        }
        // A quiet soak proves nothing if the cluster refuses the replicas' reports.
        let goes_on = after.step > before
            || (after.phase == Phase::Complete && status.phase != Phase::Complete);
        if goes_on {
            let record = Report::new(staged, Tally::default()).record(&self.rollouts.namespace, 0);
            ctx.writer()
                .dry_run(&self.rollouts.reports, None, &record)
                .await
                .during(COUNT)?;
        }
        *status = after;
        let name = rule::name(plan.rule());
        match status.phase {
            _ if status.step == before => {}
            Phase::SteppedBack => ctx.warn("StepBack", format!("{name}: {}", status.message)),
            _ => ctx.inform("TakeStep", format!("{name} is at step {}", status.step)),
        }
        Ok(need)
    }
}

impl Reconciler for RolloutReconciler {
    const BYPASS_CIRCUIT_BREAKER: bool = true;

    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let own = staging::read(subject.object());
        let own =
            own.map_err(|broken| Failure::because(STAGE, format!("no rule is staged: {broken}")))?;
        let all = all_to_json(ctx.list(&self.rollouts.all).await).during(STAGE)?;
        let all: Vec<_> = all.iter().flat_map(staging::read).flatten().collect();
        let holder = |it: &Staged| {
            staging::in_force(it.plan.rule(), &all).filter(|held| held.rollout < it.rollout)
        };
        let held: Vec<_> = own.iter().filter(|it| holder(it).is_none()).collect();

        let stored = Option::<AdmissionRolloutStatus>::deserialize(&subject.status);
        let stored = stored.during(STAGE)?.unwrap_or_default();
        let resume = |it: &&Staged| progress::resume(&it.plan, &stored.rules, Timestamp::now());
        let mut rules: Vec<_> = held.iter().map(resume).collect();
        let counted = self
            .count(ctx, subject, &stored.counted_reports, &mut rules)
            .await
            .during(COUNT)?;

        // A scan that fails must not keep another rule from stepping back.
        let (mut pauses, mut failure) = (Vec::new(), None);
        for (staged, status) in held.iter().zip(&mut rules) {
            match self.advance(ctx, staged, status).await {
                Ok(Need::Time(pause)) => pauses.push(pause),
                Ok(Need::Nothing | Need::Survey) => {}
                Err(error) => failure = Some(error),
            }
        }
        subject.status.put_unless_empty(&["rules"], json!(rules));
        subject
            .status
            .put_unless_empty(&["countedReports"], counted);
        set_condition(subject, progress::condition(&rules));
        if rules.is_empty()
            || failure.is_some() && rules.iter().all(|it| it.phase == Phase::Complete)
        {
            status::remove(&mut subject.status, types::ROLLED_OUT);
        }
        subject.feeds_back();

        let taken = own.iter().find_map(|it| {
            let (rule, other) = (rule::name(it.plan.rule()), &holder(it)?.rollout);
            Some(format!(
                "rule {rule} is staged by AdmissionRollout {other}, which is first by name"
            ))
        });
        set_condition(
            subject,
            taken.map_or_else(status::synced, |it| status::unsynced(&it)),
        );
        let next = pauses
            .into_iter()
            .min()
            .map_or(Next::OnChange, Next::Punctually);
        failure.map_or(Ok(next), Err)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(subject, status::unsynced(message));
        if staging::read(subject.object()).is_err() {
            status::remove(&mut subject.status, types::ROLLED_OUT);
            subject.status.unset(&["rules"]);
        }
    }
}
