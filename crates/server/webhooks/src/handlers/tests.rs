//! A real API server, with our CRDs, calls the handlers as it would in a cluster.

use anyhow::{Result, ensure};
use crossplane_admission::configuration::{
    Backends, COMPOSITION_PATH, DELETION_PATH, Endpoint, validating,
};
use crossplane_api::apiextensions::xrd;
use crossplane_runtime::{Caches, Key, Kind, Reader, ReplicaWriter};
use crossplane_testkit::{ApiServer, Fault, Proxy, eventually};
use http::Method;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use serde_json::{Value, json};

use super::{Options, crds, routes};
use crate::testing::{Protocol, TestServer, post};
use crate::{Routes, Rules, Settings};

const XRDS: &str = "/apis/apiextensions.crossplane.io/v1/compositeresourcedefinitions";
const XRDS_V2: &str = "/apis/apiextensions.crossplane.io/v2/compositeresourcedefinitions";
const COMPOSITIONS: &str = "/apis/apiextensions.crossplane.io/v1/compositions";

fn handlers(client: kube::Client, options: Options) -> Routes {
    let caches = Caches::new(
        Reader::new(client.clone()),
        std::time::Duration::from_mins(1),
    );
    routes(&Rules::new(&caches, client, options))
}

struct Cluster {
    client: kube::Client,
    /// Between the handlers and the API server.
    proxy: Proxy,
    webhooks: TestServer,
    _server: ApiServer,
}

#[derive(Debug)]
struct Answer {
    code: u16,
    body: Value,
    warnings: String,
}

impl Answer {
    #[track_caller]
    fn is_accepted(&self) {
        assert!(self.code < 300 && self.warnings.is_empty(), "{self:?}");
    }

    #[track_caller]
    fn warns(&self, text: &str) {
        assert!(self.code < 300 && self.warnings.contains(text), "{self:?}");
    }

    #[track_caller]
    fn is_refused_at(&self, field: &str) {
        assert_eq!(self.code, 422, "{self:?}");
        let causes = self.body["details"]["causes"].as_array().unwrap();
        assert!(
            causes.iter().any(|cause| cause["field"] == field),
            "{self:?}"
        );
    }
}

impl Cluster {
    /// The core CRDs are installed, and the webhooks are not yet registered.
    async fn start() -> Result<Self> {
        let server = ApiServer::start().await?;
        let proxy = Proxy::start(server.config()).await?;
        let routes = handlers(proxy.client()?, Options::default());
        // kube would otherwise retry a refusal with code 503 for minutes.
        let mut config = server.config().clone();
        config.default_retry = false;
        let cluster = Self {
            client: config.try_into()?,
            proxy,
            webhooks: TestServer::start(routes, Settings::default()).await,
            _server: server,
        };
        let core = crossplane_api::crds::all();
        cluster
            .install(core.iter().map(|crd| json!(crd)).collect())
            .await?;
        Ok(cluster)
    }

    async fn install(&self, definitions: Vec<Value>) -> Result<()> {
        let reader = Reader::new(self.client.clone());
        for crd in &definitions {
            ReplicaWriter::new(self.client.clone())
                .create(&crds(), crd)
                .await?;
        }
        for spec in definitions.iter().map(|crd| &crd["spec"]) {
            let text = |value: &Value| value.as_str().unwrap().to_owned();
            let version = format!(
                "{}/{}",
                text(&spec["group"]),
                text(&spec["versions"][0]["name"])
            );
            let kind = text(&spec["names"]["kind"]);
            eventually("the kind is served", || async {
                Ok(reader.discover(&version, &kind).await?)
            })
            .await?;
        }
        Ok(())
    }

    async fn register(&self) -> Result<()> {
        let endpoint = Endpoint::Url(format!("https://{}", self.webhooks.address));
        let configuration = validating(
            &endpoint,
            self.webhooks.pair.certificate.as_bytes(),
            Backends::OnlyOurs,
        );
        let kind = Kind::cluster::<ValidatingWebhookConfiguration>();
        ReplicaWriter::new(self.client.clone())
            .create(&kind, &json!(configuration))
            .await?;
        let empty = composition("probe", "warn", &json!([]));
        eventually("the webhooks are called", || async {
            ensure!(self.try_create(COMPOSITIONS, &empty).await?.code == 422);
            Ok(())
        })
        .await
    }

