//! A revision's entry in the Lock.

use crossplane_api::condition::types;
use crossplane_api::pkg::lock::{Dependency, LOCK_NAME, Lock, LockedPackage, PackageType};
use crossplane_object::{Unstructured, status};
use crossplane_packages::dependencies::{DependencyStatus, Graph, enter, entry, is_entry_of};
use crossplane_packages::establish::Installer;
use crossplane_packages::history::is_replaced_by;
use crossplane_packages::pinned::is_external;
use crossplane_reconcile::{all_to_json, to_json};
use crossplane_runtime::{During, Failure, Key, ReconcileContext};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::reasons::RESOLVE;
use crate::shared::Shared;

pub struct LockEntry<'a> {
    pub shared: &'a Shared,
    pub ctx: &'a ReconcileContext,
    pub package_type: PackageType,
    pub revision: &'a Value,
}

pub fn entries_of(lock: &Value) -> Result<Vec<LockedPackage>, Failure> {
    Ok(Lock::deserialize(lock).during(RESOLVE)?.packages)
}

impl LockEntry<'_> {
    /// Enters the Lock, unless the revision skips dependencies, and checks its dependencies. A pinned
    /// function stays out, so that it is neither a second version nor what another package depends on.
    pub async fn join(&self, dependencies: &[Dependency]) -> Result<DependencyStatus, Failure> {
        if self.revision["spec"]["skipDependencyResolution"] == true || is_external(self.revision) {
            return self.leave().await.map(|()| DependencyStatus::default());
        }
        let installer = Installer(self.revision);
        let image = installer.image().during(RESOLVE)?;
        let own = entry(
            self.package_type,
            self.revision.name(),
            &image,
            dependencies,
        );
        let revisions = self.shared.caches.revisions(self.package_type);
        let siblings = match self.package_type {
            PackageType::Function => revisions.list().await,
            _ => revisions.list_indexed(installer.package_label()).await,
        };
        let siblings = all_to_json(siblings).during(RESOLVE)?;
        // Crossplane 2.5 lets pinned functions in, under whichever Function's name.
        let is_leaving = |it: &&Value| {
            let is_sibling = Installer(it).package_label() == installer.package_label();
            is_external(it) || (is_sibling && is_replaced_by(it, self.revision))
        };
        let siblings: Vec<_> = siblings
            .iter()
            .filter(is_leaving)
            .map(Unstructured::name)
            .collect();

        let lock = self
            .edit(|entries| enter(entries, own.clone(), &siblings))
            .await?;
        let resolved = status::find(&lock["status"], types::RESOLVED).unwrap_or_default();
        let registry = &self.shared.settings.default_registry;
        Ok(Graph::of(&entries_of(&lock)?, registry).status_of(&own, &resolved.message))
    }

    pub async fn leave(&self) -> Result<(), Failure> {
        let is_own = |it: &LockedPackage| is_entry_of(it, self.package_type, self.revision.name());
        self.edit(|entries| entries.retain(|it| !is_own(it)))
            .await
            .map(drop)
    }

    async fn edit(&self, change: impl Fn(&mut Vec<LockedPackage>)) -> Result<Value, Failure> {
        let (cache, _guard) = (
            &self.shared.caches.lock,
            self.shared.lock_edits.lock().await,
        );
        let live = to_json(self.ctx.read(cache, &Key::cluster(LOCK_NAME)).await).during(RESOLVE)?;
        let mut lock = live.clone().unwrap_or_else(|| {
            json!({"apiVersion": cache.kind().api_version(), "kind": cache.kind().name(), "metadata": {"name": LOCK_NAME}})
        });
        let before = entries_of(&lock)?;
        let mut after = before.clone();
        change(&mut after);
        if after == before {
            return Ok(lock);
        }
        lock.put_unless_empty(&["packages"], json!(after));
        self.ctx
            .writer()
            .store(cache, live, &lock)
            .await
            .during(RESOLVE)
    }
}
