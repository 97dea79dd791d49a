use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::*;

const ECR: &str = "123456789012.dkr.ecr.eu-west-1.amazonaws.com";

/// Gives keys whose id names their source, and an ECR password that is the id which signed for it.
fn aws(seen: &Seen) -> Reply {
    let keys = |id| {
        ok(
            &json!({"AccessKeyId": id, "SecretAccessKey": "secret", "Token": "temporary"})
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
        "POST /https/sts.us-east-2.amazonaws.com/" if assumes_role => ok(
            "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\n\
             <SessionToken>temporary</SessionToken><SecretAccessKey>secret</SecretAccessKey><AccessKeyId>irsa</AccessKeyId>\n\
             </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>",
        ),
        "POST /https/sts.us-east-2.amazonaws.com/" => reply(
            403,
            &[],
            "<Error><Code>AccessDenied</Code></Error><RequestId>81f3</RequestId>",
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
        "POST /https/api.ecr.eu-west-1.amazonaws.com/" => {
            assert_eq!(
                seen.header("x-amz-target"),
                "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken"
            );
            let signed = seen
                .header("authorization")
                .strip_prefix("AWS4-HMAC-SHA256 Credential=")
                .unwrap();
            let (id, rest) = signed.split_once('/').unwrap();
            let is_temporary = seen.header("x-amz-security-token") == "temporary";
            assert_eq!(is_temporary, id != "static");
            let token_header = if is_temporary {
                "x-amz-security-token;"
            } else {
                ""
            };
            let day = &seen.header("x-amz-date")[..8];
            let expected = format!(
                "{day}/eu-west-1/ecr/aws4_request, SignedHeaders=content-type;host;x-amz-date;{token_header}x-amz-target, "
            );
            assert!(rest.starts_with(&expected), "{rest}");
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
        ([fixed, irsa("arn:role")].concat(), Ok("AWS:static")),
        ([irsa("arn:role"), pod.clone()].concat(), Ok("AWS:irsa")),
        (pod, Ok("AWS:pod")),
        (vec![], Ok("AWS:instance")),
        (
            irsa("arn:other"),
            Err("answered 403 Forbidden (AccessDenied) when asked for the role's keys"),
        ),
        (
            agent("http://agent.test/"),
            Err("is not HTTPS, loopback or an agent of AWS"),
        ),
        (
            vec![("AWS_EC2_METADATA_DISABLED", "true")],
            Err("no variable names any credentials"),
        ),
    ] {
        let cloud = Cloud::start(&variables, aws).await;
        let outcome = cloud.login(ECR).await;
        match expected {
            Ok(login) => assert_eq!(outcome.as_deref(), Ok(login)),
            Err(cause) => assert!(
                outcome.as_ref().is_err_and(|error| error.ends_with(cause)),
                "{outcome:?}"
            ),
        }
        let asked = cloud.server.seen().len();
        assert_eq!(cloud.login(ECR).await, outcome);
        assert_eq!(cloud.server.seen().len(), asked);
    }
}
