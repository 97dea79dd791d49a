//! The commands that only read: each turns flags into a request, and prints the answer.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use crossplane_inspect::commands::status::Health;
use crossplane_inspect::commands::{apis, explain, history, overview, preflight, status, wait};
use crossplane_inspect::explain::show::Style;
use crossplane_migration::preflight::assess;
use crossplane_runtime::Reader;

use crate::cli::{
    ApisFlags, ExplainFlags, PreflightFlags, StatusFlags, TimelineFlags, WaitFlags, dry_run,
};
use crate::{lease, terminal};

/// The least time between two looks of `status --watch`.
const WATCH_INTERVAL: Duration = Duration::from_secs(2);
/// A look at a big control plane is a load on its API server, so the pause is this many times as long.
const WATCH_PAUSE_FACTOR: u32 = 5;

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

pub async fn history(flags: &TimelineFlags) -> Result<()> {
    let target = flags.subject.target()?;
    let request = history::Request {
        kind: &target.kind,
        name: target
            .name
            .as_deref()
            .context("name the object, as KIND/NAME")?,
        format: flags.output.into(),
        palette: terminal::palette(),
    };
    terminal::print(&history::run(&flags.view.open().await?, &request).await?)
}

/// Each look opens a new view, which knows the kinds that have been defined since the last.
async fn look(flags: &StatusFlags) -> Result<status::Output> {
    let request = status::Request {
        namespace: flags.installed_in(),
        leases: &[lease::CORE, lease::RBAC],
        format: flags.output.into(),
        palette: terminal::palette(),
    };
    let namespace = flags.namespace.as_deref();
    let view = flags.cluster.view(namespace).await?;
    let selector = flags.selector.as_deref().unwrap_or_default();
    Ok(if flags.all {
        overview::run(&view, &request, namespace, selector).await
    } else {
        status::run(&view, &request).await
    })
}

/// Prints each answer that differs from the last, until nothing reads them. Errors after the first look are waited out.
async fn watch(flags: &StatusFlags) -> Result<ExitCode> {
    let mut last = String::new();
    loop {
        let began = Instant::now();
        match look(flags).await {
            Ok(output) if output.text == last => {}
            Ok(output) => {
                last = output.text;
                if writeln!(io::stdout(), "{last}").is_err() {
                    return Ok(ExitCode::SUCCESS);
                }
            }
            Err(error) if last.is_empty() => return Err(error),
            Err(error) => terminal::remark(&format!("{error:#}")),
        }
        tokio::time::sleep(WATCH_INTERVAL.max(began.elapsed() * WATCH_PAUSE_FACTOR)).await;
    }
}

pub async fn status(flags: &StatusFlags) -> Result<ExitCode> {
    if flags.watch {
        return watch(flags).await;
    }
    let output = look(flags).await?;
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
