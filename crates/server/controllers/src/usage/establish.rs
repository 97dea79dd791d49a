//! How a living Usage is put into force.

use crossplane_admission::usage::reach::{Grounds, Obstacle};
use crossplane_admission::usage::release::Trigger;
use crossplane_admission::usage::{Identity, Resource, Usage, reach, set_labelled};
use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::annotations::ALLOW_USAGES_FROM;
use crossplane_object::in_use::marked;
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::set_condition;
use crossplane_runtime::{
    Cache, During, Error, Failure, Key, ReconcileContext, Scope, Selection, Subject,
};
use serde_json::Value;

use super::reasons::{GET_USED, GET_USER, MARK, RESOLVE, SAVE};
use super::release::release;
use super::shared::{Shared, key_in, to_shallow_json};

/// An object that a Usage may protect.
struct Used {
    cache: Cache,
    object: Value,
    grounds: Grounds,
}

/// What the read of a Usage's `spec.of` has found.
enum Lookup {
    Protectable(Used),
    Unprotectable(Obstacle),
}

impl Shared {
    pub(super) async fn establish(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<(), Failure> {
        let ready = status::find(&subject.status, types::READY).filter(Condition::is_true);
        let observed = ready.and_then(|ready| ready.observed_generation);
        let is_new = observed != subject.object().generation();
        if is_new && observed.is_some() {
            // `Ready` described an earlier spec. Success sets it again, before the status is written.
            withdraw_ready(subject);
        }

        let mut usage = Usage::read(subject.object()).during(RESOLVE)?;
        let selected = self.select(ctx, subject.object(), &mut usage.of).await;
        if let Some(former) = usage.former() {
            let _lock = self.locks.lock(former.identity().name).await;
            self.abandon(ctx, subject, &usage, former).await?;
        }
        let mut edited = match selected? {
            Some(chosen) => usage.of.resolved(subject.object(), &chosen),
            None => subject.object().clone(),
        };
        // The object is protected as soon as it is known, whatever is wrong with its user.
        let user = self.user(ctx, &mut edited, &mut usage).await;
        let edited = usage.in_force(&edited, user.as_ref().ok().and_then(Option::as_ref));
        self.protect(ctx, subject, &usage, edited, is_new).await?;
        user?;
        set_condition(subject, status::available());
        Ok(())
    }

    /// Resolves the selector of a `resource` that has no name yet, and returns the chosen object's
    /// metadata.
    async fn select(
        &self,
        ctx: &ReconcileContext,
        usage: &Value,
        resource: &mut Resource,
    ) -> Result<Option<Value>, Failure> {
        if resource.name.is_some() {
            return Ok(None);
        }
        let caches = &self.caches;
        let cache = caches
            .any(&resource.api_version, &resource.kind)
            .await
            .during(RESOLVE)?;
        let first = self.first_match(ctx, &cache, usage, resource).await;
        let Some(chosen) = first.during(RESOLVE)? else {
            let is_namespaced = cache.kind().scope() == Scope::Namespaced;
            return Err(Failure::because(
                RESOLVE,
                reach::no_match(usage, resource, is_namespaced),
            ));
        };
        resource.name = Some(chosen.name().to_owned());
        Ok(Some(chosen))
    }

    async fn first_match(
        &self,
        ctx: &ReconcileContext,
        cache: &Cache,
        usage: &Value,
        resource: &Resource,
    ) -> Result<Option<Value>, Error> {
        let kind = match (cache.kind().scope(), &resource.namespace) {
            (Scope::Cluster, _) => cache.kind().clone(),
            (Scope::Namespaced, Some(namespace)) => cache.kind().clone().within(namespace),
            (Scope::Namespaced, None) => return Ok(None),
        };
        let labels = resource.selector.clone().unwrap_or_default().match_labels;
        let selection = Selection::new(&kind, resource.namespace.as_deref(), labels.clone());
        // Waiting for the first object with these labels costs no request.
        if cache.outlines(&selection).is_some_and(|it| it.is_empty()) {
            ctx.follow_selected(cache, &selection);
            return Ok(None);
        }
        // This holds the watch open without a list for each change to an object that does not fit.
        ctx.health(cache);
        let labels: Vec<_> = labels
            .iter()
            .map(|(key, value)| (&**key, &**value))
            .collect();
        let reader = self.caches.reader();
        reader
            .find_metadata(&kind, labels, |it| resource.selects(usage, it))
            .await
    }

    /// Reads the user, if there is one. `edited` gets the name that its selector finds.
    async fn user(
        &self,
        ctx: &ReconcileContext,
        edited: &mut Value,
        usage: &mut Usage,
    ) -> Result<Option<Value>, Failure> {
        let Some(by) = &mut usage.by else {
            return Ok(None);
        };
        if let Some(chosen) = self.select(ctx, edited, by).await? {
            *edited = by.resolved(edited, &chosen);
        }
        let by = by.clone();
        let (cache, key) = self.served(&by).await.during(GET_USER)?;
        let user =
            to_shallow_json(ctx.get_confirming_absence(&cache, &key).await).during(GET_USER)?;
        match user.filter(|user| reach::may_be_user(edited, user)) {
            Some(user) => Ok(Some(user)),
            None => Err(Failure::of(GET_USER, &missing(usage, &by, &key))),
        }
    }

    /// Stores `edited`, and then labels the object.
    async fn protect(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        usage: &Usage,
        mut edited: Value,
        is_new: bool,
    ) -> Result<(), Failure> {
        let _lock = self.locks.lock(usage.of.identity().name).await;
        let used = self.look_up_used(ctx, usage, is_new).await;
        match &used {
            Ok(Lookup::Protectable(used)) if used.grounds == Grounds::Allowed => {
                set_labelled(&mut edited, Some(&used.object));
            }
            // The annotation would block the deletion of the namespace for an object that is not there.
            Ok(Lookup::Unprotectable(Obstacle::Absent(_))) => set_labelled(&mut edited, None),
            _ => {}
        }
        subject.save(ctx, &edited).await.during(SAVE)?;

        let Used {
            cache,
            object,
            grounds,
        } = match used.during(GET_USED)? {
            Lookup::Protectable(used) => used,
            Lookup::Unprotectable(obstacle) => {
                let was_ready = withdraw_ready(subject);
                let was_protected = was_ready || usage.labelled.is_some();
                if was_protected
                    && matches!(
                        obstacle,
                        Obstacle::Closed { .. } | Obstacle::ClusterScoped(_)
                    )
                {
                    self.abandon(ctx, subject, usage, &usage.of).await?;
                }
                return Err(Failure::of(GET_USED, &obstacle));
            }
        };
        if grounds == Grounds::Inherited {
            let (object, own) = (Identity::of(&object), subject.object().namespace());
            let remedy = format!("{ALLOW_USAGES_FROM}={}", own.unwrap_or_default());
            let message = format!(
                "{object} is protected only until this Usage changes; annotate it with {remedy}"
            );
            ctx.warn(MARK, message);
        }
        let marked = marked(&object, true);
        if marked != object {
            // A Usage that has gone by now would leave the label behind for ever.
            subject.confirm(ctx).await.during(MARK)?;
            ctx.writer()
                .replace(&cache, object, &marked)
                .await
                .during(MARK)?;
        }
        Ok(())
    }

    async fn look_up_used(
        &self,
        ctx: &ReconcileContext,
        usage: &Usage,
        is_new: bool,
    ) -> Result<Lookup, Error> {
        let (cache, key) = self.served(&usage.of).await?;
        ctx.follow(&cache, &key);
        // A late cache could show a label that has gone, and `Ready` would then be a lie.
        let object = if is_new {
            cache.read_live(&key).await
        } else {
            cache.get_confirming_absence(&key).await
        };
        let Some(object) = to_shallow_json(object)? else {
            return Ok(Lookup::Unprotectable(missing(usage, &usage.of, &key)));
        };
        Ok(match usage.effective_grounds_for(&object) {
            Ok(grounds) => Lookup::Protectable(Used {
                cache,
                object,
                grounds,
            }),
            Err(obstacle) => Lookup::Unprotectable(obstacle),
        })
    }

    /// Releases an object that a living Usage no longer protects. The caller holds that object's lock.
    async fn abandon(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        usage: &Usage,
        resource: &Resource,
    ) -> Result<(), Failure> {
        let confirmed = subject.confirm(ctx).await.during(SAVE)?;
        release(
            self,
            ctx,
            &confirmed,
            usage,
            resource,
            Trigger::NoLongerProtected,
        )
        .await?;
        let mut edited = subject.object().clone();
        set_labelled(&mut edited, None);
        subject.save(ctx, &edited).await.during(SAVE)
    }

    /// Fails unless the kind is served in the very version that `resource` names.
    async fn served(&self, resource: &Resource) -> Result<(Cache, Key), Error> {
        let cache = self
            .caches
            .any(&resource.api_version, &resource.kind)
            .await?;
        let key = key_in(
            &cache,
            resource.namespace.as_deref(),
            resource.identity().name,
        );
        Ok((cache, key))
    }
}

fn missing(usage: &Usage, resource: &Resource, key: &Key) -> Obstacle {
    usage.missing(Identity {
        namespace: key.namespace(),
        ..resource.identity()
    })
}

/// Returns whether the Usage was ready.
fn withdraw_ready(subject: &mut Subject) -> bool {
    let was_ready = status::find(&subject.status, types::READY).is_some_and(|it| it.is_true());
    if was_ready {
        set_condition(
            subject,
            Condition::new(types::READY, false, reasons::UNAVAILABLE),
        );
    }
    was_ready
}
