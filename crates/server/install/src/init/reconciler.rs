//! The leader's reconciler of certificates and webhook configurations.
//!
//! The driver does not run it, since it has no one object to reconcile: what it repairs may have
//! been deleted.

use std::sync::Arc;
use std::time::Duration;

use crossplane_admission::staging::fully_enforced;
use crossplane_api::apiextensions::admission::AdmissionRollout;
use crossplane_leader::Term;
use crossplane_pki::Bundle;
use crossplane_runtime::{Cache, Caches, Key, Kind, Notice, View, describe};
use crossplane_webhooks::{Holds, Marks};
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::init::registration::{HeldNamespaces, bundle_of};
use crate::init::trust::Phase;
use crate::init::{Error, Objects, SecretNames, Settings, Webhooks, certificates, registration};

/// Bounds the cost of a fight with another writer.
const PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// A cache, and the objects in it that matter.
type Watched = (Cache, Vec<Key>);

/// Renews certificates, rotates the authority, and repairs the webhook configurations.
#[derive(Clone)]
pub struct InstallationReconciler {
    client: kube::Client,
    settings: Settings,
    overlap: Duration,
    secrets: Watched,
    configurations: Vec<Watched>,
    rollouts: Cache,
    holds: Holds,
    caches: Caches,
}

impl InstallationReconciler {
    /// Starts to watch. `overlap` is how long every replica may take to see a changed Secret.
    pub fn new(
        client: kube::Client,
        caches: &Caches,
        settings: Settings,
        overlap: Duration,
    ) -> Self {
        let SecretNames {
            authority,
            server,
            client: own,
            plugins,
        } = &settings.secrets;
        let secrets = [authority, server, own]
            .into_iter()
            .chain(plugins)
            .chain(&settings.webhook_authority);
        let secrets = secrets.map(|name| Key::namespaced(&settings.namespace, name));
        let watch = |kind| caches.watch(&kind, View::OnDemand);
        let secrets = (watch(Kind::namespaced::<Secret>()), secrets.collect());
        let mut configurations = Vec::new();
        if settings.webhooks != Webhooks::Off {
            let of = |name| (watch(registration::kind_of(name)), vec![Key::cluster(name)]);
            configurations.extend(registration::NAMES.map(of));
        }
        Self {
            client,
            settings,
            overlap,
            secrets,
            configurations,
            rollouts: caches.watch(&Kind::cluster::<AdmissionRollout>(), View::Whole),
            holds: Holds::watch(caches),
            caches: caches.clone(),
        }
    }

    /// Reconciles until the term ends.
    pub fn lead(&self, term: &Term) {
        let objects = Objects::new(term.fence(self.client.clone()));
        term.spawn(self.clone().run(objects));
    }

    async fn run(mut self, objects: Objects) {
        let changed = Arc::new(Notify::new());
        let subscribe = |(cache, keys): &Watched| {
            let (keys, changed) = (keys.clone(), Arc::clone(&changed));
            cache.subscribe(move |notice| {
                if matches!(notice, Notice::Changed(change) if keys.contains(change.key())) {
                    changed.notify_one();
                }
            })
        };
        let watched = self.configurations.iter().chain([&self.secrets]);
        let _subscriptions: Vec<_> = watched.map(subscribe).collect();

        let marks = Arc::new(Marks::whole(&self.caches));
        let guards = follow_guards(
            self.rollouts.clone(),
            self.holds.clone(),
            Arc::clone(&marks),
            Arc::clone(&changed),
        );
        let _guards = AbortOnDropHandle::new(tokio::spawn(guards));

        let mut quiet = QuietPeriod {
            seen: Trust::default(),
            since: Instant::now(),
        };
        let mut reported = None;
        loop {
            let outcome = self.reconcile(&objects, &marks, &mut quiet).await;
            let failure = outcome.err().map(|error| describe(&error));
            if let Some(error) = failure.as_ref().filter(|_| failure != reported) {
                tracing::warn!(error, "Cannot keep the certificates and webhooks right");
            }
            reported = failure;
            let pause = match reported {
                Some(_) => PAUSE_AFTER_FAILURE,
                None => self.overlap.saturating_sub(quiet.since.elapsed()),
            };
            sleep(PAUSE).await;
            let _ = timeout(pause, changed.notified()).await;
        }
    }

