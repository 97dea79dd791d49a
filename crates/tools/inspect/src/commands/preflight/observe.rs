//! Reads what the checks need, and notes what cannot be read.

use crossplane_api::condition::types;
use crossplane_api::names::labels;
use crossplane_install::init::losses::{self, Reach};
use crossplane_migration::guard::XRD_CRD;
use crossplane_migration::preflight::{
    AuthorityKey, Composed, Instance, Inventory, LISTED, Unseen,
};
use crossplane_migration::uses::Definition;
use crossplane_migration::{Release, guard};
use crossplane_object::{Unstructured, status};
use crossplane_pki::Authority;
use crossplane_runtime::{Key, Kind, Reader, Scope, describe};
use crossplane_schema::definition::Api;
use crossplane_view::{Discovery, View};
use futures::{StreamExt, stream};
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration,
};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Secret, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::ResourceExt;
use serde_json::Value;

const AT_ONCE: usize = 8;

/// Which move is planned, and where Crossplane is installed.
pub struct Request<'a> {
    pub to: Release,
    pub namespace: &'a str,
    /// The Secret of core's certificate authority.
    pub authority_secret: &'a str,
}

/// Why nothing can be said about a cluster. A single read that fails is no error: the report lists it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    View(#[from] crossplane_view::Error),
    #[error(transparent)]
    Read(#[from] crossplane_runtime::Error),
    #[error("this cluster has no Crossplane: the CRD {XRD_CRD} does not exist")]
    NotInstalled,
    #[error("cannot ask the API server for its version")]
    Version(#[source] kube::Error),
}

/// One object of a kind, or all.
type Query = (Kind, Option<String>);

struct Observer<'a> {
    reader: &'a Reader,
    discovery: &'a Discovery,
    cluster: Inventory,
}

/// Reads what the checks of this move need.
pub async fn observe(config: &kube::Config, request: &Request<'_>) -> Result<Inventory, Error> {
    let view = View::open(config, None).await?;
    let reader = view.reader();
    // The first answer tells a cluster that cannot be asked from one that refuses some questions.
    match reader.get::<Value>(&crds(), &Key::cluster(XRD_CRD)).await {
        Ok(None) => return Err(Error::NotInstalled),
        Err(error) if !error.has_code(403) => return Err(error.into()),
        _ => {}
    }
    let mut observer = Observer {
        reader,
        discovery: view.discovery(),
        cluster: Inventory::default(),
    };
    observer.read(core_kinds()).await;
    let may_be_ours = observer
        .cluster
        .release()
        .is_none_or(|it| it == Release::Ours);
    observer.installation(request, may_be_ours).await;
    if request.to == Release::Ours {
        let version = crossplane_view::client(config)?.apiserver_version().await;
        let version = version.map_err(Error::Version)?;
        observer.cluster.kubernetes = Some(version.git_version);
        observer.losses().await;
        if observer.cluster.release().is_some_and(Release::is_v2) {
            observer.instances().await;
        }
    } else {
        observer.instances().await;
        if may_be_ours {
            observer.composed().await;
            observer.read(converted_crds(&observer.cluster)).await;
        }
    }
    Ok(observer.cluster)
}

fn crds() -> Kind {
    Kind::cluster::<CustomResourceDefinition>()
}

/// Every core CRD, and the objects of some. All known releases store each kind in the same version.
fn core_kinds() -> Vec<Query> {
    let mut queries = Vec::new();
    for crd in crossplane_api::crds::outlines() {
        let (name, spec) = (crd.name_any(), &crd.spec);
        let stored = spec.versions.iter().find(|it| it.storage);
        if let Some(version) = stored.filter(|_| LISTED.contains(&&*name)) {
            let (kind, plural) = (&spec.names.kind, &spec.names.plural);
            // A list of all namespaces has the same path in either scope.
            let kind = Kind::new(&spec.group, &version.name, kind, plural, Scope::Cluster);
            queries.push((kind, None));
        }
        queries.push((crds(), Some(name)));
    }
    queries
}

