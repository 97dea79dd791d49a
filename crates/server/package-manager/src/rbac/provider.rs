//! The controllers of providers' roles and bindings.

use crossplane_api::names::labels;
use crossplane_api::pkg::revision::ProviderRevision;
use crossplane_object::Unstructured;
use crossplane_packages::roles::provider;
use crossplane_reconcile::{all_to_json, controller, to_json};
use crossplane_runtime::{
    Cache, Caches, Driver, During, Failure, Key, Kind, Next, ReconcileContext, Reconciler, Running,
    Subject, View,
};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::rbac::v1::ClusterRoleBinding;
use serde_json::Value;

use super::cluster_roles::{APPLY, apply_roles};

const BIND: &str = "BindClusterRole";

/// What providers may be granted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProviderRights {
    /// The ClusterRole whose rules a package may ask for. Without one, it may ask for none.
    pub allowed_role: Option<String>,
    /// The registry of a reference that names none.
    pub default_registry: String,
    /// The namespace in which providers run. No account of another is bound.
    pub namespace: String,
}

#[derive(Clone)]
pub struct Providers {
    rights: ProviderRights,
    /// Indexed by family.
    revisions: Cache,
    /// Indexed by the UID of their first owner.
    deployments: Cache,
    roles: Cache,
    bindings: Cache,
}

impl Providers {
    pub fn watch(caches: &Caches, roles: Cache, rights: ProviderRights) -> Self {
        Self {
            rights,
            revisions: caches.watch(
                &Kind::cluster::<ProviderRevision>(),
                View::IndexedBy(labels::PROVIDER_FAMILY),
            ),
            deployments: caches.watch(
                &Kind::namespaced::<Deployment>(),
                View::IndexedAt("/metadata/ownerReferences/0/uid"),
            ),
            roles,
            bindings: caches.watch(&Kind::cluster::<ClusterRoleBinding>(), View::Whole),
        }
    }

    pub fn start(&self, driver: &Driver) -> [Running; 2] {
        let named = |job| {
            controller(
                &format!("rbac-{job}/providerrevision.pkg.crossplane.io"),
                &self.revisions,
            )
        };
        [
            driver.start(named("roles"), Roles(self.clone())),
            driver.start(named("bindings"), Bindings(self.clone())),
        ]
    }

    /// The extra rules that a revision asks for, if all of them are allowed.
    async fn granted<'a>(
        &self,
        ctx: &ReconcileContext,
        revision: &'a Value,
    ) -> Result<&'a [Value], Failure> {
        let requests = revision.items(&["status", "permissionRequests"]);
        let allowed = match self
            .rights
            .allowed_role
            .as_deref()
            .filter(|_| !requests.is_empty())
        {
            Some(name) => {
                to_json(ctx.read(&self.roles, &Key::cluster(name)).await).during(APPLY)?
            }
            None => None,
        };
        let Some(refused) =
            provider::first_uncovered(requests, allowed.unwrap_or_default().items(&["rules"]))
        else {
            return Ok(requests);
        };
        ctx.warn(APPLY, format!("None of the package's permissionRequests is granted, since --provider-clusterrole does not cover {refused}"));
        Ok(&[])
    }
}

fn is_left_alone(revision: &Value) -> bool {
    revision.is_deleting() || revision.is_paused()
}

struct Roles(Providers);

impl Reconciler for Roles {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let (Self(this), revision) = (self, subject.object());
        if is_left_alone(revision) {
            return Ok(Next::OnChange);
        }
        let mut relatives = match revision.label(labels::PROVIDER_FAMILY) {
            Some(family) => {
                all_to_json(ctx.list_indexed(&this.revisions, family).await).during(APPLY)?
            }
            None => Vec::new(),
        };
        relatives.retain(|it| provider::are_related(revision, it, &this.rights.default_registry));
        let granted = this.granted(ctx, revision).await?;
        if !provider::needs_roles(revision, &relatives) {
            // The revision's existing roles must lose the kinds of relatives that have gone.
            let own = Key::cluster(&provider::system_name(revision));
            if ctx.read(&this.roles, &own).await.during(APPLY)?.is_none() {
                return Ok(Next::OnChange);
            }
        }
        let roles = provider::of_revision(revision, &relatives, granted);
        apply_roles(ctx, &this.roles, revision, &roles)
            .await
            .map(|()| Next::OnChange)
    }

    fn report_failure(&self, _: &mut Subject, _: &str) {}
}

struct Bindings(Providers);

impl Reconciler for Bindings {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let (Self(this), revision) = (self, subject.object());
        if is_left_alone(revision) {
            return Ok(Next::OnChange);
        }
        let deployments =
            all_to_json(ctx.list_indexed(&this.deployments, revision.uid()).await).during(BIND)?;
        let name = provider::system_name(revision);
        let live = to_json(ctx.read(&this.bindings, &Key::cluster(&name)).await).during(BIND)?;
        let desired = provider::binding(
            revision,
            &deployments,
            &this.rights.namespace,
            live.as_ref(),
        )
        .during(BIND)?;
        if live.as_ref() != Some(&desired) {
            ctx.writer()
                .store(&this.bindings, live, &desired)
                .await
                .during(BIND)?;
            ctx.inform(BIND, format!("Applied ClusterRoleBinding {name}"));
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, _: &mut Subject, _: &str) {}
}
