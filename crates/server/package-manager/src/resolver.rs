//! The controller of the Lock, which installs and moves the packages that others depend on.

use std::sync::Arc;

use crossplane_api::condition::{Condition, types};
use crossplane_api::names::finalizers;
use crossplane_api::pkg::API_VERSION;
use crossplane_api::pkg::lock::{LockedPackage, PackageType};
use crossplane_object::{Unstructured, status};
use crossplane_packages::dependencies::{Graph, Need};
use crossplane_packages::filter::needs;
use crossplane_packages::pinned;
use crossplane_packages::reference::{Reference, Source, with_version};
use crossplane_reconcile::{all_to_json, set_condition};
use crossplane_runtime::{
    Cache, During, Failure, Key, Next, ReconcileContext, Reconciler, Subject,
};
use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::access::ImageAccess;
use crate::lock::entries_of;
use crate::reasons::RESOLVE;
use crate::shared::Shared;

/// How many dependencies are looked up at once.
const CONCURRENT_LOOKUPS: usize = 8;

pub struct LockReconciler(pub Arc<Shared>);

impl Reconciler for LockReconciler {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let entries = self.prune(ctx, subject).await?;
        if entries.is_empty() && status::find(&subject.status, types::RESOLVED).is_none() {
            return Ok(Next::OnChange);
        }
        self.widen(ctx, subject, &entries).await?;
        let graph = Graph::of(&entries, &self.0.settings.default_registry);
        let (needs, read) = (graph.needs(), &*subject);
        let resolutions: Vec<_> = needs
            .iter()
            .map(|need| self.resolve(ctx, read, &entries, need))
            .collect();
        let outcomes: Vec<_> = stream::iter(resolutions)
            .buffered(CONCURRENT_LOOKUPS)
            .collect()
            .await;

        // Revisions repeat the lines that concern them.
        let (mut lines, mut is_unresolvable) = (graph.graph_problems(), false);
        for (need, outcome) in needs.iter().zip(outcomes) {
            is_unresolvable |= outcome.is_err();
            match outcome {
                Err(Failure::Conflict) => return Err(Failure::Conflict),
                Ok(message) | Err(Failure::Error { message, .. }) => {
                    lines.push(format!("{need}: {message}"));
                }
            }
        }
        if is_unresolvable {
            return Err(Failure::because(RESOLVE, lines.join("\n")));
        }
        if lines.is_empty() {
            set_condition(
                subject,
                Condition::new(types::RESOLVED, true, "DependencyResolutionSucceeded"),
            );
        } else {
            self.report_failure(subject, &lines.join("\n"));
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, subject: &mut Subject, message: &str) {
        set_condition(
            subject,
            Condition::new(types::RESOLVED, false, "DependencyResolutionFailed")
                .with_message(message),
        );
    }
}

