//! Taking away the CRD of a kind that its provider's lists leave out.
//!
//! Each step is chosen by what the CRD itself shows, so a new leader goes on where the last one stopped.

use std::collections::HashMap;
use std::time::Duration;

use crossplane_api::pkg::apis::ApiFilter;
use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use crossplane_packages::contents::abridge;
use crossplane_packages::filter::seal::{Form, Phase};
use crossplane_packages::filter::{Api, seal};
use crossplane_packages::managed;
use crossplane_packages::managed::{STATE, Upkeep};
use crossplane_reconcile::{housekeeping, to_json};
use crossplane_runtime::{
    During, Failure, Key, Kind, Next, ReconcileContext, Scope, Subject, View,
};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::Definitions;

const REMOVE: &str = "RemoveAPI";

/// When this leader first saw each sealed CRD, with the UID and the generation that it had. Another
/// process's clock says nothing here, so a new leader waits anew.
#[derive(Default)]
pub struct Seals(Mutex<HashMap<Key, ([Value; 2], Instant)>>);

impl Seals {
    fn age(&self, crd: &Value) -> Duration {
        let identity = ["uid", "generation"].map(|field| crd["metadata"][field].clone());
        let mut seen = self.0.lock();
        let known = seen.remove(&Key::of(crd)).filter(|(it, _)| *it == identity);
        let since = known.map_or_else(Instant::now, |(_, since)| since);
        seen.insert(Key::of(crd), (identity, since));
        since.elapsed()
    }

    pub fn forget(&self, key: &Key) {
        self.0.lock().remove(key);
    }
}

/// What one reconcile has come to.
pub struct Progress {
    pub phase: Phase,
    /// The CRD, unless it has gone or is a stub.
    pub crd: Option<Value>,
    pub next: Next,
}

impl Progress {
    fn at(phase: Phase, crd: Option<Value>) -> Self {
        Self {
            phase,
            crd,
            next: Next::OnChange,
        }
    }
}

impl Definitions {
    /// Takes the next step. `spec.state` follows: it is `Active` for as long as the kind has its own CRD.
    pub(super) async fn remove(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
        filter: &ApiFilter,
    ) -> Result<Progress, Failure> {
        let live = to_json(
            ctx.read(&self.shared.caches.crds, &Key::of(subject.object()))
                .await,
        )
        .during(REMOVE)?;
        let form = Form::of(subject.object(), live.as_ref());
        if matches!(form, Form::Whole | Form::Sealed) || form == Form::Stub && !filter.stub {
            // The right to list the kind comes with this.
            set_state(ctx, subject, "Active").await?;
        }
        let mrd = subject.object();
        let progress = match (form, live) {
            (Form::Absent | Form::Stub, live) if filter.stub => {
                self.keep_stub(ctx, mrd, live).await?
            }
            (Form::Foreign, _) => Progress::at(Phase::Foreign, None),
            (_, None) => Progress::at(Phase::Removed, None),
            (Form::Leaving, crd) => Progress::at(Phase::Sealed, crd),
            (Form::Whole | Form::Sealed, _) if !self.is_meant(ctx, mrd, filter).await? => {
                Progress::at(Phase::Held, Some(self.serve(ctx, mrd).await?))
            }
            (Form::Whole, Some(crd)) if !self.is_in_use(ctx, subject, &crd).await? => {
                self.seal(ctx, mrd, crd).await?
            }
            (Form::Whole, _) => self.keep_in_use(ctx, mrd).await?,
            (_, Some(crd)) => self.finish(ctx, subject, filter, crd).await?,
        };
        if progress.phase.is_over() {
            set_state(ctx, subject, "Inactive").await?;
        }
        Ok(progress)
    }

    /// A Provider changes with every count, so it is followed only by the definitions that it holds up.
    async fn is_meant(
        &self,
        ctx: &ReconcileContext,
        mrd: &Value,
        filter: &ApiFilter,
    ) -> Result<bool, Failure> {
        let (providers, key) = (
            self.shared.caches.packages(PackageType::Provider),
            Key::cluster(&filter.provider),
        );
        let judge = |provider| {
            let provider = to_json(provider).during(REMOVE)?;
            Ok(provider.is_none_or(|it| seal::is_meant(&it, mrd)))
        };
        if judge(providers.read(&key).await)? {
            return Ok(true);
        }
        judge(ctx.read(providers, &key).await)
    }

    /// The wait for a seal that is not old enough. A create that was validated before it may still be
    /// on its way to etcd.
    fn waiting(&self, crd: &Value) -> Option<Progress> {
        let left = self
            .shared
            .settings()
            .removal_delay
            .checked_sub(self.seals.age(crd))?;
        Some(Progress {
            next: Next::Punctually(left),
            ..Progress::at(Phase::Sealed, Some(crd.clone()))
        })
    }

