//! A cluster, read with as few requests as the person's rights allow.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossplane_composition::pipeline::schema;
use crossplane_object::Reference;
use crossplane_runtime::{Key, Kind, Scope, describe};
use crossplane_view::{Seen, View};
use serde_json::Value;

use crate::memo::Memo;
use crossplane_engine::StoreError;
use crossplane_engine::memory::CRD;

type Listed = Arc<BTreeMap<Key, Arc<Value>>>;
type Read = Result<Option<Arc<Value>>, StoreError>;

pub struct Cluster {
    view: View,
    /// By kind and namespace. `None` is a list that is forbidden.
    lists: Memo<(Kind, Option<String>), Result<Option<Listed>, StoreError>>,
    singles: Memo<(Kind, Key), Read>,
    /// OpenAPI documents, by `apiVersion`.
    documents: Memo<String, Read>,
}

fn failed(error: &(dyn std::error::Error + 'static)) -> StoreError {
    StoreError::unavailable(describe(error))
}

fn forbidden(verb: &str, kind: &Kind, namespace: Option<&str>) -> StoreError {
    let place = match (kind.scope(), namespace) {
        (Scope::Cluster, _) => String::new(),
        (Scope::Namespaced, Some(namespace)) => format!(" in namespace {namespace}"),
        (Scope::Namespaced, None) => " in all namespaces".to_owned(),
    };
    StoreError::unavailable(format!("you may not {verb} the kind {kind}{place}"))
}

impl Cluster {
    pub fn new(view: View) -> Self {
        Self {
            view,
            lists: Memo::default(),
            singles: Memo::default(),
            documents: Memo::default(),
        }
    }

    fn served(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        Some(&self.view.discovery().served(api_version, kind)?.kind)
    }

    pub fn surviving(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        Some(&self.view.discovery().surviving(api_version, kind)?.kind)
    }

    pub fn is_namespaced(&self, api_version: &str, kind: &str) -> Option<bool> {
        Some(self.served(api_version, kind)?.scope() == Scope::Namespaced)
    }

    pub async fn schema(&self, api_version: &str, kind: &str) -> Result<Option<Value>, StoreError> {
        let fetch = || async {
            let document = self.view.reader().openapi(api_version).await;
            Ok(document.map_err(|it| failed(&it))?.map(Arc::new))
        };
        let document = self.documents.get(api_version.to_owned(), fetch).await?;
        Ok(document.and_then(|it| schema::of_kind(&it, api_version, kind)))
    }

    pub async fn get(&self, reference: &Reference) -> Read {
        let Some(kind) = self.surviving(&reference.api_version, &reference.kind) else {
            return Ok(None);
        };
        let key = Key::new(Some(&reference.namespace), &reference.name);
        if !kind.can_have(&key) {
            return Ok(None);
        }
        // With a few providers, a list of CRDs is hundreds of megabytes.
        if kind.name() != CRD
            && let Some(listed) = self.covering(kind, key.namespace()).await?
        {
            return Ok(listed.get(&key).cloned());
        }
        let fetch = || async {
            match self.view.peek(kind, &key).await.map_err(|it| failed(&it))? {
                Seen::Forbidden => Err(forbidden("read", kind, key.namespace())),
                seen => Ok(seen.found().map(Arc::new)),
            }
        };
        self.singles.get((kind.clone(), key.clone()), fetch).await
    }

    /// It may have objects of other namespaces too.
    pub async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Value>>, StoreError> {
        let Some(kind) = self.surviving(api_version, kind) else {
            return Ok(Vec::new());
        };
        let listed = self.covering(kind, namespace).await?;
        let listed = listed.ok_or_else(|| forbidden("list", kind, namespace))?;
        Ok(listed.values().cloned().collect())
    }

    /// The widest list that is allowed and covers the namespace. Secrets are many and large, so
    /// only those of the namespace are asked for.
    async fn covering(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<Option<Listed>, StoreError> {
        let is_secret = kind.group().is_empty() && kind.name() == "Secret";
        if !is_secret && let Some(all) = self.listed(kind, None).await? {
            return Ok(Some(all));
        }
        self.listed(kind, namespace).await
    }

    async fn listed(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
    ) -> Result<Option<Listed>, StoreError> {
        let fetch = || async {
            let seen = self.view.peek_list(kind, namespace, "").await;
            match seen.map_err(|it| failed(&it))? {
                Seen::Forbidden => Ok(None),
                seen => {
                    let objects = seen.found().into_iter().flatten();
                    let entries = objects.map(|it| (Key::of(&it), Arc::new(it)));
                    Ok(Some(Arc::new(entries.collect())))
                }
            }
        };
        let key = (kind.clone(), namespace.map(str::to_owned));
        self.lists.get(key, fetch).await
    }
}
