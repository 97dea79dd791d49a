//! What a move to another core would change or break, judged from the objects that a cluster holds.

mod arguments;
mod command;
mod composing;
mod concern;
mod definitions;
mod installation;
mod inventory;
mod lifecycle;
mod naming;
mod packages;
mod report;
mod running;
mod runtimes;
mod stores;
#[cfg(test)]
mod tests;
mod v2_5;

pub use self::arguments::{Acceptance, DryRun};
pub use self::command::Command;
pub use self::inventory::{AuthorityKey, Composed, Instance, Inventory, LISTED};
use self::report::Findings;
pub use self::report::{Finding, Report, Severity, Subject, Unseen};
use crate::Release;

/// Runs every check that concerns a move to `to`.
pub fn assess(cluster: &Inventory, to: Release, dry_run: DryRun) -> Report {
    let mut findings = Findings::default();
    running::check(cluster, &mut findings);
    composing::check(cluster, to, &mut findings);
    lifecycle::check(cluster, to, &mut findings);
    v2_5::check(cluster, to, &mut findings);
    definitions::check(cluster, to, &mut findings);
    stores::check(cluster, to, &mut findings);
    packages::check(cluster, to, &mut findings);
    naming::check(cluster, to, &mut findings);
    runtimes::check(cluster, to, &mut findings);
    arguments::check(cluster, to, dry_run, &mut findings);
    installation::check(cluster, to, &mut findings);
    let version = running::version(cluster);
    findings.report(cluster.release(), version, to, cluster.unseen.clone())
}