    async fn reconcile(
        &mut self,
        objects: &Objects,
        marks: &Marks,
        quiet: &mut QuietPeriod,
    ) -> Result<(), Error> {
        if self.settings.webhooks == Webhooks::Unregistered {
            let registered = registration::registered(objects).await?;
            self.settings.webhooks = registered.unwrap_or(Webhooks::Unregistered);
        }
        // A bundle that is wrong now has changed, although it will be as before once it is repaired.
        let before = self.observe().await;
        // Trouble with the authority must not leave objects unprotected.
        let filled = certificates::fill(objects, &self.settings, Phase::Repair).await;
        let registered = self.register(objects, marks, Phase::Repair).await;
        quiet.note(before?);
        filled.and(registered)?;

        quiet.note(self.observe().await?);
        if quiet.since.elapsed() >= self.overlap {
            quiet.since = Instant::now();
            certificates::fill(objects, &self.settings, Phase::Quiet).await?;
            self.register(objects, marks, Phase::Quiet).await?;
        }
        Ok(())
    }

    async fn register(&self, objects: &Objects, marks: &Marks, phase: Phase) -> Result<(), Error> {
        let held = held_namespaces(&self.holds, marks);
        registration::register(objects, &self.settings, phase, &held).await
    }

    /// Reads live, since a lagging watch would look like a quiet period.
    async fn observe(&self) -> Result<Trust, Error> {
        let mut trust = Trust::default();
        let (cache, keys) = &self.secrets;
        for key in keys {
            let secret = cache.read_live(key).await?;
            trust.secrets.push(secret.and_then(|it| it.version()));
        }
        for (cache, keys) in &self.configurations {
            for key in keys {
                let stored = cache.read_live(key).await?;
                let stored = stored.map(|it| it.value()).transpose()?;
                trust.bundles.push(stored.as_ref().map(bundle_of));
            }
        }
        Ok(trust)
    }
}

/// What must stand still before a rotation takes its next step.
///
/// Of a webhook configuration only the bundle counts. The rest changes with tenants' Usages and marks,
/// and with whatever else edits webhooks in a cluster, and none of that may hold up a rotation.
#[derive(Default, PartialEq)]
struct Trust {
    /// The resource versions of the Secrets.
    secrets: Vec<Option<u64>>,
    bundles: Vec<Option<Bundle>>,
}

/// The time for which [`Trust`] has not been seen to change. A new leader starts the count again, so no
/// two machines' clocks are compared.
struct QuietPeriod {
    seen: Trust,
    since: Instant,
}

impl QuietPeriod {
    fn note(&mut self, trust: Trust) {
        if trust != self.seen {
            (self.seen, self.since) = (trust, Instant::now());
        }
    }
}

fn held_namespaces(holds: &Holds, marks: &Marks) -> HeldNamespaces {
    HeldNamespaces {
        by_usages: holds.namespaces(),
        by_marks: marks.namespaces(),
    }
}

/// Notifies `changed` when the set of enforced rules or of protected namespaces changes.
/// AdmissionRollouts, Usages and XRs change far more often than those sets.
async fn follow_guards(rollouts: Cache, holds: Holds, marks: Arc<Marks>, changed: Arc<Notify>) {
    let touched = Arc::new(Notify::new());
    let _subscriptions = [&rollouts, holds.cache()].map(|cache| {
        let touched = Arc::clone(&touched);
        cache.subscribe(move |_| touched.notify_one())
    });
    let mut known = None;
    loop {
        let held: Vec<_> = rollouts.held().iter().flat_map(|it| it.value()).collect();
        let closed = Some((fully_enforced(&held), held_namespaces(&holds, &marks)));
        if closed != known {
            known = closed;
            changed.notify_one();
        }
        sleep(PAUSE).await;
        tokio::select! {
            () = touched.notified() => {}
            () = marks.changed() => {}
        }
    }
}
