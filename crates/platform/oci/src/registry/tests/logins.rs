use super::*;
use crate::registry::logins::Credential;

fn passwords(logins: &Logins, image: &str) -> Vec<String> {
    let (registry, path) = image.split_once('/').unwrap();
    let password = |credential| match credential {
        Credential::Password { password, .. } => password,
        Credential::IdentityToken(token) => format!("identity {token}"),
        Credential::RegistryToken(token) => format!("registry {token}"),
    };
    logins
        .matching(&repository(registry, path))
        .into_iter()
        .map(password)
        .collect()
}

#[test]
fn keys_match_as_for_the_kubelet() {
    for (key, image, matches) in [
        ("reg.test", "reg.test/a", true),
        ("https://REG.test/", "reg.test/a", true),
        ("http://reg.test/v2/", "reg.test/a", true),
        ("reg.test", "reg.test:5000/a", false),
        ("reg.test:5000", "reg.test/a", false),
        ("reg.test", "reg.test.evil.test/a", false),
        ("reg.test", "a.reg.test/a", false),
        ("*.reg.test", "a.reg.test/a", true),
        ("*.reg.test", "reg.test/a", false),
        ("*.reg.test", "a.b.reg.test/a", false),
        ("eu-*-*1.reg.test", "eu-west-1.reg.test/a", true),
        ("ab*ba.reg.test", "aba.reg.test/a", false),
        ("reg.test/acme", "reg.test/acme/clay", true),
        ("reg.test/acme/", "reg.test/acmeplus/clay", false),
        ("reg.test/acme", "reg.test/other/clay", false),
        (
            "https://index.docker.io/v1/",
            "index.docker.io/library/a",
            true,
        ),
        ("docker.io", "index.docker.io/library/a", true),
        ("[::1]:5000", "[::1]:5000/a", true),
    ] {
        let logins = logins(key, &[json!({"username": "u", "password": "p"})]);
        assert_eq!(
            !passwords(&logins, image).is_empty(),
            matches,
            "{key} {image}"
        );
    }
}

#[test]
fn the_most_specific_login_comes_first() {
    let mut logins = Logins::default();
    for (key, password) in [
        ("*.test", "wild"),
        ("reg.test", "host"),
        ("reg.test/a/b", "long"),
        ("reg.test", "later"),
        ("reg.test/a", "short"),
        ("reg.test", "host"),
    ] {
        // This is the form of `.dockercfg`.
        logins
            .add(json!({key: {"password": password}}).to_string().as_bytes())
            .unwrap();
    }
    assert_eq!(
        passwords(&logins, "reg.test/a/b"),
        ["long", "short", "host", "later", "wild"]
    );
}

#[test]
fn every_form_of_entry_is_read() {
    for (entry, expected) in [
        (
            json!({"auth": "dTpwOnE=", "password": "ignored"}),
            &["p:q"][..],
        ),
        (json!({"auth": "dTpwOnE\n"}), &["p:q"]),
        (
            json!({"auth": "dTo=", "identitytoken": "t"}),
            &["identity t"],
        ),
        (json!({"registrytoken": "t"}), &["registry t"]),
        (json!({}), &[]),
    ] {
        assert_eq!(
            passwords(&logins("reg.test", &[entry]), "reg.test/a"),
            expected
        );
    }
}

#[test]
fn a_bad_configuration_is_refused_without_being_quoted() {
    for config in [
        "",
        "\"hunter2\"",
        r#"{"auths": "hunter2"}"#,
        r#"{"auths": {"u:hunter2@reg.test": {"auth": "hunter2"}}}"#,
    ] {
        let message = message(Logins::default().add(config.as_bytes()));
        assert!(!message.contains("hunter2"), "{message}");
    }
}
