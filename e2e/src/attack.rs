//! Deleting a protected object over and over. The only right answer is the refusal.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossplane_testkit::eventually;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::{Cluster, Ref, status_code};

const CLIENTS: usize = 4;
const PAUSE: Duration = Duration::from_millis(20);

/// A Usage, in the namespace of `target`, that protects it for a reason.
pub fn usage_of(target: &Ref, name: &str) -> Value {
    let of = json!({"apiVersion": target.api_version, "kind": target.kind, "resourceRef": {"name": target.name}});
    json!({
        "apiVersion": "protection.crossplane.io/v1beta1", "kind": "Usage",
        "metadata": {"namespace": target.namespace, "name": name},
        "spec": {"of": of, "reason": "It is precious"},
    })
}

/// Creates a Secret and its Usage, both of this name, and waits until its deletion is refused.
pub async fn protect(cluster: &Cluster, namespace: &str, name: &str) -> Result<Ref> {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}});
    let secret = cluster.apply(&secret).await?;
    cluster.apply(&usage_of(&secret, name)).await?;
    eventually("the Secret to be protected", || cluster.is_refused(&secret)).await?;
    Ok(secret)
}

impl Cluster {
    /// Succeeds if a dry run of an object's deletion is refused because it is in use.
    pub async fn is_refused(&self, target: &Ref) -> Result<()> {
        let answer = self.delete_with(target, &json!({"dryRun": ["All"]})).await;
        ensure!(
            answer.as_ref().err().and_then(status_code) == Some(409),
            "the answer is {answer:?}"
        );
        Ok(())
    }
}

/// The answers to an [`Attack`].
#[derive(Debug, Default)]
pub struct Tally {
    /// How many deletions were tried.
    pub calls: usize,
    /// How many were allowed.
    pub allowed: usize,
    /// The errors other than the refusal.
    pub failures: Vec<String>,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} failed, {} allowed",
            self.failures.len(),
            self.calls,
            self.allowed
        )
    }
}

/// Clients that try deletions until this is dropped.
pub struct Attack {
    tally: Arc<Mutex<Tally>>,
    _clients: JoinSet<()>,
}

impl Attack {
    /// Starts them. The deletions are real.
    pub fn start(cluster: &Cluster, target: &Ref) -> Self {
        let tally = Arc::<Mutex<Tally>>::default();
        let client = |_| {
            let (cluster, target, tally) = (cluster.clone(), target.clone(), Arc::clone(&tally));
            async move {
                loop {
                    let answer = cluster.delete(&target).await;
                    tally.lock().count(answer);
                    tokio::time::sleep(PAUSE).await;
                }
            }
        };
        let clients = (0..CLIENTS).map(client).collect();
        Self {
            tally,
            _clients: clients,
        }
    }

    /// Waits for some more calls, and returns the answers since this was last asked.
    pub async fn tally(&self) -> Result<Tally> {
        let enough = self.tally.lock().calls + 10 * CLIENTS;
        eventually("more calls", || async {
            ensure!(self.tally.lock().calls >= enough);
            Ok(std::mem::take(&mut *self.tally.lock()))
        })
        .await
    }

    /// Fails unless every call since the last tally was refused.
    pub async fn ensure_refused(&self, during: &str) -> Result<()> {
        let tally = self.tally().await?;
        let first = tally.failures.first();
        ensure!(
            tally.allowed == 0 && first.is_none(),
            "during {during}, {tally}: {first:?}"
        );
        Ok(())
    }
}

impl Tally {
    fn count(&mut self, answer: Result<Value>) {
        self.calls += 1;
        match answer {
            Ok(_) => self.allowed += 1,
            Err(error) if status_code(&error) == Some(409) => {}
            Err(error) => self.failures.push(format!("{error:#}")),
        }
    }
}
