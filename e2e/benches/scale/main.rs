//! Many XRs, and the other ways in which a control plane grows, on three replicas in local mode.
//!
//! `SCALE_XRS` sets the size of the fleet, and `SCALE_FLAGS` gives core more flags. An argument of
//! `fleet` or `shapes` runs only that half.

mod fleet;
mod meter;
mod shapes;
mod workload;

use std::env;

use anyhow::Result;
use crossplane_e2e::hide_logs;

#[tokio::main]
async fn main() -> Result<()> {
    hide_logs();
    let count = env::var("SCALE_XRS").map_or(Ok(5000), |it| it.parse())?;
    let is_asked = |half: &str| env::args().any(|it| it == half);
    if !is_asked("fleet") {
        shapes::measure().await?;
    }
    if !is_asked("shapes") {
        Box::pin(fleet::measure(count)).await?;
    }
    Ok(())
}
