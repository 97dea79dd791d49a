use super::*;

const TWO: &str = "\
# A comment.
---
apiVersion: v1
kind: A
metadata:
  name: a
---
---
apiVersion: v1
kind: B
metadata: {name: b}
spec:
  list:
    - one
    - deep:
        example.org/key: 1
";

fn names(bytes: &[u8]) -> Result<String, String> {
    let documents = parse("f", bytes).map_err(|it| it.to_string())?;
    Ok(documents.iter().map(|it| it.object.name()).collect())
}

#[test]
fn files_are_read_as_people_save_them() {
    let object =
        |name| format!(r#"{{"apiVersion":"v1","kind":"A","metadata":{{"name":"{name}"}}}}"#);
    let (a, b) = (object("a"), object("b"));
    let wide = format!("\u{feff}{TWO}");
    let saved = [
        TWO.as_bytes().to_vec(),
        TWO.trim_end().into(),
        TWO.replace('\n', "\r\n").into(),
        wide.clone().into(),
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("{a}\n{b}").into(),
        format!("\u{feff}[\n\t{a},\n\t{b}\n]").into(),
        format!("apiVersion: v1\nkind: List\nmetadata: {{}}\nitems:\n- {a}\n- {b}\n").into(),
    ];
    for bytes in saved {
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(names(&bytes).as_deref(), Ok("ab"), "{text}");
    }
}

#[test]
fn a_field_is_found_on_its_line_or_on_that_of_its_nearest_parent() {
    for text in [TWO.to_owned(), TWO.replace('\n', "\r\n")] {
        let origin = parse("f", text.as_bytes()).unwrap().remove(1).origin;
        for (field, line) in [
            ("", "f:9"),
            ("metadata.name", "f:11"),
            ("spec.absent.too", "f:12"),
            ("spec.list[0]", "f:14"),
            ("spec.list[1].deep[example.org/key]", "f:16"),
        ] {
            assert_eq!(origin.locate(field), line, "{field}");
        }
    }
}

#[test]
fn an_error_names_the_line_and_quotes_no_value() {
    for (text, start) in [
        ("kind: A\npassword: 'hunter2\n", "f:"),
        (
            "kind: A\nkind: hunter2\n",
            "f:2: it is neither YAML nor JSON",
        ),
        (
            "---\n---\nhunter2\n",
            "f:3: this is not a Kubernetes object",
        ),
        (
            "{\"kind\": \"List\"}\nnull\n{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": 7\n}",
            "f:5: kind: must be set",
        ),
        ("kind: A\n", "f:1: apiVersion: must be set"),
        (
            "kind: List\nitems:\n- apiVersion: v1\n  kind: A\n  metadata:\n    name: 7\n",
            "f:6: metadata.name: must be set",
        ),
    ] {
        let error = names(text.as_bytes()).unwrap_err();
        assert!(error.starts_with(start), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
    assert!(names(b"kind: \xff").unwrap_err().contains("UTF-8"));
}

#[test]
fn a_folder_gives_its_manifests_in_order() {
    let folder = tempfile::tempdir().unwrap();
    for (file, name) in [
        ("b.yml", "b"),
        ("a/deep.YAML", "a"),
        ("c.json", "c"),
        ("notes.md", "x"),
        (".git/config.yaml", "x"),
    ] {
        let path = folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text = format!("{{apiVersion: v1, kind: A, metadata: {{name: {name}}}}}");
        fs::write(path, text).unwrap();
    }
    let documents = read(&[folder.path().to_owned()], drop).unwrap();
    let names: String = documents.iter().map(|it| it.object.name()).collect();
    assert_eq!(names, "abc");
}

#[test]
fn a_configurations_folder_is_read_and_what_is_left_out_is_said() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        (
            "crossplane.yaml",
            "{apiVersion: meta.pkg.crossplane.io/v1, kind: Configuration, metadata: {name: a}}",
        ),
        ("kustomization.yaml", "resources: [crossplane.yaml]"),
        (
            "overlay.yaml",
            "{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, namePrefix: b}",
        ),
        ("a.test.yaml", "steps: []"),
        (
            "a.golden.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}",
        ),
        ("empty.yaml", "# nothing"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let mut warnings = Vec::new();
    let documents = read(&[folder.path().to_owned()], |it| warnings.push(it)).unwrap();
    assert_eq!((documents.len(), warnings.len()), (1, 2), "{warnings:?}");
    assert!(
        warnings[0].ends_with("empty.yaml: it has no objects")
            && warnings[1].contains("overlay.yaml: what it edits")
    );
}

#[test]
fn a_duplicate_key_is_told_without_the_parsers_advice() {
    let error = parse("f", "a: 1\na: 2\n".as_bytes())
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("f:2: ") && error.contains("duplicate") && !error.contains("Policy"),
        "{error}"
    );
}