    async fn keep_in_use(&self, ctx: &ReconcileContext, mrd: &Value) -> Result<Progress, Failure> {
        let crd = self.serve(ctx, mrd).await?;
        let objects = self.shared.core.watch(&kind_of(&crd), View::OnDemand);
        ctx.follow_all(&objects);
        // Its first list may be empty, which is no change to any object.
        ctx.health(&objects);
        Ok(Progress::at(Phase::InUse, Some(crd)))
    }

    async fn is_in_use(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        crd: &Value,
    ) -> Result<bool, Failure> {
        let (caches, kind) = (&self.shared.core, kind_of(crd));
        // Most kinds are empty, and are not worth a watch. The others change too often for a list each time.
        if Phase::reported(&subject.status) == Some(Phase::InUse) {
            let objects = caches.watch(&kind, View::OnDemand);
            ctx.follow_all(&objects);
            if !objects.held().is_empty() {
                return Ok(true);
            }
        }
        Ok(caches.reader().count(&kind).await.during(REMOVE)? > 0)
    }

    async fn seal(
        &self,
        ctx: &ReconcileContext,
        mrd: &Value,
        crd: Value,
    ) -> Result<Progress, Failure> {
        let sealed = seal::sealed(&self.whole(mrd).await?);
        let crd = self.write(ctx, mrd, Some(crd), &sealed).await?;
        self.waiting(&crd).ok_or(Failure::Conflict)
    }

    /// Deletes a sealed CRD or makes it a stub, or else breaks the seal.
    async fn finish(
        &self,
        ctx: &ReconcileContext,
        subject: &Subject,
        filter: &ApiFilter,
        crd: Value,
    ) -> Result<Progress, Failure> {
        let (mrd, crds, reader) = (
            subject.object(),
            &self.shared.caches.crds,
            self.shared.core.reader(),
        );
        if let Some(wait) = self.waiting(&crd) {
            return Ok(wait);
        }
        let whole: Option<Value> = reader
            .get(crds.kind(), &Key::of(&crd))
            .await
            .during(REMOVE)?;
        let Some(whole) = whole
            .filter(|it| it["metadata"]["resourceVersion"] == crd["metadata"]["resourceVersion"])
        else {
            crds.read_live(&Key::of(&crd)).await.during(REMOVE)?;
            return Err(Failure::Conflict);
        };
        if !seal::holds(&whole) {
            return self.seal(ctx, mrd, crd).await;
        }
        if reader.count(&kind_of(&crd)).await.during(REMOVE)? > 0 {
            ctx.warn(
                REMOVE,
                "An object was created as the kind was being sealed, so it stays",
            );
            return self.keep_in_use(ctx, mrd).await;
        }

        let providers = self.shared.caches.packages(PackageType::Provider);
        providers
            .read_live(&Key::cluster(&filter.provider))
            .await
            .during(REMOVE)?;
        if !self.is_meant(ctx, mrd, filter).await? {
            return Ok(Progress::at(Phase::Held, Some(self.serve(ctx, mrd).await?)));
        }
        // Both writes name this version of the CRD, so they fail if a successor has broken the seal.
        subject.confirm(ctx).await.during(REMOVE)?;
        if filter.stub {
            return self.keep_stub(ctx, mrd, Some(crd)).await;
        }
        self.check_rivals(ctx, mrd, &crd).await?;
        let provider = &filter.provider;
        let cause = format!("the lists of Provider {provider} leave it out, and it has no objects");
        (housekeeping::delete(ctx, crds, &crd, &cause).await).during(REMOVE)?;
        ctx.inform(REMOVE, "Deleted its CRD, which had no objects");
        Ok(Progress::at(Phase::Sealed, Some(crd)))
    }

    async fn keep_stub(
        &self,
        ctx: &ReconcileContext,
        mrd: &Value,
        live: Option<Value>,
    ) -> Result<Progress, Failure> {
        let stub = seal::stub(mrd);
        let mut abridged = stub.clone();
        abridge(&mut abridged);
        if live
            .as_ref()
            .is_none_or(|live| managed::upkeep(&abridged, live) != Upkeep::None)
        {
            self.write(ctx, mrd, live, &stub).await?;
        }
        Ok(Progress::at(Phase::Stubbed, None))
    }
}

async fn set_state(
    ctx: &ReconcileContext,
    subject: &mut Subject,
    state: &str,
) -> Result<(), Failure> {
    let mut edited = subject.object().clone();
    edited.put(STATE, state);
    subject.save(ctx, &edited).await.during(REMOVE)
}

/// The kind in all namespaces, in a version that its CRD serves.
fn kind_of(crd: &Value) -> Kind {
    let api = Api::of(crd);
    let scope = if crd["spec"]["scope"] == "Namespaced" {
        Scope::Namespaced
    } else {
        Scope::Cluster
    };
    Kind::new(
        &api.group,
        api.readable_version(),
        &api.kind,
        &api.plural,
        scope,
    )
}
