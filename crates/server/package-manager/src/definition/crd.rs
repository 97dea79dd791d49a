//! Writes the CRD of a ManagedResourceDefinition.

use crossplane_api::names::field_managers;
use crossplane_object::Unstructured;
use crossplane_packages::contents::abridge;
use crossplane_packages::filter::seal;
use crossplane_packages::managed::{self, CrdUpdate};
use crossplane_packages::packed;
use crossplane_reconcile::to_json;
use crossplane_runtime::{During, Failure, Key, ReconcileContext};
use crossplane_schema::definition::name_conflict;
use serde_json::{Value, json};

use crate::ownership::OwnerConflicts;
use crate::shared::Shared;

const APPLY: &str = "ApplyCustomResourceDefinition";

/// Takes and returns definitions and CRDs as the caches hold them: without their schemas.
#[derive(Clone, Copy)]
pub struct CrdWriter<'a> {
    pub shared: &'a Shared,
    pub ctx: &'a ReconcileContext,
}

impl CrdWriter<'_> {
    /// Makes the CRD what its definition describes, which also breaks a seal.
    pub async fn serve(&self, mrd: &Value) -> Result<Value, Failure> {
        let live = self.ctx.read(&self.shared.caches.crds, &Key::of(mrd)).await;
        let crd = match to_json(live).during(APPLY)? {
            Some(live)
                if managed::needed_update(&managed::crd_of(mrd), &live) == CrdUpdate::None =>
            {
                self.check_controller(mrd, &live).await?;
                live
            }
            live => {
                let desired = managed::crd_of(&self.with_schemas(mrd).await?);
                self.write(mrd, live, &desired).await?
            }
        };
        name_conflict(&crd).map_or(Ok(crd), |conflict| Err(Failure::because(APPLY, conflict)))
    }

    pub async fn seal(&self, mrd: &Value, live: Option<Value>) -> Result<Value, Failure> {
        let sealed = seal::sealed(&self.with_schemas(mrd).await?);
        self.write(mrd, live, &sealed).await
    }

    pub async fn stub(&self, mrd: &Value, live: Option<Value>) -> Result<(), Failure> {
        let stub = seal::stub(mrd);
        let mut abridged = stub.clone();
        abridge(&mut abridged);
        let is_current = |live| managed::needed_update(&abridged, live) == CrdUpdate::None;
        if !live.as_ref().is_some_and(is_current) {
            self.write(mrd, live, &stub).await?;
        }
        Ok(())
    }

    /// Fails if another active revision controls the CRD, whose schema may be newer than the definition's.
    pub async fn check_controller(&self, mrd: &Value, crd: &Value) -> Result<(), Failure> {
        let revision = json!({"metadata": {"uid": mrd.controller().map(|it| &it["uid"])}});
        let conflicts = OwnerConflicts::new(self.shared, self.ctx, &revision);
        conflicts.check(crd).await
    }

    /// Stores `desired`, which has its schemas.
    async fn write(
        &self,
        mrd: &Value,
        live: Option<Value>,
        desired: &Value,
    ) -> Result<Value, Failure> {
        let (crds, writer) = (&self.shared.caches.crds, self.ctx.writer());
        if let Some(live) = &live {
            self.check_controller(mrd, live).await?;
        }
        let stored = match live
            .as_ref()
            .map(|live| managed::needed_update(desired, live))
        {
            Some(CrdUpdate::Replace(edited)) => writer.store(crds, live, &edited).await,
            _ => {
                writer
                    .apply(crds, live, field_managers::MANAGED, desired)
                    .await
            }
        };
        stored.during(APPLY)
    }

    /// Reads a definition from the API server, which also shows whether the cached one is current.
    /// It comes unpacked.
    pub async fn with_schemas(&self, mrd: &Value) -> Result<Value, Failure> {
        let (reader, kind) = (
            self.shared.caches.core.reader(),
            self.shared.caches.mrds.kind(),
        );
        let whole: Option<Value> = reader.get(kind, &Key::of(mrd)).await.during(APPLY)?;
        let whole = whole.filter(|whole| is_same_version(whole, mrd));
        let mut whole = whole.ok_or(Failure::Conflict)?;
        packed::unpack(&mut whole).during(APPLY)?;
        Ok(whole)
    }
}

pub fn is_same_version(a: &Value, b: &Value) -> bool {
    a["metadata"]["resourceVersion"] == b["metadata"]["resourceVersion"]
}
