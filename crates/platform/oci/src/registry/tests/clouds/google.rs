use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rcgen::{KeyPair, PKCS_RSA_SHA256};

use super::*;

const NAMED: &[(&str, &str)] = &[("GOOGLE_APPLICATION_CREDENTIALS", "~/key.json")];
const OF_GCLOUD: &str = "~/.config/gcloud/application_default_credentials.json";

fn is_signed(assertion: &str, public_key: &[u8]) -> bool {
    assertion
        .rsplit_once('.')
        .is_some_and(|(signed, signature)| {
            let signature = BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap();
            let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, public_key);
            key.verify(signed.as_bytes(), &signature).is_ok()
        })
}

/// Gives a token that names its source.
fn google(seen: &Seen, public_key: &[u8]) -> Reply {
    let token = |name| ok(&json!({"access_token": name, "expires_in": 3599}).to_string());
    let body = seen.0.body();
    match seen.line().as_str() {
        "POST /https/oauth2.test/token" if is_signed(&seen.field("assertion"), public_key) => {
            token("key")
        }
        "POST /https/oauth2.googleapis.com/token" if body.contains("current") => token("user"),
        "POST /https/oauth2.googleapis.com/token" => reply(
            400,
            &[],
            r#"{"error": "invalid_grant", "error_description": "s3cret"}"#,
        ),
        "POST /https/sts.googleapis.com/v1/token" if body.contains("projected") => {
            token("federated")
        }
        _ => metadata(seen, 3599),
    }
}

#[tokio::test]
async fn a_google_token_comes_from_the_first_configured_source() {
    let key = KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap();
    let account = |private_key: &str| {
        json!({
            "type": "service_account",
            "client_email": "puller@acme.test",
            "private_key": private_key,
            "token_uri": "https://oauth2.test/token",
        })
    };
    let user = |token| json!({"type": "authorized_user", "client_id": "gcloud", "client_secret": "s3cret", "refresh_token": token});
    let external = json!({
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/a/providers/b",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": {"file": FILE},
    });
    for (variables, path, content, expected) in [
        (
            NAMED,
            "~/key.json",
            account(&key.serialize_pem()),
            Ok("oauth2accesstoken:key"),
        ),
        (
            NAMED,
            "~/key.json",
            external,
            Ok("oauth2accesstoken:federated"),
        ),
        (
            &[],
            OF_GCLOUD,
            user("current"),
            Ok("oauth2accesstoken:user"),
        ),
        (
            &[],
            "~/key.json",
            user("current"),
            Ok("oauth2accesstoken:ya29"),
        ),
        (
            &[],
            OF_GCLOUD,
            user("revoked"),
            Err("answered 400 Bad Request (invalid_grant) when asked for credentials"),
        ),
        (
            NAMED,
            OF_GCLOUD,
            user("current"),
            Err("cannot read ~/key.json: entity not found"),
        ),
        (
            NAMED,
            "~/key.json",
            account("s3cret"),
            Err("the private key is not an RSA key in PEM"),
        ),
        (
            NAMED,
            "~/key.json",
            json!({"type": "s3cret"}),
            Err("failed to parse credential file"),
        ),
    ] {
        let public_key = key.public_key_raw().to_vec();
        let cloud = Cloud::start(variables, move |seen| google(seen, &public_key)).await;
        cloud.write(path, &content.to_string());
        cloud.assert_login("europe-docker.pkg.dev", expected).await;
    }
}
