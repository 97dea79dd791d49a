//! The two controllers of XRDs. Each keeps one CRD, and runs the controller of that CRD's objects.

mod mappings;
mod trials;

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_cluster::{
    Cache, During, Error, Failure, Health, Key, Next, Pass, Propagation, Reconciler, Running,
    Subject,
};
use crossplane_composition::definition::{Api, Served, Teardown, name_conflict};
use crossplane_composition::object::Unstructured;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::trials::Trials;
use crate::context::{Context, controller, hold, release, report, tree};
use crate::{claim, composite};

const RENDER: &str = "RenderCRD";

/// What upstream calls one of the controllers, and its steps in events.
struct Names {
    controller: &'static str,
    establish: &'static str,
    terminate: &'static str,
}

pub fn start(context: &Arc<Context>) -> [Running; 2] {
    let trials = Arc::default();
    [Api::Composite, Api::Claim].map(|api| start_for(api, context, &trials))
}

fn start_for(api: Api, context: &Arc<Context>, trials: &Arc<Trials>) -> Running {
    let names = match api {
        Api::Composite => Names {
            controller: "defined/compositeresourcedefinition.apiextensions.crossplane.io",
            establish: "EstablishComposite",
            terminate: "TerminateComposite",
        },
        Api::Claim => Names {
            controller: "offered/compositeresourcedefinition.apiextensions.crossplane.io",
            establish: "OfferClaim",
            terminate: "RedactClaim",
        },
    };
    let spec = controller(names.controller, &context.caches.xrds);
    context.driver.start(
        spec,
        Definitions {
            api,
            names,
            context: Arc::clone(context),
            children: Mutex::default(),
            trials: Arc::clone(trials),
        },
    )
}

/// How upstream reports that an XRD offers no claim.
fn no_type() -> Value {
    json!({"apiVersion": "", "kind": ""})
}

struct Definitions {
    api: Api,
    names: Names,
    context: Arc<Context>,
    /// By XRD.
    children: Mutex<HashMap<Key, Child>>,
    trials: Arc<Trials>,
}

/// The controller of one CRD's objects.
struct Child {
    cache: Cache,
    _running: Running,
}

