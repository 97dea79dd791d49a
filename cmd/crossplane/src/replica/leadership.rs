//! Where a replica's terms come from.

use std::time::Duration;

use anyhow::{Result, bail};
use crossplane_leader::{Candidate, Elector, Metrics, Term, identity};
use prometheus_client::registry::Registry;
use tracing::{info, warn};

use crate::cli::{Candidacy, Election};

/// How long an unelected replica waits for its writes in flight.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(10);

pub enum Leadership {
    Elected(Elector),
    /// One term for the life of the process.
    Unopposed(Term),
}

impl Leadership {
    pub fn start(
        config: kube::Config,
        namespace: &str,
        lease: &str,
        election: &Election,
        candidacy: &Candidacy,
        registry: &mut Registry,
    ) -> Result<Self> {
        if !election.enabled {
            warn!(
                "Leader election is off: nothing keeps another replica from writing at the same time"
            );
            Metrics::register(registry).report_unopposed(lease);
            return Ok(Self::Unopposed(Term::unelected()));
        }
        // A pod's host name is its name, unless it is on the host's network.
        let host = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let candidate = Candidate {
            namespace: namespace.to_owned(),
            lease: lease.to_owned(),
            identity: identity(candidacy.pod_name.as_ref().unwrap_or(&host)),
            timings: election.timings()?,
            lock_file: candidacy.lock_file.clone(),
        };
        info!(identity = candidate.identity, "Standing for election");
        Ok(Self::Elected(Elector::start(
            config,
            candidate,
            &Metrics::register(registry),
        )?))
    }

    /// Calls `lead` at the start of each term, and returns when there will be no more.
    pub async fn each_term(&self, lead: impl Fn(&Term)) {
        match self {
            Self::Elected(elector) => {
                while let Some(term) = elector.next_term().await {
                    lead(&term);
                    term.ended().await;
                }
            }
            Self::Unopposed(term) => {
                lead(term);
                term.ended().await;
            }
        }
    }

    /// The liveness check.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Elected(elector) if !elector.is_alive() => {
                bail!("the elector has died or hung")
            }
            _ => Ok(()),
        }
    }

    /// Ends the term, waits for its writes, and releases the Lease.
    pub async fn resign(&self) {
        match self {
            Self::Elected(elector) => elector.shutdown().await,
            Self::Unopposed(term) => {
                term.end();
                let _ = tokio::time::timeout(SETTLE_TIMEOUT, term.settled()).await;
            }
        }
    }
}