impl LockReconciler {
    /// Drops the entries of revisions that went without leaving, and holds the Lock while it has others.
    async fn prune(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Vec<LockedPackage>, Failure> {
        let (mut lock, mut entries) = (subject.object().clone(), Vec::new());
        for entry in entries_of(&lock)? {
            if let Some(package_type) = entry.kind.package_type() {
                let (revisions, key) = (
                    self.0.caches.revisions(package_type),
                    Key::cluster(&entry.name),
                );
                if revisions
                    .get_confirming_absence(&key)
                    .await
                    .during(RESOLVE)?
                    .is_none()
                {
                    continue;
                }
            }
            entries.push(entry);
        }
        if entries.len() < lock.items(&["packages"]).len() {
            lock.put_unless_empty(&["packages"], json!(entries));
        }
        if entries.is_empty() {
            lock.remove_finalizer(finalizers::LOCK);
        } else if !lock.is_deleting() {
            lock.add_finalizer(finalizers::LOCK);
        }
        subject.save(ctx, &lock).await.during(RESOLVE)?;
        Ok(entries)
    }

    /// Gives the providers that were installed for others what those have declared since.
    async fn widen(
        &self,
        ctx: &ReconcileContext,
        lock: &Subject,
        entries: &[LockedPackage],
    ) -> Result<(), Failure> {
        let cache = self.0.caches.packages(PackageType::Provider);
        for live in all_to_json(ctx.list(cache).await).during(RESOLVE)? {
            let mut edited = live.clone();
            if let Some(image) = image_of(&live).filter(|_| !live.is_paused()) {
                needs::widen(
                    &mut edited,
                    &self.0.settings.source_of(image.source()),
                    entries,
                );
            }
            if edited != live {
                lock.confirm(ctx).await.during(RESOLVE)?;
                match ctx
                    .writer()
                    .replace(cache, live, &edited)
                    .await
                    .during(RESOLVE)
                {
                    // The packages that have declared more say what they lack.
                    Err(Failure::Error { reason, message }) => ctx.warn(reason, message),
                    outcome => _ = outcome?,
                }
            }
        }
        Ok(())
    }

    /// Installs or moves one dependency, and says what is now being waited for.
    async fn resolve(
        &self,
        ctx: &ReconcileContext,
        lock: &Subject,
        entries: &[LockedPackage],
        need: &Need,
    ) -> Result<String, Failure> {
        let package_type = need.kind.package_type();
        let cache = self
            .0
            .caches
            .packages(package_type.ok_or_else(|| unresolvable("its kind is no kind of package"))?);
        let waiting =
            |package: &Value| format!("waiting for {} {}", package.kind(), package.name());
        let source = self.0.settings.source_of(&need.source);
        let is_on_its_way =
            |package: &Value| !image_of(package).is_some_and(|it| need.is_locked_at(&it));
        let present = of_source(all_to_json(ctx.list(cache).await).during(RESOLVE)?, &source);
        if let Some(package) = present.filter(is_on_its_way) {
            return Ok(waiting(&package));
        }
        let version = self.choose(ctx, need).await?;

        lock.confirm(ctx).await.during(RESOLVE)?;
        // A package leaves the Lock for a moment when it is upgraded, and must not be installed twice.
        let packages = all_to_json(cache.list_live().await).during(RESOLVE)?;
        let (live, mut package) = match of_source(packages.clone(), &source) {
            Some(package) if is_on_its_way(&package) => return Ok(waiting(&package)),
            Some(package) => (Some(package.clone()), package),
            None => {
                let (live, mut package) = new_package(cache, &need.source, &packages)?;
                needs::declare(&mut package, &source, entries);
                (live, package)
            }
        };
        // An installed package keeps its own spelling, which its ImageConfigs match.
        let image = image_of(&package);
        let reference = with_version(
            image.as_ref().map_or(&*need.source, Reference::source),
            &version,
        );
        package.put(&["spec", "package"], &*reference);
        pinned::disown(&mut package);
        ctx.writer()
            .store(cache, live, &package)
            .await
            .during(RESOLVE)?;
        ctx.inform(
            RESOLVE,
            format!("Set {} {} to {reference}", package.kind(), package.name()),
        );
        Ok(waiting(&package))
    }

    async fn choose(&self, ctx: &ReconcileContext, need: &Need) -> Result<String, Failure> {
        let moves = self.0.settings.moves;
        if let Some(digest) = need.digest(moves).during(RESOLVE)? {
            return Ok(digest.to_owned());
        }
        let access = ImageAccess::resolve(
            &self.0.caches,
            &self.0.settings,
            ctx,
            &need.source,
            &Value::Null,
        )
        .await?;
        let tags = self
            .0
            .package_cache
            .fetcher
            .tags(&access)
            .await
            .during(RESOLVE)?;
        need.tag(&tags, moves).map(str::to_owned).during(RESOLVE)
    }
}

/// The package for a source that has none, and the Function without a package that it replaces, if any.
fn new_package(
    cache: &Cache,
    source: &str,
    others: &[Value],
) -> Result<(Option<Value>, Value), Failure> {
    let (kind, name) = (
        cache.kind().name(),
        Reference::parse(source, "").during(RESOLVE)?.package_name(),
    );
    match others.iter().find(|it| it.name() == name) {
        None => Ok((
            None,
            json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}}),
        )),
        Some(live) if !pinned::has_package(live) => Ok((Some(live.clone()), live.clone())),
        Some(_) => Err(unresolvable(format!(
            "the {kind} {name} is from elsewhere; install this one under another name"
        ))),
    }
}

fn image_of(package: &Value) -> Option<Reference> {
    Reference::parse(package.text(&["spec", "package"])?, "").ok()
}

fn of_source(packages: Vec<Value>, source: &Source) -> Option<Value> {
    let is_of_source =
        |package: &Value| image_of(package).is_some_and(|it| source.has(it.source()));
    packages
        .into_iter()
        .filter(is_of_source)
        .min_by(|a, b| a.name().cmp(b.name()))
}

fn unresolvable(why: impl Into<String>) -> Failure {
    Failure::because(RESOLVE, why)
}
