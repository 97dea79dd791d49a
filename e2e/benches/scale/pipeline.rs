//! A pipeline of three real functions, as platforms commonly have it.

use anyhow::Result;
use crossplane_e2e::{Cluster, merged, pkg, real_package};
use crossplane_testkit::Registry;
use serde_json::{Value, json};

const FUNCTIONS: [&str; 3] = [
    "function-patch-and-transform",
    "function-go-templating",
    "function-auto-ready",
];

/// Installs the functions, which run for as long as local mode does.
pub async fn install(cluster: &Cluster, registry: &Registry) -> Result<()> {
    for name in FUNCTIONS {
        let (function, reference) = (
            pkg("Function", name),
            format!("{}/bench/{name}:v1", registry.address()),
        );
        real_package(name)?.push(&reference).await?;
        (cluster.install_package(&function, &reference, json!({}))).await?;
        cluster.until_healthy(&function).await?;
    }
    Ok(())
}

/// The first step composes the `templates`, the second writes the XR's status, and the third judges readiness.
pub fn steps(templates: &Value) -> impl Iterator<Item = Value> {
    let status = "{{ $xr := .observed.composite.resource }}
apiVersion: {{ $xr.apiVersion }}
kind: {{ $xr.kind }}
status:
  value: {{ $xr.spec.value }}
";
    let inputs = [
        json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": templates}),
        json!({"apiVersion": "gotemplating.fn.crossplane.io/v1beta1", "kind": "GoTemplate", "source": "Inline", "inline": {"template": status}}),
        Value::Null,
    ];
    let step = |(name, input)| {
        merged(
            json!({"step": name, "functionRef": {"name": name}}),
            &json!({"input": input}),
        )
    };
    FUNCTIONS.into_iter().zip(inputs).map(step)
}
