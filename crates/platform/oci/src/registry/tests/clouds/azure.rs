use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::*;

const ACR: &str = "acme.azurecr.io";

/// Gives a refresh token whose first part names the source of the access token.
fn azure(seen: &Seen, lifetime: i64) -> Reply {
    let is_app = has(
        seen,
        &[
            ("grant_type", "client_credentials"),
            ("client_id", "app"),
            ("scope", "https://containerregistry.azure.net/.default"),
        ],
    );
    let is_federated = is_app && seen.field("client_assertion") == "projected";
    let knows_secret = is_app && seen.field("client_secret") == "right";
    let is_managed = seen.header("metadata") == "true"
        && has(
            seen,
            &[
                ("api-version", "2018-02-01"),
                ("resource", "https://containerregistry.azure.net"),
            ],
        );
    match seen.line().as_str() {
        "POST /https/login.microsoftonline.us/acme/oauth2/v2.0/token" if is_federated => ok(r#"{"access_token": "federated", "expires_in": 3599}"#),
        "POST /https/login.microsoftonline.com/acme/oauth2/v2.0/token" if knows_secret => ok(r#"{"access_token": "secret", "expires_in": 3599}"#),
        "POST /https/login.chinacloudapi.cn/acme/oauth2/v2.0/token" if knows_secret => ok(r#"{"access_token": "china", "expires_in": 3599}"#),
        "GET /http/169.254.169.254/metadata/identity/oauth2/token" | "GET /http/pods.test/metadata/identity/oauth2/token" if is_managed => {
            ok(&json!({"access_token": format!("managed{}", seen.field("client_id")), "expires_on": in_seconds(3599).to_string()}).to_string())
        }
        "POST /https/acme.azurecr.io/oauth2/exchange" if has(seen, &[("grant_type", "access_token"), ("service", ACR)]) => {
            let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": in_seconds(lifetime)}).to_string());
            ok(&json!({"refresh_token": format!("{}.{claims}.signature", seen.field("access_token"))}).to_string())
        }
        _ => reply(400, &[], r#"{"error": "invalid_request"}"#),
    }
}

#[tokio::test]
async fn azure_tokens_are_exchanged_at_the_registry() {
    let federated = [
        ("AZURE_CLIENT_ID", "app"),
        ("AZURE_TENANT_ID", "acme"),
        ("AZURE_FEDERATED_TOKEN_FILE", FILE),
        ("AZURE_AUTHORITY_HOST", "https://login.microsoftonline.us/"),
    ];
    let secret = [&federated[..3], &[("AZURE_CLIENT_SECRET", "right")]].concat();
    let china = [&secret[..], &[("AZURE_ENVIRONMENT", "AzureChinaCloud")]].concat();
    let inline = [
        &federated[..2],
        &[
            ("AZURE_FEDERATED_TOKEN", "projected"),
            ("AZURE_ENVIRONMENT", "AzureUSGovernmentCloud"),
        ],
    ]
    .concat();
    let moved = [("AZURE_POD_IDENTITY_AUTHORITY_HOST", "http://pods.test/")];
    for (variables, source, lifetime, requests) in [
        (&federated[..], "federated", 10_800, 2),
        (&federated[..1], "managedapp", 10_800, 2),
        (&secret, "secret", 10_800, 2),
        (&china, "china", 10_800, 2),
        (&inline, "federated", 10_800, 2),
        (&moved, "managed", 10_800, 2),
        (&[], "managed", 60, 4),
    ] {
        let cloud = Cloud::start(variables, move |seen| azure(seen, lifetime)).await;
        for _ in 0..2 {
            let login = cloud.login(ACR).await.unwrap();
            assert!(
                login.starts_with(&format!("00000000-0000-0000-0000-000000000000:{source}.")),
                "{login}"
            );
        }
        assert_eq!(cloud.server.seen().len(), requests);
    }
}

#[tokio::test]
async fn a_faulty_application_does_not_fall_back_to_the_managed_identity() {
    let app = [("AZURE_CLIENT_ID", "app"), ("AZURE_TENANT_ID", "acme")];
    let with = |more: &[_]| [&app[..], more].concat();
    let secret = ("AZURE_CLIENT_SECRET", "s3cret");
    for (variables, cause) in [
        (
            with(&[secret]),
            "answered 400 Bad Request (invalid_request) when asked for credentials",
        ),
        (
            with(&[secret, ("AZURE_ENVIRONMENT", "Other")]),
            "so set AZURE_AUTHORITY_HOST",
        ),
        (
            with(&[("AZURE_FEDERATED_TOKEN_FILE", "~/absent")]),
            "cannot read ~/absent: entity not found",
        ),
        (vec![secret], "AZURE_TENANT_ID is not set"),
    ] {
        let cloud = Cloud::start(&variables, |seen| azure(seen, 10_800)).await;
        cloud.assert_login(ACR, Err(cause)).await;
    }
}
