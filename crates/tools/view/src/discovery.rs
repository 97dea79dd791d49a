//! The kinds that a cluster serves, and the words by which kubectl knows them.

use std::collections::HashSet;
use std::time::Duration;

use crossplane_runtime::{Kind, Scope};
use futures::{StreamExt, stream};
use http::Request;
use http::header::ACCEPT;
use serde::Deserialize;
use serde_json::Value;

use crate::Error;

/// Every kind in one answer. An API server before 1.30 may answer with its groups alone.
const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const TIMEOUT: Duration = Duration::from_secs(32);
const READS_AT_ONCE: usize = 16;

#[derive(Debug, thiserror::Error)]
pub(crate) enum FetchError {
    #[error("no answer within {TIMEOUT:?}")]
    Timeout,
    #[error("it answered {0}: {1}")]
    Refused(u16, String),
    #[error(transparent)]
    Request(#[from] http::Error),
    #[error(transparent)]
    Client(Box<kube::Error>),
}

/// One version of a kind, with its other names.
#[derive(Clone, Debug)]
pub struct Served {
    pub kind: Kind,
    /// The kind's name in URLs.
    pub plural: String,
    /// The categories that the kind is in, such as `composite`.
    pub categories: Vec<String>,
    singular: String,
    short_names: Vec<String>,
}

/// A kind in either form of discovery.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    #[serde(alias = "resource")]
    name: String,
    #[serde(alias = "singularResource")]
    singular_name: String,
    kind: String,
    response_kind: Value,
    namespaced: bool,
    scope: String,
    short_names: Vec<String>,
    categories: Vec<String>,
}

impl Served {
    /// `PLURAL.GROUP`, which is also the name of the kind's CRD.
    pub fn full_name(&self) -> String {
        match self.kind.group() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    fn all_in(group: &str, version: &Value, resources: &Value) -> Vec<Self> {
        let read = |resource: &Value| {
            let it = Resource::deserialize(resource).ok()?;
            let kind = it.response_kind["kind"].as_str().unwrap_or(&it.kind);
            let scope = if it.namespaced || it.scope == "Namespaced" {
                Scope::Namespaced
            } else {
                Scope::Cluster
            };
            // Subresources, such as `pods/status`, are listed under their parent's kind.
            (!kind.is_empty() && !it.name.contains('/')).then_some(Self {
                kind: Kind::new(group, version.as_str()?, kind, &it.name, scope),
                plural: it.name,
                categories: it.categories,
                singular: it.singular_name,
                short_names: it.short_names,
            })
        };
        items(resources).filter_map(read).collect()
    }

    /// Whether `suffix` is the kind's group, or its version and group. With `by_prefix`, the
    /// beginning of the group is enough.
    fn is_in(&self, suffix: &str, by_prefix: bool) -> bool {
        let group = self.kind.group();
        let version = self.kind.api_version().rsplit('/').next();
        suffix == group
            || suffix
                .split_once('.')
                .is_some_and(|it| (Some(it.0), it.1) == (version, group))
            || (by_prefix && group.starts_with(suffix))
    }
}

/// Every served version of every kind, the preferred ones first.
pub struct Discovery(Vec<Served>);

impl Discovery {
    pub(crate) async fn fetch(client: &kube::Client) -> Result<Self, FetchError> {
        let read = async |path: &str| -> Result<Value, FetchError> {
            let request = Request::get(path)
                .header(ACCEPT, AGGREGATED)
                .body(Vec::new())?;
            let answer = tokio::time::timeout(TIMEOUT, client.request(request)).await;
            match answer.map_err(|_| FetchError::Timeout)? {
                Err(kube::Error::Api(status)) => {
                    Err(FetchError::Refused(status.code, status.message))
                }
                answer => answer.map_err(|error| FetchError::Client(Box::new(error))),
            }
        };
        let (core, named) = tokio::try_join!(read("/api"), read("/apis"))?;
        let mut served = [&core, &named].map(aggregated).concat();

        let core_versions = items(&core["versions"]).map(|version| ("", version));
        let named_versions = items(&named["groups"]).flat_map(|group| {
            let name = group["name"].as_str().unwrap_or_default();
            items(&group["versions"]).map(move |it| (name, &it["version"]))
        });
        let kinds_of = async |(group, version): (&str, &Value)| {
            let root = if group.is_empty() { "/api" } else { "/apis/" };
            let path = format!("{root}{group}/{}", version.as_str().unwrap_or_default());
            // An aggregated API that is down hides only its own kinds.
            let list = read(&path).await.unwrap_or_default();
            Served::all_in(group, version, &list["resources"])
        };
        let lists = stream::iter(core_versions.chain(named_versions)).map(kinds_of);
        served.extend(lists.buffered(READS_AT_ONCE).concat().await);
        Ok(Self(served))
    }

    /// The kind that an object or a reference states.
    pub fn served(&self, api_version: &str, kind: &str) -> Option<&Served> {
        (self.0.iter()).find(|it| it.kind.name() == kind && it.kind.api_version() == api_version)
    }

    /// That kind, or else the same in the version that the cluster prefers: its objects are there too.
    pub fn surviving(&self, api_version: &str, kind: &str) -> Option<&Served> {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let preferred =
            || (self.0.iter()).find(|it| it.kind.name() == kind && it.kind.group() == group);
        self.served(api_version, kind).or_else(preferred)
    }

