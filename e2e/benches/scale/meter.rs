//! What a piece of work costs the replicas.

use std::time::{Duration, Instant};

use anyhow::Result;
use crossplane_e2e::node::Task;
use crossplane_e2e::{Cluster, Local, Ref};

pub const HEADING: &str = "| | Time | Requests | The replicas' CPU | The leader's peak | All replicas |\n|---|---|---|---|---|---|";

/// How long after its visible end a piece of work is still charged for what core does.
const AFTERMATH: Duration = Duration::from_secs(3);

pub struct Stand {
    pub local: Local,
    pub cluster: Cluster,
}

pub struct Cost {
    pub time: Duration,
    pub cpu: Duration,
    pub peak_mib: u64,
}

impl Stand {
    pub async fn start(flags: &[&str]) -> Result<Self> {
        let more = std::env::var("SCALE_FLAGS").unwrap_or_default();
        let flags: Vec<_> = flags
            .iter()
            .copied()
            .chain(more.split_whitespace())
            .collect();
        let local = Local::start(&flags).await?;
        let cluster = local.cluster().await?;
        Ok(Self { local, cluster })
    }

    /// Does the work, and prints a row of the table that [`HEADING`] begins.
    pub async fn measure(
        &self,
        what: &str,
        work: impl Future<Output = Result<()>>,
    ) -> Result<Cost> {
        let (requests, cpu) = (self.requests().await?, self.cpu()?);
        let started = Instant::now();
        work.await?;
        let time = started.elapsed();
        tokio::time::sleep(AFTERMATH).await;

        let peak_mib = Task::from(self.local.leader().await?.pid).peak_mib()?;
        let cpu = self.cpu()?.saturating_sub(cpu);
        let resident = self.tasks()?.map(Task::resident_mib);
        println!(
            "| {what} | {:.1} s | {} | {:.1} s | {peak_mib} MiB | {} MiB |",
            time.as_secs_f64(),
            self.requests().await? - requests,
            cpu.as_secs_f64(),
            resident.sum::<Result<u64>>()?
        );
        Ok(Cost {
            time,
            cpu,
            peak_mib,
        })
    }

    /// How often the Lease has changed hands.
    pub async fn transitions(&self) -> Result<u64> {
        let lease = self.cluster.get(&Ref::lease()).await?;
        Ok(lease["spec"]["leaseTransitions"].as_u64().unwrap_or(0))
    }

    fn tasks(&self) -> Result<impl Iterator<Item = Task>> {
        Ok(self.local.replicas()?.into_iter().map(|it| it.pid.into()))
    }

    fn cpu(&self) -> Result<Duration> {
        let nanoseconds = self.tasks()?.map(Task::cpu_nanoseconds);
        nanoseconds.sum::<Result<_>>().map(Duration::from_nanos)
    }

    async fn requests(&self) -> Result<f64> {
        let mut total = 0.0;
        for replica in self.local.replicas()? {
            let metrics = replica.metrics().await?;
            total += metrics.sum("rest_client_requests_total", &[]);
        }
        Ok(total)
    }
}
