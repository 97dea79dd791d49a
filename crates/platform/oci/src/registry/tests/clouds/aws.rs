use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

const ECR: &str = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";
const EXPIRY: &str = "2999-01-01T00:00:00Z";

/// The id of the key that has signed the request, whose secret must be `secret`. This is Signature
/// Version 4 as a server checks it.
fn signer<'a>(seen: &'a Seen, service: &str) -> &'a str {
    let field = |name| {
        let mut fields = seen.header("authorization").split([' ', ',']);
        fields.find_map(|it| it.strip_prefix(name)).unwrap()
    };
    let hash = |text: &str| hex::encode(digest::digest(&digest::SHA256, text.as_bytes()));
    let (id, scope) = field("Credential=").split_once('/').unwrap();
    assert!(
        scope.ends_with(&format!("/eu-west-1/{service}/aws4_request")),
        "{scope}"
    );
    let names = field("SignedHeaders=");
    let headers: Vec<_> = names
        .split(';')
        .map(|name| format!("{name}:{}\n", seen.header(name)))
        .collect();
    let mut query: Vec<_> = seen
        .0
        .uri()
        .query()
        .unwrap_or_default()
        .split('&')
        .collect();
    query.sort_unstable();
    let request = format!(
        "{}\n/\n{}\n{}\n{names}\n{}",
        seen.0.method(),
        query.join("&"),
        headers.concat(),
        hash(seen.0.body())
    );
    let signed = format!(
        "AWS4-HMAC-SHA256\n{}\n{scope}\n{}",
        seen.header("x-amz-date"),
        hash(&request)
    );
    let signature =
        scope
            .split('/')
            .chain([signed.as_str()])
            .fold(b"AWS4secret".to_vec(), |key, part| {
                hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes())
                    .as_ref()
                    .to_vec()
            });
    assert_eq!(field("Signature="), hex::encode(signature));
    id
}

fn role_keys(action: &str, id: &str) -> Reply {
    ok(&format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{id}</AccessKeyId>\
         <SecretAccessKey>secret</SecretAccessKey><SessionToken>temporary</SessionToken>\
         <Expiration>{EXPIRY}</Expiration></Credentials></{action}Result></{action}Response>"
    ))
}

/// Gives keys whose id names their source, and an ECR password that is the id which signed for it.
fn aws(seen: &Seen) -> Reply {
    let keys = |id| {
        ok(
            &json!({"AccessKeyId": id, "SecretAccessKey": "secret", "Token": "temporary", "Code": "Success", "Expiration": EXPIRY})
                .to_string(),
        )
    };
    let in_session = seen.header("x-aws-ec2-metadata-token") == "opened";
    let assumes_role = has(
        seen,
        &[
            ("Action", "AssumeRoleWithWebIdentity"),
            ("Version", "2011-06-15"),
            ("RoleArn", "arn:role"),
            ("RoleSessionName", "crossplane"),
            ("WebIdentityToken", "projected"),
        ],
    );
    match seen.line().as_str() {
        "POST /https/sts.us-east-2.amazonaws.com/" if assumes_role => {
            role_keys("AssumeRoleWithWebIdentity", "irsa")
        }
        "GET /https/sts.eu-west-1.amazonaws.com/" if seen.field("Action") == "AssumeRole" => {
            role_keys(
                "AssumeRole",
                &format!("assumed_role_of_{}", signer(seen, "sts")),
            )
        }
        "POST /https/sts.us-east-2.amazonaws.com/" => reply(
            403,
            &[],
            "<Error><Code>AccessDenied</Code></Error><Message>s3cret</Message>",
        ),
        "GET /http/169.254.170.23/v1/credentials"
            if seen.header("authorization") == "projected" =>
        {
            keys("pod")
        }
        "PUT /http/169.254.169.254/latest/api/token"
            if !seen
                .header("x-aws-ec2-metadata-token-ttl-seconds")
                .is_empty() =>
        {
            ok("opened")
        }
        "GET /http/169.254.169.254/latest/meta-data/iam/security-credentials/" if in_session => {
            ok("node\n")
        }
        "GET /http/169.254.169.254/latest/meta-data/iam/security-credentials/node"
            if in_session =>
        {
            keys("instance")
        }
        "POST /https/api.ecr.eu-west-1.amazonaws.com/" | "POST /https/ecr.test/" => {
            assert_eq!(
                seen.header("x-amz-target"),
                "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken"
            );
            let id = signer(seen, "ecr");
            let is_temporary = seen.header("x-amz-security-token") == "temporary";
            assert_eq!(is_temporary, id != "static");
            let token = BASE64_STANDARD.encode(format!("AWS:{id}"));
            ok(&format!(
                r#"{{"authorizationData": [{{"authorizationToken": "{token}", "expiresAt": {}.5}}]}}"#,
                in_seconds(43_200)
            ))
        }
        _ => reply(401, &[], ""),
    }
}

