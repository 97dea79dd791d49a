//! Where controllers read.

use std::sync::{Arc, OnceLock};

use crossplane_api::apiextensions::composition::{Composition, CompositionRevision};
use crossplane_api::apiextensions::managed::ManagedResourceDefinition;
use crossplane_api::apiextensions::rollout::CompositionRollout;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::labels;
use crossplane_object::{Unstructured, group_of};
use crossplane_packages::contents::abridge;
use crossplane_packages::filter;
use crossplane_runtime::{
    Abridge, Cache, Caches, During, Error, Failure, Key, Kind, Object, Reader, ReconcileContext,
    Scope, View,
};
use crossplane_schema::definition::Served;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::to_json;

/// The view of a kind that XRs compose.
pub const COMPOSED: View = View::Labelled(labels::COMPOSITE);

/// The caches that every replica has for as long as it lives, and the way to all others.
#[derive(Clone)]
pub struct CoreCaches {
    all: Caches,
    pub xrds: Cache,
    pub compositions: Cache,
    /// Indexed by the name of their Composition.
    pub revisions: Cache,
    /// Indexed by the name of their Composition.
    pub rollouts: Cache,
    /// CRDs, each read when it is first asked for.
    pub crds: Cache,
    /// Secrets, each read when it is first asked for.
    pub secrets: Cache,
    /// Abridged.
    pub mrds: Cache,
    /// Watched from the first read on, since with webhooks off core may have no right to.
    registrations: Arc<OnceLock<Cache>>,
}

impl CoreCaches {
    /// Starts to watch the kinds that every controller reads.
    pub fn new(all: Caches) -> Self {
        Self {
            xrds: all.watch(&Kind::cluster::<Xrd>(), View::Whole),
            compositions: all.watch(&Kind::cluster::<Composition>(), View::Whole),
            revisions: all.watch(
                &Kind::cluster::<CompositionRevision>(),
                View::IndexedBy(labels::COMPOSITION_NAME),
            ),
            rollouts: all.watch(
                &Kind::cluster::<CompositionRollout>(),
                View::IndexedAt("/spec/compositionRef/name"),
            ),
            crds: all.watch(&Kind::cluster::<CustomResourceDefinition>(), View::OnDemand),
            secrets: all.watch(&Kind::namespaced::<Secret>(), View::OnDemand),
            mrds: all.watch(
                &Kind::cluster::<ManagedResourceDefinition>(),
                View::Abridged(Abridge(abridge)),
            ),
            registrations: Arc::default(),
            all,
        }
    }

    /// All XRs or claims of a kind.
    pub fn instances(&self, served: &Served) -> Cache {
        self.all.watch(&kind_served(served), View::Whole)
    }

    /// The objects of a kind that some XR has composed.
    pub async fn composed(&self, api_version: &str, kind: &str) -> Result<Cache, Error> {
        let mut found = self.all.discover(api_version, kind, COMPOSED).await;
        if let Err(Error::NotServed { remedy, .. }) = &mut found {
            *remedy = self.list_in_the_way(api_version, kind);
        }
        found
    }

    /// Which list of which provider to change, if one leaves the kind out.
    fn list_in_the_way(&self, api_version: &str, kind: &str) -> Option<String> {
        let (group, version) = api_version.split_once('/')?;
        let held = of_group(&self.mrds, group);
        let mut definitions = held.iter().filter_map(|it| it.value().ok());
        filter::remedy(
            &definitions.find(|it| it["spec"]["names"]["kind"] == kind)?,
            Some(version),
        )
    }

    /// The objects of a kind of which only a few matter.
    pub async fn any(&self, api_version: &str, kind: &str) -> Result<Cache, Error> {
        self.all.discover(api_version, kind, View::OnDemand).await
    }

    /// All objects of a kind.
    pub async fn all_of(&self, api_version: &str, kind: &str) -> Result<Cache, Error> {
        self.all.discover(api_version, kind, View::Whole).await
    }

