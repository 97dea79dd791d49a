//! Writes the objects of a revision's package, and follows them so that drift is repaired.

use std::time::Duration;

use crossplane_net::retry::{self, Retryable};
use crossplane_object::{OWNERS, Unstructured};
use crossplane_packages::contents::{CRD, Contents, MRD, Meta, Packaged, differ_in_versions};
use crossplane_packages::establish::{Installer, reference_to, sort_references};
use crossplane_packages::filter::Choice;
use crossplane_packages::revision::State;
use crossplane_packages::webhooks::{WebhookService, calls_provider};
use crossplane_reconcile::to_json;
use crossplane_runtime::{Cache, During, Failure, Key, ReconcileContext, Subject};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use tokio::time::Instant;

use crate::ownership::OwnerConflicts;
use crate::reasons::SYNC;
use crate::shared::Shared;

/// No write is begun after this long, so that a reconcile ends in time. The next one goes on.
const WRITE_BUDGET: Duration = Duration::from_mins(1);
/// Other controllers write to these objects too. One conflict need not end a reconcile of thousands.
const ATTEMPTS: usize = 3;

pub struct ObjectWriter<'a> {
    shared: &'a Shared,
    ctx: &'a ReconcileContext,
    subject: &'a Subject,
    webhook_service: Option<&'a WebhookService>,
    choice: Option<&'a Choice>,
    conflicts: OwnerConflicts<'a>,
}

/// A package whose objects are all in place.
pub struct Established {
    pub references: Vec<Value>,
    pub calls_provider: bool,
}

/// What can be told of a revision's objects without its package.
pub struct InstalledObjects {
    pub calls_provider: bool,
    /// Whether the revision has installed all its objects, and controls those that still exist.
    pub is_in_control: bool,
}

/// One object, as it is and as it should be. Both are abridged where their cache is.
struct Comparison {
    cache: Cache,
    live: Option<Value>,
    wanted: Value,
    needs_write: bool,
}

impl<'a> ObjectWriter<'a> {
    pub fn new(
        shared: &'a Shared,
        ctx: &'a ReconcileContext,
        subject: &'a Subject,
        webhook_service: Option<&'a WebhookService>,
    ) -> Self {
        Self {
            shared,
            ctx,
            subject,
            webhook_service,
            choice: None,
            conflicts: OwnerConflicts::new(shared, ctx, subject.object()),
        }
    }

    /// Gives a provider's definitions their verdicts.
    pub fn with_choice(self, choice: Option<&'a Choice>) -> Self {
        Self { choice, ..self }
    }

    /// Nothing is written unless all of it can be. `None` means that time ran out first.
    pub async fn establish(&self, contents: &Contents) -> Result<Option<Established>, Failure> {
        let (deadline, meta) = (Instant::now() + WRITE_BUDGET, &contents.meta);
        let (mut established, mut pending) = (
            Established {
                references: Vec::new(),
                calls_provider: false,
            },
            Vec::new(),
        );
        for packaged in &contents.objects {
            let Comparison {
                wanted,
                needs_write,
                ..
            } = self.compare(packaged, meta).await?;
            established.calls_provider |= calls_provider(&wanted);
            if needs_write {
                pending.push(packaged);
            } else {
                established.references.push(reference_to(&wanted));
            }
            tokio::task::yield_now().await;
        }
        if !pending.is_empty() {
            // A revision that has been replaced would put its older schemas back.
            self.subject.confirm(self.ctx).await.during(SYNC)?;
            // A definition has been checked against its schema, and there can be thousands.
            let unchecked = pending.iter().filter(|it| !it.is_converted);
            self.concurrently(unchecked.map(|it| self.dry_run(it, meta)).collect())
                .await?;
            let written = self
                .concurrently(
                    pending
                        .iter()
                        .map(|it| self.write(it, meta, deadline))
                        .collect(),
                )
                .await?;
            let Some(references) = written.into_iter().collect::<Option<Vec<_>>>() else {
                return Ok(None);
            };
            established.references.extend(references);
        }
        sort_references(&mut established.references);
        Ok(Some(established))
    }

    /// Gives up control of what the revision has installed, and goes on owning it.
    pub async fn release(&self) -> Result<(), Failure> {
        self.edit_installed(|live| self.installer().sharing(live))
            .await
            .map(drop)
    }

    /// Keeps webhooks pointing at the provider, and verdicts current, for which the package is not needed.
    pub async fn refresh(&self) -> Result<InstalledObjects, Failure> {
        self.edit_installed(|live| {
            let mut edited = live.clone();
            if live.is_controlled_by(self.subject.object()) {
                if let Some(webhook_service) = self.webhook_service {
                    webhook_service.apply(&mut edited);
                }
                if let Some(choice) = self.choice {
                    choice.mark(&mut edited, Some(live));
                }
            }
            edited
        })
        .await
    }

    async fn edit_installed(
        &self,
        edit: impl Fn(&Value) -> Value + Sync,
    ) -> Result<InstalledObjects, Failure> {
        let confirmed = tokio::sync::OnceCell::new();
        let edit_once = async |reference: &Value| {
            tokio::task::yield_now().await;
            let (cache, key) = (
                self.cache_of(reference).await?,
                Key::cluster(reference.text(&["name"]).unwrap_or_default()),
            );
            let live = to_json(self.ctx.read(&cache, &key).await).during(SYNC)?;
            let Some(live) = live.filter(|live| self.installer().has_installed(reference, live))
            else {
                return Ok(InstalledObjects {
                    calls_provider: false,
                    is_in_control: reference["uid"].is_string(),
                });
            };
            let edited = edit(&live);
            if edited != live {
                confirmed
                    .get_or_try_init(|| self.subject.confirm(self.ctx))
                    .await
                    .during(SYNC)?;
                self.ctx
                    .writer()
                    .replace(&cache, live, &edited)
                    .await
                    .during(SYNC)?;
            }
            Ok(InstalledObjects {
                calls_provider: calls_provider(&edited),
                is_in_control: edited.is_controlled_by(self.subject.object()),
            })
        };
        let (references, edit_once) = (
            self.subject.object().items(&["status", "objectRefs"]),
            &edit_once,
        );
        let edits = references
            .iter()
            .map(|it| retry_on_conflict(move || edit_once(it)));
        let findings = self.concurrently(edits.collect()).await?;
        Ok(InstalledObjects {
            calls_provider: findings.iter().any(|it| it.calls_provider),
            is_in_control: findings.iter().all(|it| it.is_in_control),
        })
    }

