use crossplane_fuzz::{Grammar, check};

use super::*;

const PROVIDER: &str =
    "apiVersion: meta.pkg.crossplane.io/v1\nkind: Provider\nmetadata: {name: p}\n";

fn crd(kind: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {}s.example.org, creationTimestamp: null}}
spec:
  group: example.org
  names: {{kind: {kind}, plural: things}}
  scope: Cluster
  unheardOf: 1
  versions:
  - name: v1
    served: true
    storage: yes
    schema: {{openAPIV3Schema: {{type: object, default: {{mode: 0644, a: 1, a: 2}}}}}}
status: {{storedVersions: []}}
",
        kind.to_lowercase()
    )
}

fn read_as(package_type: PackageType, yaml: &str) -> Result<Contents, Error> {
    read_within(10_000, package_type, yaml.as_bytes())
}

fn read_within(size_limit: u64, package_type: PackageType, yaml: &[u8]) -> Result<Contents, Error> {
    Contents::read(
        yaml,
        Rules {
            package_type,
            converts_crds: true,
            size_limit,
        },
    )
}

fn whole(contents: &Contents) -> Vec<Value> {
    let restored = |packaged: &Packaged| {
        let mut object = packaged.abridged().unwrap();
        packaged.restore_schemas(&mut object).unwrap();
        object
    };
    contents.objects.iter().map(restored).collect()
}

