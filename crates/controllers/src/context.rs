//! What all controllers share.

use std::sync::Arc;
use std::time::Duration;

use crossplane_api::apiextensions::composition::{Composition, CompositionRevision};
use crossplane_api::apiextensions::managed::ManagedResourceDefinition;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::condition::Condition;
use crossplane_api::names::labels;
use crossplane_cluster::{
    Abridge, Cache, Caches, Driver, During, Error, Failure, Key, Kind, Object, Pass, Reader,
    Running, Scope, Spec, Subject, View,
};
use crossplane_composition::definition::Served;
use crossplane_composition::object::{Unstructured, group_of};
use crossplane_composition::status;
use crossplane_leader::Term;
use crossplane_packages::{contents::abridge, filter};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use crate::census::Census;
use crate::stores::Sites;
use crate::{Functions, Settings, Withheld};

/// The longest pause between the tries of a reconcile that keeps failing.
pub const LONGEST_BACKOFF: Duration = Duration::from_mins(1);

/// The view of a kind that XRs compose.
pub const COMPOSED: View = View::Labelled(labels::COMPOSITE);

/// One term's means of starting controllers, and what those read.
pub struct Context {
    pub driver: Driver,
    pub caches: CoreCaches,
    pub settings: Settings,
    pub withheld: Withheld,
    pub functions: Functions,
    pub stores: Option<Arc<Sites>>,
    pub census: Census,
}

/// The caches that every replica has for as long as it lives, and the way to all others.
#[derive(Clone)]
pub struct CoreCaches {
    all: Caches,
    pub xrds: Cache,
    pub compositions: Cache,
    /// Indexed by the name of their Composition.
    pub revisions: Cache,
    pub crds: Cache,
    pub secrets: Cache,
    /// Abridged.
    pub mrds: Cache,
}

impl CoreCaches {
    pub fn new(all: Caches) -> Self {
        Self {
            xrds: all.watch(&Kind::cluster::<Xrd>(), View::Whole),
            compositions: all.watch(&Kind::cluster::<Composition>(), View::Whole),
            revisions: all.watch(
                &Kind::cluster::<CompositionRevision>(),
                View::IndexedBy(labels::COMPOSITION_NAME),
            ),
            crds: all.watch(&Kind::cluster::<CustomResourceDefinition>(), View::OnDemand),
            secrets: all.watch(&Kind::namespaced::<Secret>(), View::OnDemand),
            mrds: all.watch(
                &Kind::cluster::<ManagedResourceDefinition>(),
                View::Abridged(Abridge(abridge)),
            ),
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
        let mut of_group = self.mrds.held();
        of_group.retain(|it| {
            it.key()
                .name()
                .split_once('.')
                .is_some_and(|(_, rest)| rest == group)
        });
        let mut definitions = of_group.iter().filter_map(|it| it.value().ok());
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

    pub fn watch(&self, kind: &Kind, view: View) -> Cache {
        self.all.watch(kind, view)
    }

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

    async fn served_version(&self, api_version: &str, kind: &str) -> Result<Option<String>, Error> {
        let group = group_of(api_version);
        for crd in self.crds.held() {
            if crd
                .key()
                .name()
                .split_once('.')
                .is_some_and(|(_, rest)| rest == group)
                && let Some(crd) = tree(self.crds.read(crd.key()).await)?
                && crd["spec"]["names"]["kind"] == kind
            {
                let served = crd
                    .items(&["spec", "versions"])
                    .iter()
                    .find(|version| version["served"] == true);
                return Ok(served
                    .and_then(|version| Some(format!("{group}/{}", version.text(&["name"])?))));
            }
        }
        Ok(None)
    }

    /// The XRD of a controller's objects. Edits to it are followed, so no controller is restarted for one.
    pub async fn xrd(
        &self,
        pass: &Pass,
        name: &Key,
        reason: &'static str,
    ) -> Result<(Arc<Object>, Arc<Xrd>), Failure> {
        let object = pass.read(&self.xrds, name).await.during(reason)?;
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

/// A controller that goes by one name, in metrics and in events.
pub fn controller(name: &str, cache: &Cache) -> Spec {
    Spec {
        name: name.to_owned(),
        event_source: name.to_owned(),
        cache: cache.clone(),
        longest_backoff: LONGEST_BACKOFF,
        role_of,
    }
}

/// Lets controllers run until the term ends.
pub fn run_for(term: &Term, running: Vec<Running>) {
    term.spawn(async move {
        let _running = running;
        std::future::pending::<()>().await;
    });
}

/// The tree of an object that may be absent.
pub fn tree(object: Result<Option<Arc<Object>>, Error>) -> Result<Option<Value>, Error> {
    object?.map(|object| object.value()).transpose()
}

/// The trees of some objects.
pub fn trees(objects: Result<Vec<Arc<Object>>, Error>) -> Result<Vec<Value>, Error> {
    objects?.iter().map(|object| object.value()).collect()
}

/// Reads and follows an object without which a reconcile cannot go on.
pub async fn require(
    pass: &Pass,
    cache: &Cache,
    key: &Key,
    reason: &'static str,
) -> Result<Value, Failure> {
    let object = tree(pass.read_surely(cache, key).await).during(reason)?;
    object.ok_or_else(|| Failure::because(reason, format!("{} {key} does not exist", cache.kind())))
}

/// Sets a condition, as observed for the subject's present generation.
pub fn report(subject: &mut Subject, condition: Condition) {
    let generation = subject.object()["metadata"]["generation"].as_i64();
    status::set(
        &mut subject.status,
        condition.with_observed_generation(generation),
        Timestamp::now(),
    );
}

/// Sets a condition that is there only while there is something to say.
pub fn report_or_clear(subject: &mut Subject, r#type: &str, condition: Option<Condition>) {
    match condition {
        Some(condition) => report(subject, condition),
        None => status::remove(&mut subject.status, r#type),
    }
}

/// Whether the subject is paused. If so, it is made to say that.
pub fn honour_pause(pass: &Pass, subject: &mut Subject) -> bool {
    let is_paused = subject.object().is_paused();
    if is_paused {
        let condition = status::paused(subject.object());
        if status::find(&subject.status, &condition.r#type)
            .is_none_or(|before| before.reason != condition.reason)
        {
            pass.inform("ReconciliationPaused", &condition.message);
        }
        report(subject, condition);
    }
    is_paused
}

/// Lets the subject go.
pub async fn release(pass: &Pass, subject: &mut Subject, finalizer: &str) -> Result<(), Error> {
    let mut released = subject.object().clone();
    released.remove_finalizer(finalizer);
    subject.save(pass, &released).await
}

/// Upstream's name for a kind's part in a controller, in the metrics of watches.
pub fn role_of(kind: &Kind, _is_own: bool) -> &'static str {
    match (kind.group(), kind.name()) {
        ("apiextensions.crossplane.io", "CompositionRevision") => "CompositionRevision",
        _ => "Dependency",
    }
}
