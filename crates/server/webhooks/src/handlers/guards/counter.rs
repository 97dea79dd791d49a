//! Counts the objects of many kinds, live, within the time that a review has.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crossplane_admission::definition::Definition;
use crossplane_admission::deletion::{Dependents, Doubt, NAMED, stands_in_the_way};
use crossplane_object::Reference;
use crossplane_runtime::{Cache, Key, describe};
use futures::{StreamExt, stream};
use kube::Resource;
use kube::api::{
    Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, ObjectList, PartialObjectMeta,
};
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use crate::handlers::derived;

/// The size of the pages that follow a first one on which nothing counted.
const PAGE_SIZE: u32 = 500;
const COUNTS_AT_ONCE: usize = 64;
/// After this long, the answer is what has been counted so far.
const TIME_TO_COUNT: Duration = Duration::from_secs(7);

#[derive(Clone, Copy)]
pub(super) struct ObjectCounter<'a> {
    client: &'a kube::Client,
    crds: &'a Cache,
    deadline: Instant,
    needs_provider: bool,
}

impl<'a> ObjectCounter<'a> {
    pub fn begin(client: &'a kube::Client, crds: &'a Cache) -> Self {
        Self {
            client,
            crds,
            deadline: Instant::now() + TIME_TO_COUNT,
            needs_provider: false,
        }
    }

    /// A counter for a provider's kinds, whose deleting objects still need that provider.
    pub fn of_provider(self) -> Self {
        Self {
            needs_provider: true,
            ..self
        }
    }

    /// The objects of the CRDs with these names. One that does not exist has none.
    pub async fn count(&self, crds: BTreeSet<String>) -> Dependents {
        let total = crds.len();
        let counts = stream::iter(crds)
            .map(|name| self.objects_of(name))
            .buffer_unordered(COUNTS_AT_ONCE);
        let mut counts: Vec<_> = counts
            .take_until(sleep_until(self.deadline))
            .collect()
            .await;
        if counts.len() < total {
            counts.push(Err(Doubt::Unanswered(format!(
                "{} of {total} kinds were counted within {TIME_TO_COUNT:?}",
                counts.len()
            ))));
        }
        let counts = counts
            .into_iter()
            .map(|it| it.unwrap_or_else(Dependents::unknown));
        counts.fold(Dependents::default(), Dependents::and)
    }

    /// The names and owners of all CRDs or MRDs, without the schemas that a whole list would bring.
    pub async fn outlines<K: Resource<DynamicType = ()>>(
        &self,
    ) -> Result<Vec<Arc<Definition>>, Doubt> {
        let resource = ApiResource::erase::<K>(&());
        let all = match self.list(&resource, &ListParams::default()).await {
            Err(Doubt::Unserved(_)) => return Ok(Vec::new()),
            listed => listed?,
        };
        let outline = |it: PartialObjectMeta| {
            let metadata =
                json!({"name": it.metadata.name, "ownerReferences": it.metadata.owner_references});
            Arc::new(Definition::of(&json!({"metadata": metadata})))
        };
        Ok(all.into_iter().map(outline).collect())
    }

    async fn objects_of(&self, name: String) -> Result<Dependents, Doubt> {
        let key = Key::cluster(&name);
        if let Ok(Some(crd)) = self.crds.read(&key).await
            && let Ok(crd) = derived(&crd, Definition::of)
            && let Ok(found) = self.sample(&crd).await
        {
            return Ok(found);
        }
        let live = self.crds.read_live(&key).await;
        let live = live.and_then(|it| it.map(|crd| derived(&crd, Definition::of)).transpose());
        match live.map_err(|error| Doubt::Unanswered(describe(&error)))? {
            Some(crd) if crd.is_established => self.sample(&crd).await,
            _ => Ok(Dependents::default()),
        }
    }

    async fn sample(&self, crd: &Definition) -> Result<Dependents, Doubt> {
        let version = crd.version.as_ref();
        let version =
            version.ok_or_else(|| Doubt::Unanswered(format!("{} serves no version", crd.name)))?;
        let kind = GroupVersionKind::gvk(&crd.group, version, &crd.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &crd.plural);
        let mut params = ListParams::default().limit(NAMED.into());
        let page = loop {
            let mut page = self.list(&resource, &params).await?;
            page.items
                .retain(|it| stands_in_the_way(&crd.kind, &it.metadata, self.needs_provider));
            match page.metadata.continue_.as_deref() {
                Some(token) if page.items.is_empty() && !token.is_empty() => {
                    params = params.limit(PAGE_SIZE).continue_token(token);
                }
                _ => break page,
            }
        };

        let named = page.items.into_iter().map(|it| {
            let object = Reference {
                api_version: resource.api_version.clone(),
                kind: crd.kind.clone(),
                name: it.metadata.name.unwrap_or_default(),
                namespace: it.metadata.namespace.unwrap_or_default(),
            };
            object.to_string()
        });
        let mut found = Dependents::all(named.collect());
        found.count += page
            .metadata
            .remaining_item_count
            .unwrap_or_default()
            .unsigned_abs();
        Ok(found)
    }

    async fn list(
        &self,
        resource: &ApiResource,
        page: &ListParams,
    ) -> Result<ObjectList<PartialObjectMeta>, Doubt> {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), resource);
        api.list_metadata(page).await.map_err(|error| {
            let why = |cause| {
                format!(
                    "cannot list {}.{}: {cause}",
                    resource.plural, resource.group
                )
            };
            match error {
                kube::Error::Api(status) if status.code == 403 => {
                    Doubt::Forbidden(why(status.message))
                }
                kube::Error::Api(status) if status.code == 404 => {
                    Doubt::Unserved(why(status.message))
                }
                kube::Error::Api(status) => Doubt::Unanswered(why(status.message)),
                other => Doubt::Unanswered(why(describe(&other))),
            }
        })
    }
}