impl Reconciler for Definitions {
    async fn reconcile(&self, pass: &Pass, subject: &mut Subject) -> Result<Next, Failure> {
        let Some(crd_name) = self.api.crd_name(subject.object()) else {
            // `claimNames` has been removed. Which CRD it named is no longer known, so that goes with the XRD.
            self.stop_child(&Key::of(subject.object()));
            if !subject.status.at(&self.api.status_path()).is_null() {
                subject.status.put(&self.api.status_path(), no_type());
            }
            return release(pass, subject, self.api.finalizer())
                .await
                .during(self.names.terminate)
                .map(|()| Next::OnChange);
        };
        let crd = tree(
            pass.read_surely(&self.context.caches.crds, &Key::cluster(&crd_name))
                .await,
        )
        .during(RENDER)?;
        // Whatever is wrong with the XRD's latest edit, what exists is looked after.
        let child = self.run_child(subject.object(), crd.as_ref());
        let instances = child.map(|(_, cache)| cache);
        let endpoint = self.endpoint(pass, subject.object(), crd.as_ref()).await;
        let crd = match (crd, &endpoint) {
            (Some(crd), Ok(Some(endpoint))) if crd.is_controlled_by(subject.object()) => {
                Some(self.point_at(pass, crd, endpoint).await.during(RENDER)?)
            }
            (crd, _) => crd,
        };
        if subject.object().is_deleting() {
            self.terminate(pass, subject, crd, instances).await?;
        } else {
            let endpoint = endpoint.during(RENDER)?;
            let xrd = subject.object();
            let trial = self.trials.of(xrd).await;
            let desired = (self.api)
                .crd(xrd, crd.as_ref(), &trial, endpoint.as_ref())
                .during(RENDER)?;
            if let Some((live, instances)) = crd.as_ref().zip(instances) {
                self.check_change(pass, xrd, live, &desired, &instances)
                    .await?;
            }
            self.establish(pass, subject, crd, desired).await?;
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        let is_deleting = subject.object().is_deleting();
        report(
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
    async fn establish(
        &self,
        pass: &Pass,
        subject: &mut Subject,
        live: Option<Value>,
        desired: Value,
    ) -> Result<(), Failure> {
        let (crds, reason) = (&self.context.caches.crds, self.names.establish);
        hold(pass, subject, self.api.finalizer())
            .await
            .during(reason)?;

        // From an outdated XRD, this would take new fields out of the schema, and so out of XRs.
        if live.as_ref().is_some_and(|live| *live != desired) {
            subject.confirm(pass).await.during(reason)?;
        }
        let crd = pass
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
        match pass.health(&cache) {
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
                report(subject, self.api.watching());
            }
        }
        Ok(())
    }

    /// The child runs until the CRD has gone, since every object needs it to remove a finalizer.
    async fn terminate(
        &self,
        pass: &Pass,
        subject: &mut Subject,
        crd: Option<Value>,
        instances: Option<Cache>,
    ) -> Result<(), Failure> {
        let reason = self.names.terminate;
        let message = match (self.api.teardown(subject.object(), crd.as_ref()), crd) {
            (Teardown::Wait(why), _) => why.to_owned(),
            (Teardown::Delete, Some(crd)) => self
                .delete(pass, subject, &crd, instances)
                .await
                .during(reason)?,
            (Teardown::Release | Teardown::Delete, _) => {
                release(pass, subject, self.api.finalizer())
                    .await
                    .during(reason)?;
                String::new()
            }
        };
        report(subject, self.api.terminating(&message));
        Ok(())
    }

    /// Deletes the CRD's objects or, if there are none, the CRD. Says what is being waited for.
    async fn delete(
        &self,
        pass: &Pass,
        subject: &Subject,
        crd: &Value,
        instances: Option<Cache>,
    ) -> Result<String, Error> {
        let crds = &self.context.caches.crds;
        let mut doomed = vec![(crds, crd.clone())];
        let mut message = "Waiting for the CRD to go".to_owned();
        if let Some(cache) = instances.as_ref().filter(|_| !crd.is_deleting()) {
            let mut remaining = pass.list(cache).await?;
            if remaining.is_empty() {
                remaining = cache.list_live().await?;
            }
            if !remaining.is_empty() {
                message = format!("Waiting for the objects of kind {} to go", cache.kind());
                let untold = remaining.iter().filter(|object| !object.is_deleting());
                doomed = untold
                    .map(|object| Ok((cache, object.value()?)))
                    .collect::<Result<_, Error>>()?;
            }
        }
        doomed.retain(|(_, object)| !object.is_deleting());

        if !doomed.is_empty() {
            // The XRD may have gone since, and another have adopted the CRD.
            subject.confirm(pass).await?;
            let live = tree(crds.read_live(&Key::of(crd)).await)?;
            if !live.is_some_and(|live| live.is_controlled_by(subject.object())) {
                return Err(Error::Outdated {
                    action: format!("rely on CRD {}", crd.name()),
                });
            }
        }
        for (cache, object) in doomed {
            pass.writer()
                .delete(cache, &object, Propagation::Background)
                .await?;
        }
        Ok(message)
    }

    fn stop_child(&self, xrd: &Key) {
        self.children.lock().remove(xrd);
    }

    /// Makes the XRD's child run for what its CRD serves, or not at all if that is nothing.
    fn run_child(&self, xrd: &Value, crd: Option<&Value>) -> Option<(Served, Cache)> {
        let key = Key::of(xrd);
        let Some(served) = crd
            .filter(|crd| crd.is_controlled_by(xrd))
            .and_then(Served::by)
        else {
            self.stop_child(&key);
            return None;
        };
        let cache = self.context.caches.instances(&served);
        let mut children = self.children.lock();
        if children.get(&key).is_none_or(|child| child.cache != cache) {
            children.remove(&key);
            let start = match self.api {
                Api::Composite => composite::start,
                Api::Claim => claim::start,
            };
            let running = start(&self.context, &key, cache.clone(), self.names.controller);
            tracing::info!(
                kind = served.kind,
                version = served.version,
                "Started a controller"
            );
            children.insert(
                key,
                Child {
                    cache: cache.clone(),
                    _running: running,
                },
            );
        }
        Some((served, cache))
    }
}