    /// The cache of any other kind.
    pub fn watch(&self, kind: &Kind, view: View) -> Cache {
        self.all.watch(kind, view)
    }

    /// Reads from the API server, past the caches.
    pub fn reader(&self) -> &Reader {
        self.all.reader()
    }

    /// The cache of a kind that was recorded some time ago, in another version if this one is no
    /// longer served. `None` if the kind has gone altogether.
    pub async fn surviving(
        &self,
        api_version: &str,
        kind: &str,
        view: View,
    ) -> Result<Option<Cache>, Error> {
        match self.all.discover(api_version, kind, view).await {
            Err(Error::NotServed { .. } | Error::BadName { .. }) => {}
            found => return found.map(Some),
        }
        match self.served_version(api_version, kind).await? {
            Some(served) => self.all.discover(&served, kind, view).await.map(Some),
            None => Ok(None),
        }
    }

    /// As [`Self::surviving`], but a kind that is still defined and serves no version is an error,
    /// since its objects may well exist.
    pub async fn recorded(
        &self,
        api_version: &str,
        kind: &str,
        view: View,
    ) -> Result<Option<Cache>, Error> {
        match self.surviving(api_version, kind, view).await? {
            None if self.definition_of(api_version, kind).await?.is_some() => {
                Err(Error::NotServed {
                    api_version: api_version.to_owned(),
                    kind: kind.to_owned(),
                    remedy: self.list_in_the_way(api_version, kind),
                })
            }
            found => Ok(found),
        }
    }

    async fn served_version(&self, api_version: &str, kind: &str) -> Result<Option<String>, Error> {
        let crd = self
            .definition_of(api_version, kind)
            .await?
            .unwrap_or_default();
        let mut versions = crd.items(&["spec", "versions"]).iter();
        let served = versions.find(|version| version["served"] == true);
        let group = group_of(api_version);
        Ok(served.and_then(|version| Some(format!("{group}/{}", version.text(&["name"])?))))
    }

    /// The CRD of a kind, whether or not it serves any version.
    pub async fn definition_of(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Value>, Error> {
        for crd in of_group(&self.crds, group_of(api_version)) {
            if let Some(crd) = to_json(self.crds.read(crd.key()).await)?
                && crd["spec"]["names"]["kind"] == kind
            {
                return Ok(Some(crd));
            }
        }
        Ok(None)
    }

    /// Reads and follows the ValidatingWebhookConfiguration of this name.
    pub async fn registration(
        &self,
        ctx: &ReconcileContext,
        name: &str,
    ) -> Result<Option<Value>, Error> {
        let cache = self.registrations.get_or_init(|| {
            let kind = Kind::cluster::<ValidatingWebhookConfiguration>();
            self.all.watch(&kind, View::OnDemand)
        });
        to_json(ctx.get_confirming_absence(cache, &Key::cluster(name)).await)
    }

    /// The XRD of a controller's objects. Edits to it are followed, so no controller is restarted for one.
    pub async fn xrd(
        &self,
        ctx: &ReconcileContext,
        name: &Key,
        reason: &'static str,
    ) -> Result<(Arc<Object>, Arc<Xrd>), Failure> {
        let object = ctx.read(&self.xrds, name).await.during(reason)?;
        let object =
            object.ok_or_else(|| Failure::because(reason, format!("XRD {name} does not exist")))?;
        let typed = object.shared(Object::decode).during(reason)?;
        Ok((object, typed))
    }
}

/// The kind that a CRD serves.
pub fn kind_served(served: &Served) -> Kind {
    let scope = if served.namespaced {
        Scope::Namespaced
    } else {
        Scope::Cluster
    };
    Kind::new(
        &served.group,
        &served.version,
        &served.kind,
        &served.plural,
        scope,
    )
}

/// The CRDs or MRDs of a group, going by their names.
fn of_group(definitions: &Cache, group: &str) -> Vec<Arc<Object>> {
    let mut held = definitions.held();
    held.retain(|it| (it.key().name().split_once('.')).is_some_and(|(_, rest)| rest == group));
    held
}
