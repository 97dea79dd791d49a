//! `core diff`, `render` and `convert`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use crossplane_functions::{Client, Endpoint, Identify, identity_source};
use crossplane_local::images::{self, Images};
use crossplane_migration::preflight::Command;
use crossplane_object::text::Palette;
use crossplane_preview::manifest::Document;
use crossplane_preview::{
    CALLS_AT_ONCE, Detail, Diff, Forwarder, Functions, Packages, Settings, Source, manifest,
};
use crossplane_runtime::Key;
use crossplane_view::{Seen, View};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use crate::cli::{
    ClusterFlags, ConvertFlags, DiffFlags, DiffOutput, FailOn, LiveFlags, OfflineFlags, Reaching,
    RenderFilesFlags, RenderOutput,
};
use crate::terminal;

/// An empty answer would pass for "no change" after a typing error in a script.
const NO_OBJECTS: &str = "the files have no objects";

pub async fn diff(flags: &DiffFlags) -> Result<ExitCode> {
    let documents = read(&flags.files)?;
    ensure!(!documents.is_empty(), NO_OBJECTS);
    let diff = compare(&documents, &flags.live).await?;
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
    let is_tolerated = flags.fail_on == FailOn::Delete && diff.exit_code() == 1 && !diff.deletes();
    Ok(if is_tolerated { 0 } else { diff.exit_code() }.into())
}

async fn compare(documents: &[Document], flags: &LiveFlags) -> Result<Diff> {
    let view = flags.view.open().await?;
    let identify = identity_source::folder_or_secret(
        flags.tls_client_certs_dir.clone(),
        view.reader().clone(),
        Key::namespaced(&flags.crossplane_namespace, &flags.tls_client_secret_name),
    );
    let functions = Functions {
        forwarder: forwarder(&flags.view.cluster),
        ..functions(&flags.calling, flags.endpoints(), identify)?
    };
    let mut settings = flags.core.settings(view.namespace());
    take_core_flags(
        &mut settings,
        &deployments(&view, &flags.crossplane_namespace).await,
    );
    if let Some(threshold) = flags.deletion_brake_threshold {
        settings.brake_threshold = threshold;
    }
    let source = Source::cluster(view);
    Ok(Box::pin(crossplane_preview::diff(
        &source, documents, &settings, &functions,
    ))
    .await?)
}

pub async fn convert(flags: &ConvertFlags) -> Result<ExitCode> {
    let converted = crossplane_preview::convert(&read(&flags.files)?, &flags.function_name);
    ensure!(
        !converted.compositions.is_empty(),
        "the files have no Composition in Resources mode"
    );
    terminal::print(&converted.yaml())?;
    for finding in &converted.findings {
        terminal::remark(&finding.to_string());
    }
    let mut code = u8::from(converted.is_lossy());
    if flags.verify {
        let diff = compare(
            &[converted.compositions, converted.packages].concat(),
            &flags.live,
        )
        .await?;
        diff.text(Detail::Grouped, Palette::Plain)
            .lines()
            .for_each(terminal::remark);
        let blind_spot = diff.blind_spot();
        if let Some(why) = &blind_spot {
            terminal::remark(&format!(
                "cannot tell: the conversion is not verified: {why}"
            ));
        }
        code = if diff.exit_code() == 2 || blind_spot.is_some() {
            2
        } else {
            code.max(diff.changes_resources().into())
        };
    }
    Ok(code.into())
}

pub async fn render(flags: &RenderFilesFlags) -> Result<ExitCode> {
    let mut has_warned = false;
    let mut read = |paths| {
        manifest::read(paths, |warning| {
            has_warned = true;
            warn(&warning);
        })
    };
    let documents = read(&flags.files)?;
    ensure!(!documents.is_empty(), NO_OBJECTS);
    let observed = read(&flags.observed)?;
    let functions = offline(&flags.offline)?;
    let settings = Settings {
        shows_secrets: flags.show_secrets,
        ..flags.offline.settings()
    };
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
    let is_doubted = flags.strict && (has_warned || !rendering.findings.is_empty());
    Ok(rendering.exit_code().max(is_doubted.into()).into())
}

