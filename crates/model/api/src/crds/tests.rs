use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};

use super::all;

/// What `kubectl apply` can keep in its annotation.
const LARGEST_APPLIED: usize = 256 << 10;

/// With `REWRITE_CRDS` set, as by `make crds`, this writes the files first.
#[test]
fn the_manifests_are_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../manifests/crds");
    let generated: BTreeMap<_, _> = all()
        .iter()
        .map(|crd| {
            let name = format!("{}_{}.yaml", crd.spec.group, crd.spec.names.plural);
            let yaml = serde_saphyr::to_string(crd).unwrap();
            assert_eq!(
                serde_saphyr::from_str::<Value>(&yaml).unwrap(),
                json!(crd),
                "{name}"
            );
            (
                folder.join(name),
                format!("# Generated from crates/model/api by `make crds`.\n{yaml}"),
            )
        })
        .collect();
    let files = || {
        fs::read_dir(&folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };

    if env::var_os("REWRITE_CRDS").is_some() {
        fs::create_dir_all(&folder).unwrap();
        files().for_each(|path| fs::remove_file(path).unwrap());
        for (path, text) in &generated {
            fs::write(path, text).unwrap();
        }
    }
    for path in files().chain(generated.keys().cloned()) {
        let current = fs::read_to_string(&path).ok().as_ref() == generated.get(&path);
        assert!(current, "{} is stale; run `make crds`", path.display());
    }
}

fn undescribed(schema: &Value, path: &str, found: &mut Vec<String>) {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        if field["description"].as_str().is_none_or(str::is_empty) {
            found.push(path.clone());
        }
        undescribed(field, &path, found);
    }
    for child in ["items", "additionalProperties"]
        .into_iter()
        .filter_map(|keyword| schema.get(keyword))
    {
        undescribed(child, path, found);
    }
}

#[test]
fn kubectl_can_explain_every_field() {
    for crd in all() {
        for version in &crd.spec.versions {
            let schema = &json!(version.schema)["openAPIV3Schema"];
            let mut found = Vec::new();
            undescribed(schema, "", &mut found);
            // The API server describes this one itself, and refuses a description of it.
            assert_eq!(found, [".metadata"], "{}", crd.spec.names.kind);
            assert!(schema["description"].is_string(), "{}", crd.spec.names.kind);
        }
    }
}

#[test]
fn kubectl_can_apply_every_definition() {
    for crd in all() {
        let size = json!(crd).to_string().len();
        assert!(
            size < LARGEST_APPLIED,
            "{} has {size} bytes",
            crd.spec.names.kind
        );
    }
}

/// Either default would change the hash, and so the revision, of one release's Compositions.
#[test]
fn compositions_default_neither_mode_nor_store() {
    let crds = all();
    for kind in ["Composition", "CompositionRevision"] {
        let crd = crds.iter().find(|crd| crd.spec.names.kind == kind).unwrap();
        for version in &crd.spec.versions {
            let spec =
                &json!(version.schema)["openAPIV3Schema"]["properties"]["spec"]["properties"];
            assert_eq!(spec["mode"]["enum"], json!(["Resources", "Pipeline"]));
            for field in ["mode", "publishConnectionDetailsWithStoreConfigRef"] {
                assert_eq!(
                    spec[field].as_object().unwrap().get("default"),
                    None,
                    "{kind} {field}"
                );
            }
        }
    }
}
