//! The two controllers of XRDs. Each keeps one CRD, and runs the controller of that CRD's objects.

mod controller;
mod mappings;
mod teardown;
mod trials;
mod withdrawal;

use std::sync::Arc;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_object::Unstructured;
use crossplane_reconcile::{add_finalizer, controller, set_condition, to_json};
use crossplane_runtime::{
    During, Failure, Health, Key, Next, ReconcileContext, Reconciler, Running, Subject, describe,
};
use crossplane_schema::definition::removal::Removal;
use crossplane_schema::definition::{Api, name_conflict};
use crossplane_webhooks::find_users;
use serde::Deserialize;
use serde_json::{Value, json};

use self::controller::{Definitions, RENDER};
use self::trials::Trials;
use self::withdrawal::{is_restored, no_type};
use crate::context::Context;

pub fn start(context: &Arc<Context>) -> [Running; 2] {
    let trials = Arc::default();
    [Api::Composite, Api::Claim].map(|api| start_for(api, context, &trials))
}

fn start_for(api: Api, context: &Arc<Context>, trials: &Arc<Trials>) -> Running {
    let definitions = Definitions::new(api, Arc::clone(context), Arc::clone(trials));
    let spec = controller(definitions.names.controller, &context.caches.xrds);
    context.driver.start(spec, definitions)
}

impl Reconciler for Definitions {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let is_withdrawn = self.api == Api::Claim
            && (self.note_withdrawal(ctx, subject).await).during(self.names.terminate)?;
        let Some(crd_name) = self.api.crd_name(subject.object()) else {
            let outcome = self.offer_nothing(ctx, subject).await;
            return outcome
                .during(self.names.terminate)
                .map(|()| Next::OnChange);
        };
        let crd = to_json(
            ctx.get_confirming_absence(&self.context.caches.crds, &Key::cluster(&crd_name))
                .await,
        )
        .during(RENDER)?;
        // Whatever is wrong with the XRD's latest edit, what exists is looked after.
        let child = self.run_child(subject.object(), crd.as_ref());
        let (served, instances) = child.unzip();
        let endpoint = self.endpoint(ctx, subject.object(), crd.as_ref()).await;
        let crd = match (crd, &endpoint) {
            (Some(crd), Ok(Some(endpoint))) if crd.is_controlled_by(subject.object()) => {
                Some(self.point_at(ctx, crd, endpoint).await.during(RENDER)?)
            }
            (crd, _) => crd,
        };
        if subject.object().is_deleting() {
            self.terminate(ctx, subject, crd, instances).await?;
        } else if let Some(crd) = crd.as_ref().filter(|_| is_withdrawn) {
            if crd.is_controlled_by(subject.object()) {
                let outcome = self.retire(ctx, subject, crd, served.zip(instances)).await;
                outcome.during(self.names.terminate)?;
            } else if is_restored(crd, subject.object()) {
                self.adopt(ctx, subject, crd).await?;
            } else {
                return Err(Failure::Conflict);
            }
        } else if is_withdrawn {
            return Err(Failure::Conflict);
        } else {
            let endpoint = endpoint.during(RENDER)?;
            let xrd = subject.object();
            let trial = self.trials.of(xrd).await;
            let desired = self
                .api
                .crd(xrd, crd.as_ref(), &trial, endpoint.as_ref())
                .during(RENDER)?;
            if let Some((live, instances)) = crd.as_ref().zip(instances) {
                self.check_change(ctx, xrd, live, &desired, &instances)
                    .await?;
            }
            if let Some(live) = crd.as_ref().filter(|live| live["spec"] != desired["spec"]) {
                self.check_removal(xrd, live, &desired).await?;
            }
            let advice = trial.advice().filter(|_| self.api == Api::Composite);
            self.establish(ctx, subject, crd, desired, advice).await?;
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        let is_deleting = subject.object().is_deleting();
        set_condition(
            subject,
            if is_deleting {
                self.api.terminating(message)
            } else {
                self.api.failed(message)
            },
        );
    }

    fn forget(&self, key: &Key) {
        self.stop_child(key);
        self.trials.forget(key);
    }
}

impl Definitions {
    /// Holds up an edit that drops what objects use, since no webhook may have seen it.
    ///
    /// The objects are not followed, or each change to one would list them all. The failure's backoff
    /// brings the next look.
    async fn check_removal(
        &self,
        xrd: &Value,
        live: &Value,
        desired: &Value,
    ) -> Result<(), Failure> {
        let xrd = Xrd::deserialize(xrd).during(RENDER)?;
        let Some(mut removal) = Removal::between(&xrd, live, desired) else {
            return Ok(());
        };
        if let Err(error) = find_users(self.context.caches.reader(), &mut removal).await {
            let (cause, consent) = (describe(&error), removal.consent());
            return Err(Failure::because(
                RENDER,
                format!(
                    "cannot tell whether objects use what the edit drops: {cause}. To go on all the same, annotate the XRD with {ALLOW_REMOVAL}={consent}"
                ),
            ));
        }
        removal.verdict().during(RENDER)
    }

    async fn establish(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        live: Option<Value>,
        desired: Value,
        advice: Option<String>,
    ) -> Result<(), Failure> {
        let (crds, reason) = (&self.context.caches.crds, self.names.establish);
        add_finalizer(ctx, subject, self.api.finalizer())
            .await
            .during(reason)?;

        // From an outdated XRD, this would take new fields out of the schema, and so out of XRs.
        if live.as_ref().is_some_and(|live| *live != desired) {
            subject.confirm(ctx).await.during(reason)?;
        }
        let crd = ctx
            .writer()
            .store(crds, live, &desired)
            .await
            .during(reason)?;
        if let Some(conflict) = name_conflict(&crd) {
            return Err(Failure::because(reason, conflict));
        }

        // Until the CRD is served and the watch is open, the next change to either brings us back.
        let Some((served, cache)) = self.run_child(subject.object(), Some(&crd)) else {
            return Ok(());
        };
        match ctx.health(&cache) {
            Health::Connecting => {}
            Health::Refused(why) => {
                return Err(Failure::because(
                    reason,
                    format!("cannot watch the kind {}: {why}", served.kind),
                ));
            }
            Health::Watching => {
                subject
                    .status
                    .put(&self.api.status_path(), json!(served.type_reference()));
                subject
                    .status
                    .put_default(&Api::Claim.status_path(), no_type());
                if let Some(advice) = &advice {
                    ctx.warn(RENDER, advice);
                }
                set_condition(
                    subject,
                    self.api.watching().with_message(advice.unwrap_or_default()),
                );
            }
        }
        Ok(())
    }
}
