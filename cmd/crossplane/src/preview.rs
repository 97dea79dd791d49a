//! `core diff` and `core render`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use crossplane_functions::{Client, Endpoint, Identify, identity_source};
use crossplane_preview::manifest::Document;
use crossplane_preview::{CALLS_AT_ONCE, Detail, Forwarder, Functions, Source, manifest};
use crossplane_runtime::Key;
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::cli::{ClusterFlags, DiffFlags, DiffOutput, Reaching, RenderFilesFlags, RenderOutput};
use crate::terminal;

/// An empty answer would pass for "no change" after a typing error in a script.
const NO_OBJECTS: &str = "the files have no objects";

pub async fn diff(flags: &DiffFlags) -> Result<ExitCode> {
    let documents = read(&flags.files)?;
    ensure!(!documents.is_empty(), NO_OBJECTS);
    let view = flags.view.open().await?;
    let identify = identity_source::folder_or_secret(
        flags.tls_client_certs_dir.clone(),
        view.reader().clone(),
        Key::namespaced(&flags.crossplane_namespace, &flags.tls_client_secret_name),
    );
    let functions = Functions {
        forwarder: forwarder(&flags.view.cluster),
        ..functions(&flags.calling, flags.endpoints(), identify)
    };
    let settings = flags.core.settings(view.namespace());
    let source = Source::cluster(view);
    let diff = Box::pin(crossplane_preview::diff(
        &source, &documents, &settings, &functions,
    ))
    .await?;

    let detail = if flags.each {
        Detail::Each
    } else {
        Detail::Grouped
    };
    terminal::print(&match flags.output {
        DiffOutput::Text => diff.text(detail, terminal::palette()),
        DiffOutput::Markdown => diff.markdown(detail),
        DiffOutput::Json => crossplane_object::text::json(&json!(diff)),
    })?;
    Ok(diff.exit_code().into())
}

pub async fn render(flags: &RenderFilesFlags) -> Result<ExitCode> {
    let documents = read(&flags.files)?;
    ensure!(!documents.is_empty(), NO_OBJECTS);
    let observed = read(&flags.observed)?;
    let functions = functions(&flags.calling, flags.endpoints(), identity_source::none());
    let settings = flags.core.settings(&flags.namespace);
    let rendering =
        crossplane_preview::render(&documents, &observed, &settings, &functions, flags.trace);
    let rendering = Box::pin(rendering).await?;

    terminal::print(&match flags.output {
        RenderOutput::Yaml => rendering.yaml(),
        RenderOutput::Json => crossplane_object::text::json(&json!(rendering)),
    })?;
    for finding in &rendering.findings {
        terminal::remark(&finding.to_string());
    }
    Ok(rendering.exit_code().into())
}

/// An empty file is often what a failed export has left.
fn read(paths: &[PathBuf]) -> Result<Vec<Document>> {
    let mut all = Vec::new();
    for path in paths {
        let documents = manifest::read(std::slice::from_ref(path))?;
        if documents.is_empty() {
            terminal::remark(&format!("warning: {}: it has no objects", path.display()));
        }
        all.extend(documents);
    }
    Ok(all)
}

fn functions(
    flags: &Reaching,
    endpoints: BTreeMap<String, Endpoint>,
    identify: Identify,
) -> Functions {
    let mut settings = flags.limits.settings();
    settings.limits.calls_at_once = CALLS_AT_ONCE;
    Functions {
        client: Client::new(settings, identify, &mut Registry::default()),
        endpoints,
        forwarder: None,
        budget: flags.limits.timeout,
    }
}

/// A pod reaches the functions of its own cluster as core does.
fn forwarder(cluster: &ClusterFlags) -> Option<Forwarder> {
    let kubeconfig = cluster.user_kubeconfig();
    (!kubeconfig.is_in_cluster()).then(|| Forwarder::new(kubeconfig.kubectl_flags()))
}
