//! The commands under `core rollout`: each turns flags into a request, and prints the answer.

use std::process::ExitCode;

use anyhow::Result;
use crossplane_inspect::commands::rollout::history::History;
use crossplane_inspect::commands::rollout::steer::Order;
use crossplane_inspect::commands::rollout::{status, steer};
use crossplane_view::View;

use crate::cli::{HistoryFlags, RolloutCommand, RolloutFlags, RolloutStatusFlags};
use crate::terminal;
use crate::terminal::ProgressBar;

pub async fn run(command: &RolloutCommand) -> Result<ExitCode> {
    let text = match command {
        RolloutCommand::Status(flags) => return status(flags).await,
        RolloutCommand::History(flags) => history(flags).await?,
        RolloutCommand::Approve(flags) => {
            let (revision, step) = (flags.revision.as_deref(), flags.step);
            steer(&flags.rollout, Order::Approve { revision, step }).await?
        }
        RolloutCommand::Undo(flags) => steer(flags, Order::Undo).await?,
        RolloutCommand::Retry(flags) => steer(flags, Order::Retry).await?,
    };
    terminal::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

async fn status(flags: &RolloutStatusFlags) -> Result<ExitCode> {
    let view = flags.cluster.view(None).await?;
    let (format, palette) = (flags.output.into(), terminal::palette());
    let output = match flags.name.as_deref() {
        Some(name) if flags.watch => {
            let mut bar = ProgressBar::default();
            status::watch(&view, name, flags.timeout, (format, palette), |it| {
                bar.show(&it.bar, &it.message);
            })
            .await?
        }
        name => status::show(&view, name, format, palette).await?,
    };
    terminal::print(&output.text)?;
    Ok(u8::from(!output.is_well).into())
}

async fn history(flags: &HistoryFlags) -> Result<String> {
    let view = flags.rollout.cluster.view(None).await?;
    let (format, palette) = (flags.output.into(), terminal::palette());
    let history = History::read(&view, &flags.rollout.name).await?;
    Ok(match flags.diff.as_slice() {
        [from, to] => history.diff([from, to], format, palette)?,
        _ => history.list(&view, flags.all, format, palette).await?,
    })
}

async fn steer(flags: &RolloutFlags, order: Order<'_>) -> Result<String> {
    let config = flags.cluster.user_kubeconfig().load().await?;
    let (view, client) = (
        View::open(&config, None).await?,
        crossplane_view::client(&config)?,
    );
    Ok(steer::run(&view, client, &flags.name, order).await?)
}
