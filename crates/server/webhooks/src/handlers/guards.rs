//! Finds what depends on an object that is being deleted or relabelled.
//!
//! A cache is enough to refuse a deletion. Allowing one takes a live read that finds no dependent.

mod core_kinds;
mod counter;
mod namespaces;
mod rollouts;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crossplane_admission::ambiguity::{Choice, Offered};
use crossplane_admission::cohort::Member;
use crossplane_admission::definition::{Definition, crds_of_provider};
use crossplane_admission::deletion::{Decision, Dependents, Doubt};
use crossplane_admission::{Rule, ambiguity, deletion, owners};
use crossplane_api::apiextensions::composition::{Composition, CompositionRevision};
use crossplane_api::apiextensions::managed::ManagedResourceDefinition;
use crossplane_api::apiextensions::xrd::{CompositeResourceScope, Xrd};
use crossplane_object::problem::{Invalid, Problem};
use crossplane_object::{OWNERS, Unstructured, group_of};
use crossplane_packages::contents::abridge;
use crossplane_runtime::{Abridge, Cache, Caches, Error, Key, Kind, Scope, View};
use k8s_openapi::Resource as _;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use self::counter::ObjectCounter;
pub use self::namespaces::Holds;
use super::ask::ask;
use super::lookup::owners_of;
use super::{crds, derived, forbidden, name_of, unavailable, unchecked, verdict};
use crate::{Request, Verdict};

pub(crate) struct Guards {
    caches: Caches,
    client: kube::Client,
    crds: Cache,
    mrds: Cache,
    xrds: Cache,
    compositions: Cache,
    holds: Holds,
}

/// Where a read may come from.
#[derive(Clone, Copy)]
enum Source {
    Cache,
    ApiServer,
}

/// What is [`derived`] from each object of a cache.
async fn each<T: Send + Sync + 'static>(
    cache: &Cache,
    source: Source,
    read: impl Fn(&Value) -> T,
) -> Result<Vec<Arc<T>>, Error> {
    let objects = match source {
        Source::Cache => cache.list().await,
        Source::ApiServer => cache.list_live().await,
    };
    let objects = match objects {
        // Crossplane's own CRDs may be deleted in any order.
        Err(error) if error.has_code(404) && is_core(cache.kind()) => Vec::new(),
        listed => listed?,
    };
    objects
        .iter()
        .map(|object| derived(object, &read))
        .collect()
}

fn is_core(kind: &Kind) -> bool {
    kind.group() == Xrd::GROUP
}

