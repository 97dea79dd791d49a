use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use crossplane_leader::Term;
use crossplane_testkit::{PATIENCE, eventually};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::caches::until_holding;
use super::*;
use crate::{
    CircuitBreaker, Driver, DriverSettings, During, Failure, Next, ReconcileContext, Reconciler,
    Running, Spec, Subject,
};

/// Notes what became of each object, and panics at one whose value says so.
#[derive(Clone, Default)]
struct Touchy(Arc<Mutex<BTreeMap<String, String>>>);

impl Touchy {
    fn note(&self, subject: &Subject, outcome: &str) {
        self.0.lock().insert(
            Key::of(subject.object()).name().to_owned(),
            outcome.to_owned(),
        );
    }

    async fn until(&self, name: &str, word: &str) -> Result<()> {
        eventually(&format!("{name} to have {word:?}"), || async {
            let outcomes = self.0.lock();
            ensure!(
                outcomes
                    .get(name)
                    .is_some_and(|outcome| outcome.contains(word)),
                "{outcomes:?}"
            );
            Ok(())
        })
        .await
    }
}

impl Reconciler for Touchy {
    async fn reconcile(
        &self,
        _: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        assert_ne!(subject.object()["data"]["value"], "poison");
        self.note(subject, "done");
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        self.note(subject, message);
    }
}

/// Sends the data of each object that it has confirmed.
struct Careful(mpsc::UnboundedSender<Value>);

impl Reconciler for Careful {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        subject.confirm(ctx).await.during("Confirm")?;
        self.0.send(subject.object()["data"].clone()).ok();
        Ok(Next::OnChange)
    }

    fn report_failure(&self, _: &mut Subject, _: &str) {}
}

fn start(bench: &Bench, term: &Term, cache: Cache, reconciler: impl Reconciler) -> Running {
    let settings = DriverSettings {
        workers: 1,
        sync_interval: Duration::from_hours(1),
        circuit_breaker: CircuitBreaker::default(),
        namespaced_events_only: false,
    };
    let spec = Spec {
        name: "test".into(),
        event_source: "test".into(),
        cache,
        longest_backoff: Duration::from_secs(1),
        role_of: |_, _| "ConfigMap",
    };
    Driver::new(term, bench.client.clone(), settings, bench.metrics.clone()).start(spec, reconciler)
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_panic_is_the_failure_of_one_object() -> Result<()> {
    let (bench, term, touchy) = (Bench::new().await?, Term::unelected(), Touchy::default());
    let _running = start(&bench, &term, bench.config_maps(), touchy.clone());

    bench.put("bad", "poison").await?;
    touchy.until("bad", "a bug").await?;
    bench.put("good", "1").await?;
    touchy.until("good", "done").await?;
    bench.put("bad", "mended").await?;
    touchy.until("bad", "done").await
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_pruned_copy_is_not_confirmed_by_its_version_but_replaced() -> Result<()> {
    let (bench, term) = (Bench::new().await?, Term::unelected());
    let (cache, key) = (bench.config_maps(), bench.key("pruned"));
    bench.put("pruned", "precious").await?;
    until_holding(&cache, &["pruned"]).await?;
    let mut pruned = cache.held()[0].value()?;
    pruned["data"].take();
    let pruned = cache.object(pruned.to_string().into())?;
    cache.store().begin(&key).found(&pruned, None);
    assert_eq!(cache.held()[0].value()?["data"], Value::Null);

    let (sender, mut confirmed) = mpsc::unbounded_channel();
    let _running = start(&bench, &term, cache, Careful(sender));
    let first = timeout(PATIENCE, confirmed.recv()).await?;
    assert_eq!(first, Some(json!({"value": "precious"})));
    Ok(())
}
