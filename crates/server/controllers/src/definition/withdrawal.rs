//! Looks after the claims of an XRD that has lost its `claimNames`.
//!
//! They are served until their users have deleted them, and then their CRD goes. Deleting them here
//! would take their resources along.

use crossplane_api::condition::types;
use crossplane_api::names::annotations::WITHDRAWN_CLAIMS;
use crossplane_api::names::categories;
use crossplane_object::{Unstructured, status};
use crossplane_reconcile::{add_finalizer, remove_finalizer, set_condition, to_json};
use crossplane_runtime::{Cache, During, Error, Failure, Key, ReconcileContext, Subject};
use crossplane_schema::definition::{Api, Served};
use serde_json::{Value, json};

use super::controller::Definitions;
use super::teardown::remaining;

/// How upstream reports that an XRD offers no claim.
pub(super) fn no_type() -> Value {
    json!({"apiVersion": "", "kind": ""})
}

impl Definitions {
    /// Says whether the XRD has claims that it no longer names, and notes their plural on it. Without
    /// that, the RBAC manager would take away the right to serve them.
    pub(super) async fn note_withdrawal(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<bool, Error> {
        let path = ["metadata", "annotations", WITHDRAWN_CLAIMS];
        let plural = self.withdrawn_plural(subject.object()).await?;
        if subject.object().text(&path) != plural.as_deref() {
            let mut noted = subject.object().clone();
            match &plural {
                Some(plural) => noted.put(&path, plural.as_str()),
                None => noted.unset(&path),
            }
            subject.save(ctx, &noted).await?;
        }
        Ok(plural.is_some())
    }

    async fn withdrawn_plural(&self, xrd: &Value) -> Result<Option<String>, Error> {
        let noted = xrd.annotation(WITHDRAWN_CLAIMS);
        let has_offered = noted.is_some()
            || xrd.has_finalizer(Api::Claim.finalizer())
            || status::find(&xrd["status"], types::OFFERED).is_some();
        let Some(group) = xrd.text(&["spec", "group"]).filter(|_| has_offered) else {
            return Ok(None);
        };
        let caches = &self.context.caches;
        let crd_of = async |plural: &str| {
            let key = Key::cluster(&format!("{plural}.{group}"));
            to_json(caches.crds.read(&key).await)
        };
        let is_own = async |plural: &str| {
            let crd = crd_of(plural).await?;
            Ok::<_, Error>(crd.is_some_and(|crd| crd.is_controlled_by(xrd)))
        };
        if let Some(named) = xrd.text(&["spec", "claimNames", "plural"])
            && is_own(named).await?
        {
            return Ok(None);
        }
        if !caches.crds.has_listed() {
            return Err(Error::Outdated {
                action: "rely on the list of CRDs".to_owned(),
            });
        }
        for crd in caches.crds.held() {
            if let Some((plural, rest)) = crd.key().name().split_once('.')
                && rest == group
                && crd.key().name() != xrd.name()
                && is_own(plural).await?
            {
                return Ok(Some(plural.to_owned()));
            }
        }
        let Some(noted) = noted else {
            return Ok(None);
        };
        let crd = crd_of(noted).await?.filter(|crd| is_restored(crd, xrd));
        Ok(crd.map(|_| noted.to_owned()))
    }

    /// Takes back the CRD of withdrawn claims after a restore.
    ///
    /// That waits for a claim, or the CRD would be deleted as empty while its claims are still being
    /// restored. The failure's backoff brings the next look.
    pub(super) async fn adopt(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        crd: &Value,
    ) -> Result<(), Failure> {
        let (caches, reason) = (&self.context.caches, self.names.terminate);
        let mut adopted = crd.clone();
        adopted.set_controller(subject.object()).during(reason)?;
        let claims = match Served::by(crd).map(|it| caches.instances(&it)) {
            Some(cache) => cache.list_live().await.during(reason)?,
            None => Vec::new(),
        };
        if claims.is_empty() {
            let message = format!(
                "CRD {} of the withdrawn claims has no owner, and is adopted once it has a claim. If none is to be restored, delete it",
                crd.name()
            );
            return Err(Failure::because(reason, message));
        }
        (add_finalizer(ctx, subject, self.api.finalizer()).await).during(reason)?;
        // The garbage collector would delete the CRD of an XRD that has gone.
        subject.confirm(ctx).await.during(reason)?;
        let writer = ctx.writer();
        let stored = writer
            .store(&caches.crds, Some(crd.clone()), &adopted)
            .await;
        stored.map(drop).during(reason)
    }

    /// Waits for the withdrawn claims to go, and then deletes their CRD.
    pub(super) async fn retire(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        crd: &Value,
        child: Option<(Served, Cache)>,
    ) -> Result<(), Error> {
        add_finalizer(ctx, subject, self.api.finalizer()).await?;
        let claims = remaining(ctx, crd, child.as_ref().map(|(_, cache)| cache)).await?;
        let message = match child.filter(|_| !claims.is_empty()) {
            Some((served, _)) => {
                let r#type = json!(served.type_reference());
                subject.status.put(&self.api.status_path(), r#type);
                format!(
                    "spec.claimNames no longer names the kind {}, whose claims are served until the last is deleted. Name it again to keep them",
                    served.kind
                )
            }
            None => self.delete_crd(ctx, subject, crd).await?,
        };
        set_condition(subject, self.api.terminating(&message));
        Ok(())
    }

    /// Takes all that was there for its claims off an XRD that has none.
    pub(super) async fn offer_nothing(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<(), Error> {
        self.stop_child(&Key::of(subject.object()));
        if !subject.status.at(&self.api.status_path()).is_null() {
            subject.status.put(&self.api.status_path(), no_type());
        }
        status::remove(&mut subject.status, types::OFFERED);
        remove_finalizer(ctx, subject, self.api.finalizer()).await
    }
}

/// Whether the CRD that the XRD's note names is one of withdrawn claims that has lost its owner.
pub(super) fn is_restored(crd: &Value, xrd: &Value) -> bool {
    let names = &crd["spec"]["names"];
    (crd.controller().is_none() || crd.is_controlled_by_namesake_of(xrd))
        && (names.items(&["categories"]).iter()).any(|it| *it == categories::CLAIM)
        && names["plural"] != xrd["spec"]["claimNames"]["plural"]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_crd_of_claims_that_is_neither_anothers_nor_named_again_counts_as_restored() {
        let xrd = |name: &str, uid: &str| {
            json!({
                "apiVersion": "apiextensions.crossplane.io/v1",
                "kind": "CompositeResourceDefinition",
                "metadata": {"name": name, "uid": uid},
                "spec": {"claimNames": {"plural": "sites"}},
            })
        };
        for (plural, category, owner, expected) in [
            ("apps", "claim", None, true),
            ("apps", "claim", Some(xrd("xapps.g.org", "earlier")), true),
            ("apps", "claim", Some(xrd("others.g.org", "other")), false),
            ("apps", "composite", None, false),
            ("sites", "claim", None, false),
        ] {
            let mut crd = json!({"spec": {"names": {"plural": plural, "categories": [category]}}});
            if let Some(owner) = owner {
                crd.set_controller(&owner).unwrap();
            }
            let own = xrd("xapps.g.org", "own");
            assert_eq!(is_restored(&crd, &own), expected, "{crd}");
        }
    }
}