/// The CRDs that may still hold mappings, though their XRDs no longer do.
fn converted_crds(cluster: &Inventory) -> Vec<Query> {
    let xrds = cluster.xrds().iter();
    let xrds = xrds.filter(|it| it.items(&["spec", "versions"]).len() > 1);
    let names = xrds.flat_map(|xrd| [Api::Composite, Api::Claim].map(|it| it.crd_name(xrd)));
    names.flatten().map(|name| (crds(), Some(name))).collect()
}

fn authority(namespace: &str, name: &str, secret: Secret) -> AuthorityKey {
    let data = secret.data.unwrap_or_default();
    let text = |key| data.get(key).map(|it| String::from_utf8_lossy(&it.0));
    let [certificate, key] = ["tls.crt", "tls.key"].map(|it| text(it).unwrap_or_default());
    let flaw = Authority::from_pem(&certificate, &key).err();
    let flaw = flaw.map(|error| error.to_string());
    AuthorityKey::of(namespace, name, &certificate, &key, flaw)
}

impl Observer<'_> {
    async fn read(&mut self, queries: Vec<Query>) {
        let reader = self.reader;
        let ask = |(kind, name): Query| async move {
            let answer: Result<Vec<Value>, _> = match name {
                Some(name) => reader
                    .get(&kind, &Key::cluster(&name))
                    .await
                    .map(Vec::from_iter),
                None => reader.list(&kind, "").await,
            };
            (kind, answer)
        };
        let mut answers = stream::iter(queries).map(ask).buffered(AT_ONCE);
        while let Some((kind, answer)) = answers.next().await {
            match answer {
                Ok(objects) => {
                    for mut object in objects {
                        object.put(&["kind"], kind.name());
                        self.cluster.add(object);
                    }
                }
                // No release has every kind.
                Err(error) if error.has_code(404) => {}
                Err(error) => self.note_failure(kind.name(), kind.api_version(), &error),
            }
        }
    }

    /// Notes the first failure for each kind.
    fn note_failure(&mut self, kind: &str, api_version: &str, error: &crossplane_runtime::Error) {
        let (what, cause) = (format!("{kind} of {api_version}"), describe(error));
        if !self.cluster.unseen.iter().any(|it| it.what == what) {
            self.cluster.unseen.push(Unseen { what, cause });
        }
    }

    async fn installation(&mut self, request: &Request<'_>, may_be_ours: bool) {
        let (namespace, name) = (request.namespace, request.authority_secret);
        let earlier_failures = self.cluster.unseen.len();
        let in_namespace = |kind: Kind| (kind.within(namespace), None);
        self.read(vec![in_namespace(Kind::namespaced::<Deployment>())])
            .await;
        let (secrets, key) = (
            Kind::namespaced::<Secret>(),
            Key::namespaced(namespace, name),
        );
        match self.reader.get::<Secret>(&secrets, &key).await {
            Ok(Some(secret)) => self.cluster.authority = Some(authority(namespace, name, secret)),
            Ok(None)
                if self.cluster.cores().is_empty()
                    && self.cluster.unseen.len() == earlier_failures =>
            {
                self.cluster.unseen.push(Unseen {
                    what: "Crossplane's installation".to_owned(),
                    cause: format!("namespace {namespace} has neither core's Deployment nor the Secret {name}. Name the right one with --namespace"),
                });
            }
            Ok(None) => {}
            Err(error) => self.note_failure(secrets.name(), secrets.api_version(), &error),
        }

        // The guard outlives a move to upstream, and the rest of what only we install does not.
        let guard = Kind::cluster::<ValidatingWebhookConfiguration>();
        let guard = (guard, Some(guard::NAME.to_owned()));
        let queries = match (request.to, may_be_ours) {
            (Release::Ours, _) => vec![in_namespace(Kind::namespaced::<PodDisruptionBudget>())],
            (_, false) => vec![guard],
            (_, true) => vec![
                guard,
                in_namespace(Kind::namespaced::<Service>()),
                (Kind::cluster::<ValidatingAdmissionPolicyBinding>(), None),
            ],
        };
        self.read(queries).await;
    }

    async fn losses(&mut self) {
        match losses::survey(self.reader, Reach::AllKinds).await {
            Ok(survey) => self.cluster.losses = survey.losses,
            Err(error) => self.cluster.unseen.push(Unseen {
                what: "Whether objects use what our CRDs lack".to_owned(),
                cause: describe(&error),
            }),
        }
    }

    async fn instances(&mut self) {
        let mut kinds = Vec::new();
        for xrd in self.cluster.xrds() {
            let definition = Definition::of(xrd);
            let established = status::find(&xrd["status"], types::ESTABLISHED);
            let is_established = established.is_some_and(|it| it.is_true());
            let claim = xrd.text(&["spec", "claimNames", "kind"]);
            kinds.extend(claim.map(|it| (definition.clone(), it.to_owned(), is_established)));
            kinds.push((definition.clone(), definition.kind, is_established));
        }
        let (reader, discovery) = (self.reader, self.discovery);
        let ask = |(definition, kind, is_established): (Definition, String, bool)| async move {
            let answer = match discovery.surviving(&definition.api_version, &kind) {
                Some(served) => reader.list::<Instance>(&served.kind, "").await,
                None if is_established => Err(crossplane_runtime::Error::NotServed {
                    api_version: definition.api_version.clone(),
                    kind: kind.clone(),
                    remedy: None,
                }),
                None => Ok(Vec::new()),
            };
            (definition, kind, answer)
        };
        let mut answers = stream::iter(kinds).map(ask).buffered(AT_ONCE);
        while let Some((definition, kind, answer)) = answers.next().await {
            match answer {
                Ok(all) if kind == definition.kind => {
                    self.cluster.composites.insert(definition.name, all);
                }
                Ok(all) => self.cluster.claims.extend(all),
                Err(error) => self.note_failure(&kind, &definition.api_version, &error),
            }
        }
    }

    async fn composed(&mut self) {
        let (reader, discovery) = (self.reader, self.discovery);
        let kinds = self.cluster.composed_kinds().into_iter();
        let kinds = kinds.filter_map(|(api_version, kind)| {
            Some(&discovery.surviving(&api_version, &kind)?.kind)
        });
        let mut answers =
            stream::iter(kinds)
                .map(|kind| async move {
                    (kind, reader.list::<Composed>(kind, labels::COMPOSITE).await)
                })
                .buffered(AT_ONCE);
        while let Some((kind, answer)) = answers.next().await {
            match answer {
                Ok(all) => self
                    .cluster
                    .add_composed(kind.api_version(), kind.name(), all),
                Err(error) => self.note_failure(kind.name(), kind.api_version(), &error),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use crossplane_migration::preflight::{Acceptance, assess};
    use crossplane_pki::Profile;
    use k8s_openapi::ByteString;

    use super::*;

    #[test]
    fn a_real_authority_is_judged_by_what_each_release_can_load() {
        let ours = Authority::generate("ca").unwrap();
        let other_key = ours.issue(&Profile::server(["a"])).unwrap().key_pem;
        for (key, is_usable) in [(ours.key_pem(), true), ("", true), (&other_key, false)] {
            let data = [("tls.crt", ours.cert_pem()), ("tls.key", key)];
            let data = data.map(|(name, pem)| (name.to_owned(), ByteString(pem.into())));
            let secret = Secret {
                data: Some(data.into()),
                ..Secret::default()
            };
            let mut cluster = Inventory::default();
            cluster.authority = Some(authority("ns", "ca", secret));
            for to in [Release::Ours, Release::V2_3] {
                let report = assess(&cluster, to, |_| Acceptance::Accepted {
                    notices: Vec::new(),
                });
                let is_refused = report.findings.iter().any(|it| it.check == "authority");
                assert_eq!(is_refused, !is_usable, "{to}");
            }
        }
    }
}
