//! Many XRs, and the other ways in which a control plane grows, on three replicas in local mode.
//!
//! `SCALE_XRS` sets the size of the fleet, and `SCALE_FLAGS` gives core more flags. An argument of
//! `sizes`, `shapes` or `fleet` runs only that part.

mod fleet;
mod floor;
mod meter;
mod pipeline;
mod shapes;
mod sizes;
mod workload;

use std::env;

use anyhow::Result;
use crossplane_e2e::hide_logs;

const PARTS: [&str; 3] = ["sizes", "shapes", "fleet"];

#[tokio::main]
async fn main() -> Result<()> {
    hide_logs();
    let count = env::var("SCALE_XRS").map_or(Ok(5000), |it| it.parse())?;
    let asked: Vec<_> = env::args()
        .filter(|it| PARTS.contains(&it.as_str()))
        .collect();
    let is_asked = |part: &str| asked.is_empty() || asked.iter().any(|it| it == part);
    if is_asked("sizes") {
        Box::pin(sizes::measure()).await?;
    }
    if is_asked("shapes") {
        shapes::measure().await?;
    }
    if is_asked("fleet") {
        Box::pin(fleet::measure(count)).await?;
    }
    Ok(())
}
