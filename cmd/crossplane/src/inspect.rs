//! The commands that only read: each turns flags into a request, and prints the answer.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use crossplane_inspect::commands::status::Health;
use crossplane_inspect::commands::{apis, explain, preflight, status, wait};
use crossplane_inspect::explain::show::Style;
use crossplane_migration::preflight::assess;
use crossplane_runtime::Reader;

use crate::cli::{ApisFlags, ExplainFlags, PreflightFlags, StatusFlags, WaitFlags, dry_run};
use crate::{lease, terminal};

pub async fn explain(flags: &ExplainFlags) -> Result<()> {
    let target = flags.subject.target()?;
    let request = explain::Request {
        kind: &target.kind,
        name: target.name.as_deref(),
        format: flags.output.into(),
        style: Style {
            palette: terminal::palette(),
            all: flags.all,
        },
    };
    let output = explain::run(&flags.view.open().await?, &request).await?;
    for warning in &output.warnings {
        terminal::remark(warning);
    }
    terminal::print(&output.text)
}

pub async fn status(flags: &StatusFlags) -> Result<ExitCode> {
    let request = status::Request {
        namespace: flags.namespace.as_deref(),
        leases: &[lease::CORE, lease::RBAC],
        format: flags.output.into(),
        palette: terminal::palette(),
    };
    let view = flags.cluster.view(request.namespace).await?;
    let output = status::run(&view, &request).await;
    terminal::print(&output.text)?;
    match output.health {
        Health::Healthy => Ok(ExitCode::SUCCESS),
        Health::Unhealthy => Ok(ExitCode::FAILURE),
        Health::Unknown => bail!("some reads failed, so this is not the whole picture"),
    }
}

pub async fn wait(flags: &WaitFlags) -> Result<ExitCode> {
    let target = flags.subject.target()?;
    let objects = match (
        target.name.as_deref(),
        flags.all || flags.selector.is_some(),
    ) {
        (Some(name), false) => wait::Objects::Named(name),
        (None, true) => wait::Objects::Matching {
            selector: flags.selector.as_deref().unwrap_or_default(),
            in_all_namespaces: flags.all_namespaces,
        },
        (Some(_), true) => {
            bail!("name one object, or give its kind alone with --selector or --all")
        }
        (None, false) => {
            bail!("name the object to wait for, as KIND/NAME, or add --selector or --all")
        }
    };
    let request = wait::Request {
        kubeconfig: &flags.view.cluster.user_kubeconfig(),
        namespace: flags.view.namespace.as_deref(),
        kind: &target.kind,
        objects,
        goal: flags.goal.into(),
        timeout: flags.timeout,
        format: flags.output.into(),
        palette: terminal::palette(),
    };
    let output = wait::run(&request, terminal::remark).await?;
    terminal::print(&output.text)?;
    Ok(u8::from(!output.is_met).into())
}

pub async fn preflight(flags: &PreflightFlags) -> Result<ExitCode> {
    let config = flags.cluster.user_kubeconfig().load().await?;
    let request = preflight::Request {
        to: flags.to,
        namespace: &flags.namespace,
        authority_secret: &flags.tls_ca_secret_name,
    };
    let cluster = preflight::observe(&config, &request).await?;
    let report = assess(&cluster, flags.to, dry_run);
    let text = preflight::render(&report, flags.output.into(), flags.all, terminal::palette());
    terminal::print(&text)?;
    Ok(u8::from(!report.safe).into())
}

pub async fn apis(flags: &ApisFlags) -> Result<()> {
    let listing = match &flags.provider {
        Some(name) => {
            let config = flags.cluster.user_kubeconfig().load().await?;
            let reader = Reader::new(crossplane_view::client(&config)?);
            apis::installed::listing(&reader, name).await?
        }
        None => preview_apis(flags).await?,
    };
    terminal::print(&listing.render(flags.output.into(), terminal::palette()))
}

async fn preview_apis(flags: &ApisFlags) -> Result<apis::Listing> {
    let preview = apis::preview::Preview::read(flags.file.as_deref())?;
    let reference = flags.package.as_deref().or(preview.package());
    let reference =
        reference.context("the Provider has no spec.package; name a package with --package")?;
    let request = apis::package::Request {
        reference,
        default_registry: &flags.fetching.registry,
        docker_config: flags.docker_config.as_deref(),
        size_limit: flags.fetching.max_package_size as u64,
    };
    let failure = || format!("cannot fetch {reference}");
    let registries = flags.fetching.registries().with_context(failure)?;
    let contents = apis::package::fetch(&registries, &request).await;
    let contents = contents.with_context(failure)?;
    Ok(preview.listing(&contents)?)
}
