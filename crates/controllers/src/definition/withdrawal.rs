//! Looks after the claims of an XRD that has lost its `claimNames`.
//!
//! They are served until their users have deleted them, and then their CRD goes. Deleting them here
//! would take their resources along.

use crossplane_api::condition::types;
use crossplane_api::names::annotations::WITHDRAWN_CLAIMS;
use crossplane_cluster::{Cache, Error, Key, Pass, Subject};
use crossplane_composition::definition::{Api, Served};
use crossplane_composition::object::Unstructured;
use crossplane_composition::status;
use serde_json::{Value, json};

use super::teardown::remaining;
use super::{Definitions, no_type};
use crate::context::{hold, release, report, tree};

impl Definitions {
    /// Says whether the XRD has claims that it no longer names, and notes their plural on it. Without
    /// that, the RBAC manager would take away the right to serve them.
    pub(super) async fn note_withdrawal(
        &self,
        pass: &Pass,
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
            subject.save(pass, &noted).await?;
        }
        Ok(plural.is_some())
    }

    async fn withdrawn_plural(&self, xrd: &Value) -> Result<Option<String>, Error> {
        let has_offered = xrd.has_finalizer(Api::Claim.finalizer())
            || status::find(&xrd["status"], types::OFFERED).is_some();
        let Some(group) = xrd.text(&["spec", "group"]).filter(|_| has_offered) else {
            return Ok(None);
        };
        let caches = &self.context.caches;
        let is_own = async |plural: &str| {
            let crd = tree(
                caches
                    .crds
                    .read(&Key::cluster(&format!("{plural}.{group}")))
                    .await,
            )?;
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
        Ok(None)
    }

    /// Waits for the withdrawn claims to go, and then deletes their CRD.
    pub(super) async fn retire(
        &self,
        pass: &Pass,
        subject: &mut Subject,
        crd: &Value,
        child: Option<(Served, Cache)>,
    ) -> Result<(), Error> {
        hold(pass, subject, self.api.finalizer()).await?;
        let claims = remaining(pass, crd, child.as_ref().map(|(_, cache)| cache)).await?;
        let message = match child.filter(|_| !claims.is_empty()) {
            Some((served, _)) => {
                let r#type = json!(served.type_reference());
                subject.status.put(&self.api.status_path(), r#type);
                format!(
                    "spec.claimNames no longer names the kind {}, whose claims are served until the last is deleted. Name it again to keep them",
                    served.kind
                )
            }
            None => self.delete_crd(pass, subject, crd).await?,
        };
        report(subject, self.api.terminating(&message));
        Ok(())
    }

    /// Takes all that was there for its claims off an XRD that has none.
    pub(super) async fn offer_nothing(
        &self,
        pass: &Pass,
        subject: &mut Subject,
    ) -> Result<(), Error> {
        self.stop_child(&Key::of(subject.object()));
        if !subject.status.at(&self.api.status_path()).is_null() {
            subject.status.put(&self.api.status_path(), no_type());
        }
        status::remove(&mut subject.status, types::OFFERED);
        release(pass, subject, self.api.finalizer()).await
    }
}
