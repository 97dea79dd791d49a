//! Keeping the rollback guard armed for as long as something needs it.
//!
//! The guard's configuration has no owner and calls no pod, so it holds under any chart, with webhooks off, and
//! after an uninstall. A ValidatingAdmissionPolicy would do as well, but upstream's chart gives core no
//! right to write one.

mod followed;
mod survey;

use std::time::Duration;

use crossplane_admission::configuration::{refusing_crd_updates, with_entries};
use crossplane_leader::Term;
use crossplane_migration::Release;
use crossplane_migration::guard::{self, NAME, Use, Verdict, XRD_CRD, releases_that_write};
use crossplane_runtime::{Cache, Caches, Key, View, describe};
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhook;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use self::followed::Followed;
use self::survey::Source;
use crate::init::losses::{self, Reach};
use crate::init::{Error, Objects, crds, registration};

/// Bounds the cost of a busy kind of composite resource, and of a fight with another writer.
const PAUSE: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// No watch tells when a kind begins to be served. A reconcile that finds all in order makes no request.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long an init that the guard lets pass may take from one CRD to the next.
const NEXT_CRD: Duration = Duration::from_secs(5);

const UNRESTORED: &str =
    "Cannot restore the CRDs that upstream's init changed before the rollback guard stopped it";
const MISSING: &str = "The rollback guard is missing or out of date, so a move to upstream may delete or duplicate resources unhindered. Run `crossplane core preflight` before one";

/// Arms the guard before there is a leader. Only a leader disarms it, and no failure stops a start.
pub(crate) async fn arm(objects: &Objects, namespace: &str) {
    let arming = async {
        let wanted = entries(&Source::Live(&objects.reader).uses().await?, namespace);
        store(objects, |present| {
            let missing = wanted.iter().filter(|it| !has(present, it));
            present.iter().chain(missing).cloned().collect()
        })
        .await
    };
    if let Err(error) = arming.await {
        warn!(error = describe(&error), "{MISSING}");
    }
}

/// The leader's reconciler of the guard. It also restores the CRDs after the guard has stopped upstream's init.
#[derive(Clone)]
pub struct RollbackGuard {
    client: kube::Client,
    caches: Caches,
    namespace: String,
}

impl RollbackGuard {
    /// `caches` are the ones that the controllers keep warm.
    pub fn new(client: kube::Client, caches: Caches, namespace: String) -> Self {
        Self {
            client,
            caches,
            namespace,
        }
    }

    /// Reconciles until the term ends.
    pub fn lead(&self, term: &Term) {
        let objects = Objects::new(term.fence(self.client.clone()));
        term.spawn(self.clone().run(objects));
    }

    async fn run(self, objects: Objects) {
        let (mut followed, mut configurations, mut reported) = (Followed::default(), None, None);
        loop {
            // A watch ends with its last user, so the old caches are kept until the new ones are held.
            let earlier = std::mem::take(&mut followed.caches);
            let outcome = self.reconcile(&objects, &mut configurations, &mut followed);
            let failure = outcome.await.err().map(|error| match error {
                Error::WouldLose(_) => (UNRESTORED, describe(&error)),
                _ => (MISSING, describe(&error)),
            });
            drop(earlier);
            if let Some((message, error)) = failure.as_ref().filter(|_| failure != reported) {
                warn!(error, "{message}");
            }
            reported = failure;
            if reported.is_some() {
                sleep(PAUSE_AFTER_FAILURE).await;
            } else {
                sleep(PAUSE).await;
                let _ = timeout(LONGEST_PAUSE, followed.changed.notified()).await;
            }
        }
    }

