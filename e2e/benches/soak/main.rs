//! Seeded faults while XRs come and go and a protected object is attacked, judged from the audit log.

mod faults;
mod verdict;
mod workload;

use std::collections::BTreeMap;
use std::env;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use crossplane_e2e::audit::Succession;
use crossplane_e2e::{Attack, ObjectExt, Release, audit, protect};
use crossplane_testkit::eventually;

use self::workload::Workload;

fn setting(name: &str, default: u64) -> Result<u64> {
    env::var(name).map_or(Ok(default), |text| Ok(text.parse()?))
}

#[tokio::main]
async fn main() -> Result<()> {
    let (count, seed) = (setting("SOAK_FAULTS", 200)?, setting("SOAK_SEED", 1)?);
    let mut random = fastrand::Rng::with_seed(seed);
    let release = Release::acquire().await?;
    release.install(&[]).await?;
    let mut workload = Workload::install(&release, random.fork()).await?;
    let protected = protect(&release, "default", "precious").await?;
    let uid = release.get(&protected).await?.uid().to_owned();

    let (attack, is_over) = (Attack::start(&release, &protected), AtomicBool::new(false));
    let mut struck = BTreeMap::<_, usize>::new();
    let strike = async {
        for number in 1..=count {
            let fault = faults::strike(&release, random.fork()).await?;
            println!("{number}/{count}: {fault:?}");
            *struck.entry(fault).or_default() += 1;
        }
        is_over.store(true, Ordering::Relaxed);
        anyhow::Ok(())
    };
    let work = async {
        while !is_over.load(Ordering::Relaxed) {
            workload.step(&release).await?;
        }
        Ok(())
    };
    tokio::try_join!(strike, work)?;
    let tally = attack.tally().await?;
    drop(attack);

    let mut faults = Vec::new();
    let converged = eventually("everything to converge", || {
        workload.has_converged(&release)
    })
    .await;
    faults.extend(converged.err().map(|error| format!("{error:#}")));
    if tally.allowed > 0
        || release
            .find(&protected)
            .await?
            .is_none_or(|it| it.uid() != uid)
    {
        faults.push("the protected object did not survive".to_owned());
    }
    let writes = audit::writes()?;
    let Succession {
        handovers,
        trespasses,
    } = Succession::of(&writes);
    faults.extend(trespasses.iter().map(|it| {
        format!(
            "at {}, the deposed {:?} did {} {} {}",
            it.received, it.pod, it.verb, it.resource, it.name
        )
    }));
    faults.extend(workload.wrongs(&writes));

    let by_core = writes
        .iter()
        .filter(|it| it.pod.is_some() && it.resource != "leases")
        .count();
    println!(
        "Seed {seed}: {struck:?}\n{handovers} changes of leader, {workload}, {by_core} writes by core"
    );
    println!("Deletions of the protected object: {tally}");
    ensure!(
        handovers > 0 && by_core > 0,
        "the audit log shows nothing to judge"
    );
    ensure!(
        faults.is_empty(),
        "{} faults, among them: {:#?}",
        faults.len(),
        &faults[..faults.len().min(5)]
    );
    println!("Clean");
    Ok(())
}
