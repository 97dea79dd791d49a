//! The leader's reconciler of certificates and webhook configurations.
//!
//! The driver does not run it, since it has no one object to reconcile: what it repairs may have
//! been deleted.

use std::sync::Arc;
use std::time::Duration;

use crossplane_admission::configuration::GUARDS_NAME;
use crossplane_admission::staging::fully_enforced;
use crossplane_api::apiextensions::admission::AdmissionRollout;
use crossplane_leader::Term;
use crossplane_runtime::{Cache, Caches, Key, Kind, Notice, View, describe};
use crossplane_webhooks::{Holds, Marks};
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::init::registration::HeldNamespaces;
use crate::init::trust::Phase;
use crate::init::{Error, Objects, SecretNames, Settings, Webhooks, certificates, registration};

/// Bounds the cost of a fight with another writer.
const PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Renews certificates, rotates the authority, and repairs the webhook configurations.
#[derive(Clone)]
pub struct InstallationReconciler {
    client: kube::Client,
    settings: Settings,
    overlap: Duration,
    watched: Vec<(Cache, Vec<Key>)>,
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
        let mut watched = vec![(watch(Kind::namespaced::<Secret>()), secrets.collect())];
        if settings.webhooks != Webhooks::Off {
            let of = |name| (watch(registration::kind_of(name)), vec![Key::cluster(name)]);
            watched.extend(registration::NAMES.map(of));
        }
        Self {
            client,
            settings,
            overlap,
            watched,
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

    /// The quiet period counts from the last change that was seen. A new leader starts the count again,
    /// so no two machines' clocks are compared.
    async fn run(mut self, objects: Objects) {
        let changed = Arc::new(Notify::new());
        let subscribe = |(cache, keys): &(Cache, Vec<Key>)| {
            let (keys, changed) = (keys.clone(), Arc::clone(&changed));
            cache.subscribe(move |notice| {
                if matches!(notice, Notice::Changed(change) if keys.contains(change.key())) {
                    changed.notify_one();
                }
            })
        };
        let _subscriptions: Vec<_> = self.watched.iter().map(subscribe).collect();

        let marks = Arc::new(Marks::whole(&self.caches));
        let guards = follow_guards(
            self.rollouts.clone(),
            self.holds.clone(),
            Arc::clone(&marks),
            Arc::clone(&changed),
        );
        let _guards = AbortOnDropHandle::new(tokio::spawn(guards));

        let (mut quiet_since, mut seen, mut reported) = (Instant::now(), Vec::new(), None);
        loop {
            let outcome = self
                .reconcile(&objects, &marks, &mut seen, &mut quiet_since)
                .await;
            let failure = outcome.err().map(|error| describe(&error));
            if let Some(error) = failure.as_ref().filter(|_| failure != reported) {
                tracing::warn!(error, "Cannot keep the certificates and webhooks right");
            }
            reported = failure;
            let pause = match reported {
                Some(_) => PAUSE_AFTER_FAILURE,
                None => self.overlap.saturating_sub(quiet_since.elapsed()),
            };
            sleep(PAUSE).await;
            let _ = timeout(pause, changed.notified()).await;
        }
    }

    async fn reconcile(
        &mut self,
        objects: &Objects,
        marks: &Marks,
        seen: &mut Vec<Option<u64>>,
        quiet_since: &mut Instant,
    ) -> Result<(), Error> {
        if self.settings.webhooks == Webhooks::Unregistered {
            let registered = registration::registered(objects).await?;
            self.settings.webhooks = registered.unwrap_or(Webhooks::Unregistered);
        }
        // Trouble with the authority must not leave objects unprotected.
        let filled = certificates::fill(objects, &self.settings, Phase::Repair).await;
        filled.and(self.register(objects, marks, Phase::Repair).await)?;

        let versions = self.versions().await?;
        if versions != *seen {
            (*seen, *quiet_since) = (versions, Instant::now());
        } else if quiet_since.elapsed() >= self.overlap {
            *quiet_since = Instant::now();
            certificates::fill(objects, &self.settings, Phase::Quiet).await?;
            self.register(objects, marks, Phase::Quiet).await?;
        }
        Ok(())
    }

    async fn register(&self, objects: &Objects, marks: &Marks, phase: Phase) -> Result<(), Error> {
        let held = held_namespaces(&self.holds, marks);
        registration::register(objects, &self.settings, phase, &held).await
    }

    /// Reads the resource versions live, since a lagging watch would look like a quiet period.
    async fn versions(&self) -> Result<Vec<Option<u64>>, Error> {
        let mut versions = Vec::new();
        for (cache, keys) in &self.watched {
            // The guards' configuration changes with tenants' Usages and marks, which must not hold up a rotation.
            for key in keys.iter().filter(|it| it.name() != GUARDS_NAME) {
                versions.push(
                    cache
                        .read_live(key)
                        .await?
                        .and_then(|object| object.version()),
                );
            }
        }
        Ok(versions)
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