#[test]
fn crds_become_definitions_but_for_those_of_provider_configs() {
    let yaml = [PROVIDER, &crd("Disk"), &crd("ProviderConfig")].join("---\n");
    let contents = read_as(PackageType::Provider, &yaml).unwrap();
    let [config, disk] = whole(&contents).try_into().unwrap();
    assert_eq!(
        (config.kind(), &config["spec"]["names"]["listKind"]),
        (CRD, &json!("ProviderConfigList"))
    );
    let schema = json!({"openAPIV3Schema": {"type": "object", "default": {"mode": 420, "a": 2}}});
    let expected = json!({
        "apiVersion": "apiextensions.crossplane.io/v1alpha1", "kind": MRD, "metadata": {"name": "disks.example.org"},
        "spec": {
            "group": "example.org", "names": {"kind": "Disk", "plural": "things"}, "scope": "Cluster", "state": "Inactive",
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    assert_eq!(disk, expected);

    let mut stored = disk;
    abridge(&mut stored);
    assert_eq!(stored, contents.objects[1].abridged().unwrap());
    assert!(stored["spec"]["versions"][0]["schema"].is_string());
}

#[test]
fn a_file_as_it_is_really_saved_reads_like_a_clean_one() {
    let clean = [PROVIDER, &crd("Disk")].join("---\n");
    let expected = whole(&read_as(PackageType::Provider, &clean).unwrap());
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("\u{feff}---\n{clean}"),
        format!("---\n# nothing\n---\n\n---  # next\n{clean}---"),
        clean.trim_end().to_owned(),
        format!("{clean}...\n"),
        format!("{clean}---\n{}", crd("Disk")),
    ] {
        assert_eq!(
            whole(&read_as(PackageType::Provider, &saved).unwrap()),
            expected,
            "{saved}"
        );
    }
}

#[test]
fn a_refusal_names_the_document_and_the_cause() {
    let deep = format!("a: {}{}", "[".repeat(200), "]".repeat(200));
    for (second, cause) in [
        ("a: [", "is not valid YAML"),
        (&deep, "is nested deeper than the limit of 128 levels"),
        ("just words", "is not a Kubernetes object"),
        (
            "{apiVersion: v1, kind: Pod, metadata: {name: a}}",
            r#"is Pod "a", of "v1", which no package can hold"#,
        ),
        (PROVIDER, "the second to describe the package"),
        (
            &crd("Disk").replace("served: true", "served: 3"),
            "whose spec.versions[0].served must be of type boolean",
        ),
        (
            &crd("Disk").replace("names:", "misspelt:"),
            "whose spec.names is missing",
        ),
        (
            &crd("Disk").replace("name: disks.example.org,", ""),
            "needs a metadata.name",
        ),
    ] {
        let error = read_as(PackageType::Provider, &format!("{PROVIDER}---\n{second}"))
            .unwrap_err()
            .to_string();
        assert!(
            error.starts_with("document 2 of package.yaml, which begins at line 5, ")
                && error.contains(cause),
            "{error}"
        );
    }
    for (package_type, yaml, cause) in [
        (
            PackageType::Function,
            PROVIDER,
            "being installed as a Function",
        ),
        (PackageType::Provider, &crd("Disk"), "has no Provider"),
        (PackageType::Provider, "", "has no Provider"),
        (
            PackageType::Provider,
            &"# padding\n".repeat(1001),
            "limit of 10000 bytes",
        ),
        (
            PackageType::Provider,
            &format!("{PROVIDER}spec: {{dependsOn: [{{version: v1}}]}}"),
            "spec.dependsOn needs",
        ),
        (
            PackageType::Provider,
            &format!("{PROVIDER}spec: {{crossplane: {{version: new}}}}"),
            "not a range",
        ),
    ] {
        let error = read_as(package_type, yaml).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_required_switch_that_is_left_out_is_off() {
    let yaml = [PROVIDER, &crd("Disk").replace("served: true", "")].join("---\n");
    let objects = whole(&read_as(PackageType::Provider, &yaml).unwrap());
    assert_eq!(objects[0]["spec"]["versions"][0]["served"], false);
}

#[test]
fn what_a_type_of_package_cannot_install_is_skipped() {
    let of = |package_type: PackageType| {
        let meta = PROVIDER.replace("Provider", package_type.kind());
        let contents = read_as(package_type, &[meta, crd("Input")].join("---\n")).unwrap();
        (
            contents.objects.len(),
            contents.skipped.len(),
            contents.meta.capabilities,
        )
    };
    assert_eq!(
        of(PackageType::Function),
        (0, 0, vec!["composition".to_owned()])
    );
    assert_eq!(of(PackageType::Configuration), (0, 1, vec![]));
}

#[test]
fn fuzz_what_is_read_from_a_damaged_file_can_be_given_back() {
    let yaml = Grammar {
        samples: &[],
        words: "[ ] { } : - , ? | > ' \" # \n \n---\n &a *a <<: !!binary ! null 1 a",
    };
    let needs = "spec: {crossplane: {version: '>=1'}, dependsOn: [{provider: a/p, version: v1, includedAPIs: [{group: '*.g'}]}]}\n";
    let hooks = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: h}, webhooks: [{rules: [{}]}]}\n";
    let meta = format!("{PROVIDER}{needs}");
    let clean = [&meta, &crd("Disk"), &crd("ProviderConfig"), hooks].join("---\n");
    let mut accepted = 0;
    check(200, |rng| {
        let damaged = yaml.damage(rng, clean.as_bytes());
        if let Ok(contents) = read_within(10_000, PackageType::Provider, &damaged) {
            assert!(whole(&contents).iter().all(|it| !it.name().is_empty()));
            accepted += 1;
        }
    });
    assert!(accepted > 0);
}

/// A provider's package with these documents after the first.
fn outcome(size_limit: u64, documents: &str) -> Result<usize, Error> {
    let yaml = format!("{PROVIDER}---\n{documents}");
    let contents = read_within(size_limit, PackageType::Provider, yaml.as_bytes());
    contents.map(|it| it.objects.len())
}

#[test]
fn a_small_file_cannot_grow_past_the_limit() {
    let with = |extra: &str| format!("{}{extra}\n---\n", crd("Disk"));
    let aliases = format!("a: &a {}\nb: [{}]", "x".repeat(100), "*a,".repeat(200));
    assert_eq!(outcome(100_000, &with(&aliases)).unwrap(), 1);

    let overwritten = format!("a: &a {}\n{}", "x".repeat(1_000), "b: *a\n".repeat(200));
    let nested = |inner| format!("{}{inner}{}", "[".repeat(100), "]".repeat(100));
    let stacked = format!("a: &a {}\nb: {}", nested("1"), nested("*a"));
    let hooks = format!(
        "{{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {{name: h}}, webhooks: [{}]}}",
        "{},".repeat(1_000)
    );
    for (documents, cause) in [
        (
            with(&aliases).repeat(10),
            "aliases that take the package past the limit of 100000",
        ),
        (with(&overwritten), "aliases that take the package past"),
        (with(&stacked), "nested deeper than the limit of 128"),
        (hooks, "defaults take the package past the limit of 100000"),
    ] {
        let error = outcome(100_000, &documents).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_limits_on_size_and_nesting_are_exact() {
    let padded = crd("Disk") + &"\n".repeat(1_000);
    let size = (PROVIDER.len() + "---\n".len() + padded.len()) as u64;
    assert_eq!(outcome(size, &padded).unwrap(), 1);
    assert!(outcome(size - 1, &padded).is_err());

    // The schema's default is seven levels down.
    let nested = |depth: usize| {
        let lists = "[".repeat(depth - 7) + &"]".repeat(depth - 7);
        crd("Disk").replace("0644", &lists)
    };
    assert_eq!(outcome(1 << 20, &nested(128)).unwrap(), 1);
    assert!(outcome(1 << 20, &nested(129)).is_err());
    assert!(outcome(1 << 20, &nested(100_000)).is_err());
}

#[test]
fn a_long_comment_may_stand_anywhere() {
    let clean = crd("Disk");
    for (end, _) in clean.match_indices('\n') {
        let (before, after) = clean.split_at(end);
        let commented = format!("{before}{}{after}", "\n# was here".repeat(50));
        assert_eq!(outcome(10_000, &commented).unwrap(), 1, "{commented}");
    }
}

#[test]
fn a_dependency_declares_its_apis_in_a_field_or_in_an_annotation() {
    let read = |dependency: &str, annotation: &str| {
        let yaml = format!(
            "apiVersion: meta.pkg.crossplane.io/v1\nkind: Configuration\nmetadata: {{name: c, annotations: {{pkg.crossplane.io/included-apis: '{annotation}'}}}}\nspec: {{dependsOn: [{{{dependency}}}]}}\n"
        );
        match read_within(1 << 20, PackageType::Configuration, yaml.as_bytes()) {
            Ok(contents) => json!(contents.meta.dependencies[0].included_apis).to_string(),
            Err(error) => error.to_string(),
        }
    };
    for (dependency, annotation, expected) in [
        ("provider: a/p", "{}", "null"),
        (
            "provider: a/p, includedAPIs: [{group: g}]",
            "{}",
            r#"[{"group":"g"}]"#,
        ),
        (
            "provider: a/p",
            r#"{"a/p": [{"group": "g"}]}"#,
            r#"[{"group":"g"}]"#,
        ),
        (
            "provider: a/p, includedAPIs: []",
            "{}",
            "spec.dependsOn[0].includedAPIs: is empty",
        ),
        (
            "provider: a/p, includedAPIs: [{groups: g}]",
            "{}",
            r#"has "groups""#,
        ),
        (
            "function: a/f, includedAPIs: [{}]",
            "{}",
            "is only for a provider",
        ),
        (
            "provider: a/p",
            r#"{"a/q": [{}]}"#,
            "on which it does not depend",
        ),
        ("provider: a/p", "[", "is not a JSON object"),
        ("provider: a/p", &"[".repeat(300_000), "the limit is 262144"),
    ] {
        let outcome = read(dependency, annotation);
        assert!(outcome.contains(expected), "{outcome}");
    }
}

/// The one definition of a provider, as it is stored with this verdict and state.
fn stored_as(contents: &Contents, reason: &str, state: &str) -> Value {
    let (packaged, filter) = (
        &contents.objects[0],
        json!({"provider": "p", "reason": reason}),
    );
    let mut wanted = packaged.abridged().unwrap();
    wanted.put(&["spec", "filter"], filter);
    wanted.put(&["spec", "state"], state);
    packaged.choose_form(&mut wanted);
    let mut stored = wanted.clone();
    packaged.restore_schemas(&mut stored).unwrap();

    let mut cached = stored.clone();
    abridge(&mut cached);
    assert_eq!(cached, wanted, "the next reconcile would write it again");
    stored
}

#[test]
fn only_a_kind_that_is_left_out_and_inactive_is_packed_and_it_unpacks_whole() {
    let contents = read_as(
        PackageType::Provider,
        &format!("{PROVIDER}---\n{}", crd("Disk")),
    )
    .unwrap();
    let versions = whole(&contents)[0].at(VERSIONS).clone();
    for (reason, state, is_packed) in [
        ("NotIncluded", "Inactive", true),
        ("Excluded", "Inactive", true),
        ("Excluded", "Active", false),
        ("NotExcluded", "Inactive", false),
        ("Included", "Active", false),
    ] {
        let mut stored = stored_as(&contents, reason, state);
        assert_eq!(packed::is_packed(&stored), is_packed, "{reason}, {state}");
        assert_eq!(stored.at(VERSIONS)[0]["schema"].is_null(), is_packed);
        packed::unpack(&mut stored).unwrap();
        assert_eq!(*stored.at(VERSIONS), versions);
        assert!(!packed::is_packed(&stored));
    }
}

#[test]
fn a_schema_that_would_not_fit_into_an_annotation_is_not_packed() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..200_000).map(|_| rng.alphabetic()).collect();
    let large = crd("Disk").replace(
        "type: object",
        &format!("type: object, description: {noise}"),
    );
    let yaml = format!("{PROVIDER}---\n{large}");
    let contents = read_within(1 << 20, PackageType::Provider, yaml.as_bytes()).unwrap();
    assert!(!packed::is_packed(&stored_as(
        &contents, "Excluded", "Inactive"
    )));
}

#[test]
fn unpacking_keeps_a_newer_schema_and_refuses_a_damaged_annotation() {
    let contents = read_as(
        PackageType::Provider,
        &format!("{PROVIDER}---\n{}", crd("Disk")),
    )
    .unwrap();
    let stored = stored_as(&contents, "Excluded", "Inactive");
    let mut renewed = stored.clone();
    renewed["spec"]["versions"][0]["schema"] = json!("newer");
    packed::unpack(&mut renewed).unwrap();
    assert_eq!(renewed.at(VERSIONS)[0]["schema"], "newer");

    let encoded = stored.text(packed::ANNOTATION).unwrap();
    for text in ["", "?", "AAAA", &encoded[..encoded.len() - 8]] {
        let mut damaged = stored.clone();
        damaged.put(packed::ANNOTATION, text);
        let before = damaged.clone();
        assert!(packed::unpack(&mut damaged).is_err(), "{text}");
        assert_eq!(damaged, before);
    }
}
