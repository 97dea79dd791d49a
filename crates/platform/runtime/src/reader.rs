//! Live reads, which any replica may make.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList, ListMeta};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::call::Call;
use crate::kind::group_version_path;
use crate::{Error, Key, Kind, Scope, json};

const PAGE_SIZE: usize = 500;

/// A list of objects that may be large begins with this many, and goes on in pages of about [`PAGE_BYTES`].
const FIRST_PAGE_SIZE: usize = 16;
const PAGE_BYTES: usize = 4 << 20;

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
        self.list_pages(kind, selector, |call| call).await
    }

    /// As [`Reader::list`], with a field selector too, and of only the objects' metadata if that is asked for.
    pub async fn select(
        &self,
        kind: &Kind,
        labels: &str,
        fields: &str,
        is_metadata_only: bool,
    ) -> Result<Vec<Value>, Error> {
        let narrow = |call: Call| {
            let call = call.with("fieldSelector", fields);
            if is_metadata_only {
                call.of_metadata()
            } else {
                call
            }
        };
        self.list_pages(kind, labels, narrow).await
    }

    async fn list_pages<T: DeserializeOwned>(
        &self,
        kind: &Kind,
        selector: &str,
        narrow: impl Fn(Call) -> Call,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            let call = narrow(page(kind, selector, PAGE_SIZE, &token)?);
            let page: Page<T> = call.fetch(&self.client).await?;
            items.extend(page.items.into_iter().flatten());
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(items);
            }
        }
    }

    /// As [`Reader::list`], but fails as soon as the objects have more than `limit` bytes in all.
    pub(crate) async fn list_up_to(
        &self,
        kind: &Kind,
        selector: &str,
        limit: usize,
    ) -> Result<Vec<Box<RawValue>>, Error> {
        let (mut items, mut size) = (Vec::new(), 0);
        let keep = |item: Box<RawValue>| {
            size += item.get().len();
            items.push(item);
            (size > limit).then_some(size)
        };
        match self.scan(kind, selector, |call| call, keep).await? {
            None => Ok(items),
            Some(size) => Err(Error::TooLarge {
                kind: kind.to_string(),
                size,
                limit,
            }),
        }
    }

    /// The first object, in the order of names, that has all these labels and `is_wanted`. Only
    /// metadata is read, and one page is held at a time.
    pub async fn find_metadata<'a>(
        &self,
        kind: &Kind,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Option<Value>, Error> {
        let Some(selector) = selector(labels) else {
            return Ok(None);
        };
        let pick = |item: Box<RawValue>| {
            let object = json::parse(&json::truncate(item.get().as_bytes()));
            object.ok().filter(&is_wanted)
        };
        self.scan(kind, &selector, Call::of_metadata, pick).await
    }

    /// Shows `is_enough` each object of a kind until it says so. One page is held at a time.
    pub async fn visit(
        &self,
        kind: &Kind,
        mut is_enough: impl FnMut(&Value) -> bool,
    ) -> Result<(), Error> {
        let show = |item: Box<RawValue>| match json::parse(&json::truncate(item.get().as_bytes())) {
            Ok(object) => is_enough(&object).then_some(Ok(())),
            Err(source) => Some(Err(Error::Decode {
                what: format!("an object of kind {kind}"),
                source,
            })),
        };
        self.scan(kind, "", |call| call, show)
            .await?
            .unwrap_or(Ok(()))
    }

    /// Shows `visit` each item until it returns something. Pages are sized by the bytes of the last.
    async fn scan<T>(
        &self,
        kind: &Kind,
        selector: &str,
        adapt: fn(Call) -> Call,
        mut visit: impl FnMut(Box<RawValue>) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let (mut count, mut token) = (FIRST_PAGE_SIZE, String::new());
        loop {
            let call = adapt(page(kind, selector, count, &token)?);
            let page: Page<Box<RawValue>> = call.fetch(&self.client).await?;
            let items = page.items.unwrap_or_default();
            let largest = items.iter().map(|item| item.get().len()).max();
            count = (PAGE_BYTES / largest.unwrap_or(1).max(1)).clamp(1, PAGE_SIZE.min(count * 4));
            token = page.metadata.continue_.unwrap_or_default();
            let found = items.into_iter().find_map(&mut visit);
            if found.is_some() || token.is_empty() {
                return Ok(found);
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
        find_kind(&self.kinds(api_version).await?, api_version, kind)
    }

    /// The kinds that are served in an `apiVersion`.
    pub(crate) async fn kinds(&self, api_version: &str) -> Result<Vec<Kind>, Error> {
        let served = self.categorized_kinds(api_version).await?;
        Ok(served.into_iter().map(|(kind, _)| kind).collect())
    }

    /// The kinds that are served in an `apiVersion`, each with its categories.
    pub async fn categorized_kinds(
        &self,
        api_version: &str,
    ) -> Result<Vec<(Kind, Vec<String>)>, Error> {
        let call = Call::read(
            format!("look up the kinds of {api_version}"),
            group_version_path(api_version)?,
        );
        let served = match call.fetch::<APIResourceList>(&self.client).await {
            Ok(list) => list.resources,
            Err(error) if error.has_code(404) => Vec::new(),
            Err(error) => return Err(error),
        };
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        // Subresources, such as `pods/status`, are listed under their parent's kind.
        let resources = served.into_iter().filter(|it| !it.name.contains('/'));
        let kinds = resources.map(|resource| {
            let scope = if resource.namespaced {
                Scope::Namespaced
            } else {
                Scope::Cluster
            };
            let kind = Kind::new(group, version, &resource.kind, &resource.name, scope);
            (kind, resource.categories.unwrap_or_default())
        });
        Ok(kinds.collect())
    }

    /// Every `apiVersion` that is served.
    pub(crate) async fn api_versions(&self) -> Result<HashSet<String>, Error> {
        let call = Call::read("look up the API groups".to_owned(), "/apis".to_owned());
        let APIGroupList { groups } = call.fetch(&self.client).await?;
        let versions = groups.into_iter().flat_map(|group| group.versions);
        let named = versions.map(|version| version.group_version);
        Ok(named.chain(["v1".to_owned()]).collect())
    }

    /// The OpenAPI v3 document of a group's version, if the API server has one.
    pub async fn openapi(&self, api_version: &str) -> Result<Option<Value>, Error> {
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

fn page(kind: &Kind, selector: &str, count: usize, token: &str) -> Result<Call, Error> {
    let action = format!("list the objects of kind {kind}");
    Ok(Call::read(action, kind.collection_path(None)?)
        .with("labelSelector", selector)
        .with("limit", &count.to_string())
        .with("continue", token))
}

/// The kind of this name, among those that are `served` in `api_version`.
pub(crate) fn find_kind(served: &[Kind], api_version: &str, kind: &str) -> Result<Kind, Error> {
    let found = served.iter().find(|it| it.name() == kind);
    found.cloned().ok_or_else(|| Error::NotServed {
        api_version: api_version.to_owned(),
        kind: kind.to_owned(),
        remedy: None,
    })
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