#[tokio::test]
async fn aws_keys_come_from_the_first_configured_source() {
    let irsa = |role| {
        vec![
            ("AWS_WEB_IDENTITY_TOKEN_FILE", FILE),
            ("AWS_ROLE_ARN", role),
            ("AWS_REGION", "us-east-2"),
        ]
    };
    let agent = |url| {
        vec![
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI", url),
            ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", FILE),
        ]
    };
    let fixed = vec![
        ("AWS_ACCESS_KEY_ID", "static"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
    ];
    let pod = agent("http://169.254.170.23/v1/credentials");
    for (variables, expected) in [
        ([fixed.clone(), irsa("arn:role")].concat(), Ok("AWS:static")),
        ([irsa("arn:role"), pod.clone()].concat(), Ok("AWS:irsa")),
        (fixed[..1].to_vec(), Err("AWS_SECRET_ACCESS_KEY is not set")),
        (irsa(""), Err("AWS_ROLE_ARN is not set")),
        (
            vec![
                ("AWS_WEB_IDENTITY_TOKEN_FILE", "~/absent"),
                ("AWS_ROLE_ARN", "arn:role"),
            ],
            Err("cannot read ~/absent: entity not found"),
        ),
        (
            vec![("AWS_ENDPOINT_URL_ECR", "https://ecr.test")],
            Ok("AWS:instance"),
        ),
        (pod, Ok("AWS:pod")),
        (vec![], Ok("AWS:instance")),
        (
            irsa("arn:other"),
            Err("answered 403 Forbidden (AccessDenied) when asked for credentials"),
        ),
        (
            agent("http://agent.test/"),
            Err("is not HTTPS, loopback or an agent of AWS"),
        ),
        (
            vec![("AWS_EC2_METADATA_DISABLED", "true")],
            Err("no variable or file names any credentials"),
        ),
    ] {
        let cloud = Cloud::start(&variables, aws).await;
        cloud.assert_login(ECR, expected).await;
        let asked = cloud.server.seen().len();
        cloud.assert_login(ECR, expected).await;
        assert_eq!(cloud.server.seen().len(), asked);
    }
}

#[tokio::test]
async fn a_profile_comes_before_the_node() {
    let stored = "aws_access_key_id = static\naws_secret_access_key = secret";
    let role = "role_arn = arn:aws:iam::123456789012:role/puller";
    let keys = json!({"Version": 1, "AccessKeyId": "process", "SecretAccessKey": "secret", "SessionToken": "temporary"});
    for (profile, expected) in [
        (stored.to_owned(), Ok("AWS:static")),
        (
            format!("{role}\nsource_profile = base\n[profile base]\n{stored}"),
            Ok("AWS:assumed_role_of_static"),
        ),
        (
            format!("{role}\ncredential_source = Ec2InstanceMetadata"),
            Ok("AWS:assumed_role_of_instance"),
        ),
        ("credential_process = cat ~/keys".into(), Ok("AWS:process")),
        ("region = eu-west-1".into(), Ok("AWS:instance")),
        (
            format!("[profile other]\n{stored}"),
            Err("does not exist, or has only half of a key"),
        ),
        (
            "aws_access_key_id = static".into(),
            Err("does not exist, or has only half of a key"),
        ),
        (
            "credential_process = ~/absent".into(),
            Err("cannot run ~/absent: entity not found"),
        ),
    ] {
        let cloud = Cloud::start(&[("AWS_PROFILE", "puller")], aws).await;
        cloud.write("~/keys", &keys.to_string());
        cloud.write("~/.aws/config", &format!("[profile puller]\n{profile}\n"));
        cloud.assert_login(ECR, expected).await;
    }
}

#[tokio::test]
async fn a_metadata_server_without_sessions_is_read_unless_that_is_forbidden() {
    let without_sessions = |seen: &Seen| {
        if seen.0.method() == "PUT" {
            return reply(404, &[], "");
        }
        let mut seen = seen.clone();
        let headers = seen.0.headers_mut();
        headers.insert("x-aws-ec2-metadata-token", "opened".parse().unwrap());
        aws(&seen)
    };
    for (is_forbidden, expected) in [
        ("", Ok("AWS:instance")),
        (
            "true",
            Err("answered 404 Not Found when asked for credentials"),
        ),
    ] {
        let variables = [("AWS_EC2_METADATA_V1_DISABLED", is_forbidden)];
        let cloud = Cloud::start(&variables, without_sessions).await;
        cloud.assert_login(ECR, expected).await;
    }
}

#[tokio::test]
async fn a_file_of_profiles_that_cannot_be_read_does_not_lead_to_the_node() {
    for variable in ["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"] {
        let cloud = Cloud::start(&[(variable, "~/absent")], aws).await;
        cloud
            .assert_login(ECR, Err("cannot read ~/absent: entity not found"))
            .await;
    }
}