/// The group and kind that a Composition is for.
fn composite_type(composition: &Value) -> (&str, &str) {
    let r#type = &composition["spec"]["compositeTypeRef"];
    (group_of(r#type.api_version()), r#type.kind())
}

impl Guards {
    pub fn new(caches: &Caches, client: kube::Client) -> Self {
        let abridged = View::Abridged(Abridge(abridge));
        Self {
            caches: caches.clone(),
            client,
            crds: caches.watch(&crds(), abridged),
            mrds: caches.watch(&Kind::cluster::<ManagedResourceDefinition>(), abridged),
            xrds: caches.watch(&Kind::cluster::<Xrd>(), View::Whole),
            compositions: caches.watch(&Kind::cluster::<Composition>(), View::Whole),
            holds: Holds::watch(caches),
        }
    }

    pub async fn review_deletion(&self, rule: Rule, object: &Value) -> Verdict {
        let dependents = ask(self.dependents(rule, object)).await;
        let dependents = dependents
            .unwrap_or_else(|why| Dependents::unknown(Doubt::Unanswered(why.to_string())));
        match deletion::decide(rule, object, dependents) {
            Decision::Allow => Verdict::allow(),
            Decision::Refuse(message) => forbidden(&message),
            Decision::Unknown(message) => unavailable(&message),
        }
    }

    /// The object's place in a rollout.
    pub async fn member(&self, object: &Value) -> Result<Member, Error> {
        let origin = object
            .items(OWNERS)
            .iter()
            .find_map(|owner| match owner.kind() {
                "CompositeResourceDefinition" => Some((&self.xrds, owner)),
                "ManagedResourceDefinition" => Some((&self.mrds, owner)),
                _ => None,
            });
        let member = Member::of(object);
        if let Some((origins, owner)) = origin
            && let Some(name) = owner.text(&["name"])
            && let Some(origin) = origins.get_confirming_absence(&Key::cluster(name)).await?
        {
            return Ok(member.in_the_place_of(&*derived(&origin, Member::of)?));
        }
        Ok(member)
    }

    async fn dependents(&self, rule: Rule, object: &Value) -> Result<Dependents, Error> {
        let counter = ObjectCounter::begin(&self.client, &self.crds);
        match rule {
            Rule::CompositionDeletion => self.users(&[object]).await,
            Rule::CompositionRevisionDeletion => self.users_of_revision(object).await,
            Rule::CompositionRolloutDeletion => self.held_by_rollout(object).await,
            Rule::ProviderDeletion => self.objects_of_provider(object, &counter).await,
            Rule::ProviderKindDeletion => self.objects_of_provider_kind(object, &counter).await,
            Rule::ConfigurationDeletion => self.objects_of_configuration(object, &counter).await,
            Rule::CoreKindDeletion => self.dependents_of_core_kind(object, &counter).await,
            Rule::NamespaceDeletion => self.holds.held_in(object.name()).await,
            _ if object.kind() == Xrd::KIND => {
                let crds = self.crds_of(&Definition::of(object)).await?;
                Ok(counter.count(crds).await)
            }
            _ => Ok(counter.count(Definition::of(object).crds().collect()).await),
        }
    }

    /// The CRDs that would go with an XRD. One that another XRD controls only has the same name.
    async fn crds_of(&self, xrd: &Definition) -> Result<BTreeSet<String>, Error> {
        let mut own = BTreeSet::new();
        for name in xrd.crds() {
            let crd = self.crds.read(&Key::cluster(&name)).await?;
            let crd = crd.map(|it| derived(&it, Definition::of)).transpose()?;
            if crd.is_none_or(|it| it.xrd.as_ref().is_none_or(|it| *it == xrd.name)) {
                own.insert(name);
            }
        }
        Ok(own)
    }

    /// Once the Composition has been let go, a revision that stayed would only be in the way of a
    /// new Composition of that name.
    async fn users_of_revision(&self, revision: &Value) -> Result<Dependents, Error> {
        if self.is_abandoned(revision).await? {
            return Ok(Dependents::default());
        }
        self.users(&[revision]).await
    }

    /// Under upstream's chart the right to list a kind goes with its provider, which was reviewed
    /// as it went. The garbage collector must still be able to remove what that leaves.
    async fn objects_of_provider_kind(
        &self,
        definition: &Value,
        counter: &ObjectCounter<'_>,
    ) -> Result<Dependents, Error> {
        let crds = Definition::of(definition).crds().collect();
        let found = counter.of_provider().count(crds).await;
        if matches!(found.doubt, Some(Doubt::Forbidden(_))) && self.is_abandoned(definition).await?
        {
            return Ok(Dependents::default());
        }
        Ok(found)
    }

    async fn is_abandoned(&self, object: &Value) -> Result<bool, Error> {
        let owners = owners_of(self.caches.reader(), object).await?;
        Ok(owners::is_abandoned(&owners))
    }

    async fn objects_of_provider(
        &self,
        provider: &Value,
        counter: &ObjectCounter<'_>,
    ) -> Result<Dependents, Error> {
        let counter = counter.of_provider();
        let offered = each(&self.mrds, Source::Cache, Definition::of).await?;
        let served = each(&self.crds, Source::Cache, Definition::of).await?;
        let cached = crds_of_provider(provider, &offered, &served);
        let found = counter.count(cached.clone()).await;
        if found != Dependents::default() {
            return Ok(found);
        }
        let outlines = tokio::try_join!(
            counter.outlines::<ManagedResourceDefinition>(),
            counter.outlines::<CustomResourceDefinition>()
        );
        let (offered, served) = match outlines {
            Ok(both) => both,
            Err(why) => return Ok(Dependents::unknown(why)),
        };
        let live = crds_of_provider(provider, &offered, &served);
        Ok(counter.count(&live - &cached).await)
    }

    async fn objects_of_configuration(
        &self,
        configuration: &Value,
        counter: &ObjectCounter<'_>,
    ) -> Result<Dependents, Error> {
        let mut seen = BTreeSet::new();
        for source in [Source::Cache, Source::ApiServer] {
            let xrds = each(&self.xrds, source, Definition::of).await?;
            let owned = xrds.iter().filter(|it| it.is_owned_by(configuration));
            let mut kinds = BTreeSet::new();
            for xrd in owned.collect::<Vec<_>>() {
                kinds.extend(self.crds_of(xrd).await?);
            }
            kinds.retain(|name| seen.insert(name.clone()));
            let found = counter.count(kinds).await;
            if found != Dependents::default() {
                return Ok(found);
            }
        }
        let compositions = self.all(Kind::cluster::<Composition>()).await?;
        let is_owned = |it: &&Value| {
            it.items(OWNERS)
                .iter()
                .any(|owner| owner["uid"] == configuration.uid())
        };
        self.users(&compositions.iter().filter(is_owned).collect::<Vec<_>>())
            .await
    }

    /// The composite resources that use any of these Compositions or revisions. One that is being
    /// deleted needs neither, unless its pipeline deletes it.
    async fn users(&self, compositions: &[&Value]) -> Result<Dependents, Error> {
        let used: HashSet<_> = compositions
            .iter()
            .map(|it| (it.kind(), it.name()))
            .collect();
        let is_user = |choice: &Choice| {
            let has = |kind, name: &Option<String>| {
                name.as_deref()
                    .is_some_and(|name| used.contains(&(kind, name)))
            };
            !choice.is_finished
                && (has(Composition::KIND, &choice.composition)
                    || has(CompositionRevision::KIND, &choice.revision))
        };
        let types: BTreeSet<_> = compositions.iter().map(|it| composite_type(it)).collect();
        let mut users = Vec::new();
        for source in [Source::Cache, Source::ApiServer] {
            for r#type in &types {
                let Some(xrd) = self.xrd_of(*r#type, source).await? else {
                    continue;
                };
                let choices = self.choices(&xrd, source).await?;
                let using = choices.iter().filter(|it| is_user(it));
                users.extend(using.map(|it| it.composite.clone()));
            }
            if !users.is_empty() {
                break;
            }
        }
        Ok(Dependents::all(users))
    }

    async fn xrd_of(
        &self,
        (group, kind): (&str, &str),
        source: Source,
    ) -> Result<Option<Arc<Definition>>, Error> {
        let defines = |xrds: Vec<Arc<Definition>>| {
            xrds.into_iter()
                .find(|it| it.group == group && it.kind == kind)
        };
        match (
            defines(each(&self.xrds, Source::Cache, Definition::of).await?),
            source,
        ) {
            (None, Source::ApiServer) => {
                Ok(defines(each(&self.xrds, source, Definition::of).await?))
            }
            (found, _) => Ok(found),
        }
    }

    /// What the composite resources of an XRD have chosen. It is the CRD that says how they are served.
    async fn choices(&self, xrd: &Definition, source: Source) -> Result<Vec<Arc<Choice>>, Error> {
        let crd = self
            .crds
            .get_confirming_absence(&Key::cluster(&xrd.name))
            .await?;
        let crd = crd.map(|it| derived(&it, Definition::of)).transpose()?;
        let Some(crd) = crd.filter(|it| it.is_established || xrd.is_established) else {
            return Ok(Vec::new());
        };
        let scope = if crd.scope == CompositeResourceScope::Namespaced {
            Scope::Namespaced
        } else {
            Scope::Cluster
        };
        let version = crd.version.as_deref().unwrap_or_default();
        let kind = Kind::new(&crd.group, version, &crd.kind, &crd.plural, scope);
        let composites = self.caches.watch(&kind, View::Whole);
        each(&composites, source, |it| Choice::of(it, xrd.scope)).await
    }

    pub async fn review_labels(&self, request: &Request) -> Verdict {
        let name = &name_of(request);
        match ask(self.ambiguity(request)).await {
            Ok(None) => Verdict::allow(),
            Ok(Some(message)) => {
                let invalid = Invalid::from(Problem::invalid("metadata.labels", message));
                verdict::<Composition>(name, invalid.into())
            }
            Err(why) => unchecked::<Composition>(name, &why, true),
        }
    }

    async fn ambiguity(&self, request: &Request) -> Result<Option<String>, Error> {
        let (new, old) = (
            Offered::of(&request.object),
            Offered::of(&request.old_object),
        );
        let all = each(&self.compositions, Source::Cache, Offered::of).await?;
        let competitors: Vec<_> = all
            .iter()
            .map(|it| &**it)
            .filter(|it| new.competes_with(it))
            .collect();
        if competitors.is_empty() {
            return Ok(None);
        }
        let xrd = self
            .xrd_of(composite_type(&request.object), Source::Cache)
            .await?;
        let Some(xrd) = xrd.filter(|it| !it.enforces_composition) else {
            return Ok(None);
        };
        let choices = self.choices(&xrd, Source::Cache).await?;
        Ok(ambiguity::objection(
            &new,
            &old,
            &competitors,
            choices.iter().map(|it| &**it),
        ))
    }
}
