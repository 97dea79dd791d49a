//! Writes each object of a runtime, unless it is another's.

use std::time::SystemTime;

use crossplane_object::{OWNERS, Unstructured, owner_reference};
use crossplane_packages::contents::Meta;
use crossplane_packages::runtime::{leftovers, selected_revision};
use crossplane_reconcile::{all_to_json, delete_and_log, require};
use crossplane_runtime::{During, Failure, Key, Subject, off_thread};
use serde_json::{Value, json};

use super::issuer::{Holder, Issuer};
use super::prepared::PreparedRuntime;
use crate::reasons::SYNC;

impl PreparedRuntime<'_> {
    pub(super) async fn apply_service(&self) -> Result<Value, Failure> {
        let (cache, name) = (&self.shared.caches.services, self.runtime.service_name());
        let live = self.read(cache, &name).await?;
        if let Some(live) = &live {
            self.conflicts.check(live).await?;
            if selected_revision(live).is_none() && live.controller().is_none() {
                return Err(name_taken(live));
            }
        }
        let mut service = self.runtime.service(self.deployment.as_ref());
        if let Some(live) = &live {
            leftovers::remove_metadata(&mut service, live);
        }
        self.merge(cache, live, &service).await
    }

    /// Deletes the Services that we made for the revision under another name. Nothing points at them now.
    pub(super) async fn drop_renamed_services(&self, subject: &Subject) -> Result<(), Failure> {
        let (cache, revision) = (&self.shared.caches.services, self.runtime.revision);
        let kept = self.service.name();
        for service in all_to_json(cache.list().await).during(SYNC)? {
            if service.name() != kept && leftovers::is_made_for(&service, revision) {
                let confirmed = subject.confirm(self.ctx).await.during(SYNC)?;
                let (kind, name) = (revision.kind(), revision.name());
                let cause = format!("{kind} {name} now has Service {kept}");
                let deleted = delete_and_log(self.ctx, &confirmed, cache, &service, &cause).await;
                deleted.during(SYNC)?;
            }
        }
        Ok(())
    }

    pub(super) async fn apply_secret(&self, field: &str, holder: Holder) -> Result<Value, Failure> {
        let (revision, settings, cache) = (
            self.runtime.revision,
            &self.shared.settings,
            &self.shared.caches.core.secrets,
        );
        let Some(name) = revision.text(&["spec", field]) else {
            return Ok(Value::Null);
        };
        let live = self.read(cache, name).await?;
        let mut secret = live.clone().unwrap_or_else(|| {
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": settings.namespace, "name": name}})
        });
        if settings.authority_secret == name || settings.own_secrets.iter().any(|own| own == name) {
            return Err(name_taken(&secret));
        }
        self.conflicts.check(&secret).await?;
        let root = require(
            self.ctx,
            cache,
            &self
                .shared
                .settings
                .namespaced_key(&settings.authority_secret),
            SYNC,
        )
        .await?;
        let (of_core, is_mounted) = (
            self.read(cache, &settings.own_secrets[0]).await?,
            self.deployment.is_some(),
        );
        let issuer = Issuer::new(&root, of_core.as_ref()).during(SYNC)?;
        if !is_owned_by_package(&secret) && issuer.is_from_other_issuer(&secret, SystemTime::now())
        {
            self.ctx.warn(
                SYNC,
                format!("Secret {name} holds a certificate from elsewhere, which is used as it is"),
            );
            return Ok(secret);
        }
        secret.put(OWNERS, vec![owner_reference(revision, true)]);
        let filled = off_thread(move || {
            issuer
                .fill(&mut secret, &holder, is_mounted, SystemTime::now())
                .map(|()| secret)
        });
        self.ctx
            .writer()
            .store(cache, live, &filled.await.during(SYNC)?)
            .await
            .during(SYNC)
    }

    /// One account may serve several packages, and one that its user made is never ours to delete.
    pub(super) async fn apply_account(&self, name: &str) -> Result<(), Failure> {
        let cache = &self.shared.caches.accounts;
        let (live, of_core) = (
            self.read(cache, name).await?,
            self.read(cache, &self.shared.settings.service_account)
                .await?,
        );
        let mut account = self.runtime.account(name, of_core.as_ref(), live.as_ref());
        if let Some(live) = &live {
            let has_other_controller = self.conflicts.has_other_controller(live).await?;
            let mut owners = live.items(OWNERS).to_vec();
            owners.retain(|it| {
                has_other_controller
                    || it["controller"] != true
                    || it["uid"] == self.runtime.revision.uid()
            });
            account.put_unless_empty(OWNERS, owners);
            if is_owned_by_package(live) {
                account.add_owner(owner_reference(
                    self.runtime.revision,
                    !has_other_controller,
                ));
            }
            // On an account that is shared, nothing tells which package has asked for what.
            if account.items(OWNERS).len() == 1 && account.is_controlled_by(self.runtime.revision) {
                leftovers::remove_metadata(&mut account, live);
                let deployment = self.deployment.as_ref();
                self.runtime.withdraw_pull_secrets(
                    &mut account,
                    live,
                    of_core.as_ref(),
                    deployment,
                );
            }
        }
        self.merge(cache, live, &account).await.map(drop)
    }

    pub(super) async fn apply_deployment(
        &self,
        subject: &Subject,
        meta: Option<&Meta>,
    ) -> Result<Value, Failure> {
        let (cache, live) = (&self.shared.caches.deployments, self.deployment.clone());
        if let Some(live) = &live {
            self.conflicts.check(live).await?;
            // An earlier revision's Deployment is about to go, and a retry then succeeds.
            if selected_revision(live) != Some(self.runtime.revision.name()) {
                return Err(name_taken(live));
            }
        }
        let mark = self.mark();
        let Some(wanted) = self
            .runtime
            .deployment(live.as_ref(), meta, mark.as_deref())
        else {
            return Ok(live.unwrap_or_default());
        };
        // Two versions of a provider must not run side by side.
        subject.confirm(self.ctx).await.during(SYNC)?;
        self.merge(cache, live, &wanted).await
    }
}

fn is_owned_by_package(object: &Value) -> bool {
    object
        .items(OWNERS)
        .iter()
        .any(|it| it.api_version().starts_with("pkg.crossplane.io/"))
}

pub(super) fn name_taken(object: &Value) -> Failure {
    Failure::because(
        SYNC,
        format!(
            "the name of {} {} is taken by one that is not this revision's",
            object.kind(),
            Key::of(object)
        ),
    )
}
