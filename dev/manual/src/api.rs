//! The reference of the API, from the CRDs.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::generated::{self, cell};

const INTRODUCTION: &str = "# API reference

Each kind that core serves, with its fields. `kubectl explain KIND.FIELD` prints the same texts. A `[]` stands for each item of a list, and a `*`
for each key of a map. The kinds that your XRDs define are described in [XRDs](../tasks/xrds.md).
";

/// How many levels of a kind are Crossplane's. Below them are Kubernetes' own types.
fn depth(kind: &str) -> usize {
    match kind {
        "ControllerConfig" => 2,
        "DeploymentRuntimeConfig" => 3,
        _ => usize::MAX,
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn type_of(schema: &Value) -> String {
    match text(&schema["type"]) {
        "array" => format!("list of {}", type_of(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"]))
        }
        "" => "any".to_owned(),
        other => other.to_owned(),
    }
}

fn describe(schema: &Value, is_required: bool) -> String {
    let mut sentences = vec![text(&schema["description"]).to_owned()];
    let values: Vec<_> = items(&schema["enum"]).iter().map(text).collect();
    if !values.is_empty() {
        sentences.push(format!("One of `{}`.", values.join("`, `")));
    }
    match &schema["default"] {
        Value::Null if is_required => sentences.push("Required.".to_owned()),
        Value::Null => {}
        Value::String(default) => sentences.push(format!("Default: `{default}`.")),
        default => sentences.push(format!("Default: `{default}`.")),
    }
    cell(&sentences.join(" "))
}

fn rows(table: &mut String, path: &str, schema: &Value, depth: usize) {
    for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if schema[key].is_object() {
            rows(table, &format!("{path}{step}"), &schema[key], depth);
        }
    }
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if path.is_empty() && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) {
            continue;
        }
        let path = format!("{path}.{name}");
        let description = describe(field, items(&schema["required"]).contains(&json!(name)));
        writeln!(
            table,
            "| `{}` | {} | {description} |",
            &path[1..],
            type_of(field)
        )
        .unwrap();
        if depth > 1 && path != ".status.conditions" {
            rows(table, &path, field, depth - 1);
        }
    }
}

fn section(page: &mut String, title: &str, spec: &Value) {
    // Versions with the same fields share a table.
    let mut tables: Vec<(Vec<String>, String)> = Vec::new();
    let versions = items(&spec["versions"]);
    for version in versions {
        let (mut table, schema) = (String::new(), &version["schema"]["openAPIV3Schema"]);
        rows(&mut table, "", schema, depth(text(&spec["names"]["kind"])));
        let name = format!("`{}/{}`", text(&spec["group"]), text(&version["name"]));
        match tables.iter_mut().find(|(_, it)| *it == table) {
            Some((names, _)) => names.push(name),
            None => tables.push((vec![name], table)),
        }
    }
    let description = text(&versions[0]["schema"]["openAPIV3Schema"]["description"]);
    let scope = match text(&spec["scope"]) {
        "Cluster" => "cluster-scoped",
        _ => "namespaced",
    };
    write!(
        page,
        "\n## {title}\n\n{} It is {scope}.\n",
        cell(description)
    )
    .unwrap();
    for (names, table) in tables {
        let header = "| Field | Type | Meaning |\n|---|---|---|";
        write!(page, "\nIn {}:\n\n{header}\n{table}", names.join(" and ")).unwrap();
    }
}

#[test]
fn the_reference_of_the_api_is_current() {
    let crds = crossplane_api::crds::all();
    let specs: Vec<_> = crds.iter().map(|it| json!(it.spec)).collect();
    let mut sections: Vec<_> = specs
        .iter()
        .map(|spec| {
            let kind = &spec["names"]["kind"];
            let namesakes = specs.iter().filter(|it| it["names"]["kind"] == *kind);
            match namesakes.count() {
                1 => (text(kind).to_owned(), spec),
                _ => (format!("{} in {}", text(kind), text(&spec["group"])), spec),
            }
        })
        .collect();
    sections.sort_by(|a, b| a.0.cmp(&b.0));

    let mut page = format!("{INTRODUCTION}\n");
    for (title, _) in &sections {
        let anchor = title.to_lowercase().replace(' ', "-").replace('.', "");
        writeln!(page, "- [{title}](#{anchor})").unwrap();
    }
    for (title, spec) in sections {
        section(&mut page, &title, spec);
    }
    generated::check("docs/reference/api.md", &page).unwrap();
}
