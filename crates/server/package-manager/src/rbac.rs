//! The RBAC manager. It is a process of its own, since it alone may grant rights that it lacks.
//!
//! It deletes nothing: roles and bindings go with their owner. Nor does it write any status, which
//! is core's, so a warning is all that a failure leaves.

mod provider;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_leader::Term;
use crossplane_object::Unstructured;
use crossplane_packages::roles;
use crossplane_packages::roles::{Role, known};
use crossplane_reconcile::{controller, run_for, to_json};
use crossplane_runtime::{
    Cache, Caches, Driver, DriverSettings, During, Failure, Key, Kind, Metrics, Next,
    ReconcileContext, Reconciler, Subject, View,
};
use k8s_openapi::api::rbac::v1::ClusterRole;
use serde_json::Value;

pub use self::provider::ProviderRights;
use self::provider::Providers;

const NAME: &str = "rbac/compositeresourcedefinition.apiextensions.crossplane.io";
const APPLY: &str = "ApplyClusterRoles";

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

    /// Starts its controllers, which end with the term.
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
            keep_roles(ctx, &self.0, xrd, &roles::of_xrd(xrd)).await?;
        }
        Ok(Next::OnChange)
    }

    fn report_failure(&self, _: &mut Subject, _: &str) {}
}

async fn keep_roles(
    ctx: &ReconcileContext,
    cache: &Cache,
    owner: &Value,
    roles: &[Role],
) -> Result<(), Failure> {
    for role in roles {
        let live = to_json(ctx.read(cache, &Key::cluster(&role.name)).await).during(APPLY)?;
        let desired = role.stored(owner, live.as_ref()).during(APPLY)?;
        if live.as_ref() != Some(&desired) {
            ctx.writer()
                .store(cache, live, &desired)
                .await
                .during(APPLY)?;
            ctx.inform(APPLY, format!("Applied ClusterRole {}", role.name));
        }
    }
    // This is not followed, or every change to it would bring every revision and XRD.
    let known = to_json(cache.read(&Key::cluster(known::NAME)).await).during(APPLY)?;
    if let Some(grown) = known
        .as_ref()
        .and_then(|it| known::with_kinds_of(it, owner))
    {
        ctx.writer()
            .store(cache, known, &grown)
            .await
            .during(APPLY)?;
    }
    Ok(())
}