    async fn compare(&self, packaged: &Packaged, meta: &Meta) -> Result<Comparison, Failure> {
        let (installer, mut desired) = (self.installer(), packaged.abridged().during(SYNC)?);
        installer.adapt(&mut desired, packaged.is_converted, meta);
        let cache = self.cache_of(&desired).await?;
        let live = to_json(self.ctx.read(&cache, &Key::of(&desired)).await).during(SYNC)?;
        if State::of(installer.0) != State::Active {
            // To become the only owner of a user's own object would be to take it along when deleted.
            let wanted = live
                .as_ref()
                .filter(|live| !live.items(OWNERS).is_empty())
                .map(|live| installer.sharing(live));
            let needs_write = wanted.is_some() && wanted != live;
            let wanted = wanted.unwrap_or(desired);
            return Ok(Comparison {
                cache,
                live,
                wanted,
                needs_write,
            });
        }
        match self.webhook_service {
            Some(webhook_service) => webhook_service.apply(&mut desired),
            None if calls_provider(&desired) => {
                let lack = "has webhooks, which need a certificate in the Secret that status.tlsServerSecretName names";
                return Err(Failure::because(
                    SYNC,
                    format!("{} {} {lack}", desired.kind(), desired.name()),
                ));
            }
            None => {}
        }
        if let Some(live) = &live {
            self.conflicts.check(live).await?;
        }
        let mut wanted = installer.controlling(&desired, live.as_ref());
        if let Some(choice) = self.choice {
            choice.mark(&mut wanted, live.as_ref());
        }
        packaged.choose_form(&mut wanted);
        Ok(Comparison {
            needs_write: live.as_ref() != Some(&wanted),
            cache,
            live,
            wanted,
        })
    }

    /// A comparison that is fit to be written, with its schemas if they have to be sent.
    async fn prepare(&self, packaged: &Packaged, meta: &Meta) -> Result<Comparison, Failure> {
        let mut comparison = self.compare(packaged, meta).await?;
        if comparison
            .live
            .as_ref()
            .is_none_or(|live| differ_in_versions(live, &comparison.wanted))
        {
            packaged
                .restore_schemas(&mut comparison.wanted)
                .during(SYNC)?;
        }
        Ok(comparison)
    }

    async fn dry_run(&self, packaged: &Packaged, meta: &Meta) -> Result<(), Failure> {
        let attempt = || async {
            let Comparison {
                cache,
                live,
                wanted,
                ..
            } = self.prepare(packaged, meta).await?;
            self.ctx
                .writer()
                .dry_run(&cache, live.as_ref(), &wanted)
                .await
                .during(SYNC)
        };
        retry_on_conflict(attempt)
            .await
            .map_err(|failure| self.about(packaged, failure))
    }

    async fn write(
        &self,
        packaged: &Packaged,
        meta: &Meta,
        deadline: Instant,
    ) -> Result<Option<Value>, Failure> {
        if Instant::now() > deadline {
            return Ok(None);
        }
        let attempt = || async {
            let Comparison {
                cache,
                live,
                wanted,
                needs_write,
            } = self.prepare(packaged, meta).await?;
            let stored = if needs_write {
                self.ctx
                    .writer()
                    .store(&cache, live, &wanted)
                    .await
                    .during(SYNC)?
            } else {
                wanted
            };
            Ok(Some(reference_to(&stored)))
        };
        retry_on_conflict(attempt)
            .await
            .map_err(|failure| self.about(packaged, failure))
    }

    fn about(&self, packaged: &Packaged, failure: Failure) -> Failure {
        let Failure::Error { reason, message } = failure else {
            return failure;
        };
        let image = self
            .subject
            .object()
            .text(&["spec", "image"])
            .unwrap_or_default();
        Failure::because(
            reason,
            format!("document {} of {image}: {message}", packaged.document),
        )
    }

    async fn concurrently<T>(
        &self,
        work: Vec<impl Future<Output = Result<T, Failure>>>,
    ) -> Result<Vec<T>, Failure> {
        stream::iter(work)
            .buffer_unordered(self.shared.settings.establishers)
            .try_collect()
            .await
    }

    fn installer(&self) -> Installer<'_> {
        Installer(self.subject.object())
    }

    /// The cache for an object, or for a reference to one.
    async fn cache_of(&self, object: &Value) -> Result<Cache, Failure> {
        match object.kind() {
            CRD => Ok(self.shared.caches.crds.clone()),
            MRD => Ok(self.shared.caches.mrds.clone()),
            kind => self
                .shared
                .caches
                .core
                .all_of(object.api_version(), kind)
                .await
                .during(SYNC),
        }
    }
}

async fn retry_on_conflict<T, F: Future<Output = Result<T, Failure>>>(
    attempt: impl Fn() -> F,
) -> Result<T, Failure> {
    attempt
        .retry(retry::fixed(ATTEMPTS, Duration::ZERO))
        .when(|failure| matches!(failure, Failure::Conflict))
        .await
}