    /// Every kind, in the version that the cluster prefers.
    pub fn all(&self) -> Vec<&Served> {
        self.once_each(|_| true)
    }

    /// The kinds of a category.
    pub fn category(&self, category: &str) -> Vec<&Served> {
        self.once_each(|it| it.categories.iter().any(|it| it == category))
    }

    /// The kinds that a word can mean: a kind, its plural, singular or short name in any case,
    /// followed by `.GROUP` or `.VERSION.GROUP` or neither.
    pub fn called(&self, word: &str) -> Vec<&Served> {
        let word = word.to_ascii_lowercase();
        let (name, suffix) = word
            .split_once('.')
            .map_or((&*word, None), |(name, suffix)| (name, Some(suffix)));
        let matching = |(by_short_name, by_prefix): (bool, bool)| {
            self.once_each(|it| {
                let is_named = it.plural == name
                    || it.singular == name
                    || it.kind.name().eq_ignore_ascii_case(name)
                    || (by_short_name && it.short_names.iter().any(|it| it == name));
                is_named && suffix.is_none_or(|suffix| it.is_in(suffix, by_prefix))
            })
        };
        let mut attempts = [(false, false), (true, false), (true, true)]
            .into_iter()
            .map(matching);
        attempts.find(|it| !it.is_empty()).unwrap_or_default()
    }

    /// The one kind that a word means. The core group has the first claim to a name.
    pub fn one_called(&self, word: &str) -> Result<&Served, Error> {
        match self.called(word)[..] {
            [] => Err(Error::UnknownKind(word.to_owned())),
            [only] => Ok(only),
            [first, ..] if first.kind.group().is_empty() => Ok(first),
            ref several => Err(Error::AmbiguousKind {
                word: word.to_owned(),
                choices: several.iter().map(|it| it.full_name()).collect(),
            }),
        }
    }

    fn once_each(&self, is_wanted: impl Fn(&Served) -> bool) -> Vec<&Served> {
        let mut taken = HashSet::new();
        (self.0.iter())
            .filter(|it| is_wanted(it) && taken.insert(it.full_name()))
            .collect()
    }
}

fn aggregated(answer: &Value) -> Vec<Served> {
    let versions = items(&answer["items"]).flat_map(|group| {
        let name = group["metadata"]["name"].as_str().unwrap_or_default();
        items(&group["versions"])
            .map(move |it| Served::all_in(name, &it["version"], &it["resources"]))
    });
    versions.flatten().collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;
    use serde_json::json;

    use super::*;

    async fn discover(answer: fn(&str) -> Value) -> Discovery {
        let server = tower::service_fn(move |request: Request<Body>| async move {
            let body = answer(request.uri().path()).to_string().into_bytes();
            Ok::<_, Infallible>(http::Response::new(Body::from(body)))
        });
        Discovery::fetch(&kube::Client::new(server, "default"))
            .await
            .unwrap()
    }

    fn meant(discovery: &Discovery, word: &str) -> String {
        let versions: Vec<_> = discovery
            .called(word)
            .iter()
            .map(|it| it.kind.api_version())
            .collect();
        versions.join(" ")
    }

    #[tokio::test]
    async fn kinds_go_by_the_names_that_kubectl_knows() {
        let discovery = discover(|path| {
            let version = |version| {
                json!({"version": version, "resources": [{
                    "resource": "databases", "singularResource": "database", "shortNames": ["db"],
                    "responseKind": {"kind": "Database"}, "scope": "Namespaced",
                }]})
            };
            let groups = json!({"items": [
                {"metadata": {"name": "a.io"}, "versions": [version("v2"), version("v1")]},
                {"metadata": {"name": "a.io.example"}, "versions": [version("v1")]},
            ]});
            if path == "/apis" { groups } else { json!({}) }
        })
        .await;
        for (word, expected) in [
            ("Database", "a.io/v2 a.io.example/v1"),
            ("DB.a.io", "a.io/v2"),
            ("databases.v1.a.io", "a.io/v1"),
            ("database.a.io.ex", "a.io.example/v1"),
            ("databases.b.io", ""),
        ] {
            assert_eq!(meant(&discovery, word), expected, "{word}");
        }
        assert_eq!(
            discovery.one_called("db").unwrap_err().to_string(),
            r#""db" can mean several kinds; write one of databases.a.io, databases.a.io.example"#
        );
    }

    #[tokio::test]
    async fn an_older_api_server_is_asked_group_by_group() {
        let discovery = discover(|path| match path {
            "/api" => json!({"versions": ["v1"]}),
            "/apis" => json!({"groups": [{"name": "a.io", "versions": [{"version": "v1"}]}]}),
            "/api/v1" | "/apis/a.io/v1" => json!({"resources": [
                {"name": "pods/status", "kind": "Pod"},
                {"name": "pods", "kind": "Pod", "namespaced": true, "shortNames": ["po"]},
            ]}),
            _ => Value::Null,
        })
        .await;
        assert_eq!(meant(&discovery, "po"), "v1 a.io/v1");
        let pods = discovery.one_called("pod").unwrap();
        assert_eq!(
            (pods.full_name(), pods.kind.scope()),
            ("pods".into(), Scope::Namespaced)
        );
    }
}