    async fn reconcile(
        &self,
        objects: &Objects,
        configurations: &mut Option<Cache>,
        followed: &mut Followed,
    ) -> Result<(), Error> {
        let (kind, key) = (registration::kind(), Key::cluster(NAME));
        if configurations.is_none() {
            // An installation without webhooks may have no right to watch these.
            objects.reader.get::<Value>(&kind, &key).await?;
        }
        let cache = configurations.get_or_insert_with(|| self.caches.watch(&kind, View::OnDemand));
        followed.follow(cache, Some(NAME));
        let stored = cache.read(&key).await?;
        let stored = stored.map(|it| it.value()).transpose()?.unwrap_or_default();

        let mut uses = Source::Cached(&self.caches, followed).uses().await?;
        let mut wanted = entries(&uses, &self.namespace);
        if entries_of(&stored)?.iter().any(|it| !has(&wanted, it)) {
            // Caches lag, so an absence is confirmed before it disarms anything.
            uses = Source::Live(&objects.reader).uses().await?;
            wanted = entries(&uses, &self.namespace);
        }
        if holding(&stored, &wanted) != stored {
            store(objects, |_| wanted.clone()).await?;
        }
        if !uses.is_empty() && self.has_stopped_upstream(&uses, followed).await? {
            let survey = losses::survey(&objects.reader, Reach::CoreKinds).await?;
            let checked = survey.checked()?;
            info!(
                "Restoring the CRDs that upstream's init changed before the rollback guard stopped it"
            );
            crds::install(objects, &checked).await?;
        }
        Ok(())
    }

    /// Whether the CRDs are partly those of a release that the guard will not let finish. Any others
    /// are left as they are, since they belong to an upgrade or a rollback that is under way.
    async fn has_stopped_upstream(
        &self,
        uses: &[Use],
        followed: &mut Followed,
    ) -> Result<bool, Error> {
        let cache = self.caches.watch(&crds::kind(), View::OnDemand);
        followed.follow(&cache, Some(XRD_CRD));
        let Some(first) = cache.read(&Key::cluster(XRD_CRD)).await? else {
            return Ok(false);
        };
        let writers = *first.shared(|it| it.value().map(|crd| releases_that_write(&crd)))?;
        let mut found = verdict(&cache, uses, writers).await?;
        if found == Verdict::Undecided {
            sleep(NEXT_CRD).await;
            found = verdict(&cache, uses, writers).await?;
        }
        Ok(found != Verdict::Passes)
    }
}

/// Reads no CRD unless one of the `writers` drops a field that is in use.
async fn verdict(crds: &Cache, uses: &[Use], writers: &[Release]) -> Result<Verdict, Error> {
    let mut worst = Verdict::Passes;
    for Use { field, .. } in uses {
        if writers.iter().any(|it| field.is_dropped_by(*it)) {
            let mut guarded = Vec::new();
            for name in field.crds() {
                let crd = crds.read_live(&Key::cluster(name)).await?;
                guarded.extend(crd.map(|it| it.value()).transpose()?);
            }
            worst = worst.max(guard::verdict(*field, writers, &guarded));
        }
    }
    Ok(worst)
}

fn entries(uses: &[Use], namespace: &str) -> Vec<ValidatingWebhook> {
    let entry = |it: &Use| {
        refusing_crd_updates(
            it.field.webhook(),
            namespace,
            &it.conditions(),
            &it.refusal(),
        )
    };
    uses.iter().map(entry).collect()
}

fn has(entries: &[ValidatingWebhook], entry: &ValidatingWebhook) -> bool {
    entries.iter().any(|it| it.name == entry.name)
}

fn entries_of(configuration: &Value) -> Result<Vec<ValidatingWebhook>, Error> {
    Ok(Option::deserialize(&configuration["webhooks"])?.unwrap_or_default())
}

fn holding(configuration: &Value, entries: &[ValidatingWebhook]) -> Value {
    with_entries(configuration, entries.iter().map(|it| json!(it)).collect())
}

/// With nothing to guard, the configuration is there all the same, and has no entries.
async fn store(
    objects: &Objects,
    revise: impl Fn(&[ValidatingWebhook]) -> Vec<ValidatingWebhook>,
) -> Result<(), Error> {
    let decide = |present: &Value| Ok(Some(holding(present, &revise(&entries_of(present)?))));
    let (kind, key) = (registration::kind(), Key::cluster(NAME));
    objects
        .create_or_update(&kind, &key, decide)
        .await
        .map(drop)
}
