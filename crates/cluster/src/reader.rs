//! Live reads, which any replica may make.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResourceList, ListMeta};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

use crate::{Error, Key, Kind, Scope, call::Call, kind::group_version_path};

const PAGE_SIZE: &str = "500";

/// Reads from the API server itself, never from a cache. It cannot write.
#[derive(Clone)]
pub struct Reader {
    client: kube::Client,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

impl Reader {
    /// Reads through this client.
    pub fn new(client: kube::Client) -> Self {
        Self { client }
    }

    /// Reads one object. `None` means that the API server says it does not exist; a kind or
    /// version that is not served is an error.
    pub async fn get<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        key: &Key,
    ) -> Result<Option<T>, Error> {
        match Call::get(kind, key)?.fetch(&self.client).await {
            Err(error) if error.is_absent(key.name()) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Reads the objects of a kind that match a label selector, which may be
    /// empty. Items of built-in kinds come without `apiVersion` and `kind`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        selector: &str,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            let page: Page<T> = Call::read(
                format!("list the objects of kind {kind}"),
                kind.collection_path(None)?,
            )
            .with("labelSelector", selector)
            .with("limit", PAGE_SIZE)
            .with("continue", &token)
            .fetch(&self.client)
            .await?;
            items.extend(page.items.into_iter().flatten());
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(items);
            }
        }
    }

    /// How many objects a kind has in all namespaces. A version that is not served is an error, never zero.
    pub async fn count(&self, kind: &Kind) -> Result<u64, Error> {
        let call = Call::read(
            format!("count the objects of kind {kind}"),
            kind.collection_path(None)?,
        );
        let Page::<IgnoredAny> { metadata, items } =
            call.with("limit", "1").fetch(&self.client).await?;
        let has_more = metadata.continue_.is_some_and(|it| !it.is_empty());
        let rest = metadata
            .remaining_item_count
            .map_or(has_more.into(), i64::unsigned_abs);
        Ok(items.map_or(0, |it| it.len() as u64) + rest)
    }

    /// As [`Reader::list`], for the objects that have all these labels.
    pub async fn list_labelled<'a, T: DeserializeOwned>(
        &self,
        kind: &Kind,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Vec<T>, Error> {
        match selector(labels) {
            Some(selector) => self.list(kind, &selector).await,
            None => Ok(Vec::new()),
        }
    }

    /// Finds how a kind is served. [`Error::NotServed`] if it is not.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Kind, Error> {
        let call = Call::read(
            format!("look up the kinds of {api_version}"),
            group_version_path(api_version)?,
        );
        let served = match call.fetch::<APIResourceList>(&self.client).await {
            Ok(list) => list.resources,
            Err(error) if error.has_code(404) => Vec::new(),
            Err(error) => return Err(error),
        };
        // Subresources, such as `pods/status`, are listed under their parent's kind.
        let resource = served
            .into_iter()
            .find(|resource| resource.kind == kind && !resource.name.contains('/'))
            .ok_or_else(|| Error::NotServed {
                api_version: api_version.to_owned(),
                kind: kind.to_owned(),
                remedy: None,
            })?;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let scope = if resource.namespaced {
            Scope::Namespaced
        } else {
            Scope::Cluster
        };
        Ok(Kind::new(group, version, kind, &resource.name, scope))
    }

    /// The OpenAPI v3 document of a group's version, if the API server has one.
    pub async fn openapi(&self, api_version: &str) -> Result<Option<serde_json::Value>, Error> {
        let call = Call::read(
            format!("read the schemas of {api_version}"),
            format!("/openapi/v3{}", group_version_path(api_version)?),
        );
        match call.fetch(&self.client).await {
            Err(error) if error.has_code(404) => Ok(None),
            other => other.map(Some),
        }
    }

    pub(crate) fn client(&self) -> &kube::Client {
        &self.client
    }
}

/// The selector for these labels. There is none for text that no label can hold, and that would be
/// read as part of the selector's grammar.
pub fn selector<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let is_plain = |text: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
    };
    let term = |(key, value)| (is_plain(key) && is_plain(value)).then(|| format!("{key}={value}"));
    let terms: Option<Vec<_>> = labels.into_iter().map(term).collect();
    Some(terms?.join(","))
}

#[cfg(test)]
mod tests {
    #[test]
    fn labels_cannot_add_to_a_selectors_grammar() {
        assert_eq!(
            super::selector([("a.b/c", "1"), ("d", "")]).unwrap(),
            "a.b/c=1,d="
        );
        for label in [("a", "1,b"), ("a!", "1"), ("a", "1 in (2)")] {
            assert_eq!(super::selector([label]), None);
        }
    }
}
