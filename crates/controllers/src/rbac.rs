//! The RBAC manager. It is a process of its own, since it alone may grant rights that it lacks.

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_cluster::{
    Cache, Caches, Driver, DriverSettings, During, Failure, Key, Kind, Metrics, Next, Pass,
    Reconciler, Spec, Subject, View,
};
use crossplane_composition::object::Unstructured;
use crossplane_leader::Term;
use crossplane_packages::roles;
use k8s_openapi::api::rbac::v1::ClusterRole;

use crate::context::{LONGEST_BACKOFF, role_of, run_for, tree};

const NAME: &str = "rbac/compositeresourcedefinition.apiextensions.crossplane.io";
const APPLY: &str = "ApplyClusterRoles";

/// A replica's readiness to manage roles.
pub struct RbacManager {
    client: kube::Client,
    xrds: Cache,
    roles: Cache,
    settings: DriverSettings,
    metrics: Metrics,
}

impl RbacManager {
    /// Starts to watch XRDs and ClusterRoles. Nothing is written until [`Self::lead`].
    pub fn new(
        client: kube::Client,
        caches: &Caches,
        settings: DriverSettings,
        metrics: Metrics,
    ) -> Self {
        Self {
            client,
            xrds: caches.watch(&Kind::cluster::<Xrd>(), View::Whole),
            roles: caches.watch(&Kind::cluster::<ClusterRole>(), View::Whole),
            settings,
            metrics,
        }
    }

    /// Starts its controller, which ends with the term.
    pub fn lead(&self, term: &Term) {
        let driver = Driver::new(
            term,
            self.client.clone(),
            self.settings,
            self.metrics.clone(),
        );
        let spec = Spec {
            name: NAME.to_owned(),
            event_source: NAME.to_owned(),
            cache: self.xrds.clone(),
            longest_backoff: LONGEST_BACKOFF,
            role_of,
        };
        run_for(term, vec![driver.start(spec, XrdRoles(self.roles.clone()))]);
    }
}

/// Keeps each XRD's roles. It deletes none: they go with their owner.
struct XrdRoles(Cache);

impl Reconciler for XrdRoles {
    async fn reconcile(&self, pass: &Pass, subject: &mut Subject) -> Result<Next, Failure> {
        let (Self(cache), xrd) = (self, subject.object());
        if xrd.is_deleting() {
            return Ok(Next::OnChange);
        }
        for role in roles::of_xrd(xrd) {
            let live = tree(pass.read(cache, &Key::cluster(&role.name)).await).during(APPLY)?;
            let desired = role.stored(xrd, live.as_ref()).during(APPLY)?;
            let written = match live {
                Some(live) if live == desired => continue,
                Some(live) => pass.writer().replace(cache, live, &desired).await,
                None => pass.writer().create(cache, &desired).await,
            };
            written.during(APPLY)?;
            pass.inform(APPLY, format!("Applied ClusterRole {}", role.name));
        }
        Ok(Next::OnChange)
    }

    /// An XRD's status is core's, so the warning is all.
    fn report_failure(&self, _: &mut Subject, _: &str) {}
}
