use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::ensure;
use crossplane_leader::Term;
use crossplane_testkit::eventually;
use parking_lot::Mutex;

use super::*;
use crate::{
    CircuitBreaker, Driver, DriverSettings, Failure, Next, Pass, Reconciler, Spec, Subject,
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
    async fn reconcile(&self, _: &Pass, subject: &mut Subject) -> Result<Next, Failure> {
        assert_ne!(subject.object()["data"]["value"], "poison");
        self.note(subject, "done");
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        self.note(subject, message);
    }
}

#[tokio::test]
async fn a_panic_is_the_failure_of_one_object() -> Result<()> {
    let (bench, term, touchy) = (Bench::new().await?, Term::unelected(), Touchy::default());
    let settings = DriverSettings {
        workers: 1,
        sync_interval: Duration::from_hours(1),
        circuit_breaker: CircuitBreaker::default(),
        namespaced_events_only: false,
    };
    let spec = Spec {
        name: "touchy".into(),
        event_source: "touchy".into(),
        cache: bench.config_maps(),
        longest_backoff: Duration::from_secs(1),
        role_of: |_, _| "ConfigMap",
    };
    let _running = Driver::new(&term, bench.client.clone(), settings, bench.metrics.clone())
        .start(spec, touchy.clone());

    bench.put("bad", "poison").await?;
    touchy.until("bad", "a bug").await?;
    bench.put("good", "1").await?;
    touchy.until("good", "done").await?;
    bench.put("bad", "mended").await?;
    touchy.until("bad", "done").await
}
