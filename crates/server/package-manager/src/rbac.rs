//! The RBAC manager. It is a process of its own, since it alone may grant rights that it lacks.
//!
//! It deletes nothing: roles and bindings go with their owner. Nor does it write any status, which
//! is core's, so a warning is all that a failure leaves.

mod cluster_roles;
mod provider;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_leader::Term;
use crossplane_object::Unstructured;
use crossplane_packages::roles;
use crossplane_reconcile::{controller, run_for};
use crossplane_runtime::{
    Cache, Caches, Driver, DriverSettings, Failure, Kind, Metrics, Next, ReconcileContext,
    Reconciler, Subject, View,
};
use k8s_openapi::api::rbac::v1::ClusterRole;

use self::cluster_roles::apply_roles;
pub use self::provider::ProviderRights;
use self::provider::Providers;

const NAME: &str = "rbac/compositeresourcedefinition.apiextensions.crossplane.io";

/// A replica's readiness to manage roles.
pub struct RbacManager {
    client: kube::Client,
    xrds: Cache,
    roles: Cache,
    providers: Providers,
    settings: DriverSettings,
    metrics: Metrics,
}

impl RbacManager {
    /// Starts to watch. Nothing is written until [`Self::lead`].
    pub fn new(
        client: kube::Client,
        caches: &Caches,
        settings: DriverSettings,
        rights: ProviderRights,
        metrics: Metrics,
    ) -> Self {
        let roles = caches.watch(&Kind::cluster::<ClusterRole>(), View::Whole);
        Self {
            client,
            xrds: caches.watch(&Kind::cluster::<Xrd>(), View::Whole),
            providers: Providers::watch(caches, roles.clone(), rights),
            roles,
            settings,
            metrics,
        }
    }

    /// Starts the RBAC controllers, which end with the term.
    pub fn lead(&self, term: &Term) {
        let driver = Driver::new(
            term,
            self.client.clone(),
            self.settings,
            self.metrics.clone(),
        );
        let mut running =
            vec![driver.start(controller(NAME, &self.xrds), XrdRoles(self.roles.clone()))];
        running.extend(self.providers.start(&driver));
        run_for(term, running);
    }
}

struct XrdRoles(Cache);

impl Reconciler for XrdRoles {
    async fn reconcile(
        &self,
        ctx: &ReconcileContext,
        subject: &mut Subject,
    ) -> Result<Next, Failure> {
        let xrd = subject.object();
        if !xrd.is_deleting() {
            apply_roles(ctx, &self.0, xrd, &roles::of_xrd(xrd)).await?;
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, _: &mut Subject, _: &str) {}
}
