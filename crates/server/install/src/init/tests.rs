//! Init against a real API server.

use std::time::SystemTime;

use anyhow::Result;
use crossplane_admission::configuration;
use crossplane_pki::Profile;
use crossplane_testkit::{ApiServer, Fault, Proxy};
use futures::future::try_join_all;
use k8s_openapi::api::admissionregistration::v1::ValidatingWebhookConfiguration;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{Patch, PatchParams};

use super::*;

mod leftovers;

fn settings(namespace: &str, webhooks: Webhooks) -> Settings {
    Settings {
        namespace: namespace.to_owned(),
        service_account: "crossplane".to_owned(),
        secrets: SecretNames {
            authority: "ca".to_owned(),
            server: "server".to_owned(),
            client: "client".to_owned(),
            plugins: Some("plugins".to_owned()),
        },
        webhooks,
        more_hosts: Vec::new(),
        webhook_authority: None,
        in_cluster: true,
        external_certificate: false,
        owner: None,
        own_owner: None,
        activations: vec!["*".to_owned()],
        packages: Vec::new(),
    }
}

async fn put(secrets: &Api<Secret>, name: &str, data: serde_json::Value) -> Result<Secret> {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
    Ok(secrets
        .patch(name, &PatchParams::apply("helm"), &Patch::Apply(secret))
        .await?)
}

/// The first round also races for the namespace and the CRDs. The others find the empty Secrets
/// that a Helm chart makes.
#[tokio::test]
#[ignore = "needs an API server"]
async fn inits_that_race_all_succeed_and_agree_on_one_authority() -> Result<()> {
    let server = ApiServer::start().await?;
    let client = server.client()?;
    for round in 0..4 {
        let namespace = if round == 0 {
            "new".to_owned()
        } else {
            server.namespace().await?
        };
        let secrets = Api::<Secret>::namespaced(client.clone(), &namespace);
        for name in ["ca", "server", "client"].into_iter().filter(|_| round > 0) {
            put(&secrets, name, json!({})).await?;
        }
        let service = Webhooks::Service {
            namespace: namespace.clone(),
            name: "hooks".to_owned(),
            port: 9443,
        };
        let settings = settings(&namespace, service);
        try_join_all((0..3).map(|_| run(client.clone(), &settings))).await?;

        let authority = secrets::load_authority(&secrets.get("ca").await?)?;
        for (name, profile) in [
            (
                "server",
                Profile::server([format!("hooks.{namespace}.svc")]),
            ),
            ("plugins", Profile::server([format!("*.{namespace}")])),
            (
                "client",
                Profile::client([format!("crossplane.{namespace}")]),
            ),
        ] {
            let secret = secrets.get(name).await?;
            let leaf = crossplane_pki::Leaf {
                cert_pem: secrets::text(&secret, secrets::CERTIFICATE),
                key_pem: secrets::text(&secret, secrets::PRIVATE_KEY),
            };
            authority.check(&leaf, &profile, SystemTime::now())?;
        }
        let registered = Api::<ValidatingWebhookConfiguration>::all(client.clone());
        let entries = registered
            .get(configuration::NAME)
            .await?
            .webhooks
            .unwrap_or_default();
        let bundles: Vec<_> = entries
            .into_iter()
            .filter_map(|entry| entry.client_config.ca_bundle)
            .map(|bundle| bundle.0)
            .collect();
        let trusts = |bundle: &Vec<u8>| bundle.starts_with(authority.cert_pem().as_bytes());
        assert_eq!(bundles.iter().map(trusts).collect::<Vec<_>>(), [true; 2]);
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_second_init_writes_nothing_and_needs_no_rights_that_it_does_not_use() -> Result<()> {
    let server = ApiServer::shared().await?;
    let mut settings = settings(&server.namespace().await?, Webhooks::Off);
    run(server.client()?, &settings).await?;

    let proxy = Proxy::start(server.config()).await?;
    let _forbidden = proxy.inject(Fault::Refuse(403), |request| {
        matches!(
            request.resource(),
            "namespaces" | "storeconfigs" | "validatingwebhookconfigurations"
        )
    });
    settings.activations = vec!["something.else".to_owned()];
    run(proxy.client()?, &settings).await?;
    assert!(proxy.writes().is_empty(), "{:#?}", proxy.writes());
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn an_unreadable_authority_is_named_and_kept() -> Result<()> {
    let server = ApiServer::shared().await?;
    let namespace = server.namespace().await?;
    let secrets = Api::namespaced(server.client()?, &namespace);
    let broken = put(
        &secrets,
        "ca",
        json!({"tls.crt": "torn", "tls.key": "precious"}),
    )
    .await?;

    let error = run(server.client()?, &settings(&namespace, Webhooks::Off))
        .await
        .unwrap_err();
    let message = crossplane_runtime::describe(&error);
    assert!(
        message.contains(&format!("Secret {namespace}/ca; repair it")),
        "{message}"
    );
    assert!(!message.contains("precious"), "{message}");
    assert_eq!(secrets.get("ca").await?, broken);
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_certificate_that_another_keeps_is_checked_and_never_written() -> Result<()> {
    let server = ApiServer::start().await?;
    let namespace = server.namespace().await?;
    let secrets = Api::namespaced(server.client()?, &namespace);
    let service = Webhooks::Service {
        namespace: namespace.clone(),
        name: "hooks".to_owned(),
        port: 9443,
    };
    let settings = Settings {
        external_certificate: true,
        ..settings(&namespace, service)
    };
    let init = async || Ok::<_, anyhow::Error>(run(server.client()?, &settings).await?);
    let authority = crossplane_pki::Authority::generate("theirs")?;
    let seed = async |name: String| {
        let leaf = authority.issue(&Profile::server([name]))?;
        put(&secrets, "server", json!({"tls.crt": leaf.cert_pem, "tls.key": leaf.key_pem, "ca.crt": authority.cert_pem()})).await
    };

    assert!(
        init()
            .await
            .unwrap_err()
            .to_string()
            .ends_with("/server does not exist")
    );
    seed("hooks".to_owned()).await?;
    assert!(
        init()
            .await
            .unwrap_err()
            .to_string()
            .contains(&format!("hooks.{namespace}.svc"))
    );
    let theirs = seed(format!("*.{namespace}.svc")).await?;
    init().await?;
    assert_eq!(secrets.get("server").await?, theirs);
    let configurations = Api::<ValidatingWebhookConfiguration>::all(server.client()?);
    let entries = async || {
        Ok::<_, anyhow::Error>(
            configurations
                .get(configuration::USAGE_NAME)
                .await?
                .webhooks
                .unwrap_or_default(),
        )
    };
    let bundle = entries().await?.remove(0).client_config.ca_bundle;
    assert_eq!(bundle.unwrap().0, authority.cert_pem().as_bytes());

    // With webhooks off, the entry could only block deletions.
    run(
        server.client()?,
        &Settings {
            webhooks: Webhooks::Off,
            ..settings.clone()
        },
    )
    .await?;
    assert_eq!(entries().await?, []);
    Ok(())
}