    async fn send(&self, method: Method, path: &str, body: &Value) -> Result<Answer> {
        let content = if method == Method::PATCH {
            "application/merge-patch+json"
        } else {
            "application/json"
        };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content);
        let response = self
            .client
            .send(request.body(body.to_string().into_bytes().into())?)
            .await?;
        let (head, body) = response.into_parts();
        let warnings = head.headers.get_all("warning").iter();
        Ok(Answer {
            code: head.status.as_u16(),
            warnings: warnings
                .map(|text| text.to_str().unwrap().replace("\\\"", "\""))
                .collect(),
            body: serde_json::from_slice(&body.collect_bytes().await?)?,
        })
    }

    async fn try_create(&self, collection: &str, object: &Value) -> Result<Answer> {
        self.send(Method::POST, &format!("{collection}?dryRun=All"), object)
            .await
    }
}

/// An XRD with a claim, whose `spec.size` has this schema.
fn definition(size: &Value) -> Value {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": size}}}});
    json!({
        "apiVersion": "apiextensions.crossplane.io/v1",
        "kind": "CompositeResourceDefinition",
        "metadata": {"name": "xapps.example.org"},
        "spec": {
            "group": "example.org",
            "names": {"kind": "XApp", "plural": "xapps"},
            "claimNames": {"kind": "App", "plural": "apps"},
            "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

fn sound_definition() -> Value {
    definition(&json!({"type": "integer"}))
}

/// The CRDs that the leader would make of an XRD.
fn rendered(xrd: &Value) -> Result<Vec<Value>> {
    let crds = crossplane_schema::validation::definitions(&serde_json::from_value::<xrd::Xrd>(
        xrd.clone(),
    )?)?;
    let unowned = crds.into_iter().map(|(_, mut crd)| {
        crd.metadata.owner_references = None;
        json!(crd)
    });
    Ok(unowned.collect())
}

fn composition(name: &str, mode: &str, resources: &Value) -> Value {
    json!({
        "apiVersion": "apiextensions.crossplane.io/v1",
        "kind": "Composition",
        "metadata": {"name": name, "annotations": {"crossplane.io/composition-schema-aware-validation-mode": mode}},
        "spec": {"compositeTypeRef": {"apiVersion": "example.org/v1", "kind": "XApp"}, "resources": resources},
    })
}

/// A Composition of one resource, which has one patch.
fn composing(mode: &str, api_version: &str, kind: &str, from: &str) -> Value {
    let patch = json!({"fromFieldPath": from, "toFieldPath": "spec.size"});
    composition(
        "one",
        mode,
        &json!([{"base": {"apiVersion": api_version, "kind": kind}, "patches": [patch]}]),
    )
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn xrds_are_reviewed() -> Result<()> {
    const SIZE: &str = "spec.versions[0].schema.openAPIV3Schema.properties[spec].properties[size]";
    let cluster = Cluster::start().await?;
    cluster.register().await?;

    cluster
        .try_create(XRDS, &sound_definition())
        .await?
        .is_accepted();
    let bad_type = definition(&json!({"type": "whole"}));
    cluster
        .try_create(XRDS, &bad_type)
        .await?
        .is_refused_at(&format!("{SIZE}.type"));
    let bad_default = definition(&json!({"type": "integer", "default": "big"}));
    cluster
        .try_create(XRDS, &bad_default)
        .await?
        .is_refused_at(&format!("{SIZE}.default"));
    for (kind, field) in [
        ("XApp", "spec.claimNames.kind"),
        ("No Kind", "spec.claimNames.kind"),
    ] {
        let mut bad_claim = sound_definition();
        bad_claim["spec"]["claimNames"]["kind"] = json!(kind);
        cluster
            .try_create(XRDS, &bad_claim)
            .await?
            .is_refused_at(field);
    }

    let mut as_v2 = bad_type.clone();
    as_v2["apiVersion"] = json!("apiextensions.crossplane.io/v2");
    as_v2["spec"]["claimNames"].take();
    cluster
        .try_create(XRDS_V2, &as_v2)
        .await?
        .is_refused_at(&format!("{SIZE}.type"));

    let outage = cluster.proxy.inject(Fault::Refuse(500), |_| true);
    assert_eq!(
        cluster.try_create(XRDS, &sound_definition()).await?.code,
        503
    );
    drop(outage);

    let reader = Reader::new(cluster.client.clone());
    let stored = reader
        .get::<Value>(&crds(), &Key::cluster("xapps.example.org"))
        .await?;
    assert_eq!(stored, None, "a review stored a CRD");

    // An edit is judged against the CRDs that exist, even if a write to them comes between.
    cluster
        .send(Method::POST, XRDS, &sound_definition())
        .await?
        .is_accepted();
    cluster.install(rendered(&sound_definition())?).await?;
    let path = format!("{XRDS}/xapps.example.org");
    let mut edit = json!({"spec": definition(&json!({"type": "number"}))["spec"]});
    let _race = cluster
        .proxy
        .inject_once(Fault::Refuse(409), |request| request.method == Method::PUT);
    cluster
        .send(Method::PATCH, &path, &edit)
        .await?
        .is_accepted();
    edit["spec"]["versions"][0]["name"] = json!("v2");
    cluster
        .send(Method::PATCH, &path, &edit)
        .await?
        .is_refused_at("spec.versions");
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_survey_judges_an_xrd_whichever_version_it_was_written_in() -> Result<()> {
    let cluster = Cluster::start().await?;
    let caches = Caches::new(
        Reader::new(cluster.client.clone()),
        std::time::Duration::from_mins(1),
    );
    let rules = Rules::new(&caches, cluster.client.clone(), Options::default());
    for (collection, version) in [(XRDS, "v1"), (XRDS_V2, "v2")] {
        let mut faulty = definition(&json!({"type": "whole"}));
        faulty["apiVersion"] = json!(format!("apiextensions.crossplane.io/{version}"));
        faulty["spec"]["claimNames"].take();
        let stored = cluster.send(Method::POST, collection, &faulty).await?;
        stored.is_accepted();
        let rule = crossplane_admission::Rule::XrdValidation;
        let survey = rules.survey(rule).await?;
        assert_eq!((survey.objects, survey.objections.len()), (1, 1));
        let path = format!("{collection}/xapps.example.org");
        let deleted = cluster.send(Method::DELETE, &path, &json!({})).await?;
        deleted.is_accepted();
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn compositions_are_reviewed() -> Result<()> {
    const SOURCE: &str = "spec.resources[0].patches[0].fromFieldPath";
    const BASE: &str = "spec.resources[0].base";
    let cluster = Cluster::start().await?;
    cluster.install(rendered(&sound_definition())?).await?;
    let legacy = composition("legacy", "strict", &json!([]));
    cluster
        .send(Method::POST, COMPOSITIONS, &legacy)
        .await?
        .is_accepted();
    cluster.register().await?;

    let path = format!("{COMPOSITIONS}/legacy");
    cluster
        .send(
            Method::PATCH,
            &path,
            &json!({"metadata": {"labels": {"a": "b"}}}),
        )
        .await?
        .is_accepted();
    cluster
        .send(
            Method::PATCH,
            &path,
            &json!({"spec": {"mode": "Resources"}}),
        )
        .await?
        .is_refused_at("spec.resources");

    let review = async |mode, api_version, kind, from| {
        cluster
            .try_create(COMPOSITIONS, &composing(mode, api_version, kind, from))
            .await
    };
    let ours = "example.org/v1";
    review("strict", ours, "App", "spec.size")
        .await?
        .is_accepted();
    review("strict", "v1", "ConfigMap", "spec.size")
        .await?
        .is_accepted();
    review("strict", "apps/v1", "Deployment", "spec.size")
        .await?
        .is_accepted();
    review("warn", ours, "App", "spec.sise")
        .await?
        .warns(r#"did you mean "spec.size"?"#);
    review("loose", ours, "App", "spec.sise")
        .await?
        .is_refused_at(SOURCE);
    review("loose", ours, "Absent", "spec.size")
        .await?
        .warns(BASE);
    review("strict", ours, "Absent", "spec.size")
        .await?
        .is_refused_at(BASE);
    review("strict", "absent.example.org/v1", "App", "spec.size")
        .await?
        .is_refused_at(BASE);
    review("strcit", ours, "App", "spec.size")
        .await?
        .is_refused_at(
            "metadata.annotations[crossplane.io/composition-schema-aware-validation-mode]",
        );

    // Text that is not a group and a version adds nothing to a URL, and names no kind.
    cluster.proxy.clear();
    let mut odd = composing("strict", "v1", "ConfigMap", "spec.size");
    odd["spec"]["compositeTypeRef"]["apiVersion"] = json!("example.org/v1/apps?watch=true");
    cluster
        .try_create(COMPOSITIONS, &odd)
        .await?
        .is_refused_at("spec.compositeTypeRef");
    assert!(
        cluster
            .proxy
            .requests()
            .iter()
            .all(|request| !request.path().contains("example.org"))
    );
    for api_version in ["example.org/v1?a=b", "a b/\n", "/v1", &"v".repeat(70_000)] {
        odd["spec"]["compositeTypeRef"]["apiVersion"] = json!(api_version);
        let answer = cluster.try_create(COMPOSITIONS, &odd).await?;
        answer.is_refused_at("spec.compositeTypeRef");
    }

    let _outage = cluster.proxy.inject(Fault::Refuse(500), |_| true);
    review("warn", ours, "App", "spec.size")
        .await?
        .warns("could not be checked");
    assert_eq!(review("loose", ours, "App", "spec.size").await?.code, 503);
    Ok(())
}

/// Upstream's configuration has no match condition, so during a takeover every update arrives.
#[tokio::test]
#[ignore = "needs an API server"]
async fn without_schemas_only_a_changed_structure_is_checked() -> Result<()> {
    let client = ApiServer::shared().await?.client()?;
    let options = Options {
        schema_validation: false,
    };
    let routes = handlers(client, options);
    let server = TestServer::start(routes, Settings::default()).await;
    let mut connection = server.connect(Protocol::Http1).await;

    let empty = composition("one", "strict", &json!([]));
    let unserved = composing("strict", "example.org/v1", "Absent", "spec.size");
    for (operation, object, old, allowed) in [
        ("CREATE", &unserved, &Value::Null, true),
        ("CREATE", &empty, &Value::Null, false),
        (
            "CREATE",
            &json!({"spec": {"resources": 1}}),
            &Value::Null,
            false,
        ),
        ("UPDATE", &empty, &unserved, false),
        ("UPDATE", &empty, &empty, true),
    ] {
        let request =
            json!({"uid": "1", "operation": operation, "object": object, "oldObject": old});
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let reply = connection
            .send(post(COMPOSITION_PATH, review.to_string()))
            .await;
        assert_eq!(reply.response()["allowed"], allowed, "{request}");
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_deletion_waits_until_its_guards_mode_is_known() -> Result<()> {
    let cluster = Cluster::start().await?;
    let xrd = sound_definition();
    cluster.install(rendered(&xrd)?).await?;
    let composite = json!({"apiVersion": "example.org/v1", "kind": "XApp", "metadata": {"name": "one"}, "spec": {}});
    cluster
        .send(Method::POST, "/apis/example.org/v1/xapps", &composite)
        .await?
        .is_accepted();

    let forbidden = cluster.proxy.inject(Fault::Refuse(403), |it| {
        it.resource() == "admissionrollouts"
    });
    let server = TestServer::start(
        handlers(cluster.proxy.client()?, Options::default()),
        Settings::default(),
    )
    .await;
    let request = json!({"uid": "1", "operation": "DELETE", "oldObject": xrd});
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    let ask = || async {
        let mut connection = server.connect(Protocol::Http1).await;
        connection
            .send(post(DELETION_PATH, review.to_string()))
            .await
            .response()
            .clone()
    };
    assert_eq!(ask().await["status"]["code"], 503);

    drop(forbidden);
    let known = eventually("a refusal", || async {
        let known = ask().await;
        ensure!(known["status"]["code"] == 403, "{known}");
        Ok(known)
    });
    let message = known.await?["status"]["message"].to_string();
    assert!(message.contains("XApp one"), "{message}");
    Ok(())
}