/// Somebody who may not list them gets none, and so core's defaults.
async fn deployments(view: &View, namespace: &str) -> Vec<Value> {
    let Some(served) = view.discovery().served("apps/v1", "Deployment") else {
        return Vec::new();
    };
    let seen = view.peek_list(&served.kind, Some(namespace), "").await;
    seen.ok().and_then(Seen::found).unwrap_or_default()
}

/// Takes the flags about deletions from the one of these Deployments that runs core's controllers.
fn take_core_flags(settings: &mut Settings, deployments: &[Value]) {
    let mut commands = deployments
        .iter()
        .filter_map(|it| Command::of(it, ["core", "start"]));
    let Some(core) = commands.find(|it| !it.serves_only_webhooks()) else {
        return;
    };
    if let Some(Ok(threshold)) = core.flag("deletion-brake-threshold").map(str::parse) {
        settings.brake_threshold = threshold;
    }
    settings.follows_deletion_policy |= core.enables("enable-function-controlled-deletion");
}

fn read(paths: &[PathBuf]) -> Result<Vec<Document>> {
    Ok(manifest::read(paths, |warning| warn(&warning))?)
}

fn warn(warning: &str) {
    terminal::remark(&format!("warning: {warning}"));
}

pub fn offline(flags: &OfflineFlags) -> Result<Functions> {
    functions(&flags.calling, flags.endpoints(), identity_source::none())
}

fn functions(
    flags: &Reaching,
    endpoints: BTreeMap<String, Endpoint>,
    identify: Identify,
) -> Result<Functions> {
    let mut settings = flags.limits.settings();
    settings.limits.calls_at_once = CALLS_AT_ONCE;
    let images = Images {
        dir: images::default_dir()
            .context("there is no home folder to keep packages in; set XDG_CACHE_HOME")?,
        registries: flags.fetching.registries()?,
        default_registry: flags.fetching.registry.clone(),
    };
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    Ok(Functions {
        packages: Some(Packages::new(
            images,
            program,
            flags.fetching.max_package_size as u64,
            flags.function_network,
        )),
        client: Client::new(settings, identify, &mut Registry::default()),
        endpoints,
        forwarder: None,
        budget: flags.limits.timeout,
    })
}

/// A pod reaches the functions of its own cluster as core does.
fn forwarder(cluster: &ClusterFlags) -> Option<Forwarder> {
    let kubeconfig = cluster.user_kubeconfig();
    (!kubeconfig.is_in_cluster()).then(|| Forwarder::new(kubeconfig.kubectl_flags()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_are_those_of_the_deployment_that_runs_the_controllers() {
        let deployment = |line: &str| {
            let container = json!({"args": line.split(' ').collect::<Vec<_>>()});
            json!({"spec": {"template": {"spec": {"containers": [container]}}}})
        };
        for (line, expected) in [
            ("core start", (3, false)),
            (
                "core start --deletion-brake-threshold=7 --deletion-brake-threshold 0",
                (0, false),
            ),
            (
                "core start --deletion-brake-threshold=$(N) --enable-function-controlled-deletion",
                (3, true),
            ),
        ] {
            let mut settings = Settings {
                namespace: String::new(),
                withheld: "gitops".parse().unwrap(),
                max_composite_depth: 8,
                brake_threshold: 3,
                follows_deletion_policy: false,
                allows_unknown_kinds: true,
                shows_secrets: false,
            };
            let lines = ["rbac start", "core start --webhooks-only", line];
            take_core_flags(&mut settings, &lines.map(deployment));
            let taken = (settings.brake_threshold, settings.follows_deletion_policy);
            assert_eq!(taken, expected, "{line}");
        }
    }
}
