//! The client, against real gRPC servers on loopback.

mod extras;
mod network;

use std::net::SocketAddr;
use std::sync::Arc;

use crossplane_api::apiextensions::composition::PipelineStep;
use crossplane_api::common::SecretReference;
use crossplane_api::protocol::function::{ResourceSelector, SchemaSelector};
use crossplane_composition::pipeline::{Run, Step};
use crossplane_pki::{Authority, Profile};
use crossplane_testkit::PATIENCE;
use crossplane_testkit::function::{Function, RequestExt};
use parking_lot::Mutex;
use prometheus_client::registry::Registry;
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;

const NAME: &str = "f.home";

/// A client, and a name that resolves to whatever the test says.
struct World {
    client: Client,
    registry: Registry,
    authority: Authority,
    addresses: Arc<Mutex<Vec<SocketAddr>>>,
    package: Mutex<&'static str>,
}

fn settings() -> Settings {
    Settings {
        limits: Limits {
            timeout: PATIENCE,
            calls_at_once: 50,
            message_size: 1 << 20,
            nesting: 128,
        },
        cache: None,
        inspector: None,
    }
}

impl World {
    fn new(settings: Settings) -> Self {
        let authority = Authority::generate("root").unwrap();
        let leaf = authority.issue(&Profile::client(["core"])).unwrap();
        let pem = [leaf.cert_pem, leaf.key_pem, authority.cert_pem().to_owned()];
        let identify: Identify = Arc::new(move || {
            let [certificate, key, authorities] = pem.clone().map(String::into_bytes);
            Box::pin(async {
                Ok(Identity {
                    certificate,
                    key,
                    authorities,
                })
            })
        });
        let mut registry = Registry::default();
        let mut client = Client::new(settings, identify, &mut registry);
        let addresses = Arc::<Mutex<Vec<_>>>::default();
        let listed = Arc::clone(&addresses);
        client.network.resolve =
            Arc::new(move |_| Box::pin(std::future::ready(Ok(listed.lock().clone()))));
        Self {
            client,
            registry,
            authority,
            addresses,
            package: Mutex::new("f:v1"),
        }
    }

    async fn pod(&self) -> Function {
        let pod = Function::with_tls(&self.authority, NAME).await.unwrap();
        self.addresses.lock().push(pod.address());
        pod
    }

    async fn compose(&self) -> Result<Run, Error> {
        self.run(&Caller::composite(
            &json!({"metadata": {"name": "x"}}),
            "c",
            PATIENCE,
        ))
        .await
    }

    async fn operate(&self) -> Result<Run, Error> {
        self.run(&Caller::operation(&json!({}), PATIENCE)).await
    }

    async fn run(&self, caller: &Caller) -> Result<Run, Error> {
        let login = json!({"name": "login", "source": "Secret", "secretRef": {"namespace": "n", "name": "s"}});
        let step = json!({"step": "one", "functionRef": {"name": "f"}, "credentials": [login]});
        let (steps, mut run) = (
            [Step::from(&PipelineStep::deserialize(step).unwrap())],
            Run::new(None),
        );
        let outcome = self.client.run(&steps, &mut run, caller, self).await;
        outcome.map(|()| run).map_err(|stopped| stopped.error)
    }

    fn metrics(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).unwrap();
        text
    }
}

impl FunctionInputs for World {
    async fn target(
        &self,
        function: &crossplane_composition::pipeline::Function,
    ) -> Result<ResolvedFunction, Cause> {
        Ok(ResolvedFunction {
            function: function.to_string(),
            package: (*self.package.lock()).to_owned(),
            endpoint: Endpoint::parse(&format!("dns:///{NAME}:9443"))?,
        })
    }

    async fn secret(&self, _: &SecretReference) -> Result<Option<Value>, Cause> {
        // "hunter22".
        Ok(Some(json!({"data": {"password": "aHVudGVyMjI="}})))
    }

    async fn resources(&self, _: &ResourceSelector) -> Result<Vec<Value>, Cause> {
        Ok(["b", "a"]
            .map(|name| json!({"metadata": {"name": name}}))
            .into())
    }

    async fn schema(&self, _: &SchemaSelector) -> Result<Option<Value>, Cause> {
        Ok(None)
    }
}

#[tokio::test]
async fn what_is_asked_for_comes_in_the_field_that_matches_under_a_new_tag() {
    let world = World::new(settings());
    let pod = world.pod().await;
    pod.answer(|request| {
        let mut response = request.reply();
        let wanted = response.requirements.get_or_insert_default();
        wanted
            .extra_resources
            .insert("old".into(), ResourceSelector::default());
        wanted
            .resources
            .insert("new".into(), ResourceSelector::default());
        wanted
            .schemas
            .insert("unknown".into(), SchemaSelector::default());
        Ok(response)
    });
    for _ in 0..2 {
        let run = world.compose().await.unwrap();
        assert!(
            run.ttl().is_some(),
            "the missing schema is not looked for again"
        );
    }
    let [first, second, third, _] = &pod.requests()[..] else {
        panic!("each run should make two calls");
    };
    assert!(first.required_resources.is_empty());
    let names: Vec<_> = second
        .required("new")
        .iter()
        .map(|it| it["metadata"]["name"].clone())
        .collect();
    assert_eq!(names, ["a", "b"]);
    assert_eq!(
        second.extra_resources["old"],
        second.required_resources["new"]
    );
    assert_eq!(second.required_schemas["unknown"].openapi_v3, None);
    let [first, second, third] = [first, second, third].map(|it| it.meta.clone().unwrap());
    assert_eq!(first.capabilities, [1, 2, 3, 4, 5]);
    assert!(first.tag == third.tag && first.tag != second.tag);
}

#[tokio::test]
async fn a_request_past_the_limit_is_not_sent() {
    let mut settings = settings();
    settings.limits.message_size = 10;
    let error = World::new(settings).compose().await.err().unwrap();
    assert!(
        matches!(
            error,
            Error::TooLarge {
                what: "request",
                limit: 10,
                ..
            }
        ),
        "{error}"
    );
}
